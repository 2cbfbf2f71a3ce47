package infer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/estimate"
	"github.com/dlx-exporter/dlx-exporter/internal/stats"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// findRejections tells those that have left a queue: as lost if its route is broken, and else as arrivals in its DLQ.
func (e *Engine) findRejections(q *topology.Queue) {
	now := e.stats.Now
	history := e.stats.Queues[q.Ref()]
	if len(history) < 2 || history.Last().Until.Before(now) {
		return
	}
	source := e.source(q.Ref())
	f := e.world.fate(q, death.Rejected)
	if !f.matters() || e.stats.GapAt.Equal(now) || e.stats.Appeared[q.Ref()] {
		source.rejectionsUntil = now
		return
	}
	d := history.Departed(cmp.Or(source.rejectionsUntil, e.stats.Start))
	if limit := e.world.VHosts[q.VHost].DeliveryLimit(q); limit.Known {
		d.Messages -= e.stats.Cap(d.Redelivered/max(limit.V, 1), stats.ClassOf(q, death.DeliveryLimit), d.From)
	}
	rejected := e.stats.Cap(d.Messages, stats.ClassOf(q, death.Rejected), d.From.Add(-stats.Settle))
	if rejected <= 0 || d.Messages <= d.Held {
		return
	}
	arrived, measured := e.arrivals(q, d.From)
	missing := measured && rejected-arrived > d.Slack
	someKeys := slices.ContainsFunc(e.world.problems[q.Ref()], func(p topology.Problem) bool { return p.Kind == "key_not_routed" })
	if missing && someKeys && !e.world.accepts(q, "key_not_routed") {
		f = fate{lost: true}
		rejected -= arrived
	} else if measured && !f.lost {
		rejected = min(rejected, arrived)
	}
	if !d.Lasted {
		if now.Sub(e.stats.MovedAt) < time.Minute {
			e.wait(f.lost || f.dlq != nil && e.world.Rules.ForQueue(f.dlq).Final != "")
		}
		return
	}
	// Where they are missing from the DLQ, the route may have broken since it was listed.
	if (f.lost || missing) && !e.routesKnown(fate{lost: true}.series(q, death.Rejected), d.From) {
		e.wait(true)
		return
	}
	source.rejectionsUntil = d.At
	because := fmt.Sprintf("%s left %q unacknowledged while its consumers stayed", messages(d.Messages), q.Name)
	if f.lost {
		because += fmt.Sprintf(", its route is broken, and %d reached no dead-letter queue", rejected)
	} else if rejected < d.Messages {
		because += fmt.Sprintf(", of which %d can have been rejected into this queue", rejected)
	}
	if f.lost || f.dlq != nil && !f.seen {
		e.ledger.Add(e.stats.Now, estimate.Burst{Series: f.series(q, death.Rejected), Messages: rejected, First: d.From, Because: because})
	}
}

// arrivals is by how much all the queues have grown that q dead-letters into.
func (e *Engine) arrivals(q *topology.Queue, since time.Time) (arrived int64, measured bool) {
	if q.Route == nil || q.Route.Open || q.AtLeastOnce() {
		return 0, false
	}
	for _, target := range q.Route.Possible {
		grown, measured := e.growth(target, since.Add(-stats.Step))
		if !measured {
			return 0, false
		}
		arrived += grown
	}
	return arrived, true
}

// growth is how many messages a DLQ has got since then, where all that enters it stays there.
func (e *Engine) growth(dlq *topology.Queue, since time.Time) (grown int64, measured bool) {
	history := e.stats.Queues[dlq.Ref()]
	if !e.world.keeps(dlq) || history.Last().Until.Before(e.stats.Now) {
		return 0, false
	}
	before := history.At(since)
	drained := before.Messages > 0 && e.world.Watched[dlq.Ref()].DrainedAt.After(before.Until)
	return history.Last().Messages - before.Messages, !drained && history.OnlyGrewSince(since)
}
