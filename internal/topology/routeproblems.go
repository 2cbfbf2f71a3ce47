package topology

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// checkRoute looks for faults in the way that a queue's dead letters take.
func (a *auditor) checkRoute(q *Queue) {
	if cause, fix := whyUnrouted(q); cause != "" {
		kind := "no_binding"
		if q.Route.ExchangeMissing {
			kind = "exchange_missing"
		}
		a.report(q.undeliverable(kind, cause, fix))
		return
	}
	a.checkKeys(q)
	a.checkCircle(q)
	if slices.ContainsFunc(q.usualRoutes(), func(r *Route) bool { return includes(r.Certain, q) && !r.delayed }) {
		a.report(q.problem("self_loop", Warning,
			"This queue dead-letters into itself: a rejected message comes straight back, and any other dead letter is dropped. Exclude the queue from the policy, or give it another target."))
	}
	a.checkCopies(q)
}

// whyUnrouted returns empty strings if any dead letter of the queue may arrive somewhere.
func whyUnrouted(q *Queue) (cause, fix string) {
	dlx := q.DeadLetterExchange.V
	switch {
	case q.Route.ExchangeMissing:
		return fmt.Sprintf("the exchange %q does not exist", dlx), "Declare it and bind a queue to it, or correct the name."
	case !q.Route.Lost() || slices.ContainsFunc(q.KeyRoutes, func(k KeyRoute) bool { return !k.Lost() }):
		return "", ""
	case len(q.KeyRoutes) > 0:
		return fmt.Sprintf("they keep the routing key that they came with (%s), and no binding leads from %q to a queue for it", joinQuoted(q.keys, ", "), dlx),
			"Bind a queue with that key, or give this queue a dead-letter routing key that is bound."
	case dlx == "":
		return fmt.Sprintf("the default exchange finds no queue named %q", q.DeadLetterKey.V), "Declare that queue, or correct the dead-letter routing key."
	case q.DeadLetterKey.Known:
		return fmt.Sprintf("no binding leads from %q to a queue for the key %q", dlx, q.DeadLetterKey.V), "Bind a queue with that key, or correct the dead-letter routing key."
	}
	return fmt.Sprintf("no binding leads from %q to a queue", dlx), "Bind a queue to it."
}

func (a *auditor) checkKeys(q *Queue) {
	var lost []string
	for _, k := range q.KeyRoutes {
		if k.Expected && k.Lost() {
			lost = append(lost, k.Key)
		}
	}
	if len(lost) == 0 {
		return
	}
	fate := "are dropped"
	if q.AtLeastOnce() {
		fate = "pile up inside this at-least-once queue"
	}
	cause := fmt.Sprintf("no binding leads from %q to a queue for it. Bind a queue with that key, or give this queue a dead-letter routing key that is bound.", q.DeadLetterExchange.V)
	if q.DeadLetterExchange.V == "" {
		cause = "the default exchange finds no queue of that name. Give this queue a dead-letter routing key that names one."
	}
	a.report(q.problem("key_not_routed", Warning, fmt.Sprintf(
		"Some dead letters %s: they keep the routing key that they came with (%s), and %s", fate, joinQuoted(lost, ", "), cause)))
}

// checkCircle finds dead letters that come back to their queue with no rejection on the way, which the broker takes for an endless loop.
func (a *auditor) checkCircle(q *Queue) {
	limit, overflows := a.deliveryLimit(q), q.Limited() && q.Overflow != "reject-publish"
	if !q.TTL.Known && !limit.Known && !overflows {
		return
	}
	found := a.router.circleFrom(q)
	// A circle of one is a self_loop, and a loss only for a work queue whose messages expire.
	if len(found.queues) == 0 || len(found.queues) == 1 && (q.Role == DeadLetter || !q.TTL.Known) {
		return
	}
	way := strconv.Quote(q.Name) + " -> " + joinNames(found.queues, " -> ")
	const fixTTL = "Remove one TTL, or lead one of these queues to a dead-letter queue."
	fate := "the broker drops it"
	if n := len(found.queues); n > 1 && found.queues[n-2].AtLeastOnce() {
		fate = "the broker does not let it back in"
	}
	switch {
	case q.TTL.Known && !found.escapes:
		a.report(q.undeliverable("cycle", fmt.Sprintf("they expire in a circle (%s) with no rejection on the way", way), fixTTL))
	case q.TTL.Known:
		a.report(q.problem("cycle", Warning, fmt.Sprintf(
			"With some routing keys a message expires in a circle (%s) with no rejection on the way, and %s. %s", way, fate, fixTTL)))
	case limit.Known:
		a.report(q.problem("limit_cycle", Warning, fmt.Sprintf(
			"A message that passes the delivery limit of %d%s comes round (%s) with no rejection on the way, so %s. Have consumers reject without requeueing, and bind a dead-letter queue to the same route if a crashing consumer must lose nothing.",
			limit.V, a.limitOrigin(q), way, fate)))
	default:
		a.report(q.problem("limit_cycle", Warning, fmt.Sprintf(
			"A message that the length limit pushes out comes round (%s) with no rejection on the way, so %s. Set overflow to reject-publish, or remove the limit.", way, fate)))
	}
}

func (a *auditor) checkCopies(q *Queue) {
	for _, route := range q.usualRoutes() {
		dlqs := a.certainDLQs(route)
		count := len(dlqs)
		if includes(dlqs, q) {
			count--
		}
		if count > 1 {
			shown := slices.DeleteFunc(slices.Clone(dlqs[:min(len(dlqs), maxShown+2)]), func(t *Queue) bool { return t == q })
			which := "Each death"
			if route != q.Route {
				which = "With some routing keys, a death"
			}
			a.report(q.problem("duplicated", Warning, fmt.Sprintf(
				"%s is copied into %d dead-letter queues (%s), so it is counted, and may be replayed, more than once. Narrow the bindings unless that is intended.",
				which, count, joinNames(shown, ", "))))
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
			a.report(q.problem("policy_not_applied", Loss, fmt.Sprintf(
				"The broker drops this queue's dead letters: it skips the whole of policy %q, because %s queues do not support its key %q. Split the policy by queue type with apply-to.",
				policy, q.Type, key)))
		case winner != "":
			a.report(q.problem("policy_shadowed", Warning, fmt.Sprintf(
				"This queue has no dead-letter exchange, so its dead letters are dropped: only one policy applies, and %q outranks %q. Unless that is intended, add dead-letter-exchange to %[1]q.",
				winner, policy)))
		}
	}
	switch limit := a.deliveryLimit(q); {
	case limit.Known && q.DeliveryLimit.Known:
		a.report(q.problem("limit_without_dlx", Warning, fmt.Sprintf(
			"A message that is returned more than %d times is dropped, because the queue has a delivery limit and no dead-letter exchange. Give it one.", limit.V)))
	case limit.Known:
		a.vhost.defaultLimited++
	}
}

// checkErrorExchanges finds the exchanges that MassTransit leaves behind when a failure queue is deleted.
func (a *auditor) checkErrorExchanges(q *Queue) {
	for _, suffix := range massTransitSuffixes {
		name := q.Name + suffix
		x := a.vhost.exchanges[name]
		if x != nil && x.declaredType == "fanout" && name != q.DeadLetterExchange.V && a.router.route(name, optional.Of("")).Lost() {
			a.report(q.problem("error_queue_missing", Warning, fmt.Sprintf(
				"Faults that the application publishes to the exchange %q vanish, because no queue is bound to it. Declare the queue %[1]q and bind it to that exchange.", name)))
			return
		}
	}
}
