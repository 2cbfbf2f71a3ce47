package topology

import (
	"fmt"
	"slices"
	"strings"
)

// delayEvidence holds the searches behind asDelay. None depends on a role.
type delayEvidence struct {
	notNamedDead, notExpiryStore, holdsBack, busy, namedForDeadLetters func(*Route) *Queue
	// plainPolicies are the routes that policies give to queues whose names suggest no delay.
	plainPolicies map[address]bool
	// fedByDelay are the flows with a source that both its name and its TTL show to be a delay queue.
	fedByDelay map[*flow]bool
}

func (c *classifier) gatherDelayEvidence() delayEvidence {
	e := delayEvidence{
		notNamedDead:        firstTarget(func(t *Queue) bool { return !t.naming.dead() }),
		notExpiryStore:      firstTarget(func(t *Queue) bool { return !t.naming.expired }),
		holdsBack:           firstTarget(func(t *Queue) bool { return t.naming.hint == delayHint || t.naming.dead() && t.TTL.Known }),
		busy:                firstTarget(func(t *Queue) bool { return leadsOnward(t) || c.hasConsumers(t.Name) }),
		namedForDeadLetters: firstTarget(func(t *Queue) bool { return t.naming.hint != neutral && t.naming.hint != delayHint }),
		plainPolicies:       map[address]bool{},
		fedByDelay:          map[*flow]bool{},
	}
	for _, q := range c.vhost.Queues {
		if q.DeadLetterExchange.Known && !q.arguments.exchange && q.naming.hint == neutral && !q.naming.timed && !q.TTL.Known {
			e.plainPolicies[address{q.DeadLetterExchange.V, q.DeadLetterKey}] = true
		}
	}
	for _, f := range c.vhost.flows {
		e.fedByDelay[f] = f.firm && slices.ContainsFunc(f.sources, func(s *Queue) bool { return s.naming.hint == delayHint && s.TTL.Known })
	}
	return e
}

// asDelay returns Delay, Unclear, or "" for a queue that does not hold messages back.
func (c *classifier) asDelay(q *Queue) (Role, string) {
	n, e := q.naming, c.delays
	// A route that every queue gets says nothing about this one, and nor does a TTL that comes with it.
	common := !q.arguments.exchange && !q.arguments.key && !q.arguments.ttl &&
		(q.catchAll || e.plainPolicies[address{q.DeadLetterExchange.V, q.DeadLetterKey}] && !q.TTL.Known)
	switch {
	case !q.DeadLetterExchange.Known || common:
		return "", ""
	case n.hint == delayHint && q.TTL.Known:
		return Delay, fmt.Sprintf("it has a TTL, a dead-letter exchange and %q in its name", n.word)
	case q.TTL.Known:
		return c.asExpiring(q)
	case c.leadsAway(q):
		return Unclear, fmt.Sprintf("it has %q in its name, but no dead letter enters it and its own go to %q, so it may delay by per-message TTL", n.word, q.Route.Possible[0].Name)
	case n.hint != delayHint && !n.timed || c.hasConsumers(q.Name):
		return "", ""
	case n.timed && leadsOnward(q) && !c.allNamedDead(q.Route) && e.holdsBack(q.Route) == nil:
		return Unclear, fmt.Sprintf("its name suggests a schedule, so it may pass messages on to %q by per-message TTL", q.Route.Possible[0].Name)
	case n.timed:
		return "", ""
	case c.allNamedDead(onward(q)) || q.Route != nil && includes(q.Route.Possible, q):
		return Unclear, fmt.Sprintf("it has %q in its name, but no TTL and no route to a work queue", n.word)
	}
	return Delay, fmt.Sprintf("it has a dead-letter exchange, no consumers and %q in its name", n.word)
}

// asExpiring decides for a queue with a TTL and a dead-letter exchange, whose name suggests no delay.
func (c *classifier) asExpiring(q *Queue) (Role, string) {
	route, namedDead, e := onward(q), q.naming.dead(), c.delays
	ends := len(route.Possible) == 0 && !returnsHome(q)
	if namedDead && ends && (q.Route == nil || q.Route.Open) {
		return Unclear, "its messages expire onto a route that cannot be followed, so it may be a delay queue"
	}
	loop := firstOnLoop(q)
	switch {
	case ends || c.allNamedDead(route) && loop == nil || c.hasConsumers(q.Name):
		return "", ""
	case returnsHome(q):
		return Delay, "its messages expire and return to the queue that their routing key names"
	case !namedDead && loop == nil && c.storesExpired(q):
		return "", ""
	case !namedDead && e.holdsBack(route) != nil:
		return "", "" // the expiring work queue of a retry loop
	case loop != nil:
		return Delay, fmt.Sprintf("its messages expire into %q, and from there can come back", loop.Name)
	case c.retriedAndExpires(q):
		return "", ""
	}
	work := c.vhost.namesake(q)
	if work == nil || !includes(route.Possible, work) {
		if namedDead {
			return "", ""
		}
		work = e.busy(route)
	}
	if work != nil {
		return Delay, fmt.Sprintf("it has no consumers, and its messages expire into the work queue %q", work.Name)
	}
	return Unclear, fmt.Sprintf("its messages expire into %q, so it is a delay queue or a work queue with a TTL", route.Possible[0].Name)
}

// leadsAway recognises a queue that is named for dead letters, that only clients fill, and that dead-letters into a plain one.
// Many name a delay queue after the mechanism by which it works.
func (c *classifier) leadsAway(q *Queue) bool {
	return q.naming.dead() && !q.naming.weak && (q.naming.last || q.naming.word != "dlq") && !q.isFed() && leadsOnward(q) && c.delays.namedForDeadLetters(q.Route) == nil &&
		c.delays.holdsBack(q.Route) == nil && !c.vhost.isMassTransitFailures(q) && !c.hasConsumers(q.Name)
}

// storesExpired recognises a work queue with a TTL by two signs: its exchange is named for dead letters, and its route
// ends in queues that are named after it and after expiry.
func (c *classifier) storesExpired(q *Queue) bool {
	return readName(q.DeadLetterExchange.V).dead() && len(q.Route.relays) == 0 && !q.naming.timed && c.delays.notExpiryStore(q.Route) == nil &&
		!slices.ContainsFunc(q.Route.Possible, func(t *Queue) bool { return !strings.HasPrefix(t.Name, q.Name) })
}

// retriedAndExpires recognises a work queue with a TTL: a delay queue feeds it, and its own route is named for dead letters or for expiry.
func (c *classifier) retriedAndExpires(q *Queue) bool {
	return len(q.Route.relays) == 0 && slices.ContainsFunc(q.inflows, func(f *flow) bool { return c.delays.fedByDelay[f] }) &&
		(c.delays.notExpiryStore(q.Route) == nil || readName(q.DeadLetterExchange.V).dead())
}

func (c *classifier) allNamedDead(route *Route) bool {
	return len(route.Possible) > 0 && c.delays.notNamedDead(route) == nil
}
