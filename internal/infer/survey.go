package infer

import (
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// listingPace spaces out listings of the management API by the number of queues, so that they take a small share of
// the broker: at 250 queues one is allowed in each poll, and at 5,000 in one of twenty.
const listingPace = 60 * time.Millisecond

// maxListed is the most queues that are ever listed. At 50,000 a listing holds up all statistics for over half a minute.
const maxListed = 10_000

// SurveyOrder asks for the totals of all queues.
type SurveyOrder struct {
	// List names the vhosts to list, if the Prometheus plugin cannot tell. It is empty where that is too soon or too costly.
	List []string
	// Plugin means that every node answers.
	Plugin bool
}

// Survey has the totals of the queues that have any.
type Survey struct {
	Totals map[Key]Totals
	// Direct means that they come from the plugin, and so have no lag and cover every vhost.
	Direct bool
}

// survey tells which queues are worth a closer look.
type survey struct {
	at, listedAt, movedAt time.Time
	direct                bool
	queues                map[Key]activity
	loops                 map[Key]*loop
}

type activity struct {
	Totals
	// earlier is how many it had delivered by a survey that the statistics should have caught up with.
	earlier       int64
	redeliveredAt time.Time
	// out is how many more messages are out than a few surveys ago, and outAt when that last rose.
	out   float64
	outAt time.Time
}

// current reports whether the survey has all that the counters have shown.
func (s *survey) current() bool {
	if s.direct {
		return !s.at.Before(s.movedAt)
	}
	return s.at.Sub(s.movedAt) >= settleTime
}

// behind reports whether a queue's statistics lack deliveries that the plugin showed long enough ago.
func (s *survey) behind(now time.Time, key Key, h History) bool {
	due := s.queues[key].earlier
	if now.Sub(s.at) >= dlqTime {
		due = s.queues[key].Delivered
	}
	return s.direct && len(h.Samples) > 0 && h.Samples[h.last()].Delivered < due
}

// SurveyDue reports whether to ask for a survey in this look.
func (e *Engine) SurveyDue(w World) (order SurveyOrder, due bool) {
	s := &e.survey
	if !s.at.IsZero() && s.current() || len(w.VHosts) == 0 {
		return order, false
	}
	if size := w.size(); size <= maxListed && e.began.Sub(s.listedAt) >= time.Duration(size)*listingPace {
		order.List = slices.Sorted(maps.Keys(w.VHosts))
	}
	order.Plugin = e.status.Code == status.OK
	return order, order.Plugin || order.List != nil
}

// Surveyed takes a survey. One that failed has no totals.
func (e *Engine) Surveyed(w World, order SurveyOrder, found Survey) {
	s, now := &e.survey, e.began
	if !found.Direct && order.List != nil {
		s.listedAt = now
	}
	if found.Totals == nil {
		return
	}
	// The two kinds differ by their lag, so one is no baseline for the other.
	first := s.at.IsZero() || s.direct != found.Direct
	if s.queues == nil {
		s.queues = make(map[Key]activity, len(found.Totals))
	}
	maps.DeleteFunc(s.queues, func(key Key, _ activity) bool {
		_, exists := found.Totals[key]
		return !exists
	})
	for key, totals := range found.Totals {
		a := s.queues[key]
		change := Totals{totals.Delivered - a.Delivered, totals.Redelivered - a.Redelivered, totals.Acked - a.Acked}
		if change.Redelivered > 0 && (!first || !found.Direct) {
			a.redeliveredAt = now
		}
		if a.out /= 2; change.out() > 0 && (!first || !found.Direct) {
			a.outAt = now
		}
		q := w.queue(key)
		if q != nil {
			key = keyOf(q) // so that its text is kept once
		}
		if !first && q != nil {
			a.out += float64(change.out())
			s.watchLoop(now, w, q, change)
		}
		if now.Sub(s.at) >= dlqTime {
			a.earlier = a.Delivered
		}
		a.Totals = totals
		s.queues[key] = a
	}
	s.at, s.direct = now, found.Direct
}

// loop is a run of surveys between which a queue redelivered far more than it got done.
type loop struct {
	since, at   time.Time
	longestGap  time.Duration
	surveys     int
	redelivered int64
}

const (
	// loopRatio is more deliveries than a message gets from a consumer that gives up in the end.
	loopRatio   = 25
	loopSurveys = 3
	loopTime    = 25 * time.Second
	// loopMemory is how long the next turn may take before any has shown the pace. A consumer_timeout takes 30 minutes.
	loopMemory = 2 * time.Hour
)

// watchLoop leaves out dead-letter queues, since reading one looks just the same.
func (s *survey) watchLoop(now time.Time, w World, q *topology.Queue, change Totals) {
	key := keyOf(q)
	limit, _ := w.limit(q)
	progress := max(0, change.Acked, change.Delivered-change.Redelivered)
	switch {
	case change.Redelivered > max(loopRatio, limit+limit/4)*progress && q.Role != topology.DeadLetter && w.infers(q):
		if s.loops == nil {
			s.loops = map[Key]*loop{}
		}
		if s.loops[key] == nil {
			s.loops[key] = &loop{since: now, at: now}
		}
		l := s.loops[key]
		l.at, l.longestGap, l.surveys, l.redelivered = now, max(l.longestGap, now.Sub(l.at)), l.surveys+1, l.redelivered+change.Redelivered
	case progress > 0:
		delete(s.loops, key)
	}
}

func (l *loop) lasts() bool { return l.surveys >= loopSurveys && l.at.Sub(l.since) >= loopTime }

func (s *survey) endLoops(now time.Time) {
	maps.DeleteFunc(s.loops, func(_ Key, l *loop) bool {
		return now.Sub(l.at) > loopMemory+l.longestGap || l.lasts() && now.Sub(l.at) > 2*l.longestGap+idlePause
	})
}
