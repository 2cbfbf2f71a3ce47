package depth

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// UsualLag is how long the management API takes to show a change at the broker's defaults, which is 5 to 10 seconds.
	// It times reads. No count depends on it.
	UsualLag = 12 * time.Second
	// FigureLife is how long a queue's figures may be repeated while the Prometheus plugin shows the same depth.
	FigureLife = 2 * time.Minute
)

// State is how a queue's last poll went.
type State int

// The states.
const (
	NotPolled State = iota
	Answered
	Failed
	// Gone means that the broker has no such queue.
	Gone
)

// History is a queue's newest figures, and what the earlier ones have shown. The zero History is ready.
type History struct {
	// Figures are all unknown unless State is Answered. Err says why it is Failed.
	Figures
	State State
	Err   error

	// PolledAt is when the last poll began, and AskedAt the last that asked the broker. AnsweredAt is the last with a depth.
	PolledAt, AskedAt, AnsweredAt time.Time
	// Repeated means that these figures are copied from an earlier poll, and the queue may have changed since.
	Repeated bool
	// ChangedAt and ChangedBefore are the last two polls at which messages had come or gone.
	ChangedAt, ChangedBefore time.Time
	// TakenAt and PublishedAt are when those totals last rose.
	TakenAt, PublishedAt time.Time
	// FirstAt is the first poll with a depth, and EmptyAtFirst means that this was 0.
	FirstAt      time.Time
	EmptyAtFirst bool
	// FellAt is when messages were last seen to leave.
	FellAt time.Time
	// DrainedAt is when the queue was last seen empty or falling. Unless Drained, it is only when it was first seen.
	DrainedAt time.Time
	Drained   bool

	// last are the newest figures that had a depth, and steady means that the last two answers were the same.
	last   Figures
	steady bool
	// heldSince is the first poll that found messages, since any may have left.
	heldSince time.Time
	// holdsPublished means that publishedTotal has risen since the queue was last empty.
	holdsPublished bool
	publishedTotal int64
}

// Ask begins a poll.
func (h *History) Ask(now time.Time, q *topology.Queue) Request {
	h.PolledAt = now
	h.AskedAt = now
	return Request{Queue: q, ConfirmEmpty: h.last.Messages != Empty}
}

// Answer ends a poll with the broker's figures.
func (h *History) Answer(now time.Time, figures Figures) {
	h.steady = figures.Malformed == nil && figures == h.Figures
	h.Repeated = false
	h.State = Answered
	h.Err = nil
	h.Figures = figures
	h.compare(now)
}

// Forget makes the figures unknown.
func (h *History) Forget(state State, err error) {
	h.Figures = Figures{}
	h.Repeated = false
	h.State = state
	h.Err = err
}

// CanRepeat reports whether the last figures may serve again, for a queue that is known to have so many messages and none unacknowledged.
func (h *History) CanRepeat(now time.Time, messages int64) bool {
	// A consumer can take messages as fast as they come.
	atRest := h.steady && h.Consumers.V+h.Unacknowledged+h.Pending.V+h.Delayed == 0
	return atRest && h.Messages == optional.Of(messages) && !h.Direct && now.Sub(h.AskedAt) < FigureLife
}

// Repeat takes the place of a poll, where CanRepeat has allowed it.
func (h *History) Repeat(now time.Time) {
	h.PolledAt = now
	h.Repeated = true
	h.compare(now)
}

// compare notes what has changed since the last figures.
func (h *History) compare(now time.Time) {
	if !h.Messages.Known {
		return
	}
	last := h.last
	h.last = h.Figures
	h.AnsweredAt = now
	h.notePublishes()

	first := !last.Messages.Known
	drained := h.Messages.V == 0 || h.Messages.V < last.Messages.V
	if first || drained {
		h.DrainedAt = now
		h.Drained = drained
	}
	if drained || last.Messages.V == 0 || h.Taken != last.Taken || h.Consumers.V > 0 {
		h.heldSince = now
	}
	if first {
		h.FirstAt = now
		h.EmptyAtFirst = h.Messages.V == 0
		return
	}
	if h.DiffersFrom(last) {
		h.ChangedBefore = h.ChangedAt
		h.ChangedAt = now
	}
	if h.Taken > last.Taken {
		h.TakenAt = now
	}
	// The statistics lag, so they can be below what the queue itself has said before.
	fell := h.Messages.V < last.Messages.V && (h.Direct || !last.Direct)
	if fell || h.Taken > last.Taken {
		h.FellAt = now
	}
	if h.Published > last.Published {
		h.PublishedAt = now
	}
}

// notePublishes remembers them until the queue is empty, since the broker's total starts again when it restarts.
func (h *History) notePublishes() {
	switch {
	case h.Direct && h.Messages.V > 0:
		// The queue's own figures have no total.
	case h.Published > h.publishedTotal:
		h.holdsPublished = true
	case h.Messages == Empty:
		h.holdsPublished = false
	}
	if !h.Direct {
		h.publishedTotal = h.Published
	}
}

// HoldsPublished reports whether the queue may hold messages that clients have published into it. It is unknown until a
// new queue has statistics. noRates means that the broker counts no publishes.
func (h *History) HoldsPublished(noRates bool) optional.Value[bool] {
	switch {
	case h.State != Answered || h.Down || h.Malformed != nil:
		return optional.Of(false) // each of these rules out a read, with a status of its own
	case h.holdsPublished || noRates && h.Messages != Empty:
		return optional.Of(true)
	}
	return optional.Value[bool]{Known: h.Messages == Empty || h.Messages.Known && !h.Direct}
}

// HeldSince is when the queue's oldest message was surely there already, going by its depth alone. It is zero where that tells nothing.
func (h *History) HeldSince(q *topology.Queue) time.Time {
	// A queue that drops its head can keep its depth while it does.
	dropsHead := q.Type == topology.Stream || q.TTL.Known || h.Full(q)
	if dropsHead || h.Messages.V == 0 || !h.heldSince.Before(h.PolledAt) {
		return time.Time{}
	}
	return h.heldSince
}
