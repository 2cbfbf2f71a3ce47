package infer

import (
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
)

// proven is how many of a burst's deaths have not gone on to a retry, been seen by a tap, or died in another vhost.
func (e *Engine) proven(w World, burst rise, counted rises, candidates []candidate) int64 {
	// A high limit is seldom reached, so a queue that has one must plainly show a death to take it away.
	var elsewhere, plausiblyElsewhere, most, plain, exact int64
	counted = slices.Clone(counted)
	for _, c := range candidates {
		if !c.matters() {
			elsewhere += c.most
			if c.limit < lowLimit {
				plausiblyElsewhere += c.most
			} else if c.plain && !c.blind {
				plausiblyElsewhere += c.likely
			}
			e.deduct(counted, c)
			continue
		}
		most += c.most
		if c.plain {
			plain += c.likely
		}
		if c.exact {
			exact += c.likely
		}
	}
	if !w.Whole && (e.lags() || most == 0) {
		return min(max(exact, plain), burst.messages)
	}
	// Where the others can have had them all, it takes a queue's own figures too.
	shown := max(exact, min(most, burst.messages-plausiblyElsewhere), min(plain, counted.sum()))
	return min(max(burst.messages-elsewhere, shown), burst.messages)
}

// deduct takes from each rise the deaths that a queue's redeliveries have room for. One of them may have begun just before.
func (e *Engine) deduct(counted rises, c candidate) {
	for i, r := range counted {
		room := c.most
		if !c.blind && c.limit > 0 {
			h := e.tracing(e.queues[c.key])
			begun := min(h.between(r.from.Add(-Step), r.from).Redelivered, c.limit)
			room = (begun + h.between(r.from, e.shownBy(r.at)).Redelivered) / c.limit
		}
		counted[i].messages = max(0, r.messages-room)
	}
}

// eliminate names each queue that must have had some of the deaths, because the others cannot have had them all.
func (e *Engine) eliminate(w World, class Class, burst rise, deaths int64, all []candidate) (verdicts []Burst) {
	var candidates, unnamed []candidate
	var most, likely, exact, elsewhere int64
	for _, c := range all {
		if !c.matters() {
			elsewhere += c.most
			continue
		}
		candidates = append(candidates, c)
		most += c.most
		likely += c.likely
		if c.exact {
			exact += c.most
		}
	}
	// Queues that fit exactly, and together have them all, leave none for those that only have room.
	gap := e.gapAt.After(burst.from)
	if exact == deaths && (most+elsewhere > deaths || gap) {
		return fitting(burst, candidates)
	}
	// Figures that fall short of the count, or that a node has taken along, rule nobody out.
	sound := most >= deaths && !gap
	if sound {
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return c.most == 0 })
	}
	rest := deaths
	for _, c := range candidates {
		others := most - c.most
		if !c.exact {
			others += others / 4 // their figures may be a little low
		}
		shows := c.likely > 0 || !c.blind && c.redelivered >= c.limit
		messages := min(rest, c.most, max(deaths-others, c.likely, deaths-(likely-c.likely)))
		forced := others < deaths && (elsewhere < burst.messages || c.blind)
		switch {
		case !sound && len(candidates) == 1 && w.Whole:
			messages = rest
		case !sound || !forced || !shows || c.away:
			unnamed = append(unnamed, c)
			continue
		}
		if messages > 0 {
			because := explain.Eliminated(c.key.Name, c.redelivered, c.limit, messages, burst.messages, most-c.most+elsewhere)
			verdicts = append(verdicts, Burst{Series: c.series(c.queue, death.DeliveryLimit), Messages: messages, First: burst.from, Because: because})
		}
		rest -= messages
	}
	if len(unnamed) == 0 {
		unnamed = candidates
	}
	if rest > 0 {
		verdicts = append(verdicts, inCommon(class, rest, burst, unnamed))
	}
	return verdicts
}

// inCommon says what is true of all the candidates, where none can be named.
func inCommon(class Class, messages int64, burst rise, candidates []candidate) Burst {
	b := Burst{Series: Series{Lost: class.Strategy == Disabled, Reason: death.DeliveryLimit}, Messages: messages, First: burst.from}
	all := func(test func(candidate) bool) bool {
		return len(candidates) > 0 && !slices.ContainsFunc(candidates, func(c candidate) bool { return !test(c) })
	}
	b.Lost = b.Lost || all(func(c candidate) bool { return c.lost })
	if all(func(c candidate) bool { return c.key.VHost == candidates[0].key.VHost }) {
		b.VHost = candidates[0].key.VHost
		for _, c := range candidates {
			b.Candidates = append(b.Candidates, c.key.Name)
		}
		b.Suspects = b.Candidates[:min(len(candidates), maxSuspects)]
	}
	if all(func(c candidate) bool { return c.dlq != nil && c.dlq == candidates[0].dlq }) {
		b.Queue = candidates[0].dlq.Name
	}
	var figures []explain.Redeliveries
	for _, c := range candidates[:min(len(candidates), maxSuspects)] {
		figures = append(figures, explain.Redeliveries{Queue: c.key.Name, Count: c.redelivered, Limit: c.limit})
	}
	b.Because = explain.Undecided(messages, burst.messages, len(candidates), figures)
	return b
}

// fitting names the candidates whose redeliveries are just those of the messages that left them.
func fitting(burst rise, candidates []candidate) (verdicts []Burst) {
	for _, c := range candidates {
		if c.exact && c.matters() {
			because := explain.ExactFit(c.key.Name, c.redelivered, c.limit, c.most)
			verdicts = append(verdicts, Burst{Series: c.series(c.queue, death.DeliveryLimit), Messages: c.most, First: burst.from, Because: because})
		}
	}
	return verdicts
}
