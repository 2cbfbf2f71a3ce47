// Package depth finds out how many messages a queue holds, by the way that costs the broker least, and keeps
// what the course of those figures shows.
package depth

import (
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Empty is a count that is known to be 0.
var Empty = optional.Of[int64](0)

// Figures are what the management API's statistics say of one queue.
type Figures struct {
	Messages, Ready, Bytes, Consumers optional.Value[int64]
	// Unacknowledged are those that clients are known to hold, and Delayed those that wait for a delayed retry.
	Unacknowledged, Delayed int64
	// CanDelay means that the broker reports Delayed.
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

// Request asks for one queue's Figures.
type Request struct {
	Queue *topology.Queue
	// ConfirmEmpty asks the queue itself too, if the statistics say 0.
	ConfirmEmpty bool
	// Listed has the figures where a listing has just brought them.
	Listed optional.Value[Figures]
}

// OwnCount is what a queue says of itself, which has no lag. A quorum queue tells only Ready.
type OwnCount struct{ Messages, Ready optional.Value[int64] }

// Full reports whether the queue is at a length limit.
func (f Figures) Full(q *topology.Queue) bool { return q.Full(f.Ready, f.Bytes) }

// DiffersFrom reports whether messages have come or gone.
func (f Figures) DiffersFrom(earlier Figures) bool {
	return f.Messages != earlier.Messages || earlier.Bytes.Known && f.Bytes != earlier.Bytes || f.Taken != earlier.Taken
}

// MeanBytes is the average size of a message's body, or 0 where that is unknown.
func (f Figures) MeanBytes() int64 { return f.Bytes.V / max(f.Messages.V, 1) }

// Credible is the one rule for believing a count: 0 is unknown while another count of the queue shows
// messages. New statistics say 0 for a moment, and so does a quorum queue that is busy or has no leader.
func Credible(count, other optional.Value[int64]) optional.Value[int64] {
	if count.V == 0 && other.V > 0 {
		return optional.Value[int64]{}
	}
	return count
}

// Confirmed corrects statistics that say 0 by the queue's own figures.
func (f Figures) Confirmed(direct Figures) Figures {
	if direct.Down {
		return direct
	}
	f.Messages = Credible(f.Messages, direct.Messages).Or(direct.Messages)
	f.Ready = Credible(f.Ready, direct.Ready).Or(direct.Ready)
	f.Direct = f.Messages.V > 0
	return f
}

// HoldsPublished is History.HoldsPublished for a queue that was polled only once.
func (f Figures) HoldsPublished(noRates bool) optional.Value[bool] {
	h := History{Figures: f, State: Answered, holdsPublished: f.Published > 0 && f.Messages.V > 0}
	return h.HoldsPublished(noRates)
}
