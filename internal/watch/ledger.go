package watch

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// ledger is the only code that raises a counter.
type ledger struct {
	about Described
	// arrivals is nil until there is a way to count them.
	arrivals *death.Arrivals
	// withCauses means that causes can be seen, so that their series are there at zero.
	withCauses bool
	total      int64
	missed     int64

	// bySample and byDepth say what was counted without a follower, since there last was one.
	bySample bool
	byDepth  int64
	// owed is how many of the follower's next arrivals may have been counted already, and owedCauses
	// whether their causes were too.
	owed       int64
	owedCauses bool

	lately      map[moment]Arriving
	lastArrival time.Time
	// published is the last copy of the counters, until they change.
	published *death.Arrivals
}

// moment is an origin in one slice of the ArrivingWindow.
type moment struct {
	slice time.Time
	death.Origin
}

const timeSlice = 10 * time.Second

func (l *ledger) exists(name string) bool { return l.about.Topology.Queue(name) != nil }

func (l *ledger) describe(about Described) {
	l.about = about
	if l.arrivals != nil {
		l.arrivals.Prune(l.exists)
		l.expect()
	}
}

// open creates the counters at zero.
func (l *ledger) open(withCauses bool) {
	if l.arrivals != nil && (l.withCauses || !withCauses) {
		return
	}
	if l.arrivals == nil {
		l.arrivals = death.NewArrivals()
	}
	l.withCauses = withCauses
	l.expect()
}

func (l *ledger) expect() {
	l.published = nil
	q := l.about.Queue
	if q.Role == topology.DeadLetter && q.Type != topology.Stream {
		l.arrivals.AddUnseen(l.onlySource(), 0)
	}
	if !l.withCauses {
		return
	}
	sources := l.about.Topology.Sources(q, l.about.ZeroSeries)
	reasons := death.BrokerReasons()
	if len(sources)*len(reasons) > l.about.ZeroSeries {
		reasons = nil
	}
	for _, source := range sources {
		l.arrivals.Expect(source.Name, reasons...)
	}
}

// onlySource returns "" unless the topology leaves one possibility.
func (l *ledger) onlySource() string {
	q := l.about.Queue
	if feeders := q.Feeders(2); len(feeders) == 1 && len(l.about.Topology.Sources(q, 2)) == 1 {
		return feeders[0]
	}
	return ""
}

// sampled counts a message that a read found to be new.
func (l *ledger) sampled(now time.Time, cause death.Cause) {
	l.bySample = true
	l.count(now, cause)
}

// followed counts an arrival that the follower saw, unless it is one that was counted before.
func (l *ledger) followed(now time.Time, cause death.Cause) (counted bool) {
	if l.owed == 0 {
		l.count(now, cause)
		return true
	}
	if l.owed--; !l.owedCauses {
		l.published = nil
		l.arrivals.AddCause(cause, l.about.Rule.MaxDeaths, l.exists)
	}
	return false
}

func (l *ledger) count(now time.Time, cause death.Cause) {
	l.open(true)
	maxDeaths := l.about.Rule.MaxDeaths
	var exhausted int64
	if cause.Exhausted(maxDeaths) {
		exhausted = 1
	}
	l.note(now, l.arrivals.Add(cause, maxDeaths, l.exists), 1, exhausted)
}

// raiseTo counts as unknown what it takes to reach a proven total, and returns how many that is. Where
// clients publish into the queue, no source is named.
func (l *ledger) raiseTo(now time.Time, proved int64, published bool) int64 {
	n := proved - l.total
	if n <= 0 {
		return 0
	}
	l.open(false)
	var source string
	if !published {
		source = l.onlySource()
	}
	l.byDepth += n
	l.note(now, l.arrivals.AddUnseen(source, uint64(n)), n, 0)
	return n
}

// takeOver is told how many arrivals were waiting in the tap when its follower started.
func (l *ledger) takeOver(waiting int64) {
	l.owed, l.owedCauses = min(waiting, l.byDepth), l.bySample
	if l.bySample {
		l.owed = waiting // any of them may be one that a sample saw
	}
	l.bySample, l.byDepth = false, 0
}

func (l *ledger) note(now time.Time, origin death.Origin, messages, exhausted int64) {
	l.total, l.lastArrival, l.published = l.total+messages, now, nil
	if l.lately == nil {
		l.lately = map[moment]Arriving{}
	}
	key := moment{now.Truncate(timeSlice), origin}
	sum := l.lately[key]
	l.lately[key] = Arriving{origin, sum.Messages + messages, sum.Exhausted + exhausted}
}

// counters returns a copy, and the same one as long as nothing changes.
func (l *ledger) counters() *death.Arrivals {
	if l.published == nil && l.arrivals != nil {
		l.published = l.arrivals.Copy()
	}
	return l.published
}

func (l *ledger) arriving(now time.Time) []Arriving {
	maps.DeleteFunc(l.lately, func(key moment, _ Arriving) bool { return now.Sub(key.slice) > ArrivingWindow })
	if len(l.lately) == 0 {
		return nil
	}
	sums := map[death.Origin]Arriving{}
	for _, part := range l.lately {
		sum := sums[part.Origin]
		sums[part.Origin] = Arriving{part.Origin, sum.Messages + part.Messages, sum.Exhausted + part.Exhausted}
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b Arriving) int {
		return cmp.Or(cmp.Compare(b.Messages, a.Messages), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Reason, b.Reason))
	})
}
