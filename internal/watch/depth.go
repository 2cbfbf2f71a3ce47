package watch

import (
	"cmp"
	"errors"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// usualLag is how long the management API takes to show a change at the broker's defaults, which is 5 to 10 seconds.
// It times reads. No count depends on it.
const usualLag = 12 * time.Second

// ErrNotPolled stands for the answer that has not come yet.
var ErrNotPolled = errors.New("the first poll has not ended yet")

// Depth is a queue's figures, as the statistics give them.
type Depth struct {
	Messages, Ready, Bytes, Consumers optional.Value[int64]
	// Unacknowledged are those that clients are known to hold, and Delayed those that wait for a delayed retry.
	Unacknowledged, Delayed int64
	// CanDelay means that the broker has told the second.
	CanDelay bool
	// Transient are those that a broker restart would delete.
	Transient optional.Value[int64]
	// Pending are the dead letters that an at-least-once source is holding.
	Pending optional.Value[int64]
	// Published and Taken are running totals of what clients put in and took out for good. Dead letters,
	// requeues and our reads move neither.
	Published, Taken int64
	// Prioritized means that a quorum queue holds messages that leave it out of turn.
	Prioritized bool
	// Direct means that Messages is from the queue itself, because the statistics have none or say 0.
	Direct bool
	// Down means that the queue is unavailable, and all figures unknown.
	Down bool
	// Malformed is set where the reply had a field of the wrong type, and all figures are unknown.
	Malformed error
}

// Full reports whether the queue is at a length limit.
func (d Depth) Full(q *topology.Queue) bool { return q.Full(d.Ready, d.Bytes) }

// differsFrom reports whether messages have come or gone.
func (d Depth) differsFrom(then Depth) bool {
	return d.Messages != then.Messages || then.Bytes.Known && d.Bytes != then.Bytes || d.Taken != then.Taken
}

// MeanBytes is the average size of a message's body, or 0 where that is unknown.
func (d Depth) MeanBytes() int64 { return d.Bytes.V / max(d.Messages.V, 1) }

// Credible is the one rule for believing a count: 0 is unknown while another account of the queue shows
// messages. New statistics say 0 for a moment, and so does a quorum queue that is busy or has no leader.
func Credible(count, other optional.Value[int64]) optional.Value[int64] {
	if count.V == 0 && other.V > 0 {
		return optional.Value[int64]{}
	}
	return count
}

// Confirmed corrects statistics that say 0 by the queue's own account.
func (d Depth) Confirmed(direct Depth) Depth {
	if direct.Down {
		return direct
	}
	d.Messages, d.Ready = Credible(d.Messages, direct.Messages).Or(direct.Messages), Credible(d.Ready, direct.Ready).Or(direct.Ready)
	d.Direct = d.Messages.V > 0
	return d
}

// Screen returns the status that rules out reading a queue on what is already known, or nil.
func Screen(q *topology.Queue, version topology.Version, consent topology.Consent, depth Depth) error {
	switch err := topology.Screen(q, version, consent, depth.Consumers); {
	case err != nil:
		return err
	case depth.Down:
		return explain.Status(status.Unavailable)
	case depth.Malformed != nil:
		return explain.Status(status.UnknownSettings)
	}
	return nil
}

// answer is how the last poll went.
type answer int

const (
	notPolled answer = iota
	answered
	failed
	gone
)

// gauge holds the queue's depth, and what its course shows.
type gauge struct {
	Depth
	poll, count request
	// polledAt is when the last poll began, and askedAt the last that asked for the figures. The others repeated them.
	polledAt, askedAt time.Time
	repeated          bool
	// steady means that the last two answers were the same.
	steady bool
	answer answer
	err    error
	// last is the newest depth that was known.
	last      Depth
	lastDrain time.Time
	// heldSince is the first poll that found messages, since any may have left.
	heldSince time.Time
	// takenAt and publishedAt are when those totals last rose.
	takenAt, publishedAt time.Time
	// answeredAt is when the depth was last known, and drained means that it has been seen empty or falling.
	answeredAt time.Time
	drained    bool
	// changedAt and changedBefore are the last two polls that found other figures.
	changedAt, changedBefore time.Time
	// mayHoldPublished means that publishedTotal has risen since the queue was last empty.
	mayHoldPublished bool
	publishedTotal   int64
	// backlogAt is when the counting began, and confirmed the most that the queue itself has had since.
	backlogAt time.Time
	confirmed int64
	// mayNotCount means that the broker refuses the question of a Count.
	mayNotCount bool
}

func (g *gauge) record(now time.Time, depth Depth) {
	g.Depth = depth
	if !depth.Messages.Known {
		return
	}
	if n := depth.Messages.V; !g.last.Messages.Known || n == 0 || n < g.last.Messages.V {
		g.lastDrain, g.drained = now, g.last.Messages.Known || n == 0
	}
	g.answeredAt = now
	g.notePublishes(depth)
	if g.last.Messages.Known && depth.differsFrom(g.last) {
		g.changedBefore = g.changedAt
		g.changedAt = now
	}
	if g.lastDrain.Equal(now) || g.last.Messages.V == 0 || depth.Taken != g.last.Taken || depth.Consumers.V > 0 {
		g.heldSince = now
	}
	if g.last.Messages.Known && depth.Taken > g.last.Taken {
		g.takenAt = now
	}
	if g.last.Messages.Known && depth.Published > g.last.Published {
		g.publishedAt = now
	}
	g.last = depth
}

func (Tick) applyTo(m *Machine) {
	if m.gauge.poll == idle {
		m.gauge.poll, m.gauge.polledAt, m.gauge.askedAt = underWay, m.now, m.now
		m.ask(Poll{Queue: m.queue(), ConfirmEmpty: m.gauge.last.Messages != empty})
	}
}

func (ContactLost) applyTo(m *Machine) {
	m.gauge.Depth, m.gauge.answer, m.gauge.err = Depth{}, notPolled, nil
	m.tap.troubledAt = m.now
	m.counter.Interrupted()
}

func (e Polled) applyTo(m *Machine) {
	g := &m.gauge
	g.poll, g.repeated, g.steady = idle, false, e.Depth.Malformed == nil && e.Depth == g.Depth
	m.noteError(snapshot.StageDepth, "Cannot get a queue's depth", cmp.Or(e.Err, e.Depth.Malformed))
	switch {
	case e.Gone:
		m.queueIsGone()
	case e.Err != nil:
		g.Depth, g.answer, g.err = Depth{}, failed, e.Err
	default:
		g.answer, g.err = answered, nil
		g.record(m.now, e.Depth)
	}
	if m.about.Watched {
		m.useFigures()
	}
}

func (m *Machine) useFigures() {
	g := &m.gauge
	if m.mode == Continuous && g.Messages.Known && m.isDeadLetterQueue() {
		m.counter.Depth(m.now, g.Messages.V)
	}
	m.observeFloor()
	m.checkTap(g.polledAt)
	m.considerRead()
	m.keepFeed()
	if m.askCount(); g.count == idle {
		m.standIn(unknown)
	}
	m.settle()
	m.sayKnown()
}

// queueIsGone keeps the counters, since a broker that is shutting down also denies that a queue exists. If the
// topology agrees, this Machine is dropped, and the queue's successor starts empty.
func (m *Machine) queueIsGone() {
	if m.gauge.answer != gone && m.about.Watched {
		m.ask(RefreshTopology{})
	}
	m.gauge.Depth, m.gauge.answer, m.gauge.err = Depth{}, gone, nil
	m.reads.sample, m.reads.status = nil, explain.Status(status.Unavailable)
}

// Failure is nil as long as the queue's last poll got an answer.
func (m *Machine) Failure() error {
	if m.gauge.answer == notPolled {
		return ErrNotPolled
	}
	return m.gauge.err
}

// Depth returns the last statistics.
func (m *Machine) Depth() Depth { return m.gauge.Depth }
