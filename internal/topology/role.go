package topology

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
)

// Role is the part that a queue plays.
type Role string

// The roles. Only DeadLetter queues are ever read.
const (
	DeadLetter Role = "dead_letter"
	Delay      Role = "delay"
	Unclear    Role = "unclear"
	Work       Role = "work"
	Ignore     Role = "ignore"
)

// Watched reports whether queues of this role get series of their own.
func (r Role) Watched() bool { return r == DeadLetter || r == Delay || r == Unclear }

// classifier weighs the configuration, routes, consumers and names. It first settles the queues that
// hold messages back, because what a route says about its target depends on that.
type classifier struct {
	vhost        *VHost
	before       *VHost
	hasConsumers func(queue string) bool
	// knowsConsumers is false for a file of definitions, whose queues are never read.
	knowsConsumers bool
	feeders        map[*flow]feeders
	delays         delayEvidence
	skipped        skippedPolicies
	// worked says of a flow whether one of its sources has consumers. It is filled on demand.
	worked map[*flow]bool
}

// feeders holds one source of each kind, if there is one.
type feeders struct{ failing, delaying, unclear *Queue }

func (v *VHost) assignRoles(configured func(string) Role, spec Spec, policies matcher) {
	c := &classifier{vhost: v, before: spec.Before, hasConsumers: spec.HasConsumers, feeders: map[*flow]feeders{}, worked: map[*flow]bool{}}
	c.knowsConsumers = spec.HasConsumers != nil
	if !c.knowsConsumers {
		c.hasConsumers = func(string) bool { return false }
	}
	c.skipped = newSkippedPolicies(v, policies)
	v.doubtWeakNames()
	c.delays = c.gatherDelayEvidence()
	for _, q := range v.Queues {
		if q.Role = configured(q.Name); q.Role != "" {
			q.RoleReason = "set in the configuration"
		} else {
			q.Role, q.RoleReason = c.asDelay(q)
		}
	}
	for _, f := range v.flows {
		c.feeders[f] = weigh(f)
	}
	delayTarget := firstTarget(func(t *Queue) bool { return t.Role == Delay })
	for _, q := range v.Queues {
		if q.Role == "" {
			q.Role, q.RoleReason = c.asTarget(q)
		}
		q.symfony = v.symfonyMayFill(q, c.feedersOf(q, true).failing)
		if q.Role == Unclear {
			q.RoleReason += "; " + explain.SettleUnclearRole
		}
		if q.Role == Work && q.Route != nil && delayTarget(q.Route) != nil {
			v.retrying = append(v.retrying, q)
		}
	}
	// A TTL of the queue's own expires messages in their order, so a read releases none that it would not.
	workTarget := firstTarget(func(t *Queue) bool { return t.Role == Work })
	for _, q := range v.Queues {
		q.leadsBack = q.Role == DeadLetter && q.Route != nil && !q.TTL.Known && workTarget(q.Route) != nil && configured(q.Name) == ""
	}
}

var nowhere = &Route{}

// onward returns the route of q, unless it feeds itself. That is the mark of a catch-all policy or of
// an exchange that also carries work, and says nothing about the other targets.
func onward(q *Queue) *Route {
	if q.Route == nil || includes(q.Route.Possible, q) {
		return nowhere
	}
	return q.Route
}

func leadsOnward(q *Queue) bool { return len(onward(q).Possible) > 0 }

// returnsHome reports whether each dead letter goes to the queue that its own routing key names.
func returnsHome(q *Queue) bool {
	return q.Route != nil && q.DeadLetterExchange.V == "" && !q.DeadLetterKey.Known
}

func weigh(f *flow) (by feeders) {
	for _, source := range slices.Backward(f.sources) {
		switch {
		case source.Role == Delay:
			by.delaying = source
		case includes(f.route.Possible, source):
		case source.Role == Unclear:
			by.unclear = source
		default:
			by.failing = source
		}
	}
	return by
}

func (c *classifier) feedersOf(q *Queue, firm bool) (by feeders) {
	for _, f := range slices.Backward(q.inflows) {
		if f.firm == firm {
			found := c.feeders[f]
			by = feeders{cmp.Or(found.failing, by.failing), cmp.Or(found.delaying, by.delaying), cmp.Or(found.unclear, by.unclear)}
		}
	}
	return by
}

