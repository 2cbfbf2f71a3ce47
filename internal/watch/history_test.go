package watch

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/follow"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/timeline"
)

func arrivalsIn(view snapshot.Queue) (points []timeline.Point, total int64) {
	for p := range view.Timeline.Points() {
		points, total = append(points, p), total+p.Total()
	}
	return points, total
}

func TestTheTimelineHasEachArrivalOnce(t *testing.T) {
	for name, about := range map[string]Described{"sampled": describe(t, classic), "by depth": describe(t, quorum), "tapped": withTap(describe(t, quorum))} {
		w := watching(t, about, 0).die(7, rejected).wait(5*time.Minute).reconnect().wait(5*time.Minute).die(2, expired).wait(5 * time.Minute)
		if points, total := arrivalsIn(w.machine.View()); total != 9 || points[len(points)-2].Depth != optional.Of[int64](9) {
			t.Errorf("%s: got %+v", name, points)
		}
	}
}

func TestOldFailuresKeepTheirTime(t *testing.T) {
	for name, about := range map[string]Described{"a tap's backlog": withTap(describe(t, quorum)), "a stream's history": describe(t, stream)} {
		m := New(Continuous)
		play(m, 0, about, Polled{Depth: depthOf(1, 1)}, TapChecked{Bound: true}, FromFeed{1, follow.Starting{}})
		old := follow.Entry{Letter: death.Letter{Cause: rejected}, Arrival: about.Rule.Tap.Enabled}
		old.Cause.Time = m.now.Add(-time.Hour)
		old.Cause.Waited = old.Arrival
		play(m, 0, FromFeed{1, old})
		view := m.View()
		points, total := arrivalsIn(view)
		if total != 1 || !points[0].Time.Equal(old.Cause.Time) || len(view.Arriving) > 0 || view.Recent[0].Time != old.Cause.Time {
			t.Errorf("%s: got %d arrivals in %+v, %+v now, and the newest at %v", name, total, points[0], view.Arriving, view.Recent[0].Time)
		}
	}
}

func TestANoisySourceCrowdsOutNoOther(t *testing.T) {
	var pass count.Pass
	for i := range 300 {
		cause := death.Cause{Source: "noisy", Reason: death.Rejected, Count: 1}
		if i < 8 {
			cause.Source = "quiet"
		}
		pass.Messages, pass.Ready = append(pass.Messages, count.Sampled{Letter: death.Letter{Cause: cause, Details: &death.Details{MessageID: fmt.Sprint(i)}}}), 300
	}
	m := New(Continuous)
	play(m, 0, describe(t, classic), Polled{Depth: depthOf(300, 300)}, ReadEnded{Pass: pass})
	var earlier []string
	for _, message := range m.View().Earlier {
		earlier = append(earlier, message.MessageID)
	}
	if !slices.Equal(earlier, []string{"7", "6", "5", "4", "3"}) || len(m.View().Index) != 300 {
		t.Errorf("got %v, and an index of %d", earlier, len(m.View().Index))
	}
}

func TestAQueueThatWasDrained(t *testing.T) {
	w := watching(t, describe(t, quorum), 50)
	if !w.machine.View().NeverDrained {
		t.Error("it is drained at the start")
	}
	if w.take(30).publish(10).wait(time.Minute).die(4, rejected).wait(time.Minute).machine.View().NeverDrained {
		t.Error("it has never been drained")
	}
}
