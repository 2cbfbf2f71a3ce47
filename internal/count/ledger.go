package count

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/timeline"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Lately is how far back Counter.Arriving looks.
const Lately = 5 * time.Minute

const timeSlice = 10 * time.Second

// Arriving is the recent arrivals of one source and reason.
type Arriving struct {
	death.Origin
	Messages, Exhausted int64
}

// ledger holds the counters. Only a Counter raises them.
type ledger struct {
	About
	// arrivals is nil until there is a way to count them.
	arrivals *death.Arrivals
	// withCauses means that causes can be seen, so that their series are there at zero.
	withCauses bool
	total      int64

	lately      map[moment]Arriving
	lastArrival time.Time
	timeline    timeline.Recorder
}

// moment is an origin in one slice of time.
type moment struct {
	slice time.Time
	death.Origin
}

func (l *ledger) describe(about About) {
	l.About = about
	if l.arrivals != nil {
		l.arrivals.Prune(l.Topology.Has)
		l.expect()
	}
}

// open creates the counters at zero.
func (l *ledger) open(withCauses bool) {
	if l.arrivals != nil && (l.withCauses || !withCauses) {
		return
	}
	if l.arrivals == nil {
		l.arrivals, l.lately = death.NewArrivals(), map[moment]Arriving{}
	}
	l.withCauses = withCauses
	l.expect()
}

func (l *ledger) expect() {
	if l.Queue.Role == topology.DeadLetter && l.Queue.Type != topology.Stream {
		l.arrivals.AddUnseen(l.onlySource(), 0)
		if l.Rule.Final != "" {
			l.arrivals.Expect(l.onlySource())
		}
	}
	if !l.withCauses {
		return
	}
	sources, reasons := l.Topology.Sources(l.Queue, l.ZeroSeries), death.BrokerReasons()
	if len(sources)*len(reasons) > l.ZeroSeries {
		reasons = nil
	}
	for _, source := range sources {
		l.arrivals.Expect(source.Name, reasons...)
	}
}

// onlySource returns "" unless the topology leaves one possibility.
func (l *ledger) onlySource() string {
	if feeders, _ := l.Queue.Feeders(1); len(feeders) == 1 && len(l.Topology.Sources(l.Queue, 2)) == 1 {
		return feeders[0].Name
	}
	return ""
}

func (l *ledger) add(now time.Time, cause death.Cause) {
	l.open(true)
	if l.isPutBack(cause) {
		return
	}
	var exhausted int64
	if cause.Exhausted(l.Rule.MaxDeaths) {
		exhausted = 1
	}
	at := now
	if cause.Waited && !cause.Time.IsZero() && cause.Time.Before(now) {
		at = cause.Time
	}
	l.note(now, at, Arriving{l.arrivals.Add(cause, l.Rule.MaxDeaths, l.Topology.Has), 1, exhausted})
}

// addCause is for an arrival that was counted before it was seen.
func (l *ledger) addCause(cause death.Cause) {
	switch {
	case l.isPutBack(cause):
	case l.Rule.Final != "": // it was counted as exhausted when it arrived
		l.arrivals.AddCauseOfExhausted(cause, l.Topology.Has)
	default:
		l.arrivals.AddCause(cause, l.Rule.MaxDeaths, l.Topology.Has)
	}
}

// isPutBack allows for an application that has an exchange of that name, and dead-letters to it.
func (l *ledger) isPutBack(cause death.Cause) bool {
	if !cause.PutBack {
		return false
	}
	feeders, _ := l.Queue.Feeders(len(l.Topology.Queues))
	return !slices.ContainsFunc(feeders, func(q *topology.Queue) bool { return q.DeadLetterExchange.V == death.ReplayExchange })
}

func (l *ledger) addUnseen(now time.Time, n int64, nameSource bool) {
	l.open(false)
	var source string
	if nameSource {
		source = l.onlySource()
	}
	arrived := Arriving{Origin: l.arrivals.AddUnseen(source, uint64(n)), Messages: n}
	if l.Rule.Final != "" {
		arrived.Exhausted = n
		l.arrivals.AddExhausted(arrived.Origin, uint64(n))
	}
	l.note(now, now, arrived)
}

func (l *ledger) note(now, at time.Time, arrived Arriving) {
	key := moment{at.Truncate(timeSlice), arrived.Origin}
	if key.slice.After(l.lastArrival) {
		maps.DeleteFunc(l.lately, func(old moment, _ Arriving) bool { return now.Sub(old.slice) > Lately })
	}
	if l.total += arrived.Messages; at.After(l.lastArrival) {
		l.lastArrival = at
	}
	if now.Sub(key.slice) <= Lately {
		l.lately[key] = arrived.plus(l.lately[key])
	}
	l.timeline.Arrived(now, at, arrived.Origin, arrived.Messages)
}

// Recall adds an arrival from before the start to the timeline alone.
func (c *Counter) Recall(now, at time.Time, origin death.Origin) {
	c.ledger.timeline.Arrived(now, at, origin, 1)
}

// Depth adds one to the timeline.
func (c *Counter) Depth(now time.Time, messages int64) { c.ledger.timeline.Polled(now, messages) }

// Timeline returns the last day.
func (c *Counter) Timeline() timeline.Timeline { return c.ledger.timeline.Timeline() }

func (a Arriving) plus(more Arriving) Arriving {
	return Arriving{a.Origin, a.Messages + more.Messages, a.Exhausted + more.Exhausted}
}

// Totals returns a copy of the counters, or nil while there is no way to count. Where an earlier copy is still right, it returns that.
func (c *Counter) Totals(earlier *death.Arrivals) *death.Arrivals {
	switch now := c.ledger.arrivals; {
	case now == nil:
		return nil
	case earlier != nil && now.Equal(earlier):
		return earlier
	default:
		return now.Copy()
	}
}

// Arriving sums up what has come lately, the largest group first, and says when the last one came.
func (c *Counter) Arriving(now time.Time) (groups []Arriving, last time.Time) {
	sums := map[death.Origin]Arriving{}
	for key, part := range c.ledger.lately {
		if now.Sub(key.slice) <= Lately {
			sums[part.Origin] = part.plus(sums[part.Origin])
		}
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b Arriving) int {
		return cmp.Or(cmp.Compare(b.Messages, a.Messages), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Reason, b.Reason))
	}), c.ledger.lastArrival
}
