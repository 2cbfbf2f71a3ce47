package infer

import (
	"math"
	"slices"
	"time"
)

// A message that dies at a delivery limit of L has been redelivered L times, and is never acknowledged. A consumer that
// requeues some messages and rejects others has both symptoms too. So each is held against the queue's own habits.
//
// A cost is the negative logarithm of a likelihood: one that is higher by 3 is twenty times less likely.

// How likely it is that a queue departs from its habits for no death's sake. In one with such deaths, some messages are still on their way there.
const (
	novelty       = 0.02
	guiltyNovelty = 0.2
)

// purgeCost is that of more messages leaving than the broker has counted, as when some that were given back are purged.
const purgeCost = 5

// symptom is a count over some time, beside what the queue's habits would make it.
type symptom struct {
	count, usual float64
	// spread is how much habit varies, and noise how far the measurement may be off.
	spread, noise float64
	// most is what the broker's count allows for anything but those deaths.
	most float64
	// blind means that the queue did ordinary work meanwhile, and was not seen doing any before.
	blind bool
}

// cost is that of deaths which account for this much of the symptom. more is how likely it is to exceed the habit besides.
func (s symptom) cost(accounted, more float64) float64 {
	rest, spread := s.count-accounted, math.Hypot(s.spread, s.noise)
	bell := func(off, spread float64) float64 { return math.Exp(-1.5 * math.Abs(off) / spread) }
	if rest < s.usual {
		more = novelty
	}
	likelihood := bell(rest-s.usual, spread)/max(1, 2*spread) + more/(1+max(0, rest)+spread)
	// Too little is far harder to explain than too much.
	return -math.Log(likelihood) + 1.5*max(0, -rest)/s.noise + min(purgeCost, 1.5*max(0, rest-s.most)/s.noise)
}

// habit measures a figure over the samples before from, less what is known to have been such deaths, and carries it forward.
func (h History) habit(figure func(Sample) int64, from int, accounted int64) symptom {
	first := min(from, h.firstUse())
	s := symptom{count: float64(figure(h.Samples[h.last()]) - figure(h.Samples[from])), most: math.Inf(1)}
	before, after := float64(from-first), float64(h.last()-from)
	total := float64(figure(h.Samples[from]) - figure(h.Samples[first]) - accounted)
	s.blind = before < 2 && h.Samples[h.last()].Acked > h.Samples[from].Acked
	if before == 0 || total <= 0 {
		return s
	}
	var steps []float64
	for i := first; i < from; i++ {
		steps = append(steps, float64(figure(h.Samples[i+1])-figure(h.Samples[i])))
	}
	s.usual, s.spread = total/before*after, math.Sqrt(max(variance(steps), total/before)*after*(1+after/before))
	return s
}

// noise is how far what has left since from may be off, because consumers hold more at one moment than at the next.
func (h History) noise(from int) float64 {
	const near = 6
	var variance float64
	swing := func(i int) float64 { return math.Pow(float64(h.Samples[i].Unacked-h.Samples[max(0, i-1)].Unacked), 2) }
	for i := max(0, from-near); i <= from; i++ {
		variance += swing(i) / near
	}
	if !h.atRest() {
		variance += variance + swing(h.last())/2 + 0.3
	}
	return math.Sqrt(variance + 0.05)
}

// lookbacks are how long before a death its redeliveries may have begun, each with its cost.
var lookbacks = []struct {
	length time.Duration
	cost   float64
}{{0, 0}, {15 * time.Second, 0.5}, {45 * time.Second, 1}, {Span, 1}}

// died is the best guess at how many messages have died after a delivery in a queue with a limit.
func (h History) died(from int) int64 {
	var starts []int64
	for i := from - 2; i <= from; i++ {
		starts = append(starts, balance(unacknowledged).at(h.Samples[max(0, i)]))
	}
	slices.Sort(starts)
	left := balance(unacknowledged).at(h.Samples[h.last()]) - starts[1]
	// Such a queue delivers first what was given back, so that waits only while its consumers are away.
	if end := h.Samples[h.last()]; end.Unacked == 0 {
		left = max(min(left, h.rise(published, from)), left-end.Depth)
	}
	// What waited for a crashed consumer has long counted as left, and so shows only as it vanishes.
	return max(left, min(h.rise(published, from), h.rise(unacknowledged, from)+h.waiting(from)))
}

// odds returns the cost of each number of deaths in a suspect, against none. rejections is how many the broker has counted
// meanwhile, and earlier how many deaths have been put down to it before a sample.
func (s suspect) odds(limit, rejections int64, earlier func(sample int) int64) func(deaths float64) float64 {
	left := s.habit(balance(unacknowledged).at, s.from, earlier(s.from))
	left.count = float64(s.died(s.from))
	left.noise, left.usual = s.noise(s.from), min(left.usual, float64(rejections))
	if earlier(s.last()) == 0 {
		left.most = float64(rejections)
	}
	redeliveries := make([]symptom, len(lookbacks))
	for i, lookback := range lookbacks {
		from := max(0, s.from-int(lookback.length/Step))
		redeliveries[i] = s.habit(func(s Sample) int64 { return s.Redelivered }, from, limit*earlier(from))
		if redeliveries[i].noise = 0.5; from == 0 && lookback.length == Span {
			// A consumer that crashes may take hours to use up the limit.
			redeliveries[i].count = float64(s.Samples[s.last()].Redelivered - limit*earlier(s.from))
		}
	}
	return func(deaths float64) float64 {
		best := math.Inf(1)
		for i, r := range redeliveries {
			cost := r.cost(deaths*float64(limit), guiltyNovelty) - r.cost(0, novelty)
			if r.blind && i > 0 {
				cost = max(cost, 0) // any steady rate passes through a fitting total
			}
			best = min(best, cost+lookbacks[i].cost)
		}
		return best + left.cost(deaths, novelty) - left.cost(0, novelty)
	}
}

// closeFit is for deaths that the broker has not counted. It reports whether the queue has done nothing else.
func (h History) closeFit(limit int64) bool {
	const telling = 10
	end := h.Samples[h.last()]
	slack := limit * h.wobble(unacknowledged)
	fits := func(start Sample) bool {
		var ahead, redelivered int64
		misfits := 0
		for _, s := range h.Samples {
			redelivered = s.Redelivered - start.Redelivered
			ahead = redelivered - limit*(balance(unacknowledged).at(s)-balance(unacknowledged).at(start))
			// A sample may catch messages on their way, with the count of those that are held yet to follow.
			if ahead > limit*s.Unacked+slack {
				return false
			} else if ahead < -limit*s.Depth-slack {
				misfits++
			}
		}
		// Beside other work, one or two fit too easily by chance.
		exact := ahead == 0 && h.surelyLeft(0) > 0 && (end.Acked == start.Acked || redelivered >= 2*telling && redelivered > 2*limit)
		return misfits <= 2 && redelivered >= telling && (exact || telling*(max(ahead, -ahead)+limit) <= redelivered)
	}
	return limit > 1 && (fits(Sample{}) || fits(h.Samples[0]))
}
