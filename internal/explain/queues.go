package explain

import (
	"cmp"
	"fmt"
	"strings"
)

// Origin is where a queue's setting comes from.
type Origin int

// The origins.
const (
	FromDefault Origin = iota
	FromPolicy
	FromArgument
)

// The faults of dead-letter and delay queues.
const (
	NotDurable     = "This dead-letter queue is not durable, so a restart of the broker deletes it with its messages. Empty it, delete it, and declare it again as durable."
	HoldsTransient = "This dead-letter queue holds messages that were published as transient, and a restart of the broker deletes them. " +
		"Publish with delivery mode 2 (persistent), or use a quorum queue, which stores every message."
	DropsByExpiry = discards + "its expiry (x-expires), which deletes the whole queue" + acceptLoss
	DropsByTTL    = discards + "its message TTL" + acceptLoss
	DropsByLength = discards + "its length limit" + acceptLoss
	HeadOfLine    = "This delay queue relies on per-message TTL, so a long delay at its head holds back the shorter ones behind it. Use one queue with x-message-ttl for each delay."
	DelayExpires  = "This delay queue has an expiry (x-expires), and publishing does not count as using it. The broker can delete it with messages inside, and dead-letters none of them. Remove the expiry."

	discards   = "This dead-letter queue discards messages through "
	acceptLoss = ". Remove that setting, or accept the loss and watch the queue's depth and age."
)

// LimitInherited is for a dead-letter queue whose delivery limit a message of source has used up. unlimited means that source
// has none, and onward that the dead-letter queue has a route itself.
func LimitInherited(source string, unlimited bool, limit int64, from Origin, onward bool) string {
	fate := "deletes it"
	if onward {
		fate = "dead-letters it again"
	}
	fix := [...]string{
		FromDefault:  "Set delivery-limit to -1 in the policy that applies to this queue, or in a new one if none does.",
		FromPolicy:   "Set delivery-limit to -1 in each policy and operator policy that sets it for this queue.",
		FromArgument: "Empty this queue, delete it, and declare it again with x-delivery-limit -1: no policy can raise that argument.",
	}[from]
	arrival := fmt.Sprintf("A message that passes the delivery limit of %q keeps its count, and arrives", source)
	if unlimited {
		arrival = fmt.Sprintf("A message that is delivered again and again in %q keeps its count, and can arrive", source)
	}
	return fmt.Sprintf("%s here already over this queue's limit of %d. The first requeue %s, also one by the management UI. %s", arrival, limit, fate, fix)
}

// PolicyNotApplied is for a policy with a key that this type of queue lacks.
func PolicyNotApplied(policy, queueType, key string) string {
	return fmt.Sprintf("The broker drops this queue's dead letters: it skips the whole of policy %q, because %s queues do not support its key %q. Split the policy by queue type with apply-to.",
		policy, queueType, key)
}

// PolicyShadowed is for a policy with a dead-letter exchange that loses to one without.
func PolicyShadowed(policy, winner string) string {
	return fmt.Sprintf("This queue has no dead-letter exchange, so its dead letters are dropped: only one policy applies, and %q outranks %q. Unless that is intended, add dead-letter-exchange to %[1]q.",
		winner, policy)
}

// LimitWithoutRoute is for a delivery limit that somebody has set.
func LimitWithoutRoute(limit int64) string {
	return fmt.Sprintf("A message that is returned more than %d times is dropped, because the queue has a delivery limit and no dead-letter exchange. Give it one.", limit)
}

// ErrorQueueMissing is for a framework's error exchange that has lost its queue.
func ErrorQueueMissing(exchange string) string {
	return fmt.Sprintf("Faults that the application publishes to the exchange %q vanish, because no queue is bound to it. Declare the queue %[1]q and bind it to that exchange.", exchange)
}

// SourceExpires is for a queue with a dead-letter exchange that the broker deletes by itself. policy sets its expiry, if one does.
func SourceExpires(autoDelete bool, policy string) string {
	const deleted = "the broker deletes this queue with the messages that it holds, and dead-letters none of them. "
	switch {
	case autoDelete:
		return "When its last consumer goes, " + deleted + "Declare it again without auto-delete."
	case policy != "":
		return fmt.Sprintf("When nobody has consumed from it for a while, %sExclude it from the expires of policy %q.", deleted, policy)
	}
	return "When nobody has consumed from it for a while, " + deleted + "Declare it again without x-expires, and use a message TTL, which dead-letters."
}

// AtLeastOnceOff is for a quorum queue that asks for that strategy, with this overflow setting.
func AtLeastOnceOff(overflow string) string {
	return fmt.Sprintf("This queue asks for at-least-once dead-lettering, but its overflow is %s, so the broker falls back to at-most-once and can drop dead letters. "+
		"Set overflow to reject-publish in the policy that applies to it, or in a new one if none does.", cmp.Or(overflow, "drop-head"))
}

// PolicyTie is for two policies that would give a queue different routes.
func PolicyTie(one, other string) string {
	if one == other {
		return fmt.Sprintf("Two resources declare the policy %q, and each overwrites the other, so this queue can lose its dead-letter route at any time. Give each policy a name of its own.", one)
	}
	return fmt.Sprintf("The policies %q and %q match with the same priority and give different dead-letter routes. Only one applies, and which one can change. "+
		"Give the one that is meant a higher priority, and add the other's keys to it.", one, other)
}

// Drift is for a queue that differs between files and a broker. Each difference is a clause.
func Drift(differences []string) string {
	return fmt.Sprintf("The broker differs from the files: %s. Apply the files, or correct them. A queue's arguments and type change only when it is emptied, deleted and declared again.",
		strings.Join(differences, "; "))
}
