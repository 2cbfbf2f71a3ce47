package infer

import (
	"fmt"
	"math"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/estimate"
	"github.com/dlx-exporter/dlx-exporter/internal/stats"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// findExpiries tells what a delay queue has held for longer than its TTL while its route led nowhere.
func (e *Engine) findExpiries(q *topology.Queue) {
	if q.Role != topology.Delay {
		return
	}
	watched := e.world.Watched[q.Ref()]
	source := e.source(q.Ref())
	if q.TTL.V <= 0 || watched.Consumers > 0 || !e.world.fate(q, death.Expired).lost {
		source.held = stats.Rise{}
		return
	}
	series := estimate.Series{Lost: true, VHost: q.VHost, Queue: q.Name, Reason: death.Expired}
	ttl := time.Duration(q.TTL.V) * time.Millisecond
	held := source.held
	elapsed := e.stats.Now.Sub(held.At)
	if held.Messages > 0 && (elapsed < ttl || !e.routesKnown(series, held.At.Add(ttl-stats.Step))) {
		return
	}
	source.held = stats.Rise{At: e.stats.Now, Messages: watched.Messages}
	expired := held.Messages
	// While it stays filled, all that it holds expires in each further TTL. Only the broker's count keeps that estimate in bounds.
	if e.stats.Complete() {
		furtherTTLs := float64(elapsed)/float64(ttl) - 1
		expired += int64(math.Round(furtherTTLs * float64(min(held.Messages, watched.Messages))))
	}
	expired = e.stats.Cap(expired, stats.ClassOf(q, death.Expired), held.At.Add(-stats.Settle))
	because := fmt.Sprintf("%q held %s, and its TTL of %s passed while its route led nowhere", q.Name, messages(held.Messages), ttl)
	if expired > held.Messages {
		because += fmt.Sprintf("; it stayed filled, which makes about %d in %s", expired, elapsed.Round(time.Second))
	}
	e.ledger.Add(e.stats.Now, estimate.Burst{Series: series, Messages: expired, First: held.At, Because: because})
}

// findUnroutable tells what applications have published to an exchange that leads only to DLQs, with a key that none takes.
func (e *Engine) findUnroutable() {
	for exchange, total := range e.stats.Dropped {
		dropped := min(total-e.dropped[exchange], e.stats.Unroutable.Since(e.droppedAt))
		v, watched := e.world.VHosts[exchange.VHost]
		if dropped <= 0 || !watched || e.droppedAt.IsZero() || !v.LeadsOnlyToDLQs(exchange.Name) {
			continue
		}
		b := estimate.Burst{Series: estimate.Series{Lost: true, VHost: v.Name, Reason: death.Application}, Messages: dropped, First: e.droppedAt}
		b.Because = fmt.Sprintf("the broker dropped %s as unroutable at the exchange %q, which leads only to dead-letter queues",
			messages(dropped), exchange.Name)
		sources := 0
		for _, q := range v.Queues {
			if q.DeadLetterExchange.V != exchange.Name {
				continue
			}
			sources++
			if e.world.Infers(q) && !e.world.accepts(q, "key_not_routed") {
				b.Candidates = append(b.Candidates, q.Name)
			}
		}
		if sources > 0 && b.Candidates == nil {
			continue
		}
		if sources == 1 {
			b.Queue = b.Candidates[0]
		}
		e.ledger.Add(e.stats.Now, b)
	}
	e.dropped = e.stats.Dropped
	e.droppedAt = e.stats.DroppedAt
}
