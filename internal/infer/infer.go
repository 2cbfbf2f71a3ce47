// Package infer tells whose deaths those were that nobody saw, and finds lost messages and loops.
//
// The broker counts deaths exactly, and names no queue. A queue's figures show that messages went out and were never
// acknowledged, but not why. A look asks for both: Counted, then Surveyed where a survey is due, and then Judge.
package infer

import (
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// Step is how often the broker collects a queue's depth.
	Step = 5 * time.Second
	// Span is how far back figures are kept.
	Span = 5 * time.Minute
	// settle is when a queue's figures surely show a death that the broker has counted.
	settle = 9 * time.Second
)

// Each pace is multiplied by the number of queues, so that a request takes a small share of a broker of any size.
const (
	calmPace   = 11 * time.Millisecond
	hurryPace  = 5 * time.Millisecond
	listPace   = 60 * time.Millisecond
	reloadPace = 24 * time.Millisecond
	// maxListed is the most queues that are ever listed. At 50,000 a listing holds up all statistics for half a minute.
	maxListed    = 10_000
	maxHistories = 50
)

// Engine holds what is known of one broker.
type Engine struct {
	// now is the start of the latest look.
	start, now time.Time
	plan       Plan
	// once means that there will be no other look.
	once bool

	counts            Counts
	nodes             map[string]Reading
	totals            map[Class]uint64
	deaths            map[Class]rises
	diedAt            map[death.Reason]time.Time
	unroutable        rises
	othersRedelivered int64
	// movedAt is when a message was last redelivered or rejected, and gapAt when a node last came or went.
	movedAt, gapAt time.Time

	surveyed             map[string]map[Key]Figures
	surveyedAt, listedAt time.Time
	queues               map[Key]*history
	untraced             history

	// open are the deaths at a delivery limit that wait for their source, and credits those that need none, since they were seen.
	open, credits map[Class]rises
	seen          map[Key]*death.Arrivals
	// delayed has what each delay queue with a broken route was last seen to hold.
	delayed   map[Key]rise
	dropped   map[Key]int64
	droppedAt time.Time
	estimates map[Series]*estimate
}

// New returns an Engine that leaves out what died before start.
func New(start time.Time) *Engine {
	return &Engine{
		start: start, nodes: map[string]Reading{}, totals: map[Class]uint64{}, deaths: map[Class]rises{}, diedAt: map[death.Reason]time.Time{},
		queues: map[Key]*history{}, open: map[Class]rises{}, credits: map[Class]rises{}, estimates: map[Series]*estimate{},
	}
}

// Recent returns an Engine for a single look at all that the queues' histories still show.
func Recent(now time.Time) *Engine {
	e := New(now.Add(-Span))
	e.once = true
	e.open[anyClass] = rises{{from: now.Add(-Span + 2*Step), at: now.Add(-settle)}}
	return e
}

func (w World) pace(perQueue time.Duration) time.Duration {
	return time.Duration(len(w.Queues)) * perQueue
}

// Calm reports whether a look can be left out, provided that the broker has redelivered nothing since the last.
func (e *Engine) Calm(now time.Time, w World) bool {
	recent := now.Add(-75 * time.Second)
	busy := e.movedAt.After(recent) || e.diedAt[death.Expired].After(recent) || e.untraced.last().Delivered > 0 && e.untraced.last().from.After(now.Add(-Span))
	for _, watched := range w.Watched {
		busy = busy || watched.ArrivedAt.After(recent)
	}
	for _, problems := range w.Problems {
		busy = busy || problems[0].Severity == topology.Loss
	}
	return !busy && len(e.open) == 0 && e.counts.Status.Code == status.OK && now.Sub(e.now) < min(w.pace(calmPace), 55*time.Second)
}

