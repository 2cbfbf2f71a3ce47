package main

import (
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/report"
)

func TestListingFlags(t *testing.T) {
	for flags, want := range map[listingFlags]report.Listing{
		{}:                               {},
		{messages: "3"}:                  {Limit: 3},
		{since: "15m"}:                   {Limit: 100, Since: 15 * time.Minute},
		{messages: "100", since: "1d2h"}: {Limit: 100, Since: 26 * time.Hour},
	} {
		if got, err := flags.parse(); err != nil || got != want {
			t.Errorf("%+v: got %+v and %v, want %+v", flags, got, err, want)
		}
	}
}
