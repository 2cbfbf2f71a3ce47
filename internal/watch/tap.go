package watch

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// flawMemory is how long a tap is not called exact after it has proved not to be.
const flawMemory = time.Hour

// tap is what is known of the queue's tap.
type tap struct {
	request request
	// recheck is cleared when a check starts, so that a change during a check leads to another.
	recheck bool
	// state is nil until a check has ended.
	state *TapChecked
	// missedAt is when the floor last proved arrivals that the tap had not seen, and bypassedAt when
	// those came with direct publishes. fullAt is when the queue was last seen to refuse arrivals.
	missedAt, bypassedAt, fullAt time.Time
}

func (m *Machine) wantsTap() bool { return m.about.Watched && m.about.Rule.WantsTap(m.queue()) }

// checkTap runs at every poll: a tap that stays bound alone would swallow messages that an alternate
// exchange or an at-least-once source should keep.
func (m *Machine) checkTap() {
	t := &m.tap
	if !m.wantsTap() {
		t.state = nil
		return
	}
	m.weighTap()
	if t.request == underWay || m.gauge.answer != answered && m.gauge.answer != gone {
		return
	}
	m.ask(KeepTap{
		Topology: m.about.Topology, Queue: m.queue(), Limits: m.about.Rule.Tap, PolledAt: m.gauge.polledAt,
		Gone: m.gauge.answer == gone, ReadOnly: m.mode == OneLook, Recheck: t.recheck,
	})
	t.request, t.recheck = underWay, false
}

// weighTap looks in the statistics for signs that the tap and the queue get different messages.
func (m *Machine) weighTap() {
	t, q := &m.tap, m.queue()
	if q.RefusesWhenFull() && m.gauge.Full(q) {
		t.fullAt = m.now
		m.feed.distrust("the queue is full, or was, and has refused arrivals")
	}
	// Publishes reach the statistics at another time than the depth, before or after.
	if !t.missedAt.IsZero() && t.missedAt.Sub(m.gauge.publishedAt).Abs() < settling {
		t.bypassedAt = t.missedAt
	}
}

func (e TapChecked) applyTo(m *Machine) {
	t := &m.tap
	t.request = idle
	if !m.wantsTap() {
		return
	}
	problem := e.Err
	switch {
	case e.Err != nil && t.state == nil:
		t.state = &TapChecked{Gap: status.Of(e.Err)}
	case e.Err == nil:
		t.state = &e
		if e.Gap != (status.Status{}) && m.gauge.answer != gone {
			problem = e.Gap
		}
	}
	if e.Rebound {
		m.feed.distrust("its bindings have changed")
	}
	if e.Declared {
		m.stopFeed()
	}
	if t.state.Gap.Code == status.Pending {
		m.ask(RefreshTopology{})
	}
	m.noteError(StageTap, "A queue cannot be tapped, or only in part", problem)
	if m.isNews("tap warning", t.state.Warning) && t.state.Warning != "" {
		m.ask(Log{true, "A queue's tap carries a risk", []string{"detail", t.state.Warning}})
	}
	m.keepFeed()
	if e.Err != nil {
		t.recheck = true // at the next poll
	} else if t.recheck {
		m.checkTap()
	}
}

func (m *Machine) tapStatus() status.Status {
	t := &m.tap
	switch {
	case t.state == nil:
		return status.Pending.Status()
	case t.state.Gap != status.Status{}:
		return t.state.Gap
	case m.feed == nil:
		return status.Pending.Status()
	case m.feed.status.Code == status.Forbidden:
		return m.queue().TapForbidden()
	case m.feed.status.Code != status.OK:
		return m.feed.status
	case m.now.Sub(t.bypassedAt) < flawMemory:
		return status.DirectPublishes.Status()
	case m.now.Sub(t.fullAt) < flawMemory:
		return status.QueueFull.Status()
	}
	return status.Status{Code: status.OK, Detail: t.state.Warning}
}
