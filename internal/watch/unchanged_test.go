package watch

import (
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

func TestAQueueThatDoesNotChangeIsAskedOnceInTheLifeOfItsFigures(t *testing.T) {
	w := newWorld(t, 1, describe(t, quorum), 5)
	w.glances = true
	before := w.wait(time.Minute).polls
	if got := w.wait(10*FigureLife).polls - before; got != 10 {
		t.Errorf("%d polls", got)
	}
	if got := w.die(2, rejected).wait(35 * time.Second).counted; got != 2 {
		t.Errorf("%d are counted", got)
	}
}

// Messages that come and go between two glances show only in the takings, which are then up to a FigureLife old.
func TestWhatATapCountedIsNotCountedAgainWhenLateTakingsShow(t *testing.T) {
	for offset := time.Duration(0); offset < FigureLife; offset += 15 * time.Second {
		w := newWorld(t, 1, withTap(describe(t, quorum)), 5)
		w.glances = true
		if got := w.wait(5*time.Minute+offset).die(4, rejected).take(4).wait(10 * time.Minute).counted; got != 4 {
			t.Errorf("%d are counted", got)
		}
	}
}

func TestNoReadGoesByFiguresThatWereOnlyRepeated(t *testing.T) {
	m, ten := New(Continuous), depthOf(10, 100)
	play(m, 0, describe(t, classic), Polled{Depth: ten}, Counted{Messages: ten.Messages}, ReadEnded{Pass: count.Pass{Messages: make([]count.Sampled, 10), Ready: 10}})
	if effects := play(m, time.Hour, Unchanged{}); asks[Read](effects) || !asks[Poll](effects) {
		t.Errorf("with a refresh due, got %+v", effects)
	}
	if effects := play(m, time.Hour, Polled{Depth: ten}); !asks[Read](effects) {
		t.Errorf("after the poll, got %+v", effects)
	}
}

func TestOnlyCalmFiguresStand(t *testing.T) {
	five := Depth{Messages: optional.Of[int64](5), Consumers: empty}
	with := func(change func(*Depth)) (changed Depth) {
		changed = five
		change(&changed)
		return changed
	}
	consumed, held := with(func(d *Depth) { d.Consumers.V = 1 }), with(func(d *Depth) { d.Unacknowledged = 1 })
	direct, pending := with(func(d *Depth) { d.Direct = true }), with(func(d *Depth) { d.Pending = optional.Of[int64](1) })
	for name, test := range map[string]struct {
		first, second Depth
		glanced       int64
		unwatched     bool
		want          bool
	}{
		"the same":            {five, five, 5, false, true},
		"another depth":       {five, five, 6, false, false},
		"taken lately":        {five, with(func(d *Depth) { d.Taken = 1 }), 5, false, false},
		"a consumer":          {consumed, consumed, 5, false, false},
		"held":                {held, held, 5, false, false},
		"pending":             {pending, pending, 5, false, false},
		"without statistics":  {direct, direct, 5, false, false},
		"down":                {Depth{Down: true}, Depth{Down: true}, 0, false, false},
		"a busy work queue":   {five, five, 5, true, false},
		"an empty work queue": {consumed, with(func(d *Depth) { d.Messages.V, d.Consumers.V = 0, 1 }), 0, true, true},
	} {
		m, about := New(Continuous), describe(t, quorum)
		about.Watched = !test.unwatched
		for _, event := range []Event{about, Tick{}, Polled{Depth: test.first}, Tick{}, Polled{Depth: test.second}} {
			m.Step(epoch, event)
		}
		if got := m.Stands(epoch, test.glanced); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
		if m.Step(epoch, Tick{}); m.Stands(epoch, test.glanced) {
			t.Errorf("%s: they stand while a poll is under way", name)
		}
	}
}
