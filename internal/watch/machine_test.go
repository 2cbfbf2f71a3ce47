package watch

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/follow"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
)

func TestATapIsCheckedAgainAfterAChangeDuringACheck(t *testing.T) {
	m, about := New(Continuous), withTap(describe(t, quorum))
	play(m, 0, about, Polled{Depth: depthOf(0, 0)})
	changed := withTap(describe(t, quorum))
	order, ok := find[KeepTap](play(m, time.Second, changed, TapChecked{Bound: true}))
	if !ok || !order.Recheck || order.Topology != changed.Topology {
		t.Errorf("got %+v", order)
	}
	if asks[KeepTap](play(m, 2*time.Second, TapChecked{Bound: true})) {
		t.Error("it is checked without end")
	}
}

func TestATapCheckSaysWhenItsPollBegan(t *testing.T) {
	m := New(Continuous)
	play(m, 0, withTap(describe(t, quorum)))
	for _, at := range []time.Duration{0, 15 * time.Second} {
		play(m, at, Tick{})
		began := m.now
		order, _ := find[KeepTap](play(m, at+time.Second, Polled{Depth: depthOf(0, 0)}, TapChecked{Bound: true}))
		if !order.Since.Equal(began) {
			t.Errorf("got %s, want %s", order.Since, began)
		}
	}
}

func TestLagIsAbsentWhileUnknown(t *testing.T) {
	m := New(Continuous)
	followed, _ := find[Follow](play(m, 0, describe(t, stream), Polled{Depth: depthOf(0, 0)}))
	for _, step := range []struct {
		follow.Report
		want optional.Value[int64]
	}{{follow.Starting{}, unknown}, {follow.Following{}, unknown}, {follow.Following{Lag: optional.Of[int64](7)}, optional.Of[int64](7)}, {follow.Interrupted{Err: errDown}, unknown}} {
		if play(m, 0, FromFeed{followed.Feed, step.Report}); m.View().Lag != step.want {
			t.Errorf("after %#v: got %v", step.Report, m.View().Lag)
		}
	}
}

func TestFiguresAreAbsentWhileUnknown(t *testing.T) {
	for name, event := range map[string]Event{"no contact": ContactLost{}, "a failed poll": Polled{Err: errDown}} {
		w := watching(t, describe(t, classic), 5).die(2, rejected).wait(time.Minute)
		w.tell(event)
		if view := w.machine.View(); view.Messages.Known || view.Sample != nil || w.machine.Failure() == nil {
			t.Errorf("%s: got %+v", name, view)
		}
		w.wantCounts(count.NotCounting, byReason{death.Rejected: 2})
	}
}

func TestAZeroThatAnotherAccountContradictsIsUnknown(t *testing.T) {
	five := optional.Of[int64](5)
	if Credible(empty, five).Known || Credible(empty, unknown) != empty || Credible(five, empty) != five {
		t.Error("the rule is broken")
	}
}

func TestADeletedQueueLosesItsTap(t *testing.T) {
	w := watching(t, withTap(describe(t, classic)), 5)
	effects := w.machine.Step(w.now, Polled{Gone: true})
	order, _ := find[KeepTap](effects)
	if view := w.machine.View(); view.Messages.Known || view.Sample != nil || !order.Gone || !asks[Unfollow](effects) || !asks[RefreshTopology](effects) {
		t.Errorf("got %+v", effects)
	}
}

func TestAStreamKeepsItsFollowerWhileItIsGone(t *testing.T) {
	w := watching(t, describe(t, stream), 5)
	if effects := w.machine.Step(w.now, Polled{Gone: true}); asks[Unfollow](effects) {
		t.Errorf("got %+v", effects)
	}
}

func TestAReadOfAQueueThatWasReplacedIsDropped(t *testing.T) {
	m := New(Continuous)
	play(m, 0, describe(t, classic), Polled{Depth: depthOf(1, 1)}, describe(t, quorum), ReadEnded{Pass: count.Pass{Messages: make([]count.Sampled, 1), Ready: 1}})
	if view := m.View(); view.Sample != nil || view.Arrivals != nil {
		t.Errorf("got %+v", view)
	}
}

func TestAnotherBrokerStartsOver(t *testing.T) {
	w := watching(t, describe(t, classic), 0).die(2, rejected).wait(time.Minute)
	if w.machine.Step(w.now, Restarted{OtherBroker: true}); w.machine.View().Arrivals != nil {
		t.Error("the counters are kept")
	}
}

