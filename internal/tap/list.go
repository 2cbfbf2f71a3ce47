package tap

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/oldtap"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Tap is a tap on the broker. Queue is "" where its queue has been deleted.
type Tap struct {
	VHost string `json:"vhost"`
	Name  string `json:"name"`
	Queue string `json:"queue,omitempty"`
	// Entries are those of a journal that an earlier release has left, and Waiting the messages in the inbox.
	Entries optional.Value[int64] `json:"entries,omitzero"`
	Waiting optional.Value[int64] `json:"waiting,omitzero"`
	// Parts are those that exist, in the order in which a message passes them.
	Parts []Part `json:"parts"`
}

// Part is one of the queues and exchanges of a tap.
type Part struct {
	Part string `json:"part"`
	Name string `json:"name"`
	// Type is that of a queue, or "exchange".
	Type topology.QueueType `json:"type"`
}

const exchangePart = "exchange"

// IsExchange tells an exchange from a queue.
func (p Part) IsExchange() bool { return p.Type == exchangePart }

// List finds the taps of which any part is among the queues and exchanges of a vhost.
func List(vhost string, queues []topology.QueueSpec, exchanges []topology.ExchangeSpec) (taps []Tap) {
	var queueNames []string
	present := map[Part]bool{}
	for _, q := range queues {
		queueNames = append(queueNames, q.Name)
		if kind := topology.PartType(q); kind != "" {
			present[Part{Name: q.Name, Type: kind}] = true
		}
	}
	for _, x := range exchanges {
		present[Part{Name: x.Name, Type: exchangePart}] = true
	}
	names := topology.TapsAmong(queues, exchanges)
	owners := topology.OwnersOf(names, vhost, queueNames)
	for _, name := range names {
		t := whole(vhost, topology.PartsOf(name))
		t.Queue = owners[name]
		t.Parts = slices.DeleteFunc(t.Parts, func(p Part) bool { return !present[Part{Name: p.Name, Type: p.Type}] })
		taps = append(taps, t)
	}
	return taps
}

// Listed describes a tap of a vhost that has been analysed. queue is "" where that is gone.
func Listed(v *topology.VHost, name, queue string) Tap {
	t := whole(v.Name, topology.PartsOf(name))
	t.Queue = queue
	t.Parts = slices.DeleteFunc(t.Parts, func(p Part) bool {
		_, listed := v.Parts[p.Name]
		return !listed
	})
	return t
}

// current has the parts that a tap is made of.
func current(vhost string, parts topology.TapParts) Tap {
	return Tap{VHost: vhost, Name: parts.Name, Parts: []Part{
		{"guard", parts.Guard, exchangePart}, {"out", parts.Out, exchangePart}, {"inbox", parts.Inbox, topology.Quorum},
	}}
}

// whole also has those that an earlier release may have left.
func whole(vhost string, parts topology.TapParts) Tap {
	t := current(vhost, parts)
	t.Parts = append(t.Parts, Part{"relay", oldtap.Relay(parts), exchangePart}, Part{"journal", oldtap.Journal(parts), topology.Stream})
	return t
}

// QueueName is that of its queue, unless that is gone and the tap's name has been cut.
func (t Tap) QueueName() string {
	return cmp.Or(t.Queue, strings.TrimPrefix(t.Name, topology.TapPrefix))
}

// HasJournal reports whether an earlier release has left one.
func (t Tap) HasJournal() bool { return t.has(topology.Stream) }

func (t Tap) has(kind topology.QueueType) bool {
	return slices.ContainsFunc(t.Parts, func(p Part) bool { return p.Type == kind })
}
