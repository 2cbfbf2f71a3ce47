package infer

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/estimate"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/stats"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	longestBurst = 14 * time.Second // deaths that go on are then judged so far
	deadline     = 29 * time.Second // a page then stops waiting for a name
	sampleDelay  = 75 * time.Second // a sample can come so much later than its interval
)

// judgeCounted puts the deaths of a class down to queues, once their figures show them.
func (e *Engine) judgeCounted(class rabbit.DeathClass) {
	now := e.stats.Now
	open := e.stats.Deaths[class].Between(e.judgedUntil[class], now)
	settled := open.Between(time.Time{}, now.Add(-stats.Settle))
	if len(settled) == 0 || len(settled) < len(open) && now.Sub(open[0].At) < longestBurst {
		return
	}
	burst := settled.Merged()
	candidates := e.candidates(burst, func(q *topology.Queue) bool { return stats.ClassOf(q, class.Reason) == class })
	// Some may have been told while the counters could not be read.
	counted := burst.Messages - sum(candidates, func(c candidate) int64 { return e.source(c.Ref).named.Since(burst.From) })
	findings := e.eliminate(counted, candidates, burst.From.Sub(e.stats.GapAt) > longestTry)

	ready := true
	for _, c := range candidates {
		if c.queue == nil && c.most > 0 {
			ready = e.routesKnown(estimate.Series{VHost: c.VHost}, open[0].At) && ready
		}
	}
	for i, f := range findings {
		findings[i].Lost = f.Lost || class.Strategy == stats.NoExchange
		ready = e.routesKnown(findings[i].Series, open[0].At) && f.Origin() != "" && ready
	}
	if ready || now.Sub(open[0].At) >= deadline {
		e.judgedUntil[class] = burst.At
		e.keep(burst, findings...)
	}
}

// judgeUncounted goes without the broker's count, so only an exact fit will do.
func (e *Engine) judgeUncounted() {
	now := e.stats.Now
	burst := stats.Rise{From: cmp.Or(e.uncountedSince, e.stats.Start), At: now.Add(-stats.Settle - stats.Step), Messages: math.MaxInt32}
	e.uncountedSince = now.Add(-deadline) // the bursts overlap, since a slow depth may show a death only at the second try
	if e.stats.Complete() || now.Sub(e.stats.DiedAt[death.DeliveryLimit]) < 2*deadline {
		return // a node that still answers has counted them
	}
	if now.Sub(e.stats.MovedAt) < deadline {
		e.wait(true)
	}
	for _, c := range e.candidates(burst, func(*topology.Queue) bool { return true }) {
		told := e.source(c.Ref).named.Since(burst.From.Add(-stats.Settle)) > 0
		holdsMany := e.stats.Queues[c.Ref].Last().Unacked > 1 // which blurs what has left
		if c.exact() && c.matters() && !c.seen && !told && !holdsMany && e.routesKnown(c.series(c.queue, death.DeliveryLimit), burst.From) {
			e.keep(burst, named(c, c.likely, exactFit(c)))
		}
	}
}

// keep notes whose redeliveries the findings explain, so that those count for no later burst.
func (e *Engine) keep(burst stats.Rise, findings ...finding) {
	for _, f := range findings {
		f.First = burst.From
		f.Last = burst.At
		e.findings = append(e.findings, f)
		if f.Origin() != "" {
			e.source(f.candidates[0].Ref).named.Add(stats.Rise{At: burst.At, Messages: f.Messages})
		}
	}
}

// tellUnseen tells the findings, but for the deaths that a sample or a tap sees and counts itself.
func (e *Engine) tellUnseen() {
	var waiting []finding
	for _, f := range e.findings {
		for _, c := range f.candidates {
			f.Messages -= e.source(c.Ref).seen.Take(f.Messages, f.First)
		}
		mayBeSeen := slices.ContainsFunc(f.candidates, func(c candidate) bool { return c.seen })
		if mayBeSeen && e.stats.Now.Sub(f.Last) < e.world.Rules.Sample.Interval+sampleDelay {
			waiting = append(waiting, f)
		} else {
			e.ledger.Add(e.stats.Now, f.Burst)
		}
	}
	e.findings = waiting
}

// noteSeen takes the deaths at a limit that samples and taps have counted since the last World.
func (e *Engine) noteSeen(last World) {
	for key, dlq := range e.world.Watched {
		before := last.Watched[key].Seen
		if before == nil || dlq.Seen == nil || dlq.Seen == before {
			continue
		}
		for _, rise := range dlq.Seen.Since(before) {
			q := e.world.queue(key.VHost, rise.Source)
			if rise.Reason != death.DeliveryLimit || q == nil {
				continue
			}
			first := e.world.fate(q, rise.Reason).dlq
			if first == nil || first.Name == key.Name { // any other has a copy
				e.source(q.Ref()).seen.Add(stats.Rise{At: e.stats.Now, Messages: rise.Messages})
			}
		}
	}
}
