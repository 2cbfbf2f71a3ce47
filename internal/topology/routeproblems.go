package topology

import (
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// checkRoute looks for faults in the way that a queue's dead letters take.
func (a *auditor) checkRoute(q *Queue) {
	a.checkStrategy(q)
	if detail := whyUnrouted(q); detail != "" {
		kind := "no_binding"
		if q.Route.ExchangeMissing {
			kind = "exchange_missing"
		}
		a.report(q.undeliverable(kind, detail))
		return
	}
	a.checkKeys(q)
	a.checkCircle(q)
	if slices.ContainsFunc(q.usualRoutes(), func(r *Route) bool { return includes(r.Certain, q) && !r.delayed }) {
		a.report(q.problem("self_loop", Warning, explain.SelfLoop))
	}
	a.checkCopies(q)
	if x := q.Route.transient; x != "" && !q.notDurable && !q.exclusive {
		a.report(q.problem("dlx_not_durable", Warning, q.way().ExchangeNotDurable(x)))
	}
}

// whyUnrouted returns "" if any dead letter of the queue may arrive somewhere.
func whyUnrouted(q *Queue) string {
	switch {
	case q.Route.ExchangeMissing:
		return q.way().ExchangeMissing()
	case !q.Route.Lost() || slices.ContainsFunc(q.KeyRoutes, func(k KeyRoute) bool { return !k.Lost() }):
		return ""
	case len(q.KeyRoutes) > 0:
		return q.way().KeptKeysUnbound(q.lostKeys())
	case q.DeadLetterExchange.V == "" || q.DeadLetterKey.Known:
		return q.way().KeyUnbound(q.DeadLetterKey.V)
	}
	return q.way().NothingBound()
}

func (a *auditor) checkKeys(q *Queue) {
	// A wildcard on a delay queue or a dead-letter queue is a net for the keys of other queues, and not a promise of all that match.
	isNet := func(key explain.Key) bool {
		return key.Pattern != "" && (q.Role == Delay || q.Role != Work && q.isFed())
	}
	if lost := slices.DeleteFunc(q.lostKeys(), isNet); len(lost) > 0 {
		a.report(q.problem("key_not_routed", Warning, q.way().SomeKeysUnbound(lost)))
	}
}

// lostKeys has one example for each pattern.
func (q *Queue) lostKeys() (lost []explain.Key) {
	for _, k := range q.KeyRoutes {
		if k.Expected && k.Lost() && (k.Pattern == "" || len(lost) == 0 || lost[len(lost)-1].Pattern != k.Pattern) {
			lost = append(lost, explain.Key{Text: k.Key, Pattern: k.Pattern})
		}
	}
	return lost
}

// checkCircle finds dead letters that come back to their queue with no rejection on the way, which the broker takes for an endless loop.
func (a *auditor) checkCircle(q *Queue) {
	limit, overflows := a.vhost.DeliveryLimit(q), q.Limited() && q.Overflow != "reject-publish"
	if !q.TTL.Known && !limit.Known && !overflows {
		return
	}
	found := a.router.circleFrom(q)
	// A circle of one is a self_loop, and a loss only for a work queue whose messages expire or are pushed out.
	alone := len(found.queues) == 1
	if len(found.queues) == 0 || alone && (q.Role == DeadLetter || !q.TTL.Known && (!overflows || found.escapes)) {
		return
	}
	n := len(found.queues)
	circle := explain.Circle{From: q.Name, Through: Names(found.queues), LastHolds: n > 1 && found.queues[n-2].AtLeastOnce()}
	switch {
	case q.TTL.Known && !found.escapes:
		a.report(q.undeliverable("cycle", q.way().ExpiresInCircle(circle)))
	case q.TTL.Known:
		a.report(q.problem("cycle", Warning, circle.WithSomeKeys()))
	case alone:
		a.report(q.undeliverable("cycle", q.way().OverflowsIntoItself()))
	case limit.Known:
		a.report(q.problem("limit_cycle", Warning, circle.PastDeliveryLimit(limit.V, q.limitOrigin())))
	default:
		a.report(q.problem("limit_cycle", Warning, circle.PastLengthLimit()))
	}
}

func (a *auditor) checkCopies(q *Queue) {
	for _, k := range append([]KeyRoute{{Expected: true, Route: q.Route}}, q.KeyRoutes...) {
		dlqs := a.certainDLQs(k.Route)
		count := len(dlqs)
		if includes(dlqs, q) {
			count--
		}
		if count > 1 && k.Expected {
			shown := slices.DeleteFunc(slices.Clone(dlqs[:min(len(dlqs), explain.MaxShown+2)]), func(t *Queue) bool { return t == q })
			a.report(q.problem("duplicated", Warning, explain.Duplicated(Names(shown), count, k.Route == q.Route, explain.Key{Text: k.Key, Pattern: k.Pattern})))
			return
		}
	}
}

// checkMissingRoute looks for signs that a queue with no dead-letter exchange needs one.
func (a *auditor) checkMissingRoute(q *Queue) {
	// A dead-letter queue is better off without the catch-all policy that it escaped.
	if policy, key, winner := a.policies.missedPolicy(q.Name, q.Type); q.Role != DeadLetter {
		switch {
		case key != "":
			a.report(q.problem("policy_not_applied", Loss, explain.PolicyNotApplied(policy, string(q.Type), key)))
		case winner != "":
			a.report(q.problem("policy_shadowed", Warning, explain.PolicyShadowed(policy, winner)))
		}
	}
	switch limit := a.vhost.DeliveryLimit(q); {
	case limit.Known && q.DeliveryLimit.Known:
		a.report(q.problem("limit_without_dlx", Warning, explain.LimitWithoutRoute(limit.V)))
	case limit.Known:
		a.vhost.defaultLimited = append(a.vhost.defaultLimited, q.Name)
	}
}

// checkErrorExchanges finds the exchanges that MassTransit leaves behind when a failure queue is deleted.
func (a *auditor) checkErrorExchanges(q *Queue) {
	for _, suffix := range massTransitSuffixes {
		name := q.Name + suffix
		x := a.vhost.exchanges[name]
		if x != nil && x.declaredType == "fanout" && name != q.DeadLetterExchange.V && a.router.route(name, optional.Of("")).Lost() {
			a.report(q.problem("error_queue_missing", Warning, explain.ErrorQueueMissing(name)))
			return
		}
	}
}
