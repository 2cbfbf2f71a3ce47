package watch

import (
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/follow"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

func depthOf(messages, bytes int64) Depth {
	return Depth{Messages: optional.Of(messages), Ready: optional.Of(messages), Bytes: optional.Of(bytes)}
}

// find returns the first effect of a kind.
func find[E Effect](effects []Effect) (found E, ok bool) {
	for _, effect := range effects {
		if found, ok = effect.(E); ok {
			break
		}
	}
	return found, ok
}

func asks[E Effect](effects []Effect) bool {
	_, ok := find[E](effects)
	return ok
}

// play tells the events at one moment, and returns all their effects. A poll begins as it ends, and a read when it is asked for.
func play(m *Machine, at time.Duration, events ...Event) (effects []Effect) {
	for _, event := range events {
		if ended, ok := event.(ReadEnded); ok && ended.Pass.Began.IsZero() {
			ended.Pass.Began = m.reads.pending.at
			event = ended
		}
		if _, ok := event.(Polled); ok && m.gauge.poll == idle {
			m.Step(epoch.Add(at), Tick{})
		}
		effects = append(effects, m.Step(epoch.Add(at), event)...)
	}
	return effects
}

func TestAReadIsDue(t *testing.T) {
	replaced := depthOf(10, 100)
	replaced.Taken = 3
	for _, test := range []struct {
		name, arguments string
		seen, total     int
		then, now       Depth
		after           time.Duration
		want            bool
	}{
		{"unchanged", classic, 10, 10, depthOf(10, 100), depthOf(10, 100), 14 * time.Minute, false},
		{"due for a refresh", classic, 10, 10, depthOf(10, 100), depthOf(10, 100), 45 * time.Minute, true},
		{"a quorum queue gets no refresh", unlimited, 10, 10, depthOf(10, 100), depthOf(10, 100), 24 * time.Hour, false},
		{"grown", classic, 10, 10, depthOf(10, 100), depthOf(11, 110), time.Minute, true},
		{"grown, but too soon", classic, 10, 10, depthOf(10, 100), depthOf(11, 110), 29 * time.Second, false},
		{"the statistics catch up with the read", classic, 10, 10, depthOf(7, 70), depthOf(10, 100), time.Minute, false},
		{"the bytes come after the depth", unlimited, 10, 10, depthOf(10, 0), depthOf(10, 100), time.Minute, false},
		{"they never do", classic, 10, 10, depthOf(0, 0), depthOf(0, 0), time.Minute, true},
		{"the same depth with other bytes", classic, 10, 10, depthOf(10, 100), depthOf(10, 120), time.Minute, true},
		{"the same depth after acknowledgements", classic, 10, 10, depthOf(10, 100), replaced, time.Minute, true},
		{"deep and grown", classic, 10, 50, depthOf(50, 500), depthOf(90, 900), time.Minute, false},
		{"deep and shrunk", classic, 10, 50, depthOf(50, 500), depthOf(40, 400), time.Minute, true},
		{"full, so that its head changes", `{"x-max-length": 10}`, 10, 10, depthOf(10, 100), depthOf(10, 100), time.Minute, true},
		{"depth unknown", classic, 10, 10, depthOf(10, 100), Depth{}, time.Minute, true},
		{"that of a quorum queue", unlimited, 10, 10, depthOf(10, 100), Depth{}, time.Minute, false},
	} {
		about, m := describe(t, test.arguments), New(Continuous)
		about.Rule.Sample.UnlimitedQuorum = true
		pass := count.Pass{Messages: make([]count.Sampled, test.seen), Ready: int64(test.total)}
		if test.seen < test.total {
			pass.End = count.AtTheBudget
		}
		play(m, 0, about, Polled{Depth: test.then}, Counted{Messages: optional.Of(pass.Ready)}, ReadEnded{Pass: pass})
		// The second poll is for a read that waits until nobody takes messages any more.
		effects := play(m, test.after-usualLag, Polled{Depth: test.now})
		if got := asks[Read](append(effects, play(m, test.after, Polled{Depth: test.now})...)); got != test.want {
			t.Errorf("%s: got %t", test.name, got)
		}
	}
}

func TestNoReadIsAskedForAgainstTheVerdict(t *testing.T) {
	consumed := depthOf(5, 50)
	consumed.Consumers = optional.Of[int64](1)
	for want, test := range map[status.Code]struct {
		arguments string
		depth     Depth
	}{
		status.DeliveryLimit:        {quorum, depthOf(5, 50)},
		status.Quorum:               {unlimited, depthOf(5, 50)},
		status.Expires:              {`{"x-expires": 60000}`, depthOf(5, 50)},
		status.SingleActiveConsumer: {`{"x-single-active-consumer": true}`, depthOf(5, 50)},
		status.HasConsumers:         {classic, consumed},
		status.Unavailable:          {classic, Depth{Down: true}},
		status.UnknownSettings:      {classic, Depth{Malformed: errDown}},
	} {
		m := New(Continuous)
		if effects := play(m, 0, describe(t, test.arguments), Polled{Depth: test.depth}, Woken{}); asks[Read](effects) || m.View().Status.Code != want {
			t.Errorf("want %s, got %s and %v", want, m.View().Status.Code, effects)
		}
	}
}

func TestAQueueIsNotReadWhileItIsDrained(t *testing.T) {
	w := watching(t, describe(t, classic), 900)
	before := w.reads
	for range 80 {
		w.take(10).wait(3 * time.Second)
	}
	if got := w.machine.View().Status.Code; w.reads != before || got != status.Draining {
		t.Errorf("%d reads, and the status is %s", w.reads-before, got)
	}
	w.wait(2 * time.Minute).checkSample()
}

func TestMessagesThatSomebodyHoldsLowerTheCoverage(t *testing.T) {
	w := newWorld(t, 1, describe(t, classic), 10).peek(5, time.Minute).wait(20 * time.Second)
	if got := w.machine.View().Sample.Coverage; got != optional.Of(0.5) {
		t.Errorf("got %v", got)
	}
	w.wait(2 * time.Minute).checkSample()
}

func TestAReadThatHarmsIsNotRepeatedSoon(t *testing.T) {
	for _, refusal := range []status.Code{status.MessageTTL, status.Unreadable, status.TooLarge} {
		m := New(Continuous)
		play(m, 0, describe(t, classic), Polled{Depth: depthOf(5, 50)}, ReadEnded{Err: explain.Status(refusal)})
		if asks[Read](play(m, 4*time.Minute, Polled{Depth: depthOf(9, 90)})) {
			t.Errorf("%s: it is read again", refusal)
		}
		if !asks[Read](play(m, 270*time.Second, Polled{Depth: depthOf(0, 0)})) {
			t.Errorf("%s: it is not read once it has been emptied", refusal)
		}
	}
}

func TestCountingThatIsHandedBackDuringAReadLeadsToAnotherAtOnce(t *testing.T) {
	m := New(Continuous)
	followed, _ := find[Follow](play(m, 0, withTap(describe(t, classic)), Polled{Depth: depthOf(0, 0)}, TapChecked{Bound: true}))
	play(m, time.Second, FromFeed{followed.Feed, follow.Starting{}}, FromFeed{followed.Feed, follow.Interrupted{Err: explain.Status(status.Forbidden)}})
	if !asks[Read](play(m, 2*time.Second, ReadEnded{})) {
		t.Fatal("no read follows")
	}
	if play(m, 3*time.Second, ReadEnded{}); m.View().Counting != count.BySample {
		t.Errorf("got %s", m.View().Counting)
	}
}

func TestOnlyTheReadOfAQueueThatHasChangedIsUrgent(t *testing.T) {
	m := New(Continuous)
	read := func(at time.Duration, depth int64) Read {
		// The second poll is for a read that waits until the queue is idle.
		effects := play(m, at, Polled{Depth: depthOf(depth, depth)})
		order, _ := find[Read](append(effects, play(m, at+idleTime, Polled{Depth: depthOf(depth, depth)})...))
		at += idleTime
		play(m, at, ReadEnded{Pass: count.Pass{Messages: make([]count.Sampled, depth), Ready: depth}})
		return order
	}
	play(m, 0, describe(t, classic))
	if first, grown, refresh := read(0, 1), read(time.Minute, 2), read(time.Hour, 2); !first.Routine || grown.Routine || grown.Queue == nil || !refresh.Routine {
		t.Errorf("routine: %t, %t and %t", first.Routine, grown.Routine, refresh.Routine)
	}
	play(m, 2*time.Hour, Polled{Depth: depthOf(2, 2)})
	for i, depth := range []int64{2, 3, 4} {
		if got := asks[Hurry](play(m, 2*time.Hour+time.Second, Polled{Depth: depthOf(depth, depth)})); got != (i == 1) {
			t.Errorf("at depth %d it is hurried: %t", depth, got)
		}
	}
}
