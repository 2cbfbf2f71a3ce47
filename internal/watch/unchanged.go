package watch

import "time"

// FigureLife is how long a queue's figures stand for a poll's while its depth stays the same.
const FigureLife = 2 * time.Minute

// Unchanged takes the place of a Tick, where Stands has allowed it.
type Unchanged struct{}

// Stands reports whether the last figures may serve again, for a queue that is known to have so many messages and none unacknowledged.
func (m *Machine) Stands(now time.Time, messages int64) bool {
	g := &m.gauge
	switch {
	case g.poll == underWay || !g.Messages.Known || g.Messages.V != messages || g.Direct:
		return false
	case !m.about.Watched:
		return messages == 0 // so none waits in it, and it is not full
	}
	// A consumer can take messages as fast as they come.
	return g.steady && g.Consumers.V+g.Unacknowledged+g.Pending.V+g.Delayed == 0 && now.Sub(g.askedAt) < FigureLife
}

func (Unchanged) applyTo(m *Machine) {
	g := &m.gauge
	g.polledAt, g.repeated = m.now, true
	g.record(m.now, g.Depth)
	m.useFigures()
}
