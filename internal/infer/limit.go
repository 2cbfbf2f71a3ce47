package infer

import (
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// anyClass stands for the deaths that the broker may have had while its counters could not be read.
var anyClass = Class{Reason: death.DeliveryLimit}

const (
	// longestBurst is when deaths that go on are judged so far, and deadline when a page stops waiting for a name.
	longestBurst = 19 * time.Second
	deadline     = 29 * time.Second
	// sampleDelay is how much later than its interval a sample can come.
	sampleDelay = 75 * time.Second
)

// judgeLimit tells the open deaths of a class, unless it pays to wait.
func (e *Engine) judgeLimit(w World, class Class) {
	open := e.open[class]
	age := e.now.Sub(open[0].at)
	late := age >= deadline || e.once
	taken := open.olderThan(e.now.Add(-settle))
	ready := len(taken) == len(open) || len(taken) > 0 && age >= longestBurst
	if len(taken) == 0 {
		taken = open // for a first try, which may ask for a topology
	}
	burst := rise{open[0].from, taken[len(taken)-1].at, taken.sum() - e.credits[class].since(open[0].from)}

	var candidates []candidate
	var verdicts []Burst
	if class == anyClass {
		verdicts = e.exactFits(w, burst)
	} else if burst.messages > 0 {
		candidates = e.candidates(w, class, burst)
		verdicts = e.eliminate(w, class, burst, e.proven(w, burst, taken, candidates), candidates)
	}
	for _, c := range candidates {
		if c.queue == nil && w.VHosts[c.key.VHost].VHost != nil && !e.routesKnown(w, Series{VHost: c.key.VHost}, open[0].at) {
			ready = false
		}
	}
	// A sample will see them, and count them itself.
	sampled := func(verdict Burst) bool {
		return slices.ContainsFunc(candidates, func(c candidate) bool { return c.sight == SeesSome && c.mayOwn(verdict) })
	}
	for _, verdict := range verdicts {
		known := e.routesKnown(w, verdict.Series, open[0].at)
		ready = ready && (sampled(verdict) || known && verdict.Origin() != "")
	}
	if !ready && !late {
		return
	}
	for _, verdict := range verdicts {
		if sampled(verdict) {
			// Only those are missed that it has had time for. The others stay open.
			taken = open.olderThan(e.now.Add(-w.Rules.Sample.Interval - sampleDelay))
			verdict.Messages = min(verdict.Messages, taken.sum()-e.credits[class].since(burst.from))
		}
		if verdict.Messages > 0 {
			e.tell(verdict)
			e.credit(class, w.queue(Key{verdict.VHost, verdict.Origin()}), rise{burst.from, burst.at, verdict.Messages})
		}
	}
	if class == anyClass && !late {
		return // the figures of another source may be slower
	}
	e.credits[class] = e.credits[class].without(taken.sum(), burst.from)
	e.open[class] = open[len(taken):]
	if len(taken) == len(open) {
		delete(e.open, class)
	}
}

func (c candidate) mayOwn(b Burst) bool {
	return b.Origin() == c.key.Name || b.Origin() == "" && (c.most > 0 || slices.Contains(b.Suspects, c.key.Name))
}

// exactFits goes without the broker's count.
func (e *Engine) exactFits(w World, burst rise) []Burst {
	if e.diedAt[death.DeliveryLimit].After(burst.from.Add(-deadline)) {
		return nil // a node that still answers has counted them
	}
	burst.messages = 1 << 30
	return fitting(burst, slices.DeleteFunc(e.candidates(w, anyClass, burst), func(c candidate) bool { return c.sight != SeesNone }))
}

// credit keeps deaths that were seen or told from being told again, and their redeliveries from counting for others.
// Those told without the counters count in their source's class, since the counters will have them too when they are back.
func (e *Engine) credit(class Class, source *topology.Queue, deaths rise) {
	if class == anyClass {
		class = classOf(source, death.DeliveryLimit)
	}
	e.credits[class] = e.credits[class].with(deaths)
	if source == nil || e.queues[keyOf(source)] == nil {
		return
	}
	// A sample comes late, so take them for the oldest deaths that had no credit yet.
	open := e.open[class]
	for i := len(open) - 1; i >= 0 && deaths.from.IsZero(); i-- {
		if open[:i+1].sum() > e.credits[class].since(open[0].from)-deaths.messages {
			deaths.at = open[i].at
		}
	}
	h := e.queues[keyOf(source)]
	h.explained = h.explained.with(deaths)
}

// creditSeen notes the deaths at a limit that a sample or a tap has seen since the last look.
func (e *Engine) creditSeen(w World) {
	seen := map[Key]*death.Arrivals{}
	for key, dlq := range w.Watched {
		seen[key] = dlq.Seen
		before := e.seen[key]
		if before == nil || dlq.Seen == nil || before == dlq.Seen {
			continue
		}
		for origin, total := range dlq.Seen.ByOrigin {
			source := w.queue(Key{key.VHost, origin.Source})
			if origin.Reason != death.DeliveryLimit || source == nil || total <= before.ByOrigin[origin] {
				continue
			}
			if first := w.fate(source, origin.Reason).dlq; first != nil && keyOf(first) != key {
				continue // a copy
			}
			e.credit(anyClass, source, rise{at: e.now, messages: int64(total - before.ByOrigin[origin])})
		}
	}
	e.seen = seen
}
