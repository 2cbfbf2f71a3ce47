package watch

import (
	"errors"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// countsByDepth leaves out streams, whose length includes the broker's own bookkeeping.
func (m *Machine) countsByDepth() bool {
	return m.mode == Continuous && m.isDeadLetterQueue() && m.queue().Type != topology.Stream
}

func (m *Machine) observeFloor() {
	switch g := &m.gauge; {
	case !m.countsByDepth() || m.riseIsUnconfirmed():
	case g.Messages.Known:
		figures := count.Figures{
			AskedAt: g.askedAt, Depth: g.Messages.V, Direct: g.Direct, Taken: g.Taken, Published: g.Published,
			Consumed: g.Consumers.V > 0, Held: g.Unacknowledged > 0,
		}
		m.counter.Polled(m.now, figures)
		m.balanceTap(figures)
	default:
		m.counter.Interrupted()
	}
}

// riseIsUnconfirmed reports whether the statistics may show messages that came and went before the counting began.
// They can be that old at first, so a higher depth then counts only once the queue itself has as many.
func (m *Machine) riseIsUnconfirmed() bool {
	g := &m.gauge
	return m.now.Sub(g.backlogAt) < count.MaxLag && !g.Direct && g.Messages.V > g.confirmed
}

// askCount asks the queue itself, where the floor lacks its backlog, a rise is unconfirmed, or the statistics are too old for the sample from a tap.
func (m *Machine) askCount() {
	g := &m.gauge
	if g.count == underWay || g.answer != answered || g.Down || g.mayNotCount {
		return
	}
	// Asking wakes the queue, so a rise that the next sample will see is left to that.
	confirms := m.riseIsUnconfirmed() && !m.counter.HasBaseline()
	if m.countsByDepth() && g.Messages.Known && (!m.counter.HasFloor() || confirms) || m.standInWantsCount() {
		g.count = underWay
		m.ask(Count{m.queue()})
	}
}

func (e Counted) applyTo(m *Machine) {
	g, err := &m.gauge, e.Err
	if g.count, g.mayNotCount = idle, status.Is(err, status.Forbidden); g.mayNotCount {
		err = errors.New(explain.CountRefused) // unlike a refused read, this shows in no status
	}
	m.noteError(snapshot.StageDepth, "Cannot ask a queue for its own count", err)
	ready := e.Ready
	if m.queue().Type == topology.Quorum {
		ready = Credible(ready, g.Ready)
	}
	switch {
	case !m.countsByDepth() || !g.Messages.Known:
	case e.Messages.Known:
		m.takeOwnCount(e.Messages.V)
	case ready.Known && m.counter.HasFloor():
		m.takeOwnCount(ready.V)
	case ready.Known:
		// What a reader holds at this moment is in neither figure, but it is in the depth.
		m.takeOwnCount(max(ready.V+g.Unacknowledged+g.Delayed, g.Messages.V))
	}
	m.standIn(ready)
}

// takeOwnCount takes the first as the backlog. A later one can confirm the statistics.
func (m *Machine) takeOwnCount(messages int64) {
	g := &m.gauge
	awaited := m.riseIsUnconfirmed()
	g.confirmed = max(g.confirmed, messages)
	switch {
	case !m.counter.HasFloor():
		g.backlogAt = m.now
		m.counter.Holds(m.now, messages)
	case awaited:
		m.observeFloor()
		m.settle()
	}
}

func (m *Machine) settle() {
	if m.counter.Settle(m.now, m.following()) {
		m.ask(Probe{})
	}
}

func (m *Machine) following() bool { return m.counter.Followed() && m.feed.status.Code == status.OK }

// method names what feeds the counters.
func (m *Machine) method() count.Method {
	switch code := m.reads.status.Code; {
	case m.following() && m.queue().Type == topology.Stream:
		return count.ByStream
	case m.following():
		return count.ThroughTap(m.tapStatus().Code)
	case m.gauge.answer == answered && m.counter.HasBaseline() && (code == status.OK || code == status.Draining):
		return count.BySample
	case m.gauge.Messages.Known && m.counter.HasFloor():
		return count.ByDepth
	}
	return count.NotCounting
}
