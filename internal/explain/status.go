// Package explain has every sentence of advice. Other packages decide what is the case, and call it with the facts.
package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

type advice struct{ cause, remedy string }

// No remedy here is a tap, which not every queue can have. Know gives that advice.
var statuses = withTapStatuses(map[status.Code]advice{
	status.OK:      {},
	status.Error:   {},
	status.FromTap: {},
	status.Pending: {cause: "It has not been looked at yet."},

	status.Forbidden:    {"The user lacks read permission on it.", "Add it to the user's read pattern, " + byAnyMeans("set_permissions", "permissions") + "."},
	status.Unavailable:  {"The queue is down, or was just deleted.", "Check its node."},
	status.OldBroker:    {"Following a stream needs RabbitMQ 3.13 or later.", "Upgrade the broker."},
	status.WrongCluster: {remedy: "Point amqp_url at the same cluster."},
	status.Unreadable:   {"A message is encoded in a way that ends every read.", "Remove that message."},

	status.NotDeadLetter:        {"Only dead-letter queues are read.", "If this is one, give it role: dead_letter."},
	status.Disabled:             {"Sampling is switched off.", "Set sample.enabled to read it."},
	status.UnknownType:          {},
	status.WouldReorder:         {},
	status.Exclusive:            {"It is exclusive to another connection.", "Declare it without that flag."},
	status.UnknownSettings:      {"The broker's description of it is missing or malformed.", "Check the queue in the management UI."},
	status.SingleActiveConsumer: {cause: "It has a single active consumer, whose place a read could take."},
	status.Expires:              {cause: "It has x-expires, and each read would keep it alive."},
	status.HasConsumers:         {"It has consumers, and a read would hold messages back from them.", "sample.with_consumers allows that."},
	status.Draining:             {cause: "Somebody is taking its messages, and a read would hide the rest from them. It is read again once that has stopped."},
	status.Changed:              {cause: "Its type, TTL or dead-letter route changed, so its role is being worked out again."},
	status.DeliveryLimit: {
		cause: "It is a quorum queue with a delivery limit (20 by default on RabbitMQ 4). Each read counts toward it and would in the end delete messages."},
	status.UnknownLimit: {"The broker gave no proof that this quorum queue has no delivery limit.",
		"That takes management statistics and readable policies."},
	status.Quorum: {"It is a quorum queue.",
		"sample.unlimited_quorum allows reading it, but each read then counts against a delivery limit that is added later, as an upgrade to RabbitMQ 4 does."},
	status.TooLarge: {"A quorum queue keeps its order only if each read takes the whole head, and that exceeds sample.max_bytes.",
		"Raise that."},
	status.LowMemory: {"A node is near its memory limit, and loading these messages could raise the alarm that blocks publishers.",
		"It is read again once there is room."},
	status.MessageTTL: {"It has a dead-letter route, and clients may have published messages with their own TTL into it. A read would send the overdue ones on.",
		"If it is a delay queue, give it role: delay. If its messages have no such TTL, give it a rule under queues with sample: {enabled: true}."},
	status.Symfony: {"It looks like the failure transport of Symfony Messenger, which refuses a message that has been read before.",
		"If it is not, give it a rule under queues with sample: {enabled: true}."},
	status.LeadsBack: {"Its dead letters go back to a work queue, so it may be a delay queue, and a read could release overdue messages.",
		"If it is one, give it role: delay. If its messages have no TTL of their own, give it role: dead_letter."},

	status.NotFound:    {remedy: "Until then, only what a queue's statistics fit closely is inferred."},
	status.Partial:     {remedy: "Let the exporter reach each node's Prometheus plugin, or list the nodes in counters.urls."},
	status.Unreachable: {remedy: "Let the exporter reach the Prometheus plugin, or set counters.urls. Until then, only what a queue's statistics fit closely is inferred."},
})

// Codes lists all that can be worded.
func Codes() []status.Code { return slices.Sorted(maps.Keys(statuses)) }

// Status gives a code with its usual cause.
func Status(code status.Code) status.Status { return because(code, "%s", statuses[code].cause) }

// because gives a code with a cause that is particular to one queue.
func because(code status.Code, format string, args ...any) status.Status {
	return status.Status{Code: code, Detail: strings.TrimSpace(fmt.Sprintf(format, args...) + " " + statuses[code].remedy)}
}

// WrongCluster is for an AMQP address that leads to another cluster than the management API.
func WrongCluster(address, found, expected string) status.Status {
	return because(status.WrongCluster, "%s belongs to cluster %q, but the management API to %q.", address, found, expected)
}

// UnknownType is for a queue that is neither classic, quorum nor a stream.
func UnknownType(kind string) status.Status {
	return because(status.UnknownType, "No safe way is known to read a queue of type %q.", kind)
}

// The rarer causes of some reasons not to read a queue.
var (
	DelayedRetry     = because(status.WouldReorder, "It has delayed retry, so a read would hide its messages until their delay is over.")
	HoldsPriorities  = because(status.WouldReorder, "It holds messages with a priority, whose place a read would change.")
	ManyReturned     = because(status.WouldReorder, "Another client has returned more messages to it than one read takes, so a read would rotate them.")
	NotYetWeighed    = because(status.Pending, "Its messages are not in the broker's statistics yet, which must show that a read is safe.")
	ConsumersUnknown = because(status.Forbidden, "This broker tells a queue's consumers only to users with configure permission on it, as well as read.")
)

// ExpiresByPolicy is for a queue that does not ask to expire. policy is "" where its name is unknown.
func ExpiresByPolicy(policy string) status.Status {
	subject := "A policy"
	if policy != "" {
		subject = fmt.Sprintf("The policy %q", policy)
	}
	return because(status.Expires, "%s sets expires on it, and each read would keep it alive. "+
		"If the policy cannot be changed and the queue may stay, give it a rule under queues with sample: {enabled: true}.", subject)
}

// OnLavinMQ is why no queue of that broker is read or tapped.
var OnLavinMQ = because(status.UnknownType, "The broker is LavinMQ, where a read counts toward a queue's delivery limit. Only its depth is watched.")
