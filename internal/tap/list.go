package tap

import (
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Tap is a tap on the broker. Queue is "" where its queue has been deleted.
type Tap struct {
	VHost string `json:"vhost"`
	Name  string `json:"name"`
	Queue string `json:"queue,omitempty"`
	// Entries are those of the journal, and Waiting the messages in the inbox.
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
		t.Queue, t.Parts = owners[name], slices.DeleteFunc(t.Parts, func(p Part) bool { return !present[Part{Name: p.Name, Type: p.Type}] })
		taps = append(taps, t)
	}
	return taps
}

// Listed describes a tap of a vhost that has been analysed. queue is "" where that is gone.
func Listed(v *topology.VHost, name, queue string) Tap {
	t := whole(v.Name, topology.PartsOf(name))
	t.Queue, t.Parts = queue, slices.DeleteFunc(t.Parts, func(p Part) bool {
		_, listed := v.Parts[p.Name]
		return !listed
	})
	return t
}

func whole(vhost string, parts topology.TapParts) Tap {
	return Tap{VHost: vhost, Name: parts.Journal, Parts: []Part{
		{"guard", parts.Guard, exchangePart}, {"out", parts.Out, exchangePart}, {"inbox", parts.Inbox, topology.Quorum},
		{"relay", parts.Relay, exchangePart}, {"journal", parts.Journal, topology.Stream},
	}}
}
