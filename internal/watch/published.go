package watch

import (
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// ScreenPublished returns the status that rules out reading a queue which may hold messages that clients have
// published into it, or nil. Only those can have a TTL of their own, since a dead letter loses its TTL. They
// expire only at the head of the queue, so a read would send the overdue ones along its dead-letter route.
func ScreenPublished(q *topology.Queue, consent topology.Consent, mayHoldPublished bool) error {
	if mayHoldPublished && q.LeadsOn() && !consent.ByRule {
		return explain.Status(status.MessageTTL)
	}
	return nil
}

func (m *Machine) screenPublished() error {
	g := &m.gauge
	broker := m.about.Broker
	consent := m.about.Rule.Sample.Consent()
	if g.Messages == empty && !g.mayHoldPublished {
		return nil
	}
	if g.mayHoldPublished || broker.StatisticsOff || broker.RatesOff {
		return ScreenPublished(m.queue(), consent, true)
	}
	if (g.Direct || !g.Messages.Known) && ScreenPublished(m.queue(), consent, true) != nil {
		return explain.NotYetWeighed // a new queue's statistics will tell
	}
	return nil
}

// notePublishes remembers them until the queue is empty, since the broker's total starts again when it restarts.
func (g *gauge) notePublishes(depth Depth) {
	switch {
	case depth.Direct && depth.Messages.V > 0:
		// It has no total.
	case depth.Published > g.publishedTotal:
		g.mayHoldPublished = true
	case depth.Messages == empty:
		g.mayHoldPublished = false
	}
	if !depth.Direct {
		g.publishedTotal = depth.Published
	}
}
