package tap

import (
	"slices"
	"strings"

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
func Destinations(queue string, parts topology.TapParts) []Destination {
	all := []Destination{{parts.Guard, true}, {Name: parts.Inbox}, {Name: parts.Journal}, {Name: queue}}
	return slices.DeleteFunc(all, func(d Destination) bool { return d.Name == "" })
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
	queue, guard, inbox, journal []topology.Binding
	// anchored means that the guard is bound to the queue, and plumbed that the inbox and the journal are to our exchanges.
	anchored, plumbed    bool
	hasInbox, hasJournal bool
}

// wiring takes a tap that has no journal for whole, unless it needs one.
func (in Inbound) wiring(queue string, parts topology.TapParts, needsJournal bool) wiring {
	toInbox, toJournal := in[Destination{Name: parts.Inbox}], in[Destination{Name: parts.Journal}]
	// The broker shows the implicit binding even of a queue that is not there.
	explicit := func(b topology.Binding) bool { return b.Source != "" }
	hasInbox, hasJournal := slices.ContainsFunc(toInbox, explicit), slices.ContainsFunc(toJournal, explicit)
	return wiring{
		queue: Theirs(in[Destination{Name: queue}]), guard: Theirs(in[Destination{parts.Guard, true}]),
		inbox: Theirs(toInbox), journal: Theirs(toJournal), hasInbox: hasInbox, hasJournal: hasJournal,
		anchored: in.has(anchor(parts, queue)), plumbed: in.has(innerBindings(parts, needsJournal || hasJournal)...),
	}
}

// present reports whether the tap has any part.
func (w wiring) present() bool { return w.hasInbox || w.hasJournal || w.anchored || len(w.guard) > 0 }

func (in Inbound) has(wanted ...topology.Binding) bool {
	return !slices.ContainsFunc(wanted, func(b topology.Binding) bool { return !covers(in[DestinationOf(b)], []topology.Binding{b}) })
}

// route has the bindings that lead to the inbox, by either way.
func (w wiring) route() []topology.Binding { return slices.Concat(w.guard, w.inbox) }

// all has every binding that takes the user's messages to a part of the tap.
func (w wiring) all() []topology.Binding { return slices.Concat(w.guard, w.inbox, w.journal) }

// relayed has the bindings whose messages reach the journal as records.
func (w wiring) relayed() []topology.Binding {
	if !w.plumbed {
		return nil
	}
	return w.route()
}

// leadingTo returns the list that a binding to a part of the tap belongs in.
func (w *wiring) leadingTo(b topology.Binding, parts topology.TapParts) *[]topology.Binding {
	switch b.Destination {
	case parts.Guard:
		return &w.guard
	case parts.Inbox:
		return &w.inbox
	}
	return &w.journal
}

func (w wiring) sameAs(other wiring) bool {
	same := func(a, b []topology.Binding) bool { return covers(a, b) && covers(b, a) }
	return w.anchored == other.anchored && w.plumbed == other.plumbed && same(w.queue, other.queue) &&
		same(w.guard, other.guard) && same(w.inbox, other.inbox) && same(w.journal, other.journal)
}

func covers(present, wanted []topology.Binding) bool {
	return len(topology.Without(wanted, present)) == 0
}