// Order asks for a survey, by the first of three ways that works.
type Order struct {
	// Plugin means that every node's plugin answers.
	Plugin bool
	// List names the vhosts to list in the management API, where that is not too soon.
	List []string
	// Histories are the few queues to ask for one by one.
	Histories []*topology.Queue
	// Unroutable asks what each exchange has dropped, too.
	Unroutable bool
}

// SurveyDue reports whether anything has happened that the last survey does not show.
func (e *Engine) SurveyDue(w World) (order Order, due bool) {
	order.Plugin = e.counts.Status.Code == status.OK && !e.once
	order.Unroutable = order.Plugin && (e.droppedAt.IsZero() || e.unroutable.since(e.droppedAt) > 0)
	due = e.surveyedAt.IsZero() || e.surveyedAt.Sub(e.movedAt) < settle || len(e.open) > 0 || e.plan.waits || order.Unroutable
	// A loop through a delay queue need not redeliver or reject anything.
	mayCircle := (!order.Plugin || e.diedAt[death.Expired].After(e.surveyedAt)) && e.now.Sub(e.surveyedAt) >= w.pace(calmPace)
	for _, q := range w.Queues {
		due = due || mayCircle && q.Role == topology.Delay && w.Watched[keyOf(q)].Messages > 0
		if len(order.Histories) < maxHistories && e.worthAHistory(w, q) {
			order.Histories = append(order.Histories, q)
		}
	}
	if !e.once && len(w.Queues) <= maxListed && e.now.Sub(e.listedAt) >= w.pace(listPace) {
		order.List = slices.Sorted(maps.Keys(w.VHosts))
	}
	// Only the counters show that a message was rejected.
	due = due || !order.Plugin && order.Histories != nil
	return order, due && len(w.VHosts) > 0 && (order.Plugin || order.List != nil || order.Histories != nil)
}

// worthAHistory picks the queues with a broken route, the DLQs that have just had arrivals, and their sources.
func (e *Engine) worthAHistory(w World, q *topology.Queue) bool {
	arrived := func(dlq *topology.Queue) bool { return e.now.Sub(w.Watched[keyOf(dlq)].ArrivedAt) < 2*time.Minute }
	f := w.fate(q, death.DeliveryLimit)
	if f.lost {
		return q.Route != nil || len(e.open) > 0 && q.Type == topology.Quorum
	}
	sources, _ := q.Feeders(1)
	return sources != nil && arrived(q) || f.matters() && f.dlq != nil && arrived(f.dlq)
}

// Plan is what a look asks for.
type Plan struct {
	// Reload has the vhosts whose topology is to be loaded now.
	Reload map[string]bool
	// Again asks for another look after a Step, since a page waits for it.
	Again bool
	// waits means that the next look needs a survey, even if nothing moves.
	waits bool
}

// Judge ends a look.
func (e *Engine) Judge(w World) Plan {
	e.plan = Plan{Reload: map[string]bool{}}
	e.creditSeen(w)
	for _, class := range slices.SortedFunc(maps.Keys(e.open), Class.Compare) {
		e.judgeLimit(w, class)
	}
	for _, q := range w.Queues {
		e.findRejections(w, q)
	}
	e.findExpiries(w)
	e.forgetDeleted(w)
	e.plan.Again = (e.plan.Again || len(e.open) > 0) && w.pace(hurryPace) <= Step
	return e.plan
}

// routesKnown reports whether the topology is recent enough to tell of deaths since then, and else asks for it.
// A route may have broken, or been mended, a moment ago.
func (e *Engine) routesKnown(w World, s Series, since time.Time) bool {
	goesOn := e.estimates[s] != nil && e.now.Sub(e.estimates[s].Last) < Span
	if goesOn && !s.Lost || e.once {
		return true
	}
	known := true
	for name, v := range w.VHosts {
		if v.ListedAt.After(since) || s.VHost != name && s.VHost != "" {
			continue
		}
		known = false
		if !goesOn || e.now.Sub(v.ListedAt) > w.pace(reloadPace) {
			e.plan.Reload[name] = true
		}
	}
	return known
}
