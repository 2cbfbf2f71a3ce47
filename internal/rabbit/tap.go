package rabbit

import (
	"context"
	"errors"
	"net/url"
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
	Parts []TapPart `json:"parts"`
}

// TapPart is one of the queues and exchanges of a tap.
type TapPart struct {
	Part string `json:"part"`
	Name string `json:"name"`
	// Type is that of a queue, or "exchange".
	Type string `json:"type"`
}

const exchangePart = "exchange"

// Taps lists the taps in a vhost of which any part is there.
func (c *Client) Taps(ctx context.Context, vhost string) (taps []Tap, err error) {
	queues, err := c.queues(ctx, vhost, nil)
	var exchanges []topology.ExchangeSpec
	if err == nil {
		err = c.get(ctx, "exchanges/"+url.PathEscape(vhost)+"?disable_stats=true", &exchanges)
	}
	if err != nil {
		return nil, err
	}
	var queueNames []string
	present := map[[2]string]bool{}
	for _, q := range queues {
		queueNames = append(queueNames, q.Name)
		present[[2]string{q.Name, string(topology.Stream)}], present[[2]string{q.Name, string(topology.Quorum)}] = topology.IsJournal(q), topology.IsInbox(q)
	}
	for _, x := range exchanges {
		present[[2]string{x.Name, exchangePart}] = true
	}
	names := topology.TapsAmong(queues, exchanges)
	owners := topology.OwnersOf(names, vhost, queueNames)
	for _, name := range names {
		tap := Tap{VHost: vhost, Name: name, Queue: owners[name]}
		tap.Parts = slices.DeleteFunc(partsOf(name), func(p TapPart) bool { return !present[[2]string{p.Name, p.Type}] })
		if err := c.measure(ctx, &tap); err != nil {
			return nil, err
		}
		taps = append(taps, tap)
	}
	return taps, nil
}

func partsOf(tap string) []TapPart {
	parts := topology.PartsOf(tap)
	return []TapPart{
		{"guard", parts.Guard, exchangePart}, {"out", parts.Out, exchangePart}, {"inbox", parts.Inbox, string(topology.Quorum)},
		{"relay", parts.Relay, exchangePart}, {"journal", parts.Journal, string(topology.Stream)},
	}
}

func (c *Client) measure(ctx context.Context, tap *Tap) error {
	for _, part := range tap.Parts {
		if part.Type == exchangePart {
			continue
		}
		depth, err := c.Depth(ctx, topology.Plain(tap.VHost, part.Name, topology.QueueType(part.Type)))
		switch {
		case err != nil && !errors.Is(err, ErrNotFound):
			return err
		case part.Name == tap.Name:
			tap.Entries = depth.Messages
		default:
			tap.Waiting = depth.Messages
		}
	}
	return nil
}

// RemoveTap deletes the parts that Taps found, from the user's exchanges inward. It refuses a queue of another type.
func (c *Client) RemoveTap(ctx context.Context, tap Tap) error {
	isPart := func(q topology.QueueSpec) bool { return topology.IsInbox(q) || topology.IsJournal(q) }
	for _, part := range tap.Parts {
		var err error
		if part.Type == exchangePart {
			err = c.deleteExchange(ctx, tap.VHost, part.Name)
		} else if exists, failure := c.hasPart(ctx, tap.VHost, part.Name, isPart); exists {
			err = deleted(changed(c.hole(ctx).DeleteQueue(tap.VHost, part.Name)))
		} else {
			err = failure
		}
		if err != nil {
			return err
		}
	}
	return nil
}
