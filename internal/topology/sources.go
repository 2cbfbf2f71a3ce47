package topology

import "slices"

// maxGuessedSources bounds the sources listed beyond those with a firm route.
const maxGuessedSources = 20

// Feeders returns the first of the other queues whose dead-letter routes lead to q, and how many more there are.
func (q *Queue) Feeders(limit int) (feeders []*Queue, more int) {
	for _, f := range q.inflows {
		if !f.firm {
			continue
		}
		more += len(f.sources)
		if f.route == q.Route {
			more-- // q itself. Each source is in one firm flow, that of its route
		}
		for i := 0; i < len(f.sources) && len(feeders) < limit; i++ {
			if f.sources[i] != q {
				feeders = append(feeders, f.sources[i])
			}
		}
	}
	return feeders, more - len(feeders)
}

// Sources lists up to limit queues that a message in q can be expected to name as its source, the surest first.
func (v *VHost) Sources(q *Queue, limit int) []*Queue {
	var sources []*Queue
	seen := map[*Queue]bool{q: true}
	add := func(source *Queue) (room bool) {
		if len(sources) >= limit {
			return false
		}
		if source != nil && !seen[source] {
			seen[source] = true
			sources = append(sources, source)
		}
		return true
	}
	addInflows := func(target *Queue, firm bool) {
		for _, f := range target.inflows {
			for i := 0; f.firm == firm && i < len(f.sources); i++ {
				if !add(f.sources[i]) {
					return
				}
			}
		}
	}

	addInflows(q, true)
	// A message that only expired in a queue is attributed to the queue before it.
	for i := 0; i < len(sources); i++ {
		if sources[i].TTL.Known || sources[i].Role == Delay {
			addInflows(sources[i], true)
		}
	}
	add(v.namesake(q))
	limit = min(limit, max(len(sources), maxGuessedSources))
	if !q.isFed() {
		addInflows(q, false)
	}
	// Applications park messages from retry loops, with no route to show for it.
	if len(q.inflows) == 0 {
		for _, work := range v.retrying {
			if !add(work) {
				break
			}
		}
	}
	return sources
}

// isFed reports whether dead letters are known to have a way into q.
func (q *Queue) isFed() bool {
	return slices.ContainsFunc(q.inflows, func(f *flow) bool { return f.firm })
}

// namesake returns the queue that q is named after: "work" for "work.parking".
func (v *VHost) namesake(q *Queue) *Queue { return v.queues[q.naming.stem] }

// CanReachDeaths reports whether a message may have failed more than once when it reaches a dead-letter
// queue. It is false only where the sources are known, and none has a retry loop or a delivery limit.
func (v *VHost) CanReachDeaths(dlq *Queue) bool {
	return !dlq.isFed() || v.returnsAnywhere || slices.ContainsFunc(dlq.inflows, func(f *flow) bool { return f.firm && f.repeats })
}

func (v *VHost) markRepeats() {
	for _, f := range v.flows {
		f.repeats = slices.ContainsFunc(f.sources, func(q *Queue) bool {
			fedBack := q.isFed() && q.Role != DeadLetter
			return fedBack || q.Incomplete || q.Type == Quorum && (q.hasDeliveryLimit(v.Version) || v.Version == Version{})
		})
	}
	v.returnsAnywhere = slices.ContainsFunc(v.Queues, func(q *Queue) bool { return q.Role == Delay && (q.Route == nil || q.Route.Open) })
}
