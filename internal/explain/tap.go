package explain

import (
	"fmt"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// TapForbidden is for a queue whose tap the user may not declare, bind or read.
func TapForbidden(grant TapGrant) status.Status {
	return status.Status{Code: status.Forbidden,
		Detail: "The user needs configure, write and read on the tap's parts, read on the queue's exchanges, and write on the queue. " + grant.advice()}
}

// TapToBeDeclared is for a queue whose tap is wanted and possible, and not there yet.
func TapToBeDeclared(grant TapGrant) status.Status {
	return because(status.Pending, "The exporter will declare it. %s", TapForbidden(grant).Detail)
}

// NameTaken is for a queue that has the name of a part, and not its type.
func NameTaken(name, queueType string) status.Status {
	return because(status.NameTaken, "%q exists and is not a %s queue.", name, queueType)
}

// NewExchange is for a binding to an exchange whose type is not known yet.
func NewExchange(exchange string) status.Status {
	return because(status.Pending, "The exchange %q is new. It is looked at with the next topology refresh.", exchange)
}

// ExchangeType is for a binding to an exchange that shares its messages out.
func ExchangeType(exchange, kind string) status.Status {
	if kind == "x-delayed-message" {
		return because(status.ExchangeType, "It is bound to %q, a delayed-message exchange. A tap's binding is not known to be harmless there, and that plugin is no longer maintained.", exchange)
	}
	return because(status.ExchangeType, "It is bound to %q, of type %q, where a second binding could take messages away.", exchange, kind)
}

// AutoDeleteExchange is for a binding to an exchange that goes with its last binding.
func AutoDeleteExchange(exchange string) status.Status {
	return status.Status{Code: status.ExchangeType, Detail: fmt.Sprintf("It is bound to %q, which is auto-delete. A tap's binding would keep that exchange alive, "+
		"and then delete it when the application does not expect it. Declare it without auto-delete.", exchange)}
}

// OddBinding is for a binding that cannot be copied.
func OddBinding(exchange string) status.Status {
	return because(status.OddBinding, "Its binding to %q has a value that the management API cannot show as it is, so it cannot be copied.", exchange)
}

// ThroughDefaultExchange is for a source that names its dead-letter queue.
func ThroughDefaultExchange(source string) status.Status {
	return because(status.DefaultExchange, "%q reaches it through the default exchange, which cannot be bound.", source)
}

// QueueLimit is for a vhost that would have fewer than spare queues left.
func QueueLimit(limit, spare int) status.Status {
	return because(status.VHostLimit, "The vhost has max-queues %d. A tap takes a queue, and would leave the application fewer than %d.", limit, spare)
}

// ConnectionLimit is for a vhost that would have no connection left.
func ConnectionLimit(limit int) status.Status {
	return because(status.VHostLimit, "The vhost has max-connections %d. Taps share one connection, and would leave the application none to spare.", limit)
}

// The obstacles that need no argument.
var (
	LongVHostName = status.Status{Code: status.VHostLimit,
		Detail: "The vhost's name leaves no room for that of a tap. Use a vhost with a name of at most 200 characters."}
	PoliciesUnlisted = because(status.UnsafePolicy,
		"The policies could not be listed, and one could make its tap's inbox refuse messages. Let the user list them.")
)

// RefusingInbox is for a policy that sets reject-publish.
func RefusingInbox(p Policy) status.Status {
	// A policy must have a definition. These change nothing for an inbox.
	harmless := `{"overflow":"drop-head"}`
	if p.Operator {
		harmless = `{"max-length":1000000}`
	}
	return because(status.UnsafePolicy, "The policy %q would make its tap's inbox refuse messages when it is full, so that the queue's senders would be refused too. %s",
		p.Name, p.outranking("inboxes", "quorum_queues", harmless))
}

// FederatedPart is for a policy that names an upstream.
func FederatedPart(p Policy, part string) status.Status {
	// The parts' own arguments beat this definition.
	return because(status.UnsafePolicy, "The policy %q would federate %q, a part of its tap, with another broker. %s",
		p.Name, part, p.outranking("parts", "all", `{"alternate-exchange":"dlx-exporter.tap.none"}`))
}

// Unguarded warns of a tap that would outlive its queue. why is the broker's refusal of the guard.
func Unguarded(why status.Status, grant TapGrant, expires time.Duration) string {
	remedy := "It takes write permission on the queue. Grant that, and reload. " + grant.advice()
	if why.Code == status.Refused {
		remedy = why.Detail
	}
	return fmt.Sprintf("Its tap has no guard. If the queue is deleted, the tap swallows its messages until the next poll, or for up to %s with no exporter running. %s", expires, remedy)
}

// Unconverted warns of a tap that is still wired as an earlier release left it.
func Unconverted(grant TapGrant) string {
	return "Its tap is still wired as an earlier release left it, which can crash a sender or spoil a backup. Let the exporter convert it. " + grant.advice()
}

// OldJournal is for a tap that has one.
func OldJournal(queue string) string {
	return fmt.Sprintf("Its tap still has the journal of an earlier release, a stream that this one does not write to. "+
		"Save it with dlx-exporter tap export %[1]s, and then delete it with dlx-exporter tap remove %[1]s.", shellWord(queue))
}

// OldJournals is for the taps of a vhost that have one.
func OldJournals(taps int) string {
	return fmt.Sprintf("an earlier release has left journals, which are streams that this one does not write to; dlx-exporter tap list names them, "+
		"tap export QUEUE prints one, and tap remove QUEUE deletes it; such taps: %d", taps)
}

// BrokerRefused gives the broker's own reason for not declaring or binding a part.
func BrokerRefused(reason string) status.Status {
	return because(status.Refused, "The broker refused a part of its tap: %q.", reason)
}

// ClusterLimit is for every tap that has no room, once the broker has refused one for this reason.
func ClusterLimit(reason string) status.Status {
	return because(status.ClusterLimit, "The cluster has no room for another tap, and some have been removed to leave the application room. The broker said: %q.", reason)
}

// TooFewReplicas is for an inbox that has not been rebuilt.
func TooFewReplicas(vhost, inbox string) status.Status {
	return because(status.TooFewReplicas, "%q has fewer than three replicas, so it fails the quorum check of an upgrade. The exporter rebuilds it when it can. "+
		"To add a replica on a node yourself: rabbitmq-queues add_member -p %s %s 'NODE'", inbox, shellWord(vhost), shellWord(inbox))
}

// JustRebuilt lasts until the new inbox has been examined, since the broker can leave out a replica.
var JustRebuilt = because(status.TooFewReplicas, "Its tap's inbox has just been rebuilt. The next poll shows whether it has all its replicas.")

// HollowInbox offers no command, since the broker adds no replica on a node that is a member already.
var HollowInbox = because(status.TooFewReplicas, "The broker made its tap's inbox without one of its replicas, so that fails the quorum check of an upgrade. "+
	"The exporter rebuilds it when it can. To have that done now, run dlx-exporter tap remove.")

// The times at which a tap stands aside.
var (
	DuringAlarm  = because(status.GaveWay, "The broker has a memory or disk alarm, or has just had one, and its tap would add to that. The tap comes back by itself.")
	NoMajority   = because(status.GaveWay, "Its tap's inbox has lost most of its nodes, and would hold up the queue's senders. The tap comes back with those nodes.")
	BeingRebuilt = because(status.GaveWay, "Another exporter is rebuilding its tap.")
	QueueDown    = status.Status{Code: status.Unavailable, Detail: "The queue is down, so what is sent to it does not arrive. Check its node."}
)

// The ways in which a tap and its queue can disagree.
var (
	MissedInOutage = because(status.Disagrees, "Its tap missed arrivals around the exporter's start, or while the tap or a node of the broker was out of service. They are counted as unknown.")
	InboxWasFull   = because(status.Disagrees, "Its tap's inbox was full, and dropped copies. Those that the queue's depth proves are counted as unknown. "+
		"If that recurs, raise tap.max_bytes, and keep the inbox out of policies that limit its length.")
	MissedUnexplained = because(status.Disagrees, "The queue got more messages than its tap did. They are counted as unknown. Look for a route that has just been added.")
	Surplus           = because(status.Disagrees, "Its tap counted more messages than the queue shows. The queue was unbound, down or full for a while, or they were purged.")
)

// Doubt is a reason why the newest records of a tap may not be what its queue holds.
type Doubt string

// The doubts.
const (
	DepthUnknown    Doubt = "the queue's depth is unknown"
	MissesArrivals  Doubt = "it misses some arrivals"
	MissedArrivals  Doubt = "it has missed arrivals"
	SawMore         Doubt = "it has seen messages that the queue does not show"
	BindingsChanged Doubt = "its bindings have changed"
	Prioritized     Doubt = "a queue with priorities is not first in, first out"
	OutOfTurn       Doubt = "messages with a priority leave the queue out of turn"
	RetriesDelayed  Doubt = "messages that wait for a delayed retry leave the queue out of turn"
	MayHaveRefused  Doubt = "the queue may have refused arrivals while it was full"
	HasRefused      Doubt = "the queue is full, or was, and has refused arrivals"
)

// NoStandIn adds to the reason why a queue is not read why its tap gives no sample either.
func NoStandIn(unread status.Status, why Doubt) status.Status {
	unread.Detail += " Its tap cannot stand in: " + string(why) + "."
	return unread
}