func TestALastingConditionIsLoggedOnce(t *testing.T) {
	w := watching(t, describe(t, quorum), 0).wait(time.Hour)
	if len(w.log) != 1 || !w.log[0].Warning || !strings.Contains(strings.Join(w.log[0].Attributes, " "), "next_step Set tap.enabled") {
		t.Errorf("got %+v", w.log)
	}
	m := New(Continuous)
	play(m, 0, describe(t, classic))
	first := play(m, 0, Polled{Err: errors.New("dial port 1: refused")})
	second := play(m, 0, Polled{Err: errors.New("dial port 2: refused")})
	if !asks[Log](first) || asks[Log](second) || !asks[Failed](second) {
		t.Errorf("got %+v, then %+v", first, second)
	}
}

func TestOneLookChangesNothingAndCountsNothing(t *testing.T) {
	m := New(OneLook)
	effects := play(m, 0, withTap(describe(t, quorum)), Tick{}, Polled{Depth: depthOf(2, 2)})
	if view := m.View(); !m.Settled() || asks[KeepTap](effects) || asks[Follow](effects) || view.Arrivals != nil || view.Tap.Code != status.Standby {
		t.Errorf("got %+v after %+v", view, effects)
	}
}

func TestOneLookTriesADrainedQueueOnceMore(t *testing.T) {
	m, refusal := New(OneLook), ReadEnded{Pass: count.Pass{Ready: 3}, Err: explain.Status(status.Draining)}
	if !asks[WakeAt](play(m, 0, describe(t, classic), Polled{Depth: depthOf(5, 50)}, refusal)) || !asks[Read](play(m, secondLook, Woken{})) {
		t.Fatal("there is no second look")
	}
	if play(m, secondLook, refusal); !m.Settled() {
		t.Error("there is a third")
	}
}

func TestNothingIsReadOrTappedBetweenAReloadAndItsTopology(t *testing.T) {
	m, about := New(Continuous), withTap(describe(t, classic))
	asked := play(m, 0, about, Polled{Depth: depthOf(1, 1)})
	read, _ := find[Read](asked)
	check, _ := find[KeepTap](asked)
	if effects := play(m, time.Minute, Reloaded{about.Rule}, Withdrawn{read}, Withdrawn{check}, Woken{}, Polled{Depth: depthOf(1, 1)}); asks[Read](effects) || asks[KeepTap](effects) {
		t.Errorf("got %+v", effects)
	}
	effects := play(m, time.Minute, about, Polled{Depth: depthOf(1, 1)})
	if check, _ = find[KeepTap](effects); !asks[Read](effects) || !check.Reloaded {
		t.Errorf("got %+v", effects)
	}
}

func TestAFollowerRestartsOnlyForWhatConcernsIt(t *testing.T) {
	about := withTap(describe(t, quorum))
	threshold, details := about.Rule, about.Rule
	threshold.Alert.Arrived, details.Details.Enabled = 5, false
	for name, test := range map[string]struct {
		events []Event
		want   bool
	}{
		"the same rule":           {[]Event{Reloaded{about.Rule}}, false},
		"another threshold":       {[]Event{Reloaded{threshold}}, false},
		"other details":           {[]Event{Reloaded{details}}, true},
		"a reload after refusal":  {[]Event{FromFeed{1, follow.Interrupted{Err: explain.Status(status.Forbidden)}}, Reloaded{about.Rule}}, true},
		"a tap of the same shape": {[]Event{TapChecked{Bound: true}}, false},
		"a smaller inbox":         {[]Event{TapChecked{Bound: true, Inbox: tap.Capacity{Messages: 7}}}, true},
	} {
		m := New(Continuous)
		play(m, 0, about, Polled{Depth: depthOf(0, 0)}, TapChecked{Bound: true}, FromFeed{1, follow.Starting{}}, FromFeed{1, follow.Following{}})
		effects := play(m, 0, test.events...)
		if order, asked := find[Follow](effects); asked != test.want || asked && order.Feed != 1 || asks[Unfollow](effects) {
			t.Errorf("%s: got %+v", name, effects)
		}
	}
}

func TestACheckOfATapGetsWhatTheLastRemembered(t *testing.T) {
	m := New(Continuous)
	order, _ := find[KeepTap](play(m, 0, withTap(describe(t, quorum)), Polled{Depth: depthOf(0, 0)}))
	check := tap.NewCheck(order.Want)
	check.Did(tap.Examine{}, tap.Outcome{Err: errDown})
	result := check.Result()
	next, _ := find[KeepTap](play(m, time.Second, TapChecked(result), Polled{Depth: depthOf(0, 0)}))
	if next.Memory != result.Memory || next.Memory == (tap.Memory{}) {
		t.Errorf("got %+v", next.Memory)
	}
}
