package watch

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// A classic queue on RabbitMQ 4 writes dead letters to disk only when it falls idle, and a crash loses the rest.
// If it is woken within 11 seconds of its last message, it waits up to twice as long before it next falls idle.
// A read wakes it, so reads keep away from arrivals.
const (
	idleTime = 12 * time.Second
	// longestIdleWait comes on top of sample.interval. It ends before the arrivals would be counted as unknown.
	longestIdleWait = 25 * time.Second
	// The first change after a quietSpell waits one poll at most, since it may be the start of an incident.
	quietSpell = 5 * time.Minute
)

func (m *Machine) writesWhenIdle() bool {
	return m.mode == Continuous && m.queue().Type == topology.Classic && m.about.Topology.Version.Major >= 4
}

// awaitsIdleQueue reports whether a read that is due is to wait for a later poll.
func (m *Machine) awaitsIdleQueue() bool {
	g := &m.gauge
	interval := m.about.Rule.Sample.Interval
	enough := min(idleTime, interval/2)
	switch {
	case !m.writesWhenIdle() || m.reads.demand == atOnce:
		return false
	case g.Messages == empty || m.reads.last.at.IsZero():
		return false
	case g.Direct:
		return false // the poll has just woken it anyway
	case m.reads.dueAfterQuiet && g.polledAt.Sub(m.reads.dueSince) >= enough:
		return false
	case m.now.Sub(m.reads.dueSince) >= interval+min(interval, longestIdleWait):
		return false // it is never idle
	}
	return g.polledAt.Sub(g.changedAt) < enough
}