// asTarget decides by what feeds a queue, and then by its name.
func (c *classifier) asTarget(q *Queue) (Role, string) {
	by := c.feedersOf(q, true)
	source, n := cmp.Or(by.failing, by.unclear, by.delaying), q.naming
	switch {
	case source == nil:
		return c.asUnfed(q)
	case by.delaying != nil && firstOnLoop(q) != nil:
		return Work, fmt.Sprintf("the delay queue %q hands its messages back to it", by.delaying.Name)
	case by.failing == nil && n.dead() && !n.last && leadsOnward(q):
		return c.byName(q)
	case n.dead() && (by.failing != nil || !n.weak):
		return DeadLetter, fmt.Sprintf("%q dead-letters into it, and it has %q in its name", source.Name, n.word)
	case n.dead() && c.vhost.namesake(q) != nil:
		return Unclear, fmt.Sprintf("it has %q in its name, but messages only expire into it, from %q", n.word, source.Name)
	case by.failing == nil && by.delaying != nil:
		return Work, fmt.Sprintf("the delay queue %q hands its messages to it", by.delaying.Name)
	case by.failing == nil:
		return Unclear, fmt.Sprintf("messages expire into it from %q, so it is a work queue or a dead-letter queue", source.Name)
	case by.delaying != nil:
		return Unclear, fmt.Sprintf("%q dead-letters into it, but the delay queue %q also feeds it", source.Name, by.delaying.Name)
	case source.naming.dead() && (leadsOnward(q) || c.vhost.namesake(source) == q || c.hasConsumers(q.Name)),
		source.naming.doubt != "" && c.vhost.namesake(source) == q:
		return Work, fmt.Sprintf("%q hands messages back to it", source.Name)
	case leadsOnward(q) && c.hasConsumers(q.Name):
		return Work, "it has consumers, and dead-letters onward"
	case leadsOnward(q) || returnsHome(q) || n.doubt == ownRoute:
		return Unclear, fmt.Sprintf("%q dead-letters into it, but it dead-letters onward", source.Name)
	case n.hint == delayHint:
		return Unclear, fmt.Sprintf("%q dead-letters into it, but it has %q in its name", source.Name, n.word)
	}
	if policy := c.skipped.meantToLeadOn(q); policy != "" {
		return Unclear, fmt.Sprintf("%q dead-letters into it, but policy %q is meant to give it a dead-letter route of its own", source.Name, policy)
	}
	q.consumption = c.consumptionOf(q)
	if q.consumption == atTargetOnly {
		return Unclear, fmt.Sprintf("%q dead-letters into it, but consumers have been seen only here, so that may be a delay queue with per-message TTL", source.Name)
	}
	if q.consumption == unseen && c.knowsConsumers && !fedAsDeadLetterQueue(q) {
		return Unclear, fmt.Sprintf("%q dead-letters into it, but no consumer has been seen on either, so that may be a delay queue with per-message TTL", source.Name)
	}
	return DeadLetter, fmt.Sprintf("%q dead-letters into it, and it is the end of that route", source.Name)
}

// fedAsDeadLetterQueue looks for a source that cannot be a delay queue in front of it: one that it is named
// after, that limits its deliveries, that has its route from a policy for every queue, or that holds dead letters itself.
func fedAsDeadLetterQueue(q *Queue) bool {
	failsIntoIt := func(source *Queue) bool {
		byCatchAll := source.catchAll && !source.arguments.exchange
		holdsDeadLetters := source.naming.dead() && source.isFed()
		return source != q && (isNamedAfter(q.Name, source.Name) || source.DeliveryLimit.Known || byCatchAll || holdsDeadLetters)
	}
	return slices.ContainsFunc(q.inflows, func(f *flow) bool { return f.firm && slices.ContainsFunc(f.sources, failsIntoIt) })
}

// consumption is where consumers have been seen on a route that ends in a queue with no telling name.
type consumption uint8

const (
	unseen consumption = iota
	atTargetOnly
	atSource
)

// consumptionOf remembers earlier sightings, or a work queue would be read as soon as its consumer is down.
func (c *classifier) consumptionOf(q *Queue) consumption {
	seen := unseen
	if c.before != nil && c.before.queues[q.Name] != nil {
		seen = c.before.queues[q.Name].consumption
	}
	worked := func(f *flow) bool {
		if _, asked := c.worked[f]; !asked {
			c.worked[f] = f.firm && slices.ContainsFunc(f.sources, func(s *Queue) bool { return !includes(f.route.Possible, s) && c.hasConsumers(s.Name) })
		}
		return c.worked[f]
	}
	switch {
	case seen == atSource || slices.ContainsFunc(q.inflows, worked):
		return atSource
	case c.hasConsumers(q.Name):
		return atTargetOnly
	}
	return seen
}

// asUnfed decides for a queue that no dead letter is known to reach.
func (c *classifier) asUnfed(q *Queue) (Role, string) {
	by := c.feedersOf(q, false)
	if by.failing == nil || by.delaying != nil || leadsOnward(q) {
		return c.byName(q)
	}
	bound := fmt.Sprintf("it is bound to the dead-letter exchange of %q", by.failing.Name)
	switch n := q.naming; {
	case n.dead():
		return DeadLetter, fmt.Sprintf("%s, and has %q in its name", bound, n.word)
	case c.hasConsumers(q.Name) || n.doubt != "" || n.hint == delayHint:
		return c.byName(q)
	case readName(by.failing.DeadLetterExchange.V).dead():
		return DeadLetter, bound + ", which is named for dead letters"
	}
	return Unclear, bound + ", but with no key that a dead letter is known to have"
}

// byName decides for a queue that no dead-letter route reaches, as when an application fills it itself.
func (c *classifier) byName(q *Queue) (Role, string) {
	n := q.naming
	named := fmt.Sprintf("it has %q in its name", n.word)
	hasNamesake := c.vhost.namesake(q) != nil
	isSource := q.DeadLetterExchange.Known && (q.Route == nil || !includes(q.Route.Possible, q))
	switch {
	case n.hint == neutral || n.hint == delayHint:
		return Work, "no dead-letter route leads to it, and its name suggests no failures"
	case n.doubt == ownRoute && !hasNamesake:
		return Work, named + ", but dead letters only leave it"
	case n.doubt != "":
		return Unclear, named + ", but " + string(n.doubt)
	case n.last && (n.hint == deadHint || hasNamesake):
		return DeadLetter, named
	case isSource && (!n.last || q.arguments.exchange):
		return Work, named + ", but dead letters only leave it"
	case n.hint == deadHint:
		return DeadLetter, named
	case n.hint == vagueHint || n.weak && isSource:
		return Unclear, named + ", but no dead-letter route leads to it"
	case c.hasConsumers(q.Name):
		return Unclear, named + ", but it has consumers and no dead-letter route leads to it"
	}
	return DeadLetter, named + " and no consumers"
}
