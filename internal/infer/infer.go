// Package infer tells whose deaths those were that nobody saw, and which messages were lost.
//
// The broker counts deaths exactly, and names no queue. A queue's figures show that messages went out and were never
// acknowledged, but not why. Package stats has both, and an Engine puts them together.
package infer

import (
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/estimate"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/stats"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// reloadPace is multiplied by the number of queues, so that reloading takes a small share of a broker of any size.
const reloadPace = 24 * time.Millisecond

// Engine holds what has been concluded about one broker.
type Engine struct {
	stats  *stats.Broker
	world  World
	plan   Plan
	ledger *estimate.Ledger

	// judgedUntil is the latest count of each class whose deaths have been put down to queues, in findings that may still wait.
	judgedUntil    map[rabbit.DeathClass]time.Time
	uncountedSince time.Time
	findings       []finding
	sources        map[topology.Ref]*source
	// dropped has each exchange's unroutable messages, as far as they have been told.
	dropped   map[topology.Ref]int64
	droppedAt time.Time
}

// source is what has been concluded about one queue.
type source struct {
	// named are the deaths at its limit that were put down to it, and seen those that a sample or a tap saw, and no finding has matched.
	named, seen stats.Rises
	// rejectionsUntil is how far its rejections have been told.
	rejectionsUntil time.Time
	// held is what it last held, if it is a delay queue with a broken route.
	held stats.Rise
}

// Plan is what the Engine needs next.
type Plan struct {
	// Reload has the vhosts whose topology is to be loaded now.
	Reload map[string]bool
	// Waiting asks for another survey even if nothing moves, and Urgent for it soon, since a page depends on it.
	Waiting, Urgent bool
}

// New returns an Engine that reads those figures, and adds its estimates to the ledger.
func New(figures *stats.Broker, ledger *estimate.Ledger) *Engine {
	return &Engine{stats: figures, ledger: ledger, judgedUntil: map[rabbit.DeathClass]time.Time{}, sources: map[topology.Ref]*source{}}
}

// Judge draws the conclusions from the latest figures.
func (e *Engine) Judge(w World) Plan {
	last := e.world
	e.world = w
	e.plan = Plan{Reload: map[string]bool{}}
	e.noteSeen(last)
	for class, deaths := range e.stats.Deaths {
		if class.Reason != death.DeliveryLimit {
			continue
		}
		e.judgeCounted(class)
		if deaths.Since(e.judgedUntil[class]) > 0 {
			e.wait(true)
		}
	}
	e.judgeUncounted()
	e.tellUnseen()
	for _, q := range w.Queues {
		e.findRejections(q)
		e.findExpiries(q)
	}
	e.findUnroutable()
	maps.DeleteFunc(e.sources, func(key topology.Ref, _ *source) bool { return w.queue(key.VHost, key.Name) == nil })
	e.ledger.Forget(e.stats.Now, func(vhost, name string) bool { return w.queue(vhost, name) == nil })
	return e.plan
}

// Interest says which figures the next Judge needs.
func (e *Engine) Interest(now time.Time, w World) stats.Interest {
	in := stats.Interest{VHosts: slices.Sorted(maps.Keys(w.VHosts)), Queues: len(w.Queues), Waiting: e.plan.Waiting}
	arrivedLately := func(q *topology.Queue) bool { return now.Sub(w.Watched[q.Ref()].ArrivedAt) < 2*time.Minute }
	uncounted := !e.stats.Complete() && (e.uncountedSince.IsZero() || now.Sub(e.stats.MovedAt) < deadline)
	mayHaveDied := uncounted || now.Sub(e.stats.DiedAt[death.DeliveryLimit]) < deadline
	for _, q := range w.Queues {
		f := w.fate(q, death.DeliveryLimit)
		broken := f.lost && q.Route != nil
		in.Busy = in.Busy || broken || arrivedLately(q)
		in.Retrying = in.Retrying || q.Role == topology.Delay && w.Watched[q.Ref()].Messages > 0
		mayHaveLost := broken || f.lost && mayHaveDied && q.Type == topology.Quorum
		sources, _ := q.Feeders(1)
		if mayHaveLost || sources != nil && arrivedLately(q) || f.dlq != nil && !f.seen && arrivedLately(f.dlq) {
			in.Suspects = append(in.Suspects, q.Ref())
		}
	}
	return in
}

func (e *Engine) source(key topology.Ref) *source {
	if e.sources[key] == nil {
		e.sources[key] = &source{}
	}
	return e.sources[key]
}

func (e *Engine) wait(urgent bool) {
	e.plan.Waiting = true
	e.plan.Urgent = e.plan.Urgent || urgent
}

// routesKnown reports whether the topology is recent enough to tell of deaths since then, and else asks for it.
// A route may have broken, or been mended, a moment ago.
func (e *Engine) routesKnown(s estimate.Series, since time.Time) bool {
	goesOn := e.ledger.GoesOn(e.stats.Now, s)
	if goesOn && !s.Lost {
		return true
	}
	known := true
	for name, v := range e.world.VHosts {
		if v.ListedAt.After(since) || s.VHost != name && s.VHost != "" {
			continue
		}
		known = false
		if !goesOn || e.stats.Now.Sub(v.ListedAt) > time.Duration(len(e.world.Queues))*reloadPace {
			e.plan.Reload[name] = true
		}
	}
	return known
}
