package rabbit

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// wiring is how a queue and its tap are bound. A binding goes with either of its ends, so it also tells which parts exist.
type wiring struct {
	// These are the bindings from the user's exchanges.
	queue, guard, inbox, journal []topology.Binding
	// anchored means that the guard is bound to the queue, and plumbed that the inbox and the journal are to our exchanges.
	anchored, plumbed bool
}

// route has the bindings that lead to the inbox, by either way.
func (w wiring) route() []topology.Binding { return slices.Concat(w.guard, w.inbox) }

// relayed has the bindings whose messages reach the journal as records.
func (w wiring) relayed() []topology.Binding {
	if !w.plumbed {
		return nil
	}
	return w.route()
}

func (w wiring) sameAs(other wiring) bool {
	return w.anchored == other.anchored && w.plumbed == other.plumbed && same(w.queue, other.queue) &&
		same(w.guard, other.guard) && same(w.inbox, other.inbox) && same(w.journal, other.journal)
}

func same(a, b []topology.Binding) bool { return covers(a, b) && covers(b, a) }

func covers(present, wanted []topology.Binding) bool {
	return len(topology.Without(wanted, present)) == 0
}

// destination is a queue or an exchange.
type destination struct {
	name     string
	exchange bool
}

// readWiring takes the bindings of each destination from inbound. queue is "" where that is gone.
func readWiring(queue string, parts topology.TapParts, inbound func(destination) ([]topology.Binding, error)) (w wiring, err error) {
	var own []topology.Binding
	usersOnly := func(to destination) (theirs []topology.Binding) {
		if err != nil || to.name == "" {
			return nil
		}
		var all []topology.Binding
		all, err = inbound(to)
		for _, b := range all {
			if isOwn(b) {
				own = append(own, b)
			} else if b.Source != "" {
				theirs = append(theirs, b)
			}
		}
		return theirs
	}
	// The queue comes last, so that a binding which another exporter has just mirrored is not taken for a surplus.
	w.guard, w.inbox, w.journal = usersOnly(destination{parts.Guard, true}), usersOnly(destination{name: parts.Inbox}), usersOnly(destination{name: parts.Journal})
	w.queue = usersOnly(destination{name: queue})
	w.anchored = hasAll(own, anchor(parts, queue))
	w.plumbed = hasAll(own, plumbing(parts)...)
	return w, err
}

func isOwn(b topology.Binding) bool { return strings.HasPrefix(b.Source, topology.TapPrefix) }

func hasAll(present []topology.Binding, wanted ...topology.Binding) bool {
	return !slices.ContainsFunc(wanted, func(want topology.Binding) bool {
		return !slices.ContainsFunc(present, func(b topology.Binding) bool {
			return b.Source == want.Source && b.Destination == want.Destination && b.RoutingKey == want.RoutingKey
		})
	})
}

// anchor is the guard's only binding, which no message matches. The guard goes when it does.
func anchor(parts topology.TapParts, queue string) topology.Binding {
	return topology.Binding{Source: parts.Guard, Destination: queue, RoutingKey: parts.Nowhere}
}

func plumbing(parts topology.TapParts) []topology.Binding {
	return []topology.Binding{
		{Source: parts.Relay, Destination: parts.Journal, RoutingKey: toJournal},
		{Source: parts.Relay, Destination: parts.Inbox, RoutingKey: toInbox},
		{Source: parts.Out, Destination: parts.Inbox},
	}
}

// wiring asks the broker about one tap.
func (c *Client) wiring(ctx context.Context, vhost, queue string, parts topology.TapParts) (wiring, error) {
	return readWiring(queue, parts, func(to destination) ([]topology.Binding, error) { return c.inbound(ctx, vhost, to) })
}

// inbound lists the bindings that lead to a destination. A deleted one has none.
func (c *Client) inbound(ctx context.Context, vhost string, to destination) (all []topology.Binding, err error) {
	path := queuePath(vhost, to.name) + "/bindings"
	if to.exchange {
		path = exchangePath(vhost, to.name) + "/bindings/destination"
	}
	if err = c.get(ctx, path, &all); errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return all, err
}

// Bindings lists a queue's bindings, without the implicit one and its tap's. A deleted queue has none.
func (c *Client) Bindings(ctx context.Context, vhost, queue string) ([]topology.Binding, error) {
	all, err := c.inbound(ctx, vhost, destination{name: queue})
	return slices.DeleteFunc(all, func(b topology.Binding) bool { return b.Source == "" || isOwn(b) }), err
}

func exchangePath(vhost, exchange string) string {
	return "exchanges/" + url.PathEscape(vhost) + "/" + url.PathEscape(exchange)
}

// listing is one list of all the bindings of a vhost, which serves the checks of all its taps in one poll.
type listing struct {
	mu sync.Mutex
	// askedAt is when its request began, and at when that ended.
	askedAt, at time.Time
	inbound     map[destination][]topology.Binding
}

const (
	listingLifetime = 5 * time.Second
	// queuesPerTap is how many queues cost the broker about as much in a listing as the requests for one tap.
	queuesPerTap = 50
	// minListedTaps keeps a listing, whose size is unknown, from being used where it saves little.
	minListedTaps = 3
)

// recentWiring is wiring for the check that nothing has changed. It may be a few seconds old.
func (c *Client) recentWiring(ctx context.Context, order watch.KeepTap, parts topology.TapParts) (wiring, error) {
	v, queue := order.Topology, order.Queue.Name
	taps := c.tapsIn(v.Name)
	if n := taps.count(); n < minListedTaps || n*queuesPerTap < len(v.Queues) {
		return c.wiring(ctx, v.Name, queue, parts)
	}
	l := &taps.listing
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.askedAt.Before(order.PolledAt) || time.Since(l.at) > listingLifetime {
		askedAt := time.Now()
		var all []topology.Binding
		if err := c.get(ctx, "bindings/"+url.PathEscape(v.Name), &all); errors.Is(err, ErrRefused) || errors.Is(err, ErrTooLarge) {
			return c.wiring(ctx, v.Name, queue, parts)
		} else if err != nil {
			return wiring{}, err
		}
		l.askedAt, l.at, l.inbound = askedAt, time.Now(), map[destination][]topology.Binding{}
		for _, b := range all {
			if to := (destination{b.Destination, !b.ToQueue()}); b.Source != "" {
				l.inbound[to] = append(l.inbound[to], b)
			}
		}
	}
	return readWiring(queue, parts, func(to destination) ([]topology.Binding, error) { return l.inbound[to], nil })
}
