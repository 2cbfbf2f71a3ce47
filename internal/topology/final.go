package topology

import (
	"slices"
	"strings"
)

// Final says why every message that reaches q is exhausted, whatever its cause. It is empty for any other queue.
func (q *Queue) Final(maxDeaths int) string {
	switch {
	case q.Role != DeadLetter:
		return ""
	case q.parkingLot:
		return "only the application fills it, and it leads nowhere"
	case maxDeaths == 1:
		return "its max_deaths is 1"
	}
	return ""
}

// Candidates returns the queues that an arrival in q can have come from, where its headers are not seen.
func (v *VHost) Candidates(q *Queue) []*Queue {
	feeders, _ := q.Feeders(len(v.Queues))
	if len(feeders) > 0 {
		return feeders
	}
	if namesake := v.namesake(q); namesake != nil {
		return []*Queue{namesake}
	}
	return v.retrying
}

// markParkingLots finds the dead-letter queues in which the application puts what it has given up on.
// That no route leads to a queue can be said only where the routes are known.
func (v *VHost) markParkingLots(configured func(queue string) Role, spec Spec) {
	if spec.RoutesUnavailable || v.tooIntricate {
		return
	}
	retries := perRoute(func(route *Route) bool {
		return slices.ContainsFunc(route.Possible, func(target *Queue) bool { return target.Role == Delay })
	})
	// A parking lot is often bound to the exchange of a retry loop, with a key that only the application uses.
	mayFeed := map[*flow]bool{}
	for _, f := range v.flows {
		mayFeed[f] = f.firm || slices.ContainsFunc(f.sources, func(source *Queue) bool { return !retries(source.Route) })
	}
	for _, q := range v.Queues {
		if q.Role != DeadLetter {
			continue
		}
		q.everFed = slices.ContainsFunc(q.inflows, func(f *flow) bool { return mayFeed[f] }) || spec.Before.everFed(q.Name)
		namesake := v.namesake(q)
		// "logs.error" may as well hold log lines.
		meantForFailures := !q.naming.weak || namesake != nil || configured(q.Name) == DeadLetter
		routeInDoubt := q.awaitsSources()
		if namesake != nil {
			routeInDoubt = namesake.Incomplete
		}
		q.parkingLot = meantForFailures && !q.everFed && !routeInDoubt && q.leadsNowhere()
	}
}

// everFed is for an earlier topology, which may be nil.
func (v *VHost) everFed(queue string) bool {
	return v != nil && v.Has(queue) && v.Queue(queue).everFed
}

// awaitsSources reports whether the queue stands behind an exchange that is named for dead letters.
// Its sources may be temporary queues that no listing has met.
func (q *Queue) awaitsSources() bool {
	if strings.HasPrefix(q.naming.word, "park") {
		return false
	}
	return slices.ContainsFunc(q.bindings, func(b Binding) bool { return slices.Contains(splitWords(b.Source), "dlx") })
}

// leadsNowhere overlooks a route that a policy gives to all queues, unless messages expire along it.
func (q *Queue) leadsNowhere() bool {
	return !q.Incomplete && (!q.LeadsOn() || q.catchAll && !q.TTL.Known)
}
