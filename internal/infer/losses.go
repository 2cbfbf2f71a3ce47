package infer

import (
	"math"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// departure is deliveries that have left a queue unacknowledged.
type departure struct {
	rise
	redelivered int64
	// margin is how many of them can be explained by what the consumers held. sure means that it has lasted.
	margin int64
	sure   bool
}

// departed looks at the time since then in which the queue's consumers stayed attached.
func (h *history) departed(since time.Time) departure {
	window := h.samples[h.index(since):]
	for i, s := range slices.Backward(window) {
		if s.Consumers == 0 && s.Ready > 0 {
			window = window[i:]
			break
		}
	}
	var peak, sum int64
	for _, s := range h.samples {
		peak = max(peak, s.Unacked)
		sum += s.Unacked
	}
	first := window[0]
	for _, s := range window {
		if s.out() <= first.out() {
			first = s
		}
	}
	last := h.last()
	d := departure{rise{first.until, last.from, last.left() - first.out()}, last.Redelivered - first.Redelivered, peak, true}
	if last.until.Sub(last.from) >= settle {
		return d // the figures of a queue at rest are exact
	}
	// The depth is older than the totals, so go by the least that has been out in several surveys.
	d.margin = peak + sum/int64(len(h.samples)) + 1
	tail := h.samples[max(0, min(len(h.samples)-4, h.index(last.from.Add(-settle)))):]
	least := slices.MinFunc(tail, func(a, b sample) int { return int(a.out() - b.out()) })
	d.sure = tail[0].from.After(first.from) && least.out()-first.out() > d.margin
	if d.sure {
		d.at = least.until
		d.messages = least.left() - first.out()
		d.margin = min(d.margin, d.messages-1)
	}
	return d
}

// findRejections tells those that have left a queue, as lost if its route is broken, and else as arrivals in its DLQ.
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
	messages := e.capped(d.messages, classOf(q, death.Rejected), d.from)
	if messages <= 0 || d.messages <= 0 {
		return
	}
	arrived, measured := e.arrivals(w, q, d.from)
	missing := measured && messages-arrived > h.slack()
	someKeys := slices.ContainsFunc(w.Problems[keyOf(q)], func(p topology.Problem) bool { return p.Kind == "key_not_routed" })
	if missing && someKeys && !w.accepts(q, "key_not_routed") {
		f = fate{lost: true}
		messages -= arrived
	}
	series := f.series(q, death.Rejected)
	if !d.sure || d.messages <= d.margin {
		pages := f.lost || f.dlq != nil && w.Rules.ForQueue(f.dlq).MaxDeaths == 1
		e.plan.waits = e.plan.waits || pages && !d.sure && e.now.Sub(e.movedAt) < time.Minute && (d.messages > d.margin || h.slack() == 0 || h.last().Messages == 0 && e.now.Sub(d.from) < deadline)
		return
	}
	if (f.lost || missing) && !e.routesKnown(w, Series{Lost: true, VHost: q.VHost, Queue: q.Name, Reason: death.Rejected}, d.from) {
		e.plan.waits = true
		return
	}
	h.toldAt = d.at
	if measured && !f.lost {
		messages = min(messages, arrived)
	}
	if messages > 0 && (f.lost || f.dlq != nil && f.sight == SeesNone) {
		e.tell(Burst{Series: series, Messages: messages, First: d.from, Because: explain.Departed(q.Name, d.messages, messages, f.lost)})
	}
}

// slack is by how much the figures of a queue that is not at rest can be off.
func (h *history) slack() (slack int64) {
	if last := h.last(); last.until.Sub(last.from) >= settle {
		return 0
	}
	for _, s := range h.samples {
		slack = max(slack, s.Unacked+1)
	}
	return slack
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
	fell := !slices.IsSortedFunc(window, func(a, b sample) int { return int(a.Messages - b.Messages) })
	taken := h.last().Acked > window[0].Acked || window[0].Messages > 0 && w.Watched[keyOf(dlq)].DrainedAt.After(window[0].until)
	return h.last().Messages - window[0].Messages, !fell && !taken && w.keeps(dlq)
}

// findExpiries tells what a delay queue has held for longer than its TTL while its route led nowhere.
func (e *Engine) findExpiries(w World) {
	delayed := map[Key]rise{}
	for key, watched := range w.Watched {
		q := w.queue(key)
		if q == nil || q.Role != topology.Delay || q.TTL.V <= 0 || watched.Consumers > 0 || !w.fate(q, death.Expired).lost {
			continue
		}
		series := Series{Lost: true, VHost: q.VHost, Queue: q.Name, Reason: death.Expired}
		ttl := time.Duration(q.TTL.V) * time.Millisecond
		held := e.delayed[key]
		elapsed := e.now.Sub(held.at)
		if held.messages > 0 && (elapsed < ttl || !e.routesKnown(w, series, held.at.Add(ttl-Step))) {
			delayed[key] = held
			continue
		}
		delayed[key] = rise{at: e.now, messages: watched.Messages}
		messages := held.messages
		if len(e.counts.Readings) > 0 && watched.Messages > 0 && held.messages > 0 {
			// While it stays filled, all that it holds expires in each TTL.
			messages = int64(math.Round(float64(min(held.messages, watched.Messages))*(float64(elapsed)/float64(ttl)-1))) + held.messages
		}
		if messages = e.capped(messages, classOf(q, death.Expired), held.at.Add(-settle)); messages > 0 {
			e.tell(Burst{Series: series, Messages: messages, First: held.at, Because: explain.Overdue(q.Name, held.messages, messages, ttl, elapsed)})
		}
	}
	e.delayed = delayed
}

// findUnroutable tells what applications have published to an exchange that leads only to DLQs, with a key that none takes.
func (e *Engine) findUnroutable(w World, dropped map[Key]int64) {
	for exchange, total := range dropped {
		messages := min(total-e.dropped[exchange], e.unroutable.since(e.droppedAt))
		v, watched := w.VHosts[exchange.VHost]
		if messages <= 0 || !watched || e.droppedAt.IsZero() || !v.LeadsOnlyToDLQs(exchange.Name) {
			continue
		}
		b := Burst{Series: Series{Lost: true, VHost: v.Name, Reason: death.Application}, Messages: messages, First: e.droppedAt}
		b.Because = explain.Unroutable(exchange.Name, messages)
		ignored := false
		for _, q := range v.Queues {
			if q.DeadLetterExchange.V == exchange.Name && w.infers(q) && !w.accepts(q, "key_not_routed") {
				b.Candidates = append(b.Candidates, q.Name)
			} else if q.DeadLetterExchange.V == exchange.Name {
				ignored = true
			}
		}
		b.Suspects = b.Candidates[:min(len(b.Candidates), maxSuspects)]
		if len(b.Candidates) == 1 && !ignored {
			b.Queue = b.Candidates[0]
			b.Suspects = nil
		}
		if len(b.Candidates) > 0 || !ignored {
			e.tell(b)
		}
	}
	e.dropped = dropped
	e.droppedAt = e.now
}
