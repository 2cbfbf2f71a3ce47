package infer

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// A queue may deliver each new message triesOfNew times on average, and those that it holds triesOfHeld times more.
	triesOfNew  = 8
	triesOfHeld = 25
	// untracedHeld stands for what consumers hold where no figure shows it.
	untracedHeld = 4
)

// loop is a run of surveys in which a queue has made more deliveries than its messages account for.
type loop struct {
	since, at                       time.Time
	longestGap                      time.Duration
	delivered, fresh, held, surplus int64
	surveys                         int
	// found stays set until the surplus is gone, so that chance does not make the alert flap.
	found bool
}

// findLoops looks at what each queue has done since the last survey.
func (e *Engine) findLoops(w World) {
	if e.surveyedAt.IsZero() {
		return
	}
	delayed := map[*topology.Queue]int64{}
	for _, q := range w.Queues {
		if h := e.queues[keyOf(q)]; h != nil && q.Role == topology.Delay && q.Route != nil {
			for _, target := range q.Route.Possible {
				delayed[target] += h.last().Messages
			}
		}
	}
	for _, q := range w.Queues {
		h := e.queues[keyOf(q)]
		if h == nil {
			continue
		}
		last := h.last()
		change := h.between(e.surveyedAt, e.now)
		fresh := change.fresh()
		// What returns from a delay queue is delivered as if new. A queue that only delay queues fill is a timer's.
		waiting, returns := delayed[q]
		if returns && e.published(keyOf(q)) {
			fresh = min(fresh, change.Published+max(0, h.at(e.surveyedAt).Ready-last.Ready))
		}
		// A sample reads a DLQ again and again.
		sampled := q.Role == topology.DeadLetter && (last.Consumers == 0 || w.Watched[keyOf(q)].Sight == SeesSome && w.Rules.ForQueue(q).Sample.WithConsumers)
		if last.Messages+waiting == 0 || sampled || change.Delivered > 0 && !w.infers(q) {
			h.loop = loop{}
			continue
		}
		limit := w.VHosts[q.VHost].DeliveryLimit(q).V
		exhausted := e.capped(max(fresh, change.out()), classOf(q, death.DeliveryLimit), e.surveyedAt)
		h.loop.add(e.now, change.Delivered-limit*exhausted, fresh, last.Messages-last.Ready+waiting)
	}
	if e.counts.Status.Code == status.OK {
		change := e.untraced.between(e.surveyedAt, e.now)
		if e.diedAt[death.DeliveryLimit].After(e.surveyedAt) {
			change = Totals{}
			e.untraced.loop = loop{}
		}
		e.untraced.loop.add(e.now, change.Delivered, change.fresh(), untracedHeld)
	}
}

func (e *Engine) published(key Key) bool {
	for _, queues := range e.surveyed {
		if queues[key].Published > 0 {
			return true
		}
	}
	return false
}

func (l *loop) add(now time.Time, delivered, fresh, held int64) {
	surplus := delivered - triesOfNew*fresh
	if l.surplus+surplus <= 0 || l.found && !l.goesOn(now) {
		*l = loop{}
		return
	}
	if l.surveys == 0 {
		l.since = now
		l.at = now
	}
	if surplus > 0 {
		l.surveys++
		l.longestGap = max(l.longestGap, now.Sub(l.at))
		l.at = now
	}
	l.delivered += delivered
	l.fresh += fresh
	l.held = max(l.held, held, 1)
	l.surplus = min(l.surplus+surplus, 4*triesOfHeld*l.held)
	l.found = l.found || l.surplus > triesOfHeld*l.held && l.surveys >= 3 && l.at.Sub(l.since) >= 25*time.Second
}

func (l *loop) goesOn(now time.Time) bool {
	return l.found && now.Sub(l.at) <= 2*l.longestGap+time.Minute
}
