package topology

import (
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
		if source == nil || source == q || a.vhost.DeliveryLimit(source).V < limit {
			continue
		}
		a.report(q.problem("dlq_limit_inherited", Warning, explain.LimitInherited(source.Name, limit, q.limitOrigin(), q.LeadsOn())))
		return
	}
}

// findMostPatient finds, for each firm flow, the source with the highest delivery limit.
func (a *auditor) findMostPatient() {
	for _, f := range a.vhost.flows {
		for _, source := range f.sources {
			best, limit := a.mostPatient[f], a.vhost.DeliveryLimit(source)
			if f.firm && limit.Known && !includes(f.route.Possible, source) && (best == nil || limit.V > a.vhost.DeliveryLimit(best).V) {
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
