package watch

import (
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// settling is how long the statistics get to agree with each other after a fall in depth or an outage. It
// allows for a collect_statistics_interval of up to a minute.
const settling = 65 * time.Second

// floor works out how many arrivals the statistics prove. Between two moments, at least as many messages
// arrived as the depth rose, plus as many as consumers took. So each earlier reading is a starting point:
//
//	arrivals now >= arrivals known then + (depth now - depth then) + (taken now - taken then)
//
// The terms about "then" are kept as one offset, the best so far. Each figure may be up to StatisticsLag
// old, depth and takings each on their own, so every term is taken from the side that proves less. Purges
// and expiry remove messages unseen, which only makes the floor lower.
type floor struct {
	readings []reading
	// byDepth is the offset that leaves takings out, and byTakings the one that has them.
	byDepth, byTakings optional.Value[int64]
	proved             int64

	phase floorPhase
	// startsFrom is when a reading may first be a starting point.
	startsFrom time.Time
	// takingsSettle means that starting points for byTakings wait for settling. Only the first is made sooner.
	takingsSettle bool

	lastTaken, takenBeforeFall int64
	lastNonZero                int64
	lastNonZeroAt, changedAt   time.Time
}

type floorPhase int

const (
	unstarted floorPhase = iota
	// uncounted has readings, and has yet to ask the queue itself for a starting point.
	uncounted
	running
	interrupted
)

type reading struct {
	at       time.Time
	messages int64
	taken    optional.Value[int64]
	// known is how many arrivals were known at that time, and knownEarlier how many StatisticsLag before.
	known, knownEarlier int64
	startingPoint       bool
	// live means that it is the queue's own count.
	live bool
}

// startEmpty is for a queue whose whole life is watched.
func (f *floor) startEmpty() {
	*f = floor{byDepth: optional.Of[int64](0), byTakings: optional.Of[int64](0), phase: running, takingsSettle: true}
}

func (f *floor) wantsStart() bool { return f.phase == uncounted }

// start takes the queue's own count as the backlog. Without one, the statistics serve once they are
// sure to be from after the start.
func (f *floor) start(now time.Time, messages optional.Value[int64]) {
	if f.phase != uncounted {
		return
	}
	f.phase = running
	if !messages.Known {
		return
	}
	if messages.V > 0 && f.lastNonZero == 0 {
		f.startsFrom = now.Add(settling) // statistics that say 0 have yet to recover
	}
	f.readings = append(f.readings, reading{at: now, messages: messages.V, startingPoint: true, live: true})
}

// started reports whether an arrival from now on will be proved.
func (f *floor) started() bool {
	return f.byDepth.Known || slices.ContainsFunc(f.readings, func(r reading) bool { return r.startingPoint })
}

// interrupt keeps the offsets, which hold across any gap, and drops the readings that have not been borne out.
func (f *floor) interrupt() {
	f.readings = slices.DeleteFunc(f.readings, func(r reading) bool { return !r.live })
	f.phase = interrupted
}

// observe takes in new statistics. counted is how many arrivals are known by other means.
func (f *floor) observe(now time.Time, depth Depth, counted int64) {
	if !depth.Messages.Known {
		if f.phase != unstarted {
			f.interrupt()
		}
		return
	}
	switch f.phase {
	case unstarted:
		f.phase, f.startsFrom = uncounted, now.Add(StatisticsLag)
	case interrupted:
		f.phase, f.startsFrom = running, now.Add(settling) // a queue that is recovering looks emptier than it is
		if !f.started() {
			f.phase = uncounted
		}
	}
	messages := depth.Messages.V
	f.watchTakings(depth.Taken)
	f.watchDepth(now, messages)
	f.improveOffsets(now, depth.Taken)

	if f.byDepth.Known {
		f.proved = max(f.proved, f.byDepth.V+messages)
	}
	if f.byTakings.Known {
		f.proved = max(f.proved, f.byTakings.V+depth.Taken)
		// A depth that has not moved may be older than it looks, and still include what was taken since.
		if earlier := f.before(later(f.changedAt.Add(-StatisticsLag), now.Add(-settling))).taken; earlier.Known {
			f.proved = max(f.proved, f.byTakings.V+earlier.V+messages)
		}
	}

	f.readings = append(f.readings, reading{
		at: now, messages: messages, taken: optional.Of(depth.Taken), startingPoint: !now.Before(f.startsFrom),
		known: max(f.proved, counted), knownEarlier: f.before(now.Add(-StatisticsLag)).known,
	})
	for len(f.readings) > 1 && now.Sub(f.readings[1].at) >= settling {
		f.readings = f.readings[1:]
	}
}

// watchTakings starts over where the total is not continuous. It falls when a node restarts or is cut off,
// and jumps back when that node is heard again.
func (f *floor) watchTakings(taken int64) {
	fell, cameBack := taken < f.lastTaken, f.takenBeforeFall > 0 && taken >= f.takenBeforeFall
	if fell || cameBack {
		f.byTakings, f.takingsSettle = optional.Value[int64]{}, true
		for i := range f.readings {
			f.readings[i].taken = optional.Value[int64]{}
		}
	}
	if fell {
		f.takenBeforeFall = max(f.takenBeforeFall, f.lastTaken)
	} else if cameBack {
		f.takenBeforeFall = 0
	}
	f.lastTaken = taken
}

// watchDepth withdraws a short dip to 0 that comes all the way back, as when a quorum queue changes its leader.
func (f *floor) watchDepth(now time.Time, messages int64) {
	if n := len(f.readings); n == 0 || f.readings[n-1].messages != messages {
		f.changedAt = now
	}
	if messages == 0 {
		return
	}
	if f.lastNonZero > 0 && messages >= f.lastNonZero {
		for i := len(f.readings) - 1; i >= 0 && f.readings[i].messages == 0 && !f.readings[i].at.Before(f.lastNonZeroAt); i-- {
			f.readings[i].startingPoint = false
		}
	}
	f.lastNonZero, f.lastNonZeroAt = messages, now
}

func (f *floor) improveOffsets(now time.Time, taken int64) {
	takingsWait := StatisticsLag
	if f.takingsSettle {
		takingsWait = settling
	}
	for _, r := range f.readings {
		age := now.Sub(r.at)
		if r.startingPoint && age >= StatisticsLag {
			f.byDepth = higher(f.byDepth, r.knownEarlier-r.messages)
		}
		if r.startingPoint && age >= takingsWait && (r.taken.Known || !f.takingsSettle) {
			f.byTakings = higher(f.byTakings, r.knownEarlier-r.messages-taken)
		}
	}
	f.takingsSettle = f.takingsSettle || f.byTakings.Known
}

// before returns the newest reading of the statistics that is no later than t, or the zero reading.
func (f *floor) before(t time.Time) reading {
	for _, r := range slices.Backward(f.readings) {
		if !r.at.After(t) && r.taken.Known {
			return r
		}
	}
	return reading{}
}

func higher(offset optional.Value[int64], candidate int64) optional.Value[int64] {
	if offset.Known && offset.V >= candidate {
		return offset
	}
	return optional.Of(candidate)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
