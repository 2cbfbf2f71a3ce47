package watch

import (
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/follow"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

func logging(about Described) Described {
	about.Rule.Details.Log = true
	return about
}

func TestEachDeadLetterIsLoggedOnce(t *testing.T) {
	for name, test := range map[string]struct {
		about Described
		want  int
	}{
		"off":                  {describe(t, classic), 0},
		"a sample":             {logging(describe(t, classic)), 3 + 10},
		"a stream":             {logging(describe(t, stream)), 3 + 10},
		"a tap":                {logging(withTap(describe(t, quorum))), 10},
		"a tap beside samples": {logging(withTap(describe(t, classic))), 10},
		"depth":                {logging(describe(t, quorum)), 0},
	} {
		w := watching(t, test.about, 3).die(4, rejected).dieAlike(2).wait(5 * time.Minute).reconnect().wait(5 * time.Minute)
		if w.dieAlike(4).wait(time.Hour); w.letters != test.want {
			t.Errorf("%s: %d lines, want %d", name, w.letters, test.want)
		}
	}
}

func TestADeepQueueIsLoggedAsItComesIntoView(t *testing.T) {
	about := logging(describe(t, classic))
	about.Rule.Sample.MaxMessages = 10
	w := watching(t, about, 25).wait(time.Hour)
	for _, want := range []int{10, 15, 20, 25, 25} {
		if w.letters != want {
			t.Fatalf("%d lines, want %d", w.letters, want)
		}
		w.take(5).wait(time.Hour)
	}
}

func TestSamplesAndATapLogNothingTwiceAsTheyTakeTurns(t *testing.T) {
	w := watching(t, logging(withTap(describe(t, classic))), 0).die(3, rejected).wait(5 * time.Minute)
	w.followErr = explain.Status(status.Forbidden)
	w.wait(5*time.Minute).die(4, rejected).wait(5 * time.Minute)
	w.followErr = nil
	if w.wait(5*time.Minute).die(2, rejected).wait(5 * time.Minute); w.letters != 9 {
		t.Errorf("%d lines", w.letters)
	}
}

func TestAStandbyLeavesTheLogToTheOtherExporter(t *testing.T) {
	w := newWorld(t, 1, logging(withTap(describe(t, classic))), 0)
	w.followErr = explain.Status(status.Standby)
	if w.wait(5*time.Minute).die(4, rejected).wait(5 * time.Minute); w.letters != 0 || w.counted != 4 {
		t.Errorf("%d lines, of %d that are counted", w.letters, w.counted)
	}
}

func TestRecordsLoseTheirIDsOnlyWithTheSetting(t *testing.T) {
	m := New(Continuous)
	about := withTap(describe(t, quorum))
	entry := follow.Entry{Arrival: true, Letter: death.Letter{Cause: rejected, Details: &death.Details{MessageID: "m"}}}
	play(m, 0, about, Polled{Depth: depthOf(0, 0)}, TapChecked{Bound: true}, FromFeed{1, follow.Starting{}}, FromFeed{1, entry})
	without := about.Rule
	without.Details.Enabled = false
	for _, step := range []struct {
		Reloaded
		kept bool
	}{{Reloaded{logging(about).Rule}, true}, {Reloaded{without}, false}} {
		play(m, 0, step.Reloaded)
		kept := m.View().Records
		for _, letter := range kept.Letters() {
			if (letter.Details != nil) != step.kept {
				t.Errorf("got %+v", letter.Details)
			}
		}
		if kept.Len() != 1 {
			t.Errorf("%d records", kept.Len())
		}
	}
}

func TestAStreamKeepsOnlyTheRecordsOfItsSample(t *testing.T) {
	view := watching(t, describe(t, stream), 0).die(4500, rejected).wait(time.Minute).machine.View()
	if view.Records.Len() > 2000 || view.Sample.Seen != 1000 {
		t.Errorf("%d records, and a sample of %d", view.Records.Len(), view.Sample.Seen)
	}
}
