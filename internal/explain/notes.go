package explain

import (
	"fmt"
	"time"
)

// Notes on what cannot be seen of a broker, and on what was not checked.
const (
	NoVHostWatched = "no vhost is watched; check vhosts.include and vhosts.exclude, and that the user has permissions in them"
	StatisticsOff  = "the management statistics are switched off, so consumers, stream lengths, pending dead letters and, before RabbitMQ 3.13, depths are unknown, and no quorum queue is read"
	RatesOff       = "management.rates_mode is none, so the broker does not say what consumers take or clients publish: " +
		"a consumed queue is counted only through a tap, and messages that are published past a tap show only as arrivals with the reason unknown; set it to basic"
	LavinMQ   = "the broker is LavinMQ, which routes and counts in its own way, so only depths are watched: no queue is read or tapped, and no route is checked"
	StrayTaps = "there are taps that this exporter does not follow, and they take up room on the broker; unless another one does, delete them with: dlx-exporter tap remove"

	CountRefused = "the broker refused, so arrivals are counted from depth only after the first 70 seconds; grant read permission on the queue (configure on RabbitMQ 4.2.6 and 4.3.0), and reload"

	NoPermissions     = "the user has no permissions in this vhost; grant some with rabbitmqctl set_permissions or PUT /api/permissions, or add it to vhosts.exclude"
	NoVHostVisible    = "no vhost can be seen: the user has no permissions in any, or the filter selects none; grant some with rabbitmqctl set_permissions or PUT /api/permissions, and check --vhost and vhosts"
	NothingChecked    = "nothing was checked: there are no queues to check in the selected vhosts"
	PoliciesOnly      = "it has policies but no queues, so none of its routes was checked; declare the queues too, or check the live broker"
	SettleUnclearRole = "settle it with a rule under queues: that sets role to dead_letter, delay or ignore"
)

// QueuesOmitted gives the limits on queues with series.
func QueuesOmitted(deadLetter, others, shortLived int) string {
	return fmt.Sprintf("some queues have no series, because the limits are %d dead-letter queues, %d other lasting ones and %d short-lived ones; give those that do not matter role: ignore",
		deadLetter, others, shortLived)
}

// DefaultLimited is for the quorum queues that have the default delivery limit and no dead-letter exchange.
func DefaultLimited(limit int, queues []string) string {
	return fmt.Sprintf("from RabbitMQ 4.0, a quorum queue with no dead-letter exchange drops a message that is returned more than %d times; give it one, or delivery-limit -1; such queues: %d (%s)",
		limit, len(queues), joinQuoted(queues, ", "))
}

// TooIntricate gives the limits on following routes.
func TooIntricate(freeSteps, maxSteps int) string {
	return fmt.Sprintf("some routes were not followed, because the distinct routes with more than %d queues or exchanges have over %d in all; narrow the bindings of the dead-letter exchanges",
		freeSteps, maxSteps)
}

// DurabilityUnset is for the Topology Operator's dead-letter queues that do not say whether they are durable.
func DurabilityUnset(queues []string) string {
	return fmt.Sprintf("set durable: true on each dead-letter queue, such as %q, or a Topology Operator before 1.20 declares one that a restart deletes; queues without it: %d",
		queues[0], len(queues))
}

// ShortInterval warns of a setting that wakes queues too often.
func ShortInterval(key string, interval time.Duration) string {
	return fmt.Sprintf("%s is %s. On RabbitMQ 4, waking a classic queue this often delays the writing of its "+
		"dead letters to disk, so a crash of the broker can lose them. Use 15s or more in production.", key, interval)
}

// BeatenRule is for a rule whose queues all go to an earlier one.
func BeatenRule(index int, match string, earlier int) string {
	return fmt.Sprintf("the rule queues[%d] (match: '%s') has no effect: only the first matching rule applies, and queues[%d] comes before it; move it up, or merge the two", index, match, earlier)
}

// IdleRule is for a rule that matches no queue.
func IdleRule(index int, match string) string {
	return fmt.Sprintf("the rule queues[%d] (match: '%s') matched nothing; check its match and vhost, which must fit the whole name", index, match)
}

// IdleThreshold is for a rule with alert.exhausted or alert.arrived that matches only queues which neither can concern.
func IdleThreshold(index int, match string) string {
	return fmt.Sprintf("the thresholds of queues[%d] (match: '%s') have no effect: it applies to no dead-letter queue, and to no known source of one that it does not match too; check its match, or the queue's route", index, match)
}

// IdleMaxAge is for a rule with alert.max_age that matches no dead-letter queue.
func IdleMaxAge(index int, match string) string {
	return fmt.Sprintf("alert.max_age of queues[%d] (match: '%s') has no effect: it applies to no dead-letter queue; set it in a rule for that queue, not for its source", index, match)
}

// IdleLabels is for an entry of the labels list that matches no queue.
func IdleLabels(index int, match string) string {
	return fmt.Sprintf("the entry labels[%d] (match: '%s') matched nothing; check its match and vhost, which must fit the whole name", index, match)
}

// IdleAcceptance is for an entry of the accept list that covers no problem.
func IdleAcceptance(index int, match, problem string) string {
	return fmt.Sprintf("the entry accept[%d] (match: '%s', problem: %s) matched nothing in this check; correct it, or remove it if the problem is fixed", index, match, problem)
}

// BindingToNothing is for the bindings of a file that lack one of their ends, such as the one described.
func BindingToNothing(source, destination, missing string, bindings int) string {
	return fmt.Sprintf("the binding from %q to %q names %q, which is not declared here, so importing the file fails unless the broker has that already; "+
		"declare it, or remove the binding; such bindings: %d", source, destination, missing, bindings)
}

// InternalTaps is for the taps whose exchanges rabbitmqctl leaves out of an export.
func InternalTaps(taps int) string {
	return fmt.Sprintf("a backup by rabbitmqctl export_definitions cannot be imported while a tap has internal exchanges; "+
		"let an exporter with tap.enabled convert them, or run dlx-exporter tap remove; such taps: %d", taps)
}

// TapCost says what taps take of the broker, going by docs/performance.md.
func TapCost(taps int) string {
	return fmt.Sprintf("the configuration asks for taps, which add up to %d queues and %d exchanges, and take about %d file descriptors and %.2f cores of the broker; taps: %d",
		taps, 2*taps, taps, max(0.01, float64(taps)/7500), taps)
}

// WildcardsUndecided is for the queues whose patterns there were no steps left for.
func WildcardsUndecided(queues []string) string {
	return fmt.Sprintf("the search for keys that enter by a wildcard reached its limit, so nothing is claimed about some; give each such queue a dead-letter routing key; such queues: %d (%s)",
		len(queues), joinQuoted(queues, ", "))
}

// DelayedTopics is for delayed-message exchanges with the inner type topic.
func DelayedTopics(exchanges []string) string {
	return fmt.Sprintf("where a delayed-message exchange with x-delayed-type topic leads is unknown: on a broker that uses Khepri, the default from RabbitMQ 4.2, "+
		"it loses every message; use direct, or delay with TTL queues; such exchanges: %s", joinQuoted(exchanges, ", "))
}

// DelayedTwice is for delayed-message exchanges with an alternate exchange.
func DelayedTwice(exchanges []string) string {
	return "a message with x-delay can arrive twice: a delayed-message exchange hands it to its alternate exchange at once, and routes it again later; " +
		"remove the alternate exchange; such exchanges: " + joinQuoted(exchanges, ", ")
}

// Unread is for a part of the input that looks like topology.
func Unread(what, why string) string { return fmt.Sprintf("%s was not read: %s", what, why) }
