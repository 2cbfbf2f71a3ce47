// Package infer estimates the causes of dead letters that were not seen, and the messages that were lost.
//
// It has two witnesses. The broker counts deaths exactly, and names no queue. A queue's statistics show that messages
// went out and were never acknowledged, but not why. A look asks both:
//
//	Counted, then Surveyed where a survey is due, then Suspects, then Judge with their histories.
package infer

import (
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// How long after the broker has counted a death each thing holds.
const (
	// settleTime is when the statistics of its source show it, and dlqTime those of its dead-letter queue.
	settleTime = 9 * time.Second
	dlqTime    = 14 * time.Second
	// patience is when even slow statistics do, and memory when a topology has been loaded in between too.
	patience = 75 * time.Second
	memory   = 3 * time.Minute
)

// idlePause is the time between two looks at deaths that page nobody, on a large broker.
const idlePause = 55 * time.Second

// Key names a queue.
type Key struct{ VHost, Name string }

func keyOf(q *topology.Queue) Key { return Key{q.VHost, q.Name} }

// Engine holds what is known of one broker.
type Engine struct {
	tally  tally
	status status.Status
	// uncountedSince is when the broker's count last had every death. It is zero while it does.
	uncountedSince time.Time
	// gapAt is when a node last stopped or restarted, and took some of its count along.
	gapAt time.Time
	// reach is how far back symptoms count without that.
	reach   time.Duration
	classes map[Class]*deaths

	survey survey
	// slowAt is when the statistics were last found to be collected rarely.
	slowAt   time.Time
	accounts map[accountKey]account
	// guilt has the deaths at a delivery limit that have been put down to each queue lately.
	guilt map[Key][]rise
	// examinedAt has the recent suspects, so that they take turns where there are too many.
	examinedAt map[Key]time.Time
	ledger     ledger

	// began is the start of the look under way, and idleAt that of the last one which included the deaths that page nobody.
	began, idleAt time.Time
}

// New returns an Engine that leaves out what died before start.
func New(start time.Time) *Engine {
	return &Engine{
		tally: newTally(start), uncountedSince: start, reach: 2 * time.Minute, classes: map[Class]*deaths{},
		accounts: map[accountKey]account{}, guilt: map[Key][]rise{}, examinedAt: map[Key]time.Time{}, ledger: newLedger(),
	}
}

// Recent returns an Engine for a single look at all that the statistics still show.
func Recent(now time.Time) *Engine {
	e := New(now.Add(-Span))
	e.reach = Span
	return e
}

// Counted begins a look.
func (e *Engine) Counted(now time.Time, counts Counts) {
	last := e.began
	e.began, e.status = now, counts.Status
	rises, gap := e.tally.take(now, counts)
	if gap {
		e.gapAt = now
	}
	switch whole := counts.Status.Code == status.OK && now.Sub(e.gapAt) > 2*dlqTime; {
	case whole && e.reach < Span:
		e.uncountedSince = time.Time{}
	case e.uncountedSince.IsZero():
		e.uncountedSince = last
	}
	for class, rise := range rises {
		if e.classes[class] == nil {
			e.classes[class] = &deaths{}
		}
		e.classes[class].add(rise)
		if class.Reason == death.DeliveryLimit || class.Reason == death.Rejected {
			e.survey.movedAt = now
		}
	}
	if e.tally.redeliveredAt.Equal(now) {
		e.survey.movedAt = now
	}
	for _, d := range e.classes {
		d.forget(now)
	}
	maps.DeleteFunc(e.accounts, func(_ accountKey, a account) bool { return now.Sub(a.at) > Span })
	maps.DeleteFunc(e.examinedAt, func(_ Key, at time.Time) bool { return now.Sub(at) > Span })
	for key, deaths := range e.guilt {
		if e.guilt[key] = recent(deaths, now); len(e.guilt[key]) == 0 {
			delete(e.guilt, key)
		}
	}
	e.survey.endLoops(now)
}

// Plan is what a look asks for.
type Plan struct {
	// Reload names the vhosts whose topology is to be loaded now.
	Reload []string
	// Again asks for another look after a Step, since a page waits for the statistics.
	Again bool
}

// Judge ends a look. A suspect whose history could not be had is left out of histories.
func (e *Engine) Judge(now time.Time, w World, histories map[Key]History) (plan Plan) {
	for key, h := range histories {
		if e.noticeFall(key, h); e.survey.behind(e.began, key, h) {
			e.slowAt = e.began
		}
	}
	for _, class := range e.openClasses() {
		t := e.newTrial(w, class, histories)
		if class.Reason == death.DeliveryLimit {
			t.atLimit()
		} else {
			t.byOwnFigures()
		}
		t.leftover()
		plan.Again = plan.Again || t.pageWaits()
		plan.Reload = append(plan.Reload, t.reload...)
	}
	if !e.uncountedSince.IsZero() {
		e.withoutCount(w, histories)
	}
	plan.Reload = append(plan.Reload, e.Release(now, w)...)
	plan.Reload = slices.Compact(slices.Sorted(slices.Values(plan.Reload)))
	return plan
}

// settling is how long the statistics take to show a death.
func (e *Engine) settling(usual time.Duration) time.Duration {
	if e.began.Sub(e.slowAt) < Span {
		return patience
	}
	return usual
}

// openClasses puts the delivery limit first, because the same symptom passes for a rejection afterwards.
func (e *Engine) openClasses() (classes []Class) {
	for _, class := range slices.SortedFunc(maps.Keys(e.classes), Class.Compare) {
		if e.classes[class].open() > 0 {
			classes = append(classes, class)
		}
	}
	return classes
}
