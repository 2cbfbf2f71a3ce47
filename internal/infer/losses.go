package infer

import (
	"math"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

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
		if held.messages == 0 {
			continue
		}
		// While it stays filled, all that it holds expires in each further TTL.
		further := float64(min(held.messages, watched.Messages)) * (float64(elapsed)/float64(ttl) - 1)
		if len(e.counts.Readings) == 0 {
			further = 0 // nothing would bound the estimate
		}
		messages := e.capped(held.messages+int64(math.Round(further)), classOf(q, death.Expired), held.at.Add(-settle))
		if messages > 0 {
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
		sources := 0
		for _, q := range v.Queues {
			if q.DeadLetterExchange.V != exchange.Name {
				continue
			}
			sources++
			if w.infers(q) && !w.accepts(q, "key_not_routed") {
				b.Candidates = append(b.Candidates, q.Name)
			}
		}
		switch {
		case sources > 0 && b.Candidates == nil:
			continue
		case sources == 1:
			b.Queue = b.Candidates[0]
		default:
			b.Suspects = b.Candidates[:min(len(b.Candidates), maxSuspects)]
		}
		e.tell(b)
	}
	e.dropped = dropped
	e.droppedAt = e.now
}
