package infer

import (
	"math"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
)

// The costs of the parts of an explanation, in the terms of odds.go.
const (
	incidentCost = 4
	// unexplainedCost is that of deaths in no suspect, and hiddenCost the same where some queues could not be examined.
	unexplainedCost, hiddenCost = 10, 0
	// A suspect is named where the best explanation without it costs this much more. It takes more to be named at
	// first sight, or while the statistics may lack the true source.
	margin, earlyMargin = 4, 8
)

// levels bounds the work of sharing out many deaths.
const levels = 50

// episode is a run of deaths at a delivery limit. All of them are weighed again at each look, since the evidence grows.
type episode struct {
	from time.Time
	// before is the class's total then, and named how many have been put down to each queue since.
	before int64
	named  map[Key]int64
	// accused are those that are named if the next look agrees.
	accused []Key
}

// episodeLength keeps the time before one within the histories.
const episodeLength = 3 * time.Minute

func (d *deaths) currentEpisode(now time.Time) *episode {
	first, e := d.unexplained[0], d.episode
	if e == nil || first.from.Sub(e.from) > episodeLength || d.between(first.from.Add(-2*dlqTime), first.from) == 0 && first.from.After(e.from) {
		d.episode = &episode{from: first.from, before: d.total - d.between(first.from, now), named: map[Key]int64{}}
	}
	return d.episode
}

// atLimit shares the deaths out among the suspects in the likeliest way, and names those without which no way comes close.
func (t *trial) atLimit() {
	e := t.deaths.episode
	total := t.deaths.total - e.before
	settled := total - t.deaths.between(t.began.Add(-t.settling(settleTime)), t.began)
	if settled == 0 && t.settling(0) > 0 {
		return
	}
	unit := math.Ceil(float64(total) / levels)
	s := sharing{least: int(float64(settled) / unit), most: int(math.Ceil(float64(total) / unit)), unexplained: unexplainedCost}
	if t.outdated() || t.hidden() {
		s.unexplained = hiddenCost
	}
	for _, suspect := range t.suspects {
		s.costs = append(s.costs, t.costs(suspect, unit, s.most))
	}
	best, shares := s.best(-1)
	accused := e.accused
	e.accused = nil
	for i, suspect := range t.suspects {
		if shares[i] == 0 || t.tooEarly(suspect) {
			continue
		}
		without, _ := s.best(i)
		if without-best < margin || settled == 0 && without-best < earlyMargin {
			continue
		}
		// A passing wobble may speak against it, or hide the true source.
		if key := keyOf(suspect.Queue); without-best < earlyMargin && e.named[key] == 0 && !slices.Contains(accused, key) {
			e.accused = append(e.accused, key)
			continue
		}
		n := int64(float64(shares[i]) * unit)
		if settled < total {
			n = min(n, suspect.died(suspect.from)) // the rest may turn out to be another's
		} else if unit > 1 {
			n += int64(unit)
		}
		t.name(suspect, n-e.named[keyOf(suspect.Queue)])
	}
}

func (t *trial) rejections() int64 {
	return t.classes[Class{death.Rejected, t.class.Type, t.class.Strategy}].between(t.from.Add(-dlqTime), t.began)
}

// costs has that of each level of deaths in a suspect.
func (t *trial) costs(s suspect, unit float64, most int) []float64 {
	limit, _ := t.world.limit(s.Queue)
	earlier := t.guilt[keyOf(s.Queue)]
	odds := s.odds(limit, t.rejections(), func(sample int) int64 {
		return sum(earlier, func(r rise) bool { return s.before(t.began.Sub(r.at)) <= sample })
	})
	prior := float64(incidentCost)
	if len(earlier) > 0 {
		prior = 0
	}
	costs := make([]float64, most+1)
	for level := 1; level <= most; level++ {
		// A level stands for several numbers, and an exact fit must not fall between two.
		deaths := float64(level) * unit
		near := func(n float64) float64 { return odds(min(max(n, deaths-unit+1), deaths)) }
		costs[level] = prior + min(near(float64(s.died(s.from))), near(float64(s.redelivered(s.from))/float64(max(1, limit))))
	}
	return costs
}

// sharing is the task of giving each suspect a level, so that together they have from least to most.
type sharing struct {
	costs       [][]float64
	least, most int
	unexplained float64
}

// best returns the cheapest way in which one suspect, or none for -1, is innocent.
func (s sharing) best(innocent int) (cost float64, shares []int) {
	// cheapest[i][n] is the cost of n levels among the first i suspects, and last the share of the last of those.
	cheapest, last := [][]float64{slices.Repeat([]float64{math.Inf(1)}, s.most+1)}, [][]int{nil}
	cheapest[0][0] = 0
	for i, costs := range s.costs {
		row, share := slices.Clone(cheapest[i]), make([]int, s.most+1)
		for n := 1; n <= s.most && i != innocent; n++ {
			for own := 1; own <= n; own++ {
				if c := cheapest[i][n-own] + costs[own]; c < row[n] {
					row[n], share[n] = c, own
				}
			}
		}
		cheapest, last = append(cheapest, row), append(last, share)
	}
	cost, shares = math.Inf(1), make([]int, len(s.costs))
	total := 0
	for n, c := range cheapest[len(s.costs)] {
		if n < s.least {
			c += s.unexplained
		}
		if c < cost {
			cost, total = c, n
		}
	}
	for i := len(shares) - 1; i >= 0; i-- {
		shares[i] = last[i+1][total]
		total -= shares[i]
	}
	return cost, shares
}

// hidden reports whether a queue that has not been examined may have had the deaths.
func (t *trial) hidden() bool {
	s := &t.survey
	if t.from.Sub(t.tally.untracedAt) < patience {
		return true
	}
	if s.at.Before(t.from) || !s.direct && !t.world.Whole {
		return !t.world.Whole || len(t.suspects) < len(t.members)
	}
	for key, a := range s.queues {
		q := t.world.queue(key)
		_, examined := t.histories[key]
		if t.from.Sub(a.redeliveredAt) < patience && t.from.Sub(a.outAt) < Span && !examined && (q == nil || classOf(q, t.class.Reason) == t.class) {
			return true
		}
	}
	return false
}
