package watch

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
)

// flawMemory is how long a tap is not called exact after it has proved not to be.
const flawMemory = time.Hour

// tapState is what is known of the queue's tap.
type tapState struct {
	request request
	// recheck is cleared when a check starts, so that a change during a check leads to another.
	recheck, reloaded bool
	memory            tap.Memory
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
	if t.request == underWay || m.outdated || m.gauge.answer != answered && m.gauge.answer != gone {
		return
	}
	m.ask(KeepTap{PolledAt: m.gauge.polledAt, Taps: m.about.Taps, Want: tap.Want{
		Topology: m.about.Topology, Queue: m.queue(), Limits: m.about.Rule.Tap, Gone: m.gauge.answer == gone,
		ReadOnly: m.mode == OneLook, Recheck: t.recheck, Reloaded: t.reloaded, Memory: t.memory,
	}})
	t.request, t.recheck, t.reloaded = underWay, false, false
}

// weighTap looks in the statistics for signs that the tap and the queue get different messages.
func (m *Machine) weighTap() {
	t, q := &m.tap, m.queue()
	if q.RefusesWhenFull() && m.gauge.Full(q) {
		t.fullAt = m.now
		m.feed.distrust(explain.HasRefused)
	}
	// Publishes reach the statistics at another time than the depth, before or after.
	if !t.missedAt.IsZero() && t.missedAt.Sub(m.gauge.publishedAt).Abs() < count.MaxLag {
		t.bypassedAt = t.missedAt
	}
}

func (e TapChecked) applyTo(m *Machine) {
	t := &m.tap
	t.request, t.memory = idle, e.Memory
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
		m.feed.distrust(explain.BindingsChanged)
	}
	if e.Declared {
		m.stopFeed()
	}
	if t.state.Gap.Code == status.Pending {
		m.ask(RefreshTopology{})
	}
	m.noteError(snapshot.StageTap, "A queue cannot be tapped, or only in part", problem)
	if m.said.Changed("tap warning", t.state.Warning) && t.state.Warning != "" {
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
		return explain.Status(status.Pending)
	case t.state.Gap != status.Status{}:
		return t.state.Gap
	case m.feed == nil:
		return explain.Status(status.Pending)
	case m.feed.status.Code == status.Forbidden:
		return explain.TapForbidden(m.queue().TapGrant())
	case m.feed.status.Code != status.OK:
		return m.feed.status
	case m.now.Sub(t.bypassedAt) < flawMemory:
		return explain.Status(status.DirectPublishes)
	case m.now.Sub(t.fullAt) < flawMemory:
		return explain.Status(status.QueueFull)
	}
	return status.Status{Code: status.OK, Detail: t.state.Warning}
}
