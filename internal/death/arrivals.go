package death

import (
	"cmp"
	"maps"
	"slices"
)

// Arrivals counts the dead letters that enter one queue.
type Arrivals struct {
	ByOrigin  map[Origin]uint64
	Exhausted map[string]uint64 // by source
	Deaths    Histogram
	// exhaustedByOrigin has the same messages as Exhausted.
	exhaustedByOrigin map[Origin]uint64
	// Overflowed means that a source was counted under Overflow.
	Overflowed bool

	unlisted map[string]bool // the sources that name no queue, and yet have series of their own
}

// NewArrivals returns counters with no series.
func NewArrivals() *Arrivals {
	return &Arrivals{ByOrigin: map[Origin]uint64{}, Exhausted: map[string]uint64{}, exhaustedByOrigin: map[Origin]uint64{}, unlisted: map[string]bool{}}
}

// Expect creates series at zero, because rate() cannot see the event that creates one.
func (a *Arrivals) Expect(source string, reasons ...Reason) {
	a.Exhausted[source] += 0
	for _, reason := range reasons {
		a.ByOrigin[Origin{source, reason}] += 0
	}
}

// Add counts one arrival, and returns the series that it went into.
func (a *Arrivals) Add(c Cause, maxDeaths int, exists func(queue string) bool) Origin {
	origin := a.AddCause(c, maxDeaths, exists)
	a.ByOrigin[origin]++
	return origin
}

// AddCause is for an arrival that was counted before it was seen. It raises all but ByOrigin.
func (a *Arrivals) AddCause(c Cause, maxDeaths int, exists func(queue string) bool) Origin {
	source, unknown := c.sourceAmong(exists)
	if unknown && !a.admit(source) {
		source = Overflow
		a.Overflowed = true
	}
	origin := Origin{source, c.Reason}
	a.Expect(source)
	if c.Exhausted(maxDeaths) {
		a.AddExhausted(origin, 1)
	}
	a.Deaths.Observe(c.Count)
	return origin
}

// AddExhausted says that n of the arrivals are exhausted.
func (a *Arrivals) AddExhausted(origin Origin, n uint64) {
	a.Exhausted[origin.Source] += n
	a.exhaustedByOrigin[origin] += n
}

// AddUnseen counts arrivals of which nothing is known but, perhaps, the source.
func (a *Arrivals) AddUnseen(source string, n uint64) Origin {
	origin := Origin{source, Unknown}
	a.ByOrigin[origin] += n
	return origin
}

func (a *Arrivals) admit(source string) bool {
	if len(a.unlisted) < MaxUnknownSources && !mayBeCut(source) {
		a.unlisted[source] = true
	}
	return a.unlisted[source]
}

// Prune drops the series of deleted sources, so that short-lived queues cannot pile them up. One that
// has counted something stays while there is room among the unknown sources.
func (a *Arrivals) Prune(exists func(queue string) bool) {
	maps.DeleteFunc(a.unlisted, func(source string, _ bool) bool { return exists(source) })
	stays := func(source string) bool {
		return source == "" || source == Overflow || exists(source) || a.unlisted[source]
	}
	for origin, n := range a.ByOrigin {
		if n > 0 && !stays(origin.Source) {
			a.admit(origin.Source)
		}
	}
	maps.DeleteFunc(a.ByOrigin, func(origin Origin, _ uint64) bool { return !stays(origin.Source) })
	maps.DeleteFunc(a.exhaustedByOrigin, func(origin Origin, _ uint64) bool { return !stays(origin.Source) })
	maps.DeleteFunc(a.Exhausted, func(source string, _ uint64) bool { return !stays(source) })
}

// Copy returns the counts as they stand.
func (a *Arrivals) Copy() *Arrivals {
	return &Arrivals{
		ByOrigin:          maps.Clone(a.ByOrigin),
		Exhausted:         maps.Clone(a.Exhausted),
		exhaustedByOrigin: maps.Clone(a.exhaustedByOrigin),
		Deaths:            a.Deaths,
		Overflowed:        a.Overflowed,
	}
}

// Rise is how many more arrivals of one origin have been counted.
type Rise struct {
	Origin
	// Exhausted can exceed Messages, because a cause can be seen after its arrival was counted.
	Messages, Exhausted int64
}

// Since lists the rises since an earlier copy, which may be nil, by source and reason.
func (a *Arrivals) Since(earlier *Arrivals) []Rise {
	if earlier == nil {
		earlier = &Arrivals{}
	}
	rose := func(now, then uint64) int64 { return max(0, int64(now)-int64(then)) }
	var rises []Rise
	add := func(origin Origin) {
		rise := Rise{
			Origin:    origin,
			Messages:  rose(a.ByOrigin[origin], earlier.ByOrigin[origin]),
			Exhausted: rose(a.exhaustedByOrigin[origin], earlier.exhaustedByOrigin[origin]),
		}
		if rise.Messages > 0 || rise.Exhausted > 0 {
			rises = append(rises, rise)
		}
	}
	for origin := range a.ByOrigin {
		add(origin)
	}
	for origin := range a.exhaustedByOrigin {
		if _, listed := a.ByOrigin[origin]; !listed {
			add(origin)
		}
	}
	slices.SortFunc(rises, func(a, b Rise) int { return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Reason, b.Reason)) })
	return rises
}

// Equal reports whether two have the same series and counts.
func (a *Arrivals) Equal(other *Arrivals) bool {
	return a.Deaths == other.Deaths && a.Overflowed == other.Overflowed && maps.Equal(a.ByOrigin, other.ByOrigin) && maps.Equal(a.Exhausted, other.Exhausted)
}
