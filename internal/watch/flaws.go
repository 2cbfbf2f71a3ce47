package watch

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// How long a tap is not called exact after it has proved not to be: for a lasting cause, an unknown one, and one that is over.
const (
	lastingFlaw = time.Hour
	unknownFlaw = 5 * time.Minute
	passingFlaw = count.MaxLag
)

// How long the figures may go on showing what the tap missed in an outage, and what came and went before it was followed.
const (
	troubleReach = 3 * time.Minute
	startReach   = 2 * time.Minute
)

// flaws are the signs that a tap and its queue get different messages.
type flaws struct {
	// troubledAt is when the tap, or a node, was last out of service, and startedAt when its follower began.
	troubledAt, startedAt time.Time
	// missedAt is when the floor last proved arrivals that the tap had not seen for no known cause, and bypassedAt
	// when those came with direct publishes. fullAt is when the queue was last seen to refuse arrivals.
	missedAt, bypassedAt, fullAt time.Time
	// disagreement holds until a time.
	disagreement status.Status
	until        time.Time
}

func (f *flaws) disagree(now time.Time, why status.Status, lasts time.Duration) {
	if until := now.Add(lasts); until.After(f.until) {
		f.disagreement = why
		f.until = until
	}
}

func (f *flaws) flaw(now time.Time) status.Status {
	switch {
	case now.Sub(f.bypassedAt) < lastingFlaw:
		return explain.Status(status.DirectPublishes)
	case now.Sub(f.fullAt) < lastingFlaw:
		return explain.Status(status.QueueFull)
	case now.Before(f.until):
		return f.disagreement
	}
	return status.Status{}
}

// weighTap looks for flaws in the statistics.
func (m *Machine) weighTap() {
	t := &m.tap
	q := m.queue()
	if q.RefusesWhenFull() && m.gauge.Full(q) {
		t.fullAt = m.now
		m.feed.distrust(explain.HasRefused)
	}
	// Publishes reach the statistics at another time than the depth, before or after.
	if !t.missedAt.IsZero() && t.missedAt.Sub(m.gauge.publishedAt).Abs() < count.MaxLag {
		t.bypassedAt = t.missedAt
	}
}

// tapMissed is for arrivals that the floor has proved, and the tap has not seen.
func (m *Machine) tapMissed() {
	switch t := &m.tap; {
	case m.now.Sub(t.troubledAt) >= troubleReach && m.now.Sub(t.startedAt) >= startReach:
		t.missedAt = m.now
		t.disagree(m.now, explain.MissedUnexplained, unknownFlaw)
		m.weighTap()
		m.ask(RefreshTopology{}) // which may show the route that they took
	case m.now.Before(t.until):
		t.disagree(m.now, t.disagreement, passingFlaw)
	default:
		t.disagree(m.now, explain.MissedInOutage, passingFlaw)
	}
	m.feed.distrust(explain.MissedArrivals)
}

// balanceTap looks for arrivals that the tap has seen, and the queue has not got.
func (m *Machine) balanceTap(figures count.Figures) {
	q := m.queue()
	g := &m.gauge
	dropsItself := q.TTL.Known || q.Limited() && !q.RefusesWhenFull()
	closed := !dropsItself && g.Consumers == optional.Of[int64](0) && g.Unacknowledged == 0
	if m.counter.Surplus(m.now, figures, closed, m.following() && m.feed.lag == optional.Of[int64](0)) {
		m.tap.disagree(m.now, explain.Surplus, unknownFlaw)
		m.feed.distrust(explain.SawMore)
	}
}
