package watch

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/follow"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

func TestATapStandsInForWhatItHasSeen(t *testing.T) {
	w := watching(t, withTap(describe(t, quorum)), 30).die(10, rejected).wait(time.Minute)
	if view := w.machine.View(); view.Status.Code != status.FromTap || view.Sample.Seen != 10 || view.Sample.Coverage != optional.Of(0.25) {
		t.Errorf("got %s and %+v", view.Status.Code, view.Sample)
	}
	if sample := w.take(36).wait(3 * time.Minute).machine.View().Sample; sample.Seen != 4 || sample.Coverage != optional.Of(1.0) {
		t.Errorf("got %+v", sample)
	}
}

func TestATapDoesNotStandIn(t *testing.T) {
	delayed, prioritized := depthOf(1, 1), depthOf(1, 1)
	delayed.Delayed, prioritized.Prioritized = 1, true
	for want, events := range map[string][]Event{
		"with a priority":       {FromFeed{1, follow.Entry{Arrival: true, Priority: 9}}},
		"with priorities":       {Polled{Depth: prioritized}},
		"delayed retry":         {Polled{Depth: delayed}},
		"bindings have changed": {TapChecked{Bound: true, Rebound: true}},
		"misses some":           {TapChecked{Bound: true, Gap: explain.Status(status.DefaultExchange)}},
	} {
		m := New(Continuous)
		play(m, 0, withTap(describe(t, quorum)), Polled{Depth: depthOf(1, 1)}, TapChecked{Bound: true},
			FromFeed{1, follow.Starting{}}, FromFeed{1, follow.Entry{}}, FromFeed{1, follow.Following{Lag: empty}})
		play(m, 0, append(events, Counted{Ready: optional.Of[int64](1)})...)
		if view := m.View(); view.Sample != nil || !strings.Contains(view.Status.Detail, want) {
			t.Errorf("want %q, got %q and %+v", want, view.Status.Detail, view.Sample)
		}
	}
}

func TestASampleNeverReachesAcrossAGap(t *testing.T) {
	w := watching(t, withTap(describe(t, quorum)), 0).die(10, expired).wait(time.Minute)
	w.tell(FromFeed{w.following.Feed, follow.Missed{Entries: 5}})
	if view := w.die(2, rejected).wait(time.Minute).machine.View(); view.Sample.Seen != 2 || view.Missed.V != 5 {
		t.Errorf("got %+v and %v", view.Sample, view.Missed)
	}
}

func TestDepthAndSampleAgree(t *testing.T) {
	w := watching(t, describe(t, classic), 1)
	for i := range 300 {
		switch i {
		case 10, 100:
			w.die(300, rejected)
		case 200:
			w.purge(1000)
		}
		view := w.wait(time.Second).machine.View()
		if sample := view.Sample; sample != nil && sample.Coverage.Known && view.Messages.V > 0 && sample.Coverage.V != float64(sample.Seen)/float64(view.Messages.V) ||
			sample != nil && view.Messages == empty && sample.Seen > 0 {
			w.fail("a depth of %d stands beside %d messages and a coverage of %v", view.Messages.V, sample.Seen, sample.Coverage)
		}
	}
}

func TestArrivingCoversFiveMinutes(t *testing.T) {
	w := watching(t, withTap(describe(t, quorum)), 0).die(100, expired).wait(4*time.Minute).die(3, rejected).wait(30 * time.Second)
	if got := w.machine.View().Arriving; len(got) != 2 || got[0].Messages != 100 {
		t.Errorf("got %+v", got)
	}
	want := count.Arriving{Origin: death.Origin{Source: "work", Reason: death.Rejected}, Messages: 3, Exhausted: 3}
	if got := w.wait(2 * time.Minute).machine.View().Arriving; len(got) != 1 || got[0] != want {
		t.Errorf("got %+v", got)
	}
}

func TestRecentKeepsTheNewest(t *testing.T) {
	for name, about := range map[string]Described{"sampled": describe(t, classic), "tapped": withTap(describe(t, quorum))} {
		w := watching(t, about, 5).die(3*snapshot.MaxRecent, expired).die(1, rejected).wait(time.Minute)
		if got := w.machine.View().Recent; len(got) != snapshot.MaxRecent || !got[0].Exhausted || !got[0].Counted || got[1].Reason != death.Expired {
			t.Errorf("%s: got %d, from %+v", name, len(got), got[:min(2, len(got))])
		}
	}
	if got := watching(t, describe(t, classic), 1500).machine.View().Recent; len(got) != snapshot.MaxRecent || got[0].Counted {
		t.Errorf("a deep queue has %d", len(got))
	}
}

func TestSwitchingDetailsOffDropsThoseThatAreKept(t *testing.T) {
	m, about := New(Continuous), describe(t, classic)
	message := count.Sampled{Letter: death.Letter{Cause: rejected, Details: &death.Details{MessageID: "m-1"}}}
	play(m, 0, about, Polled{Depth: depthOf(1, 1)}, ReadEnded{Pass: count.Pass{Messages: []count.Sampled{message}, Ready: 1}})
	before := m.View()
	about.Rule.Details.Enabled = false
	if play(m, 0, about); m.View().Recent[0].MessageID != "" || before.Recent[0].MessageID != "m-1" {
		t.Errorf("got %+v, and earlier %+v", m.View().Recent, before.Recent)
	}
}

// One of two worlds with the same history is looked at after every step.
func TestAViewChangesNothing(t *testing.T) {
	for _, about := range []Described{describe(t, classic), withTap(describe(t, quorum))} {
		seen, unseen := newWorld(t, 1, about, 5), newWorld(t, 1, about, 5)
		for i := range 200 {
			for _, w := range []*world{seen, unseen} {
				w.die(i%3, rejected).wait(5 * time.Second)
			}
			if seen.machine.View(); !reflect.DeepEqual(seen.machine, unseen.machine) {
				t.Fatalf("the machines differ after %d steps", i)
			}
		}
	}
}

func TestAViewNeverChangesAndSharesWhatIsStillRight(t *testing.T) {
	w := watching(t, describe(t, classic), 5).die(2, rejected).wait(time.Minute)
	first := w.machine.View()
	recent := slices.Clone(first.Recent)
	if second := w.wait(time.Minute).machine.ViewAfter(first); second.Sample != first.Sample || second.Arrivals != first.Arrivals {
		t.Error("an unchanged sample and counters are copied")
	}
	third := w.die(300, expired).wait(time.Minute).machine.ViewAfter(first)
	if third.Sample.Seen != 307 || third.Arrivals == first.Arrivals || first.Sample.Seen != 7 || !slices.Equal(first.Recent, recent) {
		t.Errorf("got %+v after %+v", third, first)
	}
}
