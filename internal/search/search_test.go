package search

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/fixture"
	"github.com/dlx-exporter/dlx-exporter/internal/follow"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

var now = fixture.Now

func entry(i int, source string) follow.Entry {
	return follow.Entry{Letter: death.Letter{
		Cause:   death.Cause{Source: source, Reason: death.Rejected, Count: 1, Time: now.Add(time.Duration(i-1000) * time.Minute)},
		Details: &death.Details{MessageID: fmt.Sprint("m-", i), CorrelationID: fmt.Sprint("c-", i%2), TraceID: fixture.Trace(i)},
	}}
}

// journal has the messages 0 to 999, a minute apart, and a gap before the one named.
func journal(gapAt int, err error) Scan {
	return func(_ context.Context, orders []follow.Order, report func(int, follow.Report)) (errs []error) {
		for order := range orders {
			for i := range 1000 {
				if i == gapAt {
					report(order, follow.Missed{})
				}
				report(order, entry(i, []string{"a", "b"}[i/999]))
			}
			errs = append(errs, err)
		}
		return errs
	}
}

func tapped(depth int64) snapshot.Queue {
	q := fixture.Failing(fixture.Unread(fixture.DLQ("tapped", depth)), "a", 1)
	q.Stream = "its journal"
	return q
}

func ids(r Result) (all []string) {
	for _, hit := range r.Messages {
		all = append(all, hit.MessageID)
	}
	return all
}

func TestFilters(t *testing.T) {
	for _, c := range []struct {
		Query
		want string
		more int
	}{
		{Query{ID: "m-3"}, "m-3", 0},
		{Query{ID: "c-1"}, "m-999 m-997", 498},
		{Query{ID: strings.ToUpper(fixture.Trace(171))}, "m-171", 0},
		{Query{ID: "00-" + fixture.Trace(5) + "-00f067aa0ba902b7-01"}, "m-5", 0},
		{Query{ID: "m-"}, "", 0},
		{Query{ID: "m-3", Since: now.Add(-time.Hour)}, "", 0},
		{Query{ID: "m-3", VHost: "other"}, "", 0},
		{Query{Source: "b"}, "m-999", 0},
		{Query{Reason: death.Expired}, "", 0},
		{Query{Exception: "Timeout"}, "", 0},
		{Query{Since: now.Add(-20 * time.Minute), Until: now.Add(-10 * time.Minute)}, "m-990 m-989", 9},
	} {
		c.Limit = 2
		if got := Run(t.Context(), fixture.Snapshot(tapped(0)), c.Query, journal(-1, nil)); strings.Join(ids(got), " ") != c.want || got.More != c.more {
			t.Errorf("%+v: got %v and %d more", c.Query, ids(got), got.More)
		}
	}
}

func TestAMissSaysWhereItLooked(t *testing.T) {
	behind, bypassed := tapped(0), tapped(0)
	behind.Lag, bypassed.Counting = optional.Of[int64](3), fixture.DLQ("", 0).Counting
	group := fixture.Group("a", death.Rejected, 5, time.Hour)
	for want, c := range map[string]struct {
		queue    snapshot.Queue
		scan     Scan
		complete bool
	}{
		"whole journal was searched.": {tapped(1000), journal(-1, nil), true},
		"That has gaps.":              {tapped(10), journal(900, nil), true},
		"journal may lack.":           {tapped(200), journal(900, nil), false},
		"still wait in the tap.":      {behind, journal(-1, nil), false},
		"Not every arrival passes":    {bypassed, journal(-1, nil), false},
		"cut short: refused.":         {tapped(0), journal(-1, errors.New("refused")), false},
		"Only the newest messages":    {tapped(0), nil, false},
		"All that it held":            {fixture.DLQ("dlq", 5, group), nil, true},
		"Only the part":               {fixture.DLQ("dlq", 6, group), nil, false},
		"is not read and has no tap.": {fixture.Unread(fixture.DLQ("dlq", 6)), nil, false},
	} {
		got := Run(t.Context(), fixture.Snapshot(c.queue), Query{ID: "absent", Limit: 1}, c.scan).Searched
		if len(got) != 1 || got[0].Complete != c.complete || !strings.Contains(got[0].Detail, want) {
			t.Errorf("%s: got %+v", want, got)
		}
	}
	if got := Run(t.Context(), fixture.Snapshot(tapped(0)), Query{ID: "absent"}, journal(-1, nil)).Searched[0]; !got.From.Equal(entry(0, "").Cause.Time) {
		t.Errorf("got %+v", got)
	}
}

func TestASampleIsSearchedPastTheList(t *testing.T) {
	q := fixture.DLQ("dlq", 300, fixture.Group("a", death.Rejected, 300, time.Hour))
	for i := range 300 {
		m := snapshot.MessageOf(entry(i, "a").Letter, time.Time{}, 3, nil)
		if q.Index = append(q.Index, m.Index()); i >= 200 {
			q.Recent = slices.Insert(q.Recent, 0, m)
		}
	}
	s := fixture.Snapshot(q)
	for id, want := range map[string]int{"m-7": 1, "m-250": 1, "c-0": 150, strings.ToUpper(fixture.Trace(11)): 1, "m-300": 0} {
		if got := Run(t.Context(), s, Query{ID: id, Limit: 1000}, nil); len(got.Messages) != want || !got.Searched[0].Complete {
			t.Errorf("%s: got %d in %+v", id, len(got.Messages), got.Searched)
		}
	}
	if got := Run(t.Context(), s, Query{Source: "a", Limit: 1000}, nil); got.Searched[0].Complete {
		t.Errorf("%d of 300 are called all", len(got.Messages))
	}
}

func TestWithDetailsOff(t *testing.T) {
	s := fixture.Snapshot(tapped(0))
	s.Rules.Details.Enabled = false
	for _, id := range []string{"m-3", "order-1"} {
		if got := Run(t.Context(), s, Query{ID: id, Limit: 9}, journal(-1, nil)); len(got.Messages) > 0 || got.Searched[0].Complete || !strings.Contains(got.Searched[0].Detail, "details.enabled") {
			t.Errorf("got %+v", got)
		}
	}
	if got := ids(Run(t.Context(), s, Query{Source: "b", Limit: 9}, journal(-1, nil))); !slices.Equal(got, []string{""}) {
		t.Errorf("got %q", got)
	}
}

func TestParseTime(t *testing.T) {
	for text, ago := range map[string]time.Duration{"15m": 15 * time.Minute, "2d": 48 * time.Hour, "1.5h": 90 * time.Minute, "2026-03-04T12:00:00+01:00": time.Hour, "2026-03-04T12:00:00 01:00": time.Hour} {
		if got, err := ParseTime(text, now); err != nil || now.Sub(got) != ago {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}
