package topology

import (
	"fmt"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// defaultDeliveryLimit applies to quorum queues from RabbitMQ 4.0.
const defaultDeliveryLimit = 20

// deliveryLimit is known for a queue that has one. A file that names no version is taken to be for a current one.
func (a *auditor) deliveryLimit(q *Queue) optional.Value[int64] {
	set, old := q.DeliveryLimit, a.vhost.Version.Major == 3
	switch {
	case q.Type != Quorum || q.Incomplete:
	case set.Known && (set.V >= 0 || old):
		return optional.Of(max(set.V, 0))
	case !set.Known && !old:
		return optional.Of[int64](defaultDeliveryLimit)
	}
	return optional.Value[int64]{}
}

func (a *auditor) limitOrigin(q *Queue) string {
	if q.DeliveryLimit.Known {
		return ""
	}
	return " (the default from RabbitMQ 4.0)"
}

// checkDeadLetterQueue looks for the ways in which a dead-letter queue loses what it holds.
func (a *auditor) checkDeadLetterQueue(q *Queue) {
	if q.notDurable {
		a.report(q.problem("not_persistent", Warning,
			"This dead-letter queue is not durable, so a restart of the broker deletes it with its messages. Empty it, delete it, and declare it again as durable."))
	}
	if setting := dropsBy(q); setting != "" && !q.Incomplete {
		a.report(q.problem("dlq_drops", Warning, fmt.Sprintf(
			"This dead-letter queue discards messages through %s. Remove that setting, or accept the loss and watch the queue's depth and age.", setting)))
	}
	if limit := a.deliveryLimit(q); limit.Known && a.vhost.Version.countTravels() {
		a.checkInheritedCount(q, limit.V)
	}
}

// dropsBy names the setting through which a queue discards messages for good.
func dropsBy(q *Queue) string {
	switch {
	case q.Expires.Known:
		return "its expiry (x-expires), which deletes the whole queue"
	case q.LeadsOn():
		return ""
	case q.TTL.Known:
		return "its message TTL"
	case q.Type == Quorum && q.RefusesWhenFull():
		return "" // it refuses only senders that wait for its answer, and those keep the message
	case q.Limited():
		return "its length limit"
	}
	return ""
}

func (a *auditor) checkInheritedCount(q *Queue, limit int64) {
	for _, f := range q.inflows {
		source := a.mostPatient[f]
		if source == nil || source == q || a.deliveryLimit(source).V < limit {
			continue
		}
		fate, fix := "deletes it", "Set delivery-limit to -1 in the policy that applies to this queue, or in a new one if none does."
		if q.LeadsOn() {
			fate = "dead-letters it again"
		}
		switch {
		case q.arguments.deliveryLimit:
			fix = "Empty this queue, delete it, and declare it again with x-delivery-limit -1: no policy can raise that argument."
		case q.DeliveryLimit.Known:
			fix = "Set delivery-limit to -1 in each policy and operator policy that sets it for this queue."
		}
		a.report(q.problem("dlq_limit_inherited", Warning, fmt.Sprintf(
			"A message that passes the delivery limit of %q keeps its count, and arrives here already over this queue's limit of %d. The first requeue %s, also one by the management UI. %s",
			source.Name, limit, fate, fix)))
		return
	}
}

// findMostPatient finds, for each firm flow, the source with the highest delivery limit.
func (a *auditor) findMostPatient() {
	for _, f := range a.vhost.flows {
		for _, source := range f.sources {
			best, limit := a.mostPatient[f], a.deliveryLimit(source)
			if f.firm && limit.Known && !includes(f.route.Possible, source) && (best == nil || limit.V > a.deliveryLimit(best).V) {
				a.mostPatient[f] = source
			}
		}
	}
}

func (a *auditor) checkDelayQueue(q *Queue) {
	if !q.TTL.Known && !q.Incomplete {
		a.report(q.problem("head_of_line", Warning,
			"This delay queue relies on per-message TTL, so a long delay at its head holds back the shorter ones behind it. Use one queue with x-message-ttl for each delay."))
	}
	// Symfony declares its delay queue again before each message, which restarts a classic queue's clock.
	renewed := a.vhost.symfony && strings.HasPrefix(q.Name, "delay_") && q.Type == Classic && q.TTL.Known && q.Expires.V > q.TTL.V
	if q.Expires.Known && !renewed {
		a.report(q.problem("delay_expires", Warning,
			"This delay queue has an expiry (x-expires), and publishing does not count as using it. The broker can delete it with messages inside, and dead-letters none of them. Remove the expiry."))
	}
}
