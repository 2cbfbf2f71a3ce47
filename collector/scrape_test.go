package collector

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// fleet has the shape of the vhost in tools/bench: each dead-letter queue has 19 sources, and messages from one.
func fleet(dlqs int) *snapshot.Snapshot {
	s := &snapshot.Snapshot{Up: true}
	for i := range dlqs {
		at, arrivals := time.UnixMilli(1_800_000_000_000+37*int64(i)), death.NewArrivals()
		for source := range 19 {
			arrivals.Expect(fmt.Sprintf("service-%d.work-%d", i, source))
		}
		arrivals.AddUnseen("", 0)
		cause := death.Cause{Source: fmt.Sprintf("service-%d.work-0", i), Reason: death.Expired, Count: 1, Time: at}
		held := death.Tally(slices.Values([]death.Cause{cause}), 3, func(string) bool { return true })
		s.Queues = append(s.Queues, snapshot.Queue{
			VHost: "fleet", Name: fmt.Sprintf("service-%d.dlq", i), Type: topology.Classic, Role: topology.DeadLetter, LastDrain: at,
			Messages: optional.Of[int64](100), Consumers: optional.Of[int64](0), Status: status.Of(nil), Counting: count.BySample,
			Sample: &snapshot.Sample{Time: at, Coverage: optional.Of(1.0), Distribution: held}, Arrivals: arrivals,
		})
	}
	return s
}

// fetch scrapes with gzip, as Prometheus does.
func fetch(t testing.TB, url string, into io.Writer) {
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if _, err := io.Copy(into, response.Body); err != nil || !response.Uncompressed {
		t.Fatalf("error %v, came compressed: %t", err, response.Uncompressed)
	}
}

func TestAFleetIsServedWholeAndWithinTheSeriesBudget(t *testing.T) {
	s := fleet(250)
	server := httptest.NewServer(Handler(func() *snapshot.Snapshot { return s }, prometheus.NewRegistry(), promhttp.HandlerOpts{}))
	defer server.Close()
	var body bytes.Buffer
	fetch(t, server.URL, &body)
	if direct, _ := both(&s); body.String() != scrape(direct, "") {
		t.Error("the reply differs from an uncompressed one")
	}
	if n := bytes.Count(body.Bytes(), []byte("\ndlx_")); n > 20_000 {
		t.Errorf("%d series", n)
	}
}

func liveMiB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

// BenchmarkScrape has a new snapshot for each scrape, and includes gzip and the client's work.
// It compares Handler with the collector in a plain registry.
func BenchmarkScrape(b *testing.B) {
	for _, dlqs := range []int{250, 2500} {
		for _, through := range []string{"handler", "registry"} {
			b.Run(fmt.Sprintf("dlqs=%d/%s", dlqs, through), func(b *testing.B) {
				s, registry := fleet(dlqs), prometheus.NewRegistry()
				next := func() *snapshot.Snapshot { return new(*s) }
				handler := Handler(next, registry, promhttp.HandlerOpts{})
				if through == "registry" {
					registry.MustRegister(New(next))
					handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
				}
				server := httptest.NewServer(handler)
				defer server.Close()
				before := liveMiB()
				fetch(b, server.URL, io.Discard)
				kept := liveMiB() - before
				var times []time.Duration
				b.ReportAllocs()
				for b.Loop() {
					start := time.Now()
					fetch(b, server.URL, io.Discard)
					times = append(times, time.Since(start))
				}
				slices.Sort(times)
				b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
				b.ReportMetric(kept, "MiB-kept")
			})
		}
	}
}
