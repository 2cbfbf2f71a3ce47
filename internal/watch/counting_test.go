package watch

import (
	"maps"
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

type byReason = map[death.Reason]uint64

// watching returns a world whose machine has got to know the queue.
func watching(t *testing.T, about Described, backlog int) *world {
	return newWorld(t, 1, about, backlog).wait(2 * time.Minute)
}

func (w *world) wantCounts(method count.Method, want byReason) *world {
	w.t.Helper()
	view, got := w.machine.View(), byReason{}
	for origin, n := range view.Arrivals.ByOrigin {
		if n > 0 {
			got[origin.Reason] += n
		}
	}
	if view.Counting != method || !maps.Equal(got, want) {
		w.fail("got %v by %s, want %v by %s", got, view.Counting, want, method)
	}
	return w
}

func TestDepthCountsWhatCannotBeRead(t *testing.T) {
	w := watching(t, describe(t, quorum), 500).wantCounts(count.ByDepth, nil)
	w.die(10, rejected).wait(30*time.Second).wantCounts(count.ByDepth, byReason{death.Unknown: 10})
	if n := w.machine.View().Arrivals.ByOrigin[death.Origin{Source: "work", Reason: death.Unknown}]; n != 10 {
		t.Errorf("%d are put down to the only source", n)
	}
	w.peek(20, 40*time.Second).wait(time.Minute).take(30).wait(time.Minute).purge(100).wait(time.Minute)
	w.restartBroker(time.Minute).wait(5*time.Minute).wantCounts(count.ByDepth, byReason{death.Unknown: 10})
	w.die(4, rejected).wait(30*time.Second).wantCounts(count.ByDepth, byReason{death.Unknown: 14})
	if w.reads > 0 {
		t.Errorf("it was read %d times", w.reads)
	}
}

func TestDepthCountsWhatConsumersTakeAtOnce(t *testing.T) {
	watching(t, describe(t, quorum), 0).die(10, rejected).take(10).wait(30*time.Second).wantCounts(count.ByDepth, byReason{death.Unknown: 10})
}

func TestDepthNamesNoSourceWhereClientsPublish(t *testing.T) {
	w := watching(t, describe(t, quorum), 0).publish(1).wait(time.Minute).publish(5).wait(time.Minute)
	if n := w.machine.View().Arrivals.ByOrigin[death.Origin{Reason: death.Unknown}]; n < 5 {
		t.Errorf("got %v", w.machine.View().Arrivals.ByOrigin)
	}
}

func TestDepthCountsBehindADeepHead(t *testing.T) {
	w := watching(t, describe(t, classic), 1500).die(10, rejected).wait(30*time.Second).wantCounts(count.ByDepth, byReason{death.Unknown: 10})
	// They come into view, and must not count again.
	w.take(1000).wait(3*time.Minute).wantCounts(count.BySample, byReason{death.Unknown: 10})
}

func TestDepthCountsWithoutTheQueuesOwnAnswer(t *testing.T) {
	w := newWorld(t, 1, describe(t, quorum), 50)
	w.countErr = explain.Status(status.Forbidden)
	w.wait(count.MaxLag+15*time.Second).die(3, rejected).wait(30*time.Second).wantCounts(count.ByDepth, byReason{death.Unknown: 3})
}

func TestDepthStartsCountingBetweenOutages(t *testing.T) {
	w := newWorld(t, 1, describe(t, quorum), 50).wait(0)
	for range 4 {
		w.tell(ContactLost{})
		w.wait(20 * time.Second)
	}
	w.wantCounts(count.ByDepth, nil)
}

func TestAnOutageSoonAfterAnEmptyStartLosesNoArrival(t *testing.T) {
	m := New(Continuous)
	play(m, 0, describe(t, quorum), Polled{Depth: depthOf(0, 0)}, Counted{Ready: empty})
	play(m, 5*time.Second, Polled{Depth: depthOf(2, 20)}, ContactLost{})
	play(m, 20*time.Second, Polled{Depth: depthOf(7, 70)}, Counted{Ready: optional.Of[int64](7)})
	if got := m.View().Arrivals.ByOrigin[death.Origin{Source: "work", Reason: death.Unknown}]; got != 7 {
		t.Errorf("counted %d of 7", got)
	}
}

func TestAQueueThatABrokerDeniesAtShutdownKeepsCounting(t *testing.T) {
	w := watching(t, withTap(describe(t, quorum)), 5).die(2, rejected).wait(time.Minute)
	w.tell(Polled{Gone: true})
	w.dieUntapped(30).restartBroker(time.Minute).wait(4*time.Minute).wantCounts(count.ByTap, byReason{death.Rejected: 2, death.Unknown: 30})
}

func TestAQueueThatIsBornCountsFromEmpty(t *testing.T) {
	for arguments, want := range map[string]struct {
		count.Method
		death.Reason
	}{classic: {count.BySample, death.Rejected}, quorum: {count.ByDepth, death.Unknown}} {
		about := describe(t, arguments)
		about.Born = true
		newWorld(t, 1, about, 0).die(10, rejected).wait(30*time.Second).wantCounts(want.Method, byReason{want.Reason: 10})
	}
}

func TestOnlyAStreamThatIsBornIsCountedFromItsStart(t *testing.T) {
	for _, test := range []struct {
		name       string
		about      Described
		born, want bool
	}{
		{"a new stream", describe(t, stream), true, true},
		{"an old stream", describe(t, stream), false, false},
		{"a tap, which may be that of an earlier queue", withTap(describe(t, quorum)), true, false},
	} {
		test.about.Born = test.born
		followed, found := find[Follow](play(New(Continuous), 0, test.about, Polled{Depth: depthOf(0, 0)}, TapChecked{Bound: true}))
		if !found || followed.Born != test.want {
			t.Errorf("%s: got %+v", test.name, followed)
		}
	}
}

func TestSamplesCountIdenticalMessagesByTheirNumber(t *testing.T) {
	w := watching(t, describe(t, classic), 3).dieAlike(2).wait(time.Minute).dieAlike(3).wait(time.Minute)
	w.peek(4, time.Minute).dieAlike(1).wait(3*time.Minute).wantCounts(count.BySample, byReason{death.Rejected: 6})
}

func TestWhatComesAndGoesBetweenReadsIsUnknown(t *testing.T) {
	w := watching(t, describe(t, classic), 0).die(5, rejected).take(5).wait(2 * time.Minute)
	w.wantCounts(count.BySample, byReason{death.Unknown: 5})
}

func TestAPassingDoubtAboutTheSettingsLosesNoCause(t *testing.T) {
	w := watching(t, describe(t, classic), 2)
	w.failFor(&w.readErr, explain.Status(status.UnknownSettings), 30*time.Second).die(5, rejected).wait(3 * time.Minute)
	w.wantCounts(count.BySample, byReason{death.Rejected: 5})
}

func TestDepthTakesOverFromReadsThatFail(t *testing.T) {
	w := watching(t, describe(t, classic), 2)
	w.failFor(&w.readErr, errDown, 5*time.Minute).die(5, rejected).wait(3*time.Minute).wantCounts(count.ByDepth, byReason{death.Unknown: 5})
	w.wait(5*time.Minute).wantCounts(count.BySample, byReason{death.Unknown: 5})
}

func TestATapCountsWhatWaitedForTheExporter(t *testing.T) {
	w := newWorld(t, 1, withTap(describe(t, quorum)), 0)
	w.tapped = true
	w.die(40, rejected).wait(3*time.Minute).wantCounts(count.ByTap, byReason{death.Rejected: 40})
}

func TestWhatATapMissesIsUnknown(t *testing.T) {
	w := watching(t, withTap(describe(t, quorum)), 0).die(10, rejected).dieUntapped(120).wait(time.Minute)
	w.wantCounts(count.ByPartialTap, byReason{death.Rejected: 10, death.Unknown: 120}).wantTap(explain.MissedUnexplained)
	w.wait(unknownFlaw).wantCounts(count.ByTap, byReason{death.Rejected: 10, death.Unknown: 120})
	if view := w.machine.View(); view.Sample != nil {
		t.Errorf("the tap still stands in for the queue: %+v", view.Sample)
	}
}

func TestPublishesPastATapMakeItPartial(t *testing.T) {
	w := watching(t, withTap(describe(t, quorum)), 0).publish(3).wait(time.Minute).wantCounts(count.ByPartialTap, byReason{death.Unknown: 3})
	if got := w.machine.View().Tap.Code; got != status.DirectPublishes {
		t.Errorf("got %s", got)
	}
	w.wait(lastingFlaw).wantCounts(count.ByTap, byReason{death.Unknown: 3})
}

// Late statistics show the same of messages that came and went before the start.
func TestWhatATapMissesAtTheStartIsNotBlamedOnPublishers(t *testing.T) {
	w := newWorld(t, 1, withTap(describe(t, quorum)), 0).wait(20 * time.Second)
	w.publish(3).wait(time.Minute).wantTap(explain.MissedInOutage)
	w.wait(2*time.Minute).wantCounts(count.ByTap, byReason{death.Unknown: 3})
}

func TestATapOnAFullQueueIsNotCalledExact(t *testing.T) {
	about := withTap(describe(t, `{"x-max-length": 10, "x-overflow": "reject-publish"}`))
	watching(t, about, 0).die(10, rejected).wait(time.Minute).wantCounts(count.ByPartialTap, byReason{death.Rejected: 10})
}

func TestASilentTapLeavesTheCountToDepthAndAddsTheCausesLater(t *testing.T) {
	w := watching(t, withTap(describe(t, quorum)), 0)
	w.failFor(&w.followErr, errDown, 5*time.Minute).die(7, rejected).wait(4*time.Minute).wantCounts(count.ByDepth, byReason{death.Unknown: 7})
	w.wait(3*time.Minute).wantCounts(count.ByTap, byReason{death.Unknown: 7})
	if n := w.machine.View().Arrivals.Exhausted["work"]; n != 7 {
		t.Errorf("%d are exhausted", n)
	}
}

func TestAHandOverCountsNothingTwice(t *testing.T) {
	w := newWorld(t, 1, withTap(describe(t, classic)), 0)
	w.failFor(&w.followErr, explain.Status(status.Forbidden), 5*time.Minute).wait(time.Minute)
	w.die(5, rejected).wait(time.Minute).wantCounts(count.BySample, byReason{death.Rejected: 5})
	// The same five wait in the tap.
	w.wait(5*time.Minute).die(2, rejected).wait(time.Minute).wantCounts(count.ByTap, byReason{death.Rejected: 7})
	// And all seven stand in the queue.
	w.reload(func(about *Described) { about.Rule.Tap.Enabled = false }).wait(time.Minute)
	w.die(1, rejected).wait(time.Minute).wantCounts(count.BySample, byReason{death.Rejected: 8})
}

func TestSamplesCountWhereATapIsPartial(t *testing.T) {
	w := newWorld(t, 1, withTap(describe(t, classic)), 0)
	w.gap = explain.Status(status.DefaultExchange)
	w.wait(time.Minute).die(2, rejected).dieUntapped(3).wait(time.Minute).wantCounts(count.BySample, byReason{death.Rejected: 5})
}

func TestAStreamCountsFromItsEnd(t *testing.T) {
	w := watching(t, describe(t, stream), 30).die(4, rejected).wait(time.Minute).wantCounts(count.ByStream, byReason{death.Rejected: 4})
	if view := w.machine.View(); view.Sample.Seen != 34 || view.Lag != empty || w.reads > 0 {
		t.Errorf("%d reads, and %+v", w.reads, view)
	}
}

func TestSlowStatisticsCountNothingTwice(t *testing.T) {
	for _, interval := range []time.Duration{30 * time.Second, time.Minute} {
		for method, about := range map[count.Method]Described{count.BySample: describe(t, classic), count.ByTap: withTap(describe(t, classic))} {
			w := watching(t, about, 0).collectEvery(interval, false)
			for range 9 {
				w.die(50, rejected).wait(20 * time.Second)
			}
			w.wait(5*time.Minute).wantCounts(method, byReason{death.Rejected: 450})
		}
	}
}

func TestAQuorumQueueThatDipsToZeroHasNoArrivals(t *testing.T) {
	w := watching(t, describe(t, quorum), 40)
	w.dipUntil = w.now.Add(10 * time.Second)
	w.wait(5*time.Minute).wantCounts(count.ByDepth, nil)
}

func TestACountThatFailsIsLoggedAndCounted(t *testing.T) {
	for err, again := range map[error]bool{errDown: true, explain.Status(status.Forbidden): false} {
		m := New(Continuous)
		effects := play(m, 0, describe(t, quorum), Polled{Depth: depthOf(1, 1)}, Counted{Err: err})
		failed, _ := find[Failed](effects)
		logged := slices.ContainsFunc(effects, func(e Effect) bool { line, ok := e.(Log); return ok && strings.Contains(line.Message, "own count") })
		if failed.Stage != snapshot.StageDepth || !logged || asks[Count](play(m, time.Second, Polled{Depth: depthOf(1, 1)})) != again {
			t.Errorf("%v: got %+v", err, effects)
		}
	}
	if effects := play(New(Continuous), 0, describe(t, quorum), Polled{Depth: Depth{Malformed: errDown}}); !asks[Failed](effects) || !asks[Log](effects) {
		t.Errorf("a malformed reply gives %+v", effects)
	}
}

func TestAQueueThatRecoversAfterMissingFiguresHasNoArrivals(t *testing.T) {
	w := watching(t, describe(t, quorum), 40)
	w.tell(Polled{})
	w.tell(Polled{Depth: depthOf(10, 100)})
	w.wait(5*time.Minute).wantCounts(count.ByDepth, nil)
}

func TestWhatAReaderHoldsAtTheStartIsBacklog(t *testing.T) {
	w := newWorld(t, 1, describe(t, quorum), 40).peek(10, 3*time.Minute)
	w.wait(5*time.Minute).wantCounts(count.ByDepth, nil)
}

func TestACountThatWasRefusedIsAskedForAgainAfterAReload(t *testing.T) {
	m, about := New(Continuous), describe(t, quorum)
	play(m, 0, about, Polled{Depth: depthOf(1, 1)}, Counted{Err: explain.Status(status.Forbidden)})
	if !asks[Count](play(m, time.Second, Reloaded{about.Rule}, about, Polled{Depth: depthOf(1, 1)})) {
		t.Error("it is not")
	}
}

func (w *world) wantTap(want status.Status) *world {
	w.t.Helper()
	if got := w.machine.View().Tap; got != want {
		w.fail("the tap's status is %+v, want %+v", got, want)
	}
	return w
}

func TestAMissInAnOutageIsNotPutDownToPublishes(t *testing.T) {
	w := watching(t, withTap(describe(t, quorum)), 0)
	w.failFor(&w.followErr, errDown, 20*time.Second).publish(1).wait(80 * time.Second).wantTap(explain.MissedInOutage)
	w.wait(passingFlaw).wantCounts(count.ByTap, byReason{death.Unknown: 1})
}

func TestATapThatSeesMoreThanItsQueueIsNotCalledExact(t *testing.T) {
	w := watching(t, withTap(describe(t, quorum)), 0).die(10, rejected).purge(10).wait(2 * time.Minute).wantTap(explain.Surplus)
	w.wait(unknownFlaw).die(10, rejected).wait(3*time.Minute).wantCounts(count.ByTap, byReason{death.Rejected: 20})
}

func TestATapWhoseInboxWasFullIsNotCalledExact(t *testing.T) {
	w := watching(t, withTap(describe(t, quorum)), 0)
	w.tell(FromFeed{w.following.Feed, follow.Overflowed{}})
	w.wantTap(explain.InboxWasFull).wait(2*passingFlaw).wantCounts(count.ByTap, nil)
}

func TestArrivalsAfterALongStallHaveTheirCauses(t *testing.T) {
	w := watching(t, withTap(describe(t, quorum)), 0)
	w.failFor(&w.followErr, errDown, 5*time.Minute).dieUntapped(300).wait(6*time.Minute).die(300, rejected).wait(4 * time.Minute)
	w.wantCounts(count.ByTap, byReason{death.Unknown: 300, death.Rejected: 300})
}

func TestAReplicaOnStandbyCountsFromDepth(t *testing.T) {
	w := watching(t, withTap(describe(t, quorum)), 0)
	w.failFor(&w.followErr, explain.Status(status.Standby), time.Hour).wait(10 * time.Second).dieUntapped(4).wait(30 * time.Second)
	w.wantCounts(count.ByDepth, byReason{death.Unknown: 4})
}
