package infer

import (
	"cmp"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// A look asks for the histories of at most this many sources, and as many of their dead-letter queues.
const maxSuspects = 20

// A lead is a reason to look at a queue. The stronger come first.
type lead int

const (
	redeliveredAndLeft lead = iota
	mayBeLosing
	feedsSuspiciousDLQ
	redelivered
	leftSome
	// oneOfFew costs little to rule out.
	oneOfFew
	noLead
)

// Suspects lists the queues whose histories Judge needs.
func (e *Engine) Suspects(w World) []*topology.Queue {
	leads, dlqs := e.leads(w)
	var suspects []*topology.Queue
	for q := range w.queues() {
		if _, has := leads[q]; has {
			suspects = append(suspects, q)
		}
	}
	slices.SortStableFunc(suspects, func(a, b *topology.Queue) int {
		x, y := keyOf(a), keyOf(b)
		return cmp.Or(cmp.Compare(leads[a], leads[b]), cmp.Compare(int(e.survey.queues[y].out), int(e.survey.queues[x].out)), e.examinedAt[x].Compare(e.examinedAt[y]))
	})
	suspects = suspects[:min(len(suspects), maxSuspects)]
	for _, q := range suspects {
		e.examinedAt[keyOf(q)], dlqs = e.began, slices.Concat(unsureTargets(q), dlqs)
	}
	for _, dlq := range dlqs {
		if len(suspects) < 2*maxSuspects && !slices.Contains(suspects, dlq) {
			suspects = append(suspects, dlq)
		}
	}
	return suspects
}

// leads also returns the dead-letter queues that may tell of deaths which no source has explained.
func (e *Engine) leads(w World) (leads map[*topology.Queue]lead, dlqs []*topology.Queue) {
	leads = map[*topology.Queue]lead{}
	idleToo := e.began.Sub(e.idleAt) >= min(idlePause, time.Duration(w.size())*listingPace)
	follow := func(q *topology.Queue, l lead, urgent bool) {
		if before, has := leads[q]; l != noLead && (urgent || idleToo) && (!has || l < before) {
			leads[q] = l
			if !urgent {
				e.idleAt = e.began
			}
		}
	}
	for _, class := range e.openClasses() {
		members, d := w.members(class), e.classes[class]
		for _, q := range members {
			l := e.leadTo(w, q, class.Reason, d.unexplained[0].from)
			if class.Reason == death.DeliveryLimit && len(members) <= maxSuspects {
				l = min(l, oneOfFew)
			}
			follow(q, l, class.Reason == death.DeliveryLimit || l == mayBeLosing)
		}
		if class.Reason == death.DeliveryLimit && d.openBy(e.began.Add(-settleTime)) > 0 {
			suspicious, others := w.likelyDLQs(members)
			// While a named source goes on, some deaths always wait for its statistics.
			if slices.ContainsFunc(members, e.isGuilty) && e.survey.direct && e.began.Sub(e.tally.untracedAt) >= Span {
				others = nil
			}
			dlqs = slices.Concat(dlqs, suspicious, others)
		}
	}
	if e.uncountedSince.IsZero() {
		return leads, dlqs
	}
	for q := range w.queues() {
		if _, limited := w.limit(q); limited {
			if l := e.leadTo(w, q, death.DeliveryLimit, e.began); l != mayBeLosing {
				follow(q, l, l != feedsSuspiciousDLQ || e.survey.at.Before(e.survey.movedAt))
			}
		}
		if l := e.leadTo(w, q, death.Rejected, e.began); l == feedsSuspiciousDLQ || l == mayBeLosing {
			follow(q, l, w.fate(q, death.Rejected).outcome == lost)
		}
	}
	return leads, dlqs
}

func (e *Engine) leadTo(w World, q *topology.Queue, reason death.Reason, from time.Time) lead {
	a := e.survey.queues[keyOf(q)]
	wentOut := from.Sub(a.outAt) < patience
	if reason == death.DeliveryLimit && from.Sub(a.redeliveredAt) < patience {
		if from.Sub(a.outAt) < Span {
			return redeliveredAndLeft
		}
		return redelivered
	}
	f := w.fate(q, reason)
	dlq := w.observed(f.dlq)
	switch {
	// A queue that has nothing out has rejected nothing.
	case reason == death.Rejected && e.survey.direct && e.survey.current() && a.out <= 0 && !wentOut:
	case reason == death.DeliveryLimit && e.survey.direct && e.survey.current() && a.Redelivered == 0 && !wentOut:
	case w.mayLose(q, reason):
		return mayBeLosing
	case dlq.Suspicious && dlq.Sight != SeesAll:
		return feedsSuspiciousDLQ
	// Its route may have broken since the topology was loaded.
	case reason == death.Rejected && wentOut && f.outcome != harmless:
		return leftSome
	}
	return noLead
}

func (e *Engine) isGuilty(q *topology.Queue) bool { return len(e.guilt[keyOf(q)]) > 0 }

// likelyDLQs lists where the dead letters of these queues go.
func (w World) likelyDLQs(sources []*topology.Queue) (suspicious, others []*topology.Queue) {
	listed := map[*topology.Queue]bool{nil: true}
	for _, q := range sources {
		switch dlq := w.fate(q, death.DeliveryLimit).dlq; {
		case listed[dlq]:
		case w.observed(dlq).Suspicious:
			listed[dlq], suspicious = true, append(suspicious, dlq)
		default:
			listed[dlq], others = true, append(others, dlq)
		}
	}
	return suspicious, others
}
