package tap

import (
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/oldtap"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Destination is a queue or an exchange.
type Destination struct {
	Name     string
	Exchange bool
}

// DestinationOf is where a binding leads.
func DestinationOf(b topology.Binding) Destination { return Destination{b.Destination, !b.ToQueue()} }

// Inbound has bindings by their destination.
type Inbound map[Destination][]topology.Binding

// Destinations are those whose bindings tell how a tap is wired. queue is "" where that is gone. It comes last, so
// that a binding which another exporter has just mirrored is not taken for a surplus.
func Destinations(queue string, parts topology.TapParts, hasJournal bool) []Destination {
	all := []Destination{{Name: parts.Guard, Exchange: true}, {Name: parts.Inbox}}
	if hasJournal {
		all = append(all, Destination{Name: oldtap.Journal(parts)})
	}
	if queue != "" {
		all = append(all, Destination{Name: queue})
	}
	return all
}

// Theirs returns the bindings from the user's exchanges, without the implicit one.
func Theirs(bindings []topology.Binding) []topology.Binding {
	return slices.DeleteFunc(slices.Clone(bindings), func(b topology.Binding) bool {
		return b.Source == "" || strings.HasPrefix(b.Source, topology.TapPrefix)
	})
}

// wiring is how a queue and its tap are bound. A binding goes with either of its ends, so it also tells which parts exist.
type wiring struct {
	// These are the bindings from the user's exchanges.
	queue, guard, inbox []topology.Binding
	// leftovers are those that only an earlier release had.
	leftovers []topology.Binding
	// anchored means that the guard is bound to the queue, and plumbed that ~out is to the inbox.
	anchored, plumbed bool
	hasInbox          bool
}

// wiring goes by a journal's bindings only where it is known to be one, and not another queue of that name.
func (in Inbound) wiring(queue string, parts topology.TapParts, hasJournal bool) wiring {
	toInbox := in[Destination{Name: parts.Inbox}]
	toQueues := toInbox
	if hasJournal {
		toQueues = slices.Concat(in[Destination{Name: oldtap.Journal(parts)}], toInbox)
	}
	return wiring{
		queue:     Theirs(in[Destination{Name: queue}]),
		guard:     Theirs(in[Destination{Name: parts.Guard, Exchange: true}]),
		inbox:     Theirs(toInbox),
		leftovers: oldtap.Leftovers(parts, toQueues),
		anchored:  in.has(anchor(parts, queue)),
		plumbed:   in.has(outToInbox(parts)),
		// The broker shows the implicit binding even of a queue that is not there.
		hasInbox: slices.ContainsFunc(toInbox, func(b topology.Binding) bool { return b.Source != "" }),
	}
}

// present reports whether the tap has any part.
func (w wiring) present() bool { return w.hasInbox || w.anchored || len(w.guard) > 0 }

func (in Inbound) has(wanted topology.Binding) bool {
	return covers(in[DestinationOf(wanted)], []topology.Binding{wanted})
}

// route has the bindings that lead towards the inbox, by either way.
func (w wiring) route() []topology.Binding { return slices.Concat(w.guard, w.inbox) }

// received has the bindings whose messages reach it.
func (w wiring) received() []topology.Binding {
	if !w.plumbed {
		return nil
	}
	return w.route()
}

// leadingTo returns the list that a binding to a part of the tap belongs in.
func (w *wiring) leadingTo(b topology.Binding, parts topology.TapParts) *[]topology.Binding {
	switch {
	case len(oldtap.Leftovers(parts, []topology.Binding{b})) > 0:
		return &w.leftovers
	case b.Destination == parts.Guard:
		return &w.guard
	}
	return &w.inbox
}

func (w wiring) sameAs(other wiring) bool {
	same := func(a, b []topology.Binding) bool { return covers(a, b) && covers(b, a) }
	return w.anchored == other.anchored && w.plumbed == other.plumbed && same(w.queue, other.queue) &&
		same(w.guard, other.guard) && same(w.inbox, other.inbox) && same(w.leftovers, other.leftovers)
}

func covers(present, wanted []topology.Binding) bool {
	return len(topology.Without(wanted, present)) == 0
}
