package topology

import "slices"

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
func (v *VHost) markParkingLots(configured func(queue string) Role, routesUnavailable bool) {
	if routesUnavailable || v.tooIntricate {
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
		if q.Role != DeadLetter || !q.leadsNowhere() {
			continue
		}
		namesake := v.namesake(q)
		// "logs.error" may as well hold log lines.
		meantForFailures := !q.naming.weak || namesake != nil || configured(q.Name) == DeadLetter
		fed := slices.ContainsFunc(q.inflows, func(f *flow) bool { return mayFeed[f] })
		routeInDoubt := namesake != nil && namesake.Incomplete
		q.parkingLot = meantForFailures && !fed && !routeInDoubt
	}
}

// leadsNowhere overlooks a route that a policy gives to all queues, unless messages expire along it.
func (q *Queue) leadsNowhere() bool {
	return !q.Incomplete && (!q.LeadsOn() || q.catchAll && !q.TTL.Known)
}
