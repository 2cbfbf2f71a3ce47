// Package tap decides what a tap is made of, how to get there from what a broker has, and what its relay writes.
// docs/taps.md says what each part is for.
package tap

import (
	"fmt"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/rules"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// journalSegments is how many files a full journal has. Retention drops whole ones, and the default is 500 MB.
	journalSegments = 8
	// inboxLength bounds an inbox of small messages, since the limit in bytes counts bodies only.
	inboxLength = 100_000
	// inboxDeliveries is how often relays may fail on a message before the broker drops it.
	inboxDeliveries = 10
)

// The keys of a tap's relay exchange. Nothing is bound with the last.
const (
	ToJournal = "journal"
	ToInbox   = "inbox"
	// ToRenewed leads to the journal while it is renewed, and the relay's key does not.
	ToRenewed = "renewed"
	ToNobody  = "nobody"
)

// Queue is a durable queue to declare.
type Queue struct {
	Name      string
	Type      topology.QueueType
	Arguments map[string]any
}

// Exchange is a durable exchange to declare, which the broker deletes with the last queue that it is bound to.
// Each has an alternate exchange of ours, or a policy could hand what it cannot route to one of the user's.
// None is internal: rabbitmqctl would leave it out of an export, keep its bindings, and then fail to import those.
type Exchange struct{ Name, Type, Alternate string }

// maxBytes has a floor. The broker can close a connection from under which retention takes a segment,
// and the connection serves other taps too.
func maxBytes(limits rules.Tap) int64 { return max(1<<20, int64(limits.MaxBytes)) }

func journal(parts topology.TapParts, limits rules.Tap) Queue {
	return Queue{parts.Journal, topology.Stream, map[string]any{
		"x-max-length-bytes":              maxBytes(limits),
		"x-stream-max-segment-size-bytes": maxBytes(limits) / journalSegments,
		"x-max-age":                       fmt.Sprintf("%ds", max(1, int64(limits.MaxAge.Seconds()))),
	}}
}

func inbox(parts topology.TapParts, limits rules.Tap) Queue {
	return Queue{parts.Inbox, topology.Quorum, map[string]any{
		"x-single-active-consumer": true,
		"x-expires":                limits.Expires.Milliseconds(),
		"x-max-length":             inboxLength,
		"x-max-length-bytes":       maxBytes(limits),
		"x-overflow":               "drop-head",
		"x-delivery-limit":         inboxDeliveries,
		// This beats a policy's. With no such exchange, the broker drops a message without looking into it.
		"x-dead-letter-exchange": parts.Nowhere,
	}}
}

func guard(parts topology.TapParts) Exchange {
	return Exchange{Name: parts.Guard, Type: "direct", Alternate: parts.Out}
}

// anchor is the guard's only binding, which no message matches. The guard goes when it does.
func anchor(parts topology.TapParts, queue string) topology.Binding {
	return topology.Binding{Source: parts.Guard, Destination: queue, RoutingKey: parts.Nowhere}
}

// plumbing keeps a journal that is there, though the limits would allow no new one.
func plumbing(parts topology.TapParts, limits rules.Tap, hasJournal bool) Plumb {
	allowed := limits.Journal != rules.NoJournal
	plumb := Plumb{
		Exchanges: []Exchange{{Name: parts.Relay, Type: "direct", Alternate: parts.Relay}, {Name: parts.Out, Type: "fanout", Alternate: parts.Out}},
		Queues:    []Queue{journal(parts, limits), inbox(parts, limits)},
		Bindings:  innerBindings(parts, allowed || hasJournal),
	}
	if !allowed {
		plumb.Queues = plumb.Queues[1:]
	}
	return plumb
}

func innerBindings(parts topology.TapParts, withJournal bool) []topology.Binding {
	all := []topology.Binding{
		{Source: parts.Relay, Destination: parts.Journal, RoutingKey: ToJournal},
		{Source: parts.Relay, Destination: parts.Inbox, RoutingKey: ToInbox},
		{Source: parts.Out, Destination: parts.Inbox},
	}
	if !withJournal {
		return all[1:]
	}
	return all
}

// Shape is what a follower needs to know of a tap.
type Shape struct {
	// Relayed is false for a stream that is bound to the user's exchanges.
	Relayed bool
	// Unrecorded means that it has no journal, so that the relay hands its records to the follower.
	Unrecorded bool
	Inbox      Capacity
}

// Capacity is what an inbox holds before it drops messages.
type Capacity struct {
	Messages, Bytes int64
	// Expiring means that a policy gives its messages a TTL.
	Expiring bool
}

func capacity(limits rules.Tap, policy topology.Settings) Capacity {
	lower := func(own int64, other optional.Value[int64]) int64 { return min(own, other.Or(optional.Of(own)).V) }
	return Capacity{lower(inboxLength, policy.MaxLength), lower(maxBytes(limits), policy.MaxBytes), policy.TTL.Known}
}
