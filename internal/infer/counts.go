package infer

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Strategy is how the queue in which a message died passes dead letters on.
type Strategy string

// The strategies. Disabled is that of a queue whose dead-letter exchange is not set, or does not exist.
const (
	Disabled    Strategy = "disabled"
	AtMostOnce  Strategy = "at_most_once"
	AtLeastOnce Strategy = "at_least_once"
)

// Class is all that the broker tells of a death.
type Class struct {
	Reason   death.Reason
	Type     topology.QueueType
	Strategy Strategy
}

// Compare orders classes by name.
func (c Class) Compare(other Class) int {
	return cmp.Or(cmp.Compare(c.Reason, other.Reason), cmp.Compare(c.Type, other.Type), cmp.Compare(c.Strategy, other.Strategy))
}

// Reading is one node's counters.
type Reading struct {
	Uptime                  time.Duration
	Deaths                  map[Class]int64
	Redelivered, Unroutable int64
	// Untraced are the deliveries that leave no statistics in their queue, as over AMQP 1.0.
	Untraced Totals
	at       time.Time
}

// Counts is what the broker says of itself as a whole.
type Counts struct {
	AskedAt  time.Time
	Status   status.Status
	Readings map[string]Reading // by node
	// Redelivered is the management API's total, and Reread the part of the nodes' that the exporter's own reads have caused.
	Redelivered, Reread int64
}

// rise is some messages that were counted after from, and by at.
type rise struct {
	from, at time.Time
	messages int64
}

type rises []rise

func (r rises) since(t time.Time) (messages int64) {
	for _, each := range r {
		if each.at.After(t) {
			messages += each.messages
		}
	}
	return messages
}

func (r rises) sum() int64 { return r.since(time.Time{}) }

func (r rises) olderThan(t time.Time) rises {
	for i, each := range r {
		if each.at.After(t) {
			return r[:i]
		}
	}
	return r
}

// without uses up some of the messages since then.
func (r rises) without(messages int64, since time.Time) rises {
	for i := range r {
		if r[i].at.After(since) {
			used := min(messages, r[i].messages)
			r[i].messages -= used
			messages -= used
		}
	}
	return r
}

func (r rises) with(next rise) rises {
	return append(slices.DeleteFunc(r, func(old rise) bool { return next.at.Sub(old.at) > Span }), next)
}

// Counted begins a look. It adds up the rises of each node, since a restart sets that node's counters to 0.
func (e *Engine) Counted(now time.Time, counts Counts) {
	previous := e.now
	e.now = now
	if e.once {
		counts.Readings = nil // it takes two to show a rise
	}
	untraced := Totals{}
	e.othersRedelivered -= counts.Reread - e.counts.Reread
	for node, reading := range counts.Readings {
		last := e.lastReading(node, reading, counts.AskedAt)
		reading.at = now
		e.nodes[node] = reading
		for class, total := range reading.Deaths {
			e.countDeaths(class, rise{last.at, now, total - last.Deaths[class]})
		}
		untraced = untraced.plus(reading.Untraced, last.Untraced)
		e.othersRedelivered += reading.Redelivered - last.Redelivered
		if reading.Unroutable > last.Unroutable {
			e.unroutable = e.unroutable.with(rise{last.at, now, reading.Unroutable - last.Unroutable})
		}
	}
	maps.DeleteFunc(e.nodes, func(_ string, last Reading) bool { return now.Sub(last.at) > 24*time.Hour })
	e.untraced.add(now, Figures{Totals: untraced}, maxSamples)

	uncounted := counts.Status.Code != status.OK && counts.Redelivered != e.counts.Redelivered
	if uncounted && !previous.IsZero() {
		e.open[anyClass] = append(e.open[anyClass], rise{from: previous, at: now})
	}
	// The exporter notes its own reads a moment before the broker does, so the balance can be negative until the next look.
	if uncounted || e.othersRedelivered > 0 {
		e.movedAt = now
	}
	// No reading ever shows those from before the first, or from just before a node restarted.
	if e.othersRedelivered > 0 || counts.Reread == e.counts.Reread || previous.IsZero() || e.gapAt.Equal(now) {
		e.othersRedelivered = 0
	}
	e.counts = counts
}

// lastReading is what a node's counters have risen from.
func (e *Engine) lastReading(node string, reading Reading, askedAt time.Time) Reading {
	last, known := e.nodes[node]
	bootedAt := askedAt.Add(-reading.Uptime)
	// RabbitMQ can restart within an Erlang VM whose uptime goes on.
	fell := reading.Redelivered < last.Redelivered
	for class, total := range reading.Deaths {
		fell = fell || total < last.Deaths[class]
	}
	switch {
	case known && !fell && !bootedAt.After(last.at):
		return last
	case known:
		e.gapAt = e.now
		return Reading{at: last.at}
	case bootedAt.After(e.start):
		return Reading{at: bootedAt}
	}
	return reading
}

func (e *Engine) countDeaths(class Class, r rise) {
	e.totals[class] += uint64(r.messages)
	if r.messages == 0 {
		return
	}
	e.diedAt[class.Reason] = r.at
	e.deaths[class] = e.deaths[class].with(r)
	if class.Reason == death.DeliveryLimit {
		e.open[class] = append(e.open[class], r)
	}
	if class.Reason == death.DeliveryLimit || class.Reason == death.Rejected {
		e.movedAt = r.at
	}
}

// capped holds an estimate to the broker's count of a class since then, where that count is whole.
func (e *Engine) capped(messages int64, class Class, since time.Time) int64 {
	if e.counts.Status.Code != status.OK || e.once {
		return messages
	}
	return min(messages, e.deaths[class].since(since))
}
