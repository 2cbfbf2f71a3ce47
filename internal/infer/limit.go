package infer

import (
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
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

// judgeLimit settles the open deaths of a class, unless it pays to wait.
func (e *Engine) judgeLimit(w World, class Class) {
	open := e.open[class]
	age := e.now.Sub(open[0].at)
	taken := slices.IndexFunc(open, func(r rise) bool { return e.now.Sub(r.at) < settle })
	ready := taken < 0 || taken > 0 && age >= longestBurst
	if taken <= 0 {
		taken = len(open) // all have settled, or this is a first try, which may ask for a topology
	}
	burst := rise{open[0].from, open[taken-1].at, open[:taken].since(time.Time{})}
	seen := min(burst.messages, e.credits[class].since(burst.from))
	burst.messages -= seen

	var verdicts []Burst
	patience := deadline
	if class == anyClass {
		verdicts = e.exactFits(w, burst)
	} else if burst.messages > 0 {
		candidates := e.candidates(w, class, burst)
		verdicts = e.eliminate(w, class, burst, e.proven(w, burst, open[:taken], candidates), candidates)
		for _, c := range candidates {
			if c.queue == nil && w.VHosts[c.key.VHost].VHost != nil {
				ready = e.routesKnown(w, Series{VHost: c.key.VHost}, open[0].at) && ready
			}
			// A sample will see them, and count them itself.
			if c.sight == SeesSome && slices.ContainsFunc(verdicts, c.mayOwn) {
				patience = w.Rules.Sample.Interval + sampleDelay
				ready = false
			}
		}
	}
	for _, verdict := range verdicts {
		ready = e.routesKnown(w, verdict.Series, open[0].at) && verdict.Origin() != "" && ready
	}
	if !ready && age < patience && !e.once {
		return
	}
	for _, verdict := range verdicts {
		e.tell(verdict)
		e.explain(Key{verdict.VHost, verdict.Origin()}, rise{at: burst.at, messages: verdict.Messages})
	}
	e.credits[class] = e.credits[class].without(seen, burst.from)
	e.open[class] = open[taken:]
	if taken == len(open) {
		delete(e.open, class)
	}
}

func (c candidate) mayOwn(b Burst) bool {
	return b.Origin() == c.key.Name || b.Origin() == "" && (c.most > 0 || slices.Contains(b.Suspects, c.key.Name))
}

// explain keeps a queue's redeliveries from counting for other deaths too.
func (e *Engine) explain(source Key, deaths rise) {
	if h := e.queues[source]; h != nil {
		h.explained = h.explained.with(deaths)
	}
}

// without uses up some of the messages since then.
func (r rises) without(messages int64, since time.Time) rises {
	for i := range r {
		if r[i].at.After(since) {
			used := min(messages, r[i].messages)
			r[i].messages -= used
			messages -= used
		}
	}
	return r
}

// proven is how many of a burst's deaths have not gone on to a retry, been seen by a tap, or died in another vhost.
func (e *Engine) proven(w World, burst rise, counted rises, candidates []candidate) int64 {
	var elsewhere, plausiblyElsewhere, most, likely, exact int64
	counted = slices.Clone(counted)
	for _, c := range candidates {
		if !c.matters() {
			elsewhere += c.most
			if c.limit < lowLimit {
				plausiblyElsewhere += c.most
			} else {
				plausiblyElsewhere += c.likely
			}
			e.deduct(counted, c)
			continue
		}
		most += c.most
		likely += c.likely
		if c.exact || c.blind {
			exact += c.likely
		}
	}
	if !w.Whole && (e.lags() || most == 0) {
		return min(exact, burst.messages)
	}
	// Where the others can have had them all, it takes a queue's own figures too.
	shown := max(exact, min(most, burst.messages-plausiblyElsewhere), min(likely, counted.since(time.Time{})))
	return min(max(burst.messages-elsewhere, shown), burst.messages)
}

// deduct takes from each rise the deaths that a queue has room for: each takes one delivery more than the limit, and none is acknowledged.
func (e *Engine) deduct(counted rises, c candidate) {
	h := e.queues[c.key]
	for i, r := range counted {
		room := c.most
		if !c.blind && e.tracing(h) == h {
			// A death may have begun just before.
			begun := h.between(r.from.Add(-Step), r.from).unacknowledged() % (c.limit + 1)
			room = (begun + h.between(r.from, e.shownBy(r.at)).unacknowledged()) / (c.limit + 1)
		}
		counted[i].messages = max(0, r.messages-room)
	}
}

// eliminate names each queue that must have had some of the deaths, because the others cannot have had them all.
func (e *Engine) eliminate(w World, class Class, burst rise, deaths int64, all []candidate) (verdicts []Burst) {
	var candidates, unnamed []candidate
	var most, likely, elsewhere int64
	for _, c := range all {
		if !c.matters() {
			elsewhere += c.most
			continue
		}
		candidates = append(candidates, c)
		most += c.most
		likely += c.likely
	}
	// Figures that fall short of the count rule nobody out.
	sound := most >= deaths && !e.gapAt.After(burst.from)
	if sound {
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return c.most == 0 })
	}
	rest := deaths
	for _, c := range candidates {
		others := most - c.most
		if c.miss > 0.25 {
			others += others / 4 // their figures may be a little low
		}
		shows := c.likely > 0 || c.redelivered >= c.limit || c.blind
		messages := min(rest, c.most, max(deaths-others, c.likely, deaths-(likely-c.likely)))
		switch {
		case !sound && len(candidates) == 1 && w.Whole:
			messages = rest
		case !sound || others >= deaths || !shows || c.away:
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

// exactFits goes without the broker's count. It takes the queues whose redeliveries are just those of the messages that left them.
func (e *Engine) exactFits(w World, burst rise) (verdicts []Burst) {
	if e.diedAt[death.DeliveryLimit].After(burst.from.Add(-deadline)) {
		return nil // a node that still answers has counted them
	}
	burst.messages = 1 << 30
	for _, c := range e.candidates(w, anyClass, burst) {
		if c.exact && c.matters() && c.sight == SeesNone {
			because := explain.ExactFit(c.key.Name, c.redelivered, c.limit, c.most)
			verdicts = append(verdicts, Burst{Series: c.series(c.queue, death.DeliveryLimit), Messages: c.most, First: burst.from, Because: because})
		}
	}
	return verdicts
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
			credit := rise{at: e.now, messages: int64(total - before.ByOrigin[origin])}
			class := classOf(source, origin.Reason)
			e.credits[class] = e.credits[class].with(credit)
			e.explain(keyOf(source), credit)
		}
	}
	e.seen = seen
}
