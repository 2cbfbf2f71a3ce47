package infer

import (
	"cmp"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// departure is the deliveries that have left a queue unacknowledged.
type departure struct {
	rise
	redelivered int64
	// held is the most that its consumers held, and slack by how much its figures can be off.
	held, slack int64
	// lasted means that a later survey would not take it back.
	lasted bool
}

// departed looks at the part of the time since then in which the queue's consumers stayed attached.
func (h *history) departed(since time.Time) departure {
	first := h.at(since)
	for _, s := range h.samples[h.index(since):] {
		if s.out() <= first.out() || s.Consumers == 0 && s.Ready > 0 {
			first = s
		}
	}
	last := h.last()
	d := departure{rise: rise{first.until, last.from, last.left() - first.out()}, redelivered: last.Redelivered - first.Redelivered}
	var sum int64
	for _, s := range h.samples {
		d.held = max(d.held, s.Unacked)
		sum += s.Unacked
	}
	if last.until.Sub(last.from) >= settle {
		d.lasted = true // the figures of a queue at rest are exact
		return d
	}
	// The depth is older than the totals, so go by the least that has been out in several surveys.
	d.slack = d.held + sum/int64(len(h.samples)) + 1
	tail := h.samples[max(0, min(len(h.samples)-4, h.index(last.from.Add(-settle)))):]
	least := slices.MinFunc(tail, byOut)
	d.lasted = tail[0].from.After(first.from) && least.out()-first.out() > d.slack
	if d.lasted {
		d.at = least.until
		d.messages = least.left() - first.out()
	}
	return d
}

// findRejections tells those that have left a queue: as lost if its route is broken, and else as arrivals in its DLQ.
func (e *Engine) findRejections(w World, q *topology.Queue) {
	h := e.queues[keyOf(q)]
	if h == nil || len(h.samples) < 2 || h.last().until.Before(e.now) {
		return
	}
	f := w.fate(q, death.Rejected)
	if !f.lost && !f.arrives || e.gapAt.Equal(e.now) {
		h.toldAt = e.now
		return
	}
	d := h.departed(h.toldAt)
	if limit := w.VHosts[q.VHost].DeliveryLimit(q); limit.Known {
		d.messages -= e.capped(d.redelivered/max(limit.V, 1), classOf(q, death.DeliveryLimit), d.from)
	}
	rejected := e.capped(d.messages, classOf(q, death.Rejected), d.from)
	if rejected <= 0 || d.messages <= d.held {
		return
	}
	arrived, measured := e.arrivals(w, q, d.from)
	missing := measured && rejected-arrived > d.slack
	someKeys := slices.ContainsFunc(w.Problems[keyOf(q)], func(p topology.Problem) bool { return p.Kind == "key_not_routed" })
	switch {
	case missing && someKeys && !w.accepts(q, "key_not_routed"):
		f = fate{lost: true}
		rejected -= arrived
	case measured && !f.lost:
		rejected = min(rejected, arrived)
	}
	if !d.lasted {
		if e.now.Sub(e.movedAt) < time.Minute {
			e.plan.waits = true
			e.plan.Again = e.plan.Again || f.lost || f.dlq != nil && w.Rules.ForQueue(f.dlq).Final != ""
		}
		return
	}
	// Where they are missing from the DLQ, the route may have broken since it was listed.
	if (f.lost || missing) && !e.routesKnown(w, fate{lost: true}.series(q, death.Rejected), d.from) {
		e.plan.waits = true
		e.plan.Again = true
		return
	}
	h.toldAt = d.at
	if rejected > 0 && (f.lost || f.dlq != nil && f.sight == SeesNone) {
		because := explain.Departed(q.Name, d.messages, rejected, f.lost)
		e.tell(Burst{Series: f.series(q, death.Rejected), Messages: rejected, First: d.from, Because: because})
	}
}

// arrivals is by how much all the queues have grown that q dead-letters into.
func (e *Engine) arrivals(w World, q *topology.Queue, since time.Time) (arrived int64, measured bool) {
	if q.Route == nil || q.Route.Open || q.AtLeastOnce() {
		return 0, false
	}
	for _, target := range q.Route.Possible {
		grown, measured := e.growth(w, target, since.Add(-Step))
		if !measured {
			return 0, false
		}
		arrived += grown
	}
	return arrived, true
}

// growth is how many messages a DLQ has got since then, where its depth tells.
func (e *Engine) growth(w World, dlq *topology.Queue, since time.Time) (grown int64, measured bool) {
	h := e.queues[keyOf(dlq)]
	if h == nil || len(h.samples) == 0 || h.last().until.Before(e.now) {
		return 0, false
	}
	window := h.samples[h.index(since):]
	fell := !slices.IsSortedFunc(window, func(a, b sample) int { return cmp.Compare(a.Messages, b.Messages) })
	taken := h.last().Acked > window[0].Acked || window[0].Messages > 0 && w.Watched[keyOf(dlq)].DrainedAt.After(window[0].until)
	if fell || taken || !w.keeps(dlq) {
		return 0, false
	}
	return h.last().Messages - window[0].Messages, true
}
