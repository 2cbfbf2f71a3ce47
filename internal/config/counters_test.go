package config

import (
	"strings"
	"testing"
)

func TestCountersURLsFromTheEnvironment(t *testing.T) {
	cfg, err := Load(Sources{Environment: Overrides{CountersURLs: "http://a:15692,\n https://scraper:s3%2Ccret@b/metrics\n"}})
	if err != nil {
		t.Fatal(err)
	}
	urls := cfg.Counters.URLs
	if len(urls) != 2 || urls[0].URL != "http://a:15692/metrics" || urls[1].URL != "https://b/metrics" || urls[1].Password() != "s3,cret" {
		t.Errorf("got %+v", urls)
	}
	for _, bad := range []string{"http://scraper:12,s3cret@b", "ftp://scraper:s3cret@b", strings.Repeat("http://s3cret ", 33)} {
		_, err := Load(Sources{Environment: Overrides{CountersURLs: bad}})
		if err == nil || !strings.HasPrefix(err.Error(), "DLX_COUNTERS_URLS: ") || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v", bad, err)
		}
	}
}
