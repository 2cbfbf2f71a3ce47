package explain

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Route is the way of a queue's dead letters. Its methods say what a fault does to them, and how to fix it.
type Route struct {
	Exchange string
	// Holds means that the queue keeps the dead letters that it cannot deliver.
	Holds bool
}

func (r Route) undelivered(format string, args ...any) string {
	if r.Holds {
		return "Dead letters pile up inside this at-least-once queue, because " + fmt.Sprintf(format, args...)
	}
	return "The broker drops this queue's dead letters, because " + fmt.Sprintf(format, args...)
}

// ExchangeMissing is for an exchange that was never declared.
func (r Route) ExchangeMissing() string {
	return r.undelivered("the exchange %q does not exist. Declare it and bind a queue to it, or correct the name.", r.Exchange)
}

// NothingBound is for an exchange that leads nowhere.
func (r Route) NothingBound() string {
	return r.undelivered("no binding leads from %q to a queue. Bind a queue to it.", r.Exchange)
}

// KeyUnbound is for a dead-letter routing key that leads nowhere.
func (r Route) KeyUnbound(key string) string {
	if r.Exchange == "" {
		return r.undelivered("the default exchange finds no queue named %q. Declare that queue, or correct the dead-letter routing key.", key)
	}
	return r.undelivered("no binding leads from %q to a queue for the key %q. Bind a queue with that key, or correct the dead-letter routing key.", r.Exchange, key)
}

// Key is a routing key. With a Pattern, it is an example of those that enter by that wildcard.
type Key struct{ Text, Pattern string }

func (k Key) String() string {
	if k.Pattern == "" {
		return strconv.Quote(k.Text)
	}
	return fmt.Sprintf("such as %q, which enters by %q", k.Text, k.Pattern)
}

// KeptKeysUnbound is for a queue none of whose messages' own keys leads anywhere.
func (r Route) KeptKeysUnbound(keys []Key) string { return r.undelivered("%s", r.keptKeys(keys)) }

// SomeKeysUnbound is for a queue whose other keys do.
func (r Route) SomeKeysUnbound(keys []Key) string {
	if r.Holds {
		return "Some dead letters pile up inside this at-least-once queue: " + r.keptKeys(keys)
	}
	return "Some dead letters are dropped: " + r.keptKeys(keys)
}

func (r Route) keptKeys(keys []Key) string {
	var shown []string
	for _, key := range keys[:min(len(keys), MaxShown)] {
		shown = append(shown, key.String())
	}
	if len(keys) > MaxShown {
		shown = append(shown, "...")
	}
	kept := fmt.Sprintf("they keep the routing key that they came with (%s), and ", strings.Join(shown, ", "))
	if i := slices.IndexFunc(keys, func(key Key) bool { return key.Pattern != "" }); i >= 0 && r.Exchange != "" {
		return kept + fmt.Sprintf("no binding leads from %q to a queue for it. Give this queue a dead-letter routing key that is bound or, on a topic exchange, bind a queue with %q.", r.Exchange, keys[i].Pattern)
	}
	if r.Exchange == "" {
		return kept + "the default exchange finds no queue of that name. Give this queue a dead-letter routing key that names one."
	}
	return kept + fmt.Sprintf("no binding leads from %q to a queue for it. Bind a queue with that key, or give this queue a dead-letter routing key that is bound.", r.Exchange)
}

// TargetFull is for a target that refuses arrivals.
func (r Route) TargetFull(target string) string {
	return r.undelivered("its target %q is at its length limit and refuses arrivals. Drain that queue or raise its limit.", target)
}

// ExpiresInCircle is for messages that all come round.
func (r Route) ExpiresInCircle(c Circle) string {
	return r.undelivered("they expire in a circle %s. %s", c.way(), breakCircle)
}

// OverflowsIntoItself is for a queue with a length limit that is its own only target.
func (r Route) OverflowsIntoItself() string {
	return r.undelivered("its length limit pushes them out, and their route leads only back into it. Lead it to a dead-letter queue, or set overflow to reject-publish.")
}

// ExchangeNotDurable is for an exchange on the route that its source outlasts.
func (r Route) ExchangeNotDurable(exchange string) string {
	return fmt.Sprintf("The exchange %q is not durable. Unless the broker uses Khepri, a restart deletes it with its bindings, and this queue's dead letters then go nowhere until somebody declares them again. "+
		"Delete it, and declare it and its bindings again as durable.", exchange)
}

// Circle is a way by which dead letters come back to their queue.
type Circle struct {
	From    string
	Through []string
	// LastHolds means that the queue which would hand them back keeps what it cannot deliver.
	LastHolds bool
}

const breakCircle = "Remove one TTL, or lead one of these queues to a dead-letter queue."

func (c Circle) way() string {
	return fmt.Sprintf("(%q -> %s) with no rejection on the way", c.From, joinQuoted(c.Through, " -> "))
}

func (c Circle) end() string {
	if c.LastHolds {
		return "the broker does not let it back in"
	}
	return "the broker drops it"
}

// WithSomeKeys is for messages that expire, of which some come round.
func (c Circle) WithSomeKeys() string {
	return fmt.Sprintf("With some routing keys a message expires in a circle %s, and %s. %s", c.way(), c.end(), breakCircle)
}

// PastDeliveryLimit is for messages that come round after too many deliveries.
func (c Circle) PastDeliveryLimit(limit int64, from Origin) string {
	origin := ""
	if from == FromDefault {
		origin = " (the default from RabbitMQ 4.0)"
	}
	return fmt.Sprintf("A message that passes the delivery limit of %d%s comes round %s, so %s. "+
		"Have consumers reject without requeueing, and bind a dead-letter queue to the same route if a crashing consumer must lose nothing.", limit, origin, c.way(), c.end())
}

// PastLengthLimit is for messages that come round when their queue overflows.
func (c Circle) PastLengthLimit() string {
	return fmt.Sprintf("A message that the length limit pushes out comes round %s, so %s. Set overflow to reject-publish, or remove the limit.", c.way(), c.end())
}

// SelfLoop is a circle of one.
const SelfLoop = "This queue dead-letters into itself: a rejected message comes straight back, and any other dead letter is dropped. Exclude the queue from the policy, or give it another target."

// Duplicated is for a route to count dead-letter queues, of which these are the first.
func Duplicated(queues []string, count int, withEveryKey bool, example Key) string {
	which := fmt.Sprintf("With some routing keys (%s), a death", example)
	if withEveryKey {
		which = "Each death"
	}
	return fmt.Sprintf("%s is copied into %d dead-letter queues (%s), so it is counted, and may be replayed, more than once. Narrow the bindings unless that is intended.",
		which, count, joinQuoted(queues, ", "))
}

// MaxShown bounds the names in one sentence.
const MaxShown = 6

func joinQuoted(names []string, separator string) string {
	var quoted []string
	for _, name := range names[:min(len(names), MaxShown)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > MaxShown {
		quoted = append(quoted, "...")
	}
	return strings.Join(quoted, separator)
}
