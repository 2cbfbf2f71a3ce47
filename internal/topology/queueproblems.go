package topology

import (
	"math"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// defaultDeliveryLimit applies to quorum queues from RabbitMQ 4.0.
const defaultDeliveryLimit = 20

// DeliveryLimit is known for a queue that has one. A file that names no version is taken to be for a current one.
func (v *VHost) DeliveryLimit(q *Queue) optional.Value[int64] {
	set, old := q.DeliveryLimit, v.Version.Major == 3
	switch {
	case q.Type != Quorum || q.Incomplete:
	case set.Known && (set.V >= 0 || old):
		return optional.Of(max(set.V, 0))
	case !set.Known && !old:
		return optional.Of[int64](defaultDeliveryLimit)
	}
	return optional.Value[int64]{}
}

func (q *Queue) limitOrigin() explain.Origin {
	switch {
	case q.arguments.deliveryLimit:
		return explain.FromArgument
	case q.DeliveryLimit.Known:
		return explain.FromPolicy
	}
	return explain.FromDefault
}

// InPlace says how the messages of a quorum queue can be seen with no change to its route.
func (v *VHost) InPlace(q *Queue) explain.InPlace {
	limit := v.DeliveryLimit(q)
	return explain.InPlace{
		VHost: q.VHost, Queue: q.Name, CanPeek: !v.Version.from43(), Limited: limit.Known, Origin: q.limitOrigin(),
		Before4: v.Version.Major == 3,
	}
}

// checkDeadLetterQueue looks for the ways in which a dead-letter queue loses what it holds.
func (a *auditor) checkDeadLetterQueue(q *Queue) {
	if q.notDurable {
		a.report(q.problem("not_persistent", Warning, explain.NotDurable))
	}
	if detail := dropsBy(q); detail != "" && !q.Incomplete {
		a.report(q.problem("dlq_drops", Warning, detail))
	}
	if limit := a.vhost.DeliveryLimit(q); limit.Known && a.vhost.Version.countTravels() {
		a.checkInheritedCount(q, limit.V)
	}
}

// dropsBy names the setting through which a queue discards messages for good.
func dropsBy(q *Queue) string {
	switch {
	case q.Expires.Known:
		return explain.DropsByExpiry
	case q.LeadsOn():
		return ""
	case q.TTL.Known:
		return explain.DropsByTTL
	case q.Type == Quorum && q.RefusesWhenFull():
		return "" // it refuses only senders that wait for its answer, and those keep the message
	case q.Limited():
		return explain.DropsByLength
	}
	return ""
}

func (a *auditor) checkInheritedCount(q *Queue, limit int64) {
	for _, f := range q.inflows {
		source := a.mostPatient[f]
		if source == nil || source == q || a.mostDeliveries(source) < limit {
			continue
		}
		a.report(q.problem("dlq_limit_inherited", Warning, explain.LimitInherited(source.Name, a.mostDeliveries(source) == math.MaxInt64, limit, q.limitOrigin(), q.LeadsOn())))
		return
	}
}

// mostDeliveries is how high a message's count can be when it leaves a queue. A classic queue counts too,
// and each rejection on a retry loop adds one.
func (a *auditor) mostDeliveries(q *Queue) int64 {
	switch limit := a.vhost.DeliveryLimit(q); {
	case q.Incomplete || !limit.Known && (q.Role == Delay || q.Role == DeadLetter):
		return 0
	case limit.Known && firstOnLoop(q) == nil:
		return limit.V
	}
	return math.MaxInt64
}

// findMostPatient finds, for each firm flow, the source whose messages can have the highest count.
func (a *auditor) findMostPatient() {
	for _, f := range a.vhost.flows {
		for _, source := range f.sources {
			if best := a.mostPatient[f]; f.firm && !includes(f.route.Possible, source) && (best == nil || a.mostDeliveries(source) > a.mostDeliveries(best)) {
				a.mostPatient[f] = source
			}
		}
	}
}

func (a *auditor) checkDelayQueue(q *Queue) {
	if !q.TTL.Known && !q.Incomplete {
		a.report(q.problem("head_of_line", Warning, explain.HeadOfLine))
	}
	// Symfony declares its delay queue again before each message, which restarts a classic queue's clock.
	renewed := a.vhost.symfony && strings.HasPrefix(q.Name, "delay_") && q.Type == Classic && q.TTL.Known && q.Expires.V > q.TTL.V
	if q.Expires.Known && !renewed {
		a.report(q.problem("delay_expires", Warning, explain.DelayExpires))
	}
}

// checkLifetime finds a source that the broker deletes with its messages, unless it is meant to go with its client.
func (a *auditor) checkLifetime(q *Queue) {
	clientsOwn := q.exclusive || strings.HasPrefix(q.Name, "amq.gen-") || q.notDurable && q.catchAll
	if q.DeadLetterExchange.Known && (q.autoDelete || q.Expires.Known) && !clientsOwn {
		a.report(q.problem("source_expires", Warning, explain.SourceExpires(q.autoDelete, q.expiresBy)))
	}
}

// checkStrategy finds an at-least-once queue that is not one. Other types of queue refuse the strategy.
func (a *auditor) checkStrategy(q *Queue) {
	if q.Type == Quorum && q.Strategy == "at-least-once" && !q.AtLeastOnce() && !q.Incomplete {
		a.report(q.problem("at_least_once_off", Warning, explain.AtLeastOnceOff(q.Overflow)))
	}
}

// checkTie finds policies of one priority whose choice decides the route. Arguments beat both.
func (a *auditor) checkTie(q *Queue) {
	routeUnder := func(p *rankedPolicy) (route Settings) {
		if !q.arguments.exchange {
			route.DeadLetterExchange = p.Definition.DeadLetterExchange
		}
		if !q.arguments.key && (q.arguments.exchange || route.DeadLetterExchange.Known) {
			route.DeadLetterKey = p.Definition.DeadLetterKey
		}
		return route
	}
	tied := a.policies.tied(q.Name, q.Type)
	for i := 1; i < len(tied); i++ {
		if routeUnder(tied[i]) != routeUnder(tied[0]) {
			a.report(q.problem("policy_tie", Warning, explain.PolicyTie(tied[0].Name, tied[i].Name)))
			return
		}
	}
	if len(tied) == 1 && tied[0].Contested && routeUnder(tied[0]) != (Settings{}) {
		a.report(q.problem("policy_tie", Warning, explain.PolicyTie(tied[0].Name, tied[0].Name)))
	}
}
