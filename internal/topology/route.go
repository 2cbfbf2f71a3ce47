package topology

import (
	"cmp"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// Route is where the broker sends a dead letter, given an exchange and perhaps a key.
type Route struct {
	// Certain queues get every message. Possible includes them, and those that get some.
	Certain, Possible []*Queue
	// Open means that messages may also go somewhere that cannot be named.
	Open            bool
	ExchangeMissing bool

	// delayed means that a delayed-message exchange is on the way.
	delayed bool
}

// Lost reports whether no message can arrive anywhere.
func (r *Route) Lost() bool { return len(r.Possible) == 0 && !r.Open }

// LeadsOn reports whether the queue's dead letters may reach another queue.
func (q *Queue) LeadsOn() bool {
	return q.Route != nil && (q.Route.Open || slices.ContainsFunc(q.Route.Possible, func(t *Queue) bool { return t != q }))
}

// flow is a set of sources that feed the same targets. Sharing it keeps a shared exchange from
// costing sources times targets.
type flow struct {
	sources, targets []*Queue
	// firm is false for targets that only an unusual routing key would reach.
	firm bool
	// repeats means that a message may fail more than once in one of the sources.
	repeats bool
}

func (v *VHost) route(exchangeName string, key optional.Value[string]) *Route {
	if exchangeName == "" {
		if q := v.queues[key.V]; key.Known && q != nil {
			return &Route{Certain: []*Queue{q}, Possible: []*Queue{q}}
		}
		return &Route{Open: !key.Known}
	}
	first := v.exchanges[exchangeName]
	if first == nil {
		return &Route{ExchangeMissing: true}
	}

	route := &Route{}
	reached := map[destination]bool{} // true where every message gets there
	var visit func(to destination, surely bool)
	visit = func(to destination, surely bool) {
		if was, seen := reached[to]; seen && (was || !surely) {
			return
		}
		reached[to] = surely
		x := to.exchange
		if x == nil {
			route.Open = route.Open || to.queue == nil
			return
		}
		route.delayed = route.delayed || x.declaredType == DelayedExchange
		route.Open = route.Open || !standardType(x.routesAs)
		certain, possible := x.match(key)
		for _, next := range certain {
			visit(next, surely)
		}
		for _, next := range possible {
			visit(next, false)
		}
		if len(certain) > 0 {
			return
		}
		route.Open = route.Open || x.open || x.alternate == optional.Of("")
		if alternate := v.exchanges[x.alternate.V]; alternate != nil {
			visit(destination{exchange: alternate}, surely && len(possible) == 0 && standardType(x.routesAs) && !x.open)
		}
	}
	visit(destination{exchange: first}, true)

	for to, surely := range reached {
		if to.queue != nil {
			route.Possible = append(route.Possible, to.queue)
			if surely {
				route.Certain = append(route.Certain, to.queue)
			}
		}
	}
	slices.SortFunc(route.Certain, byName)
	slices.SortFunc(route.Possible, byName)
	return route
}

func byName(a, b *Queue) int { return cmp.Compare(a.Name, b.Name) }

// includes searches a list that is sorted by name.
func includes(queues []*Queue, q *Queue) bool {
	_, found := slices.BinarySearchFunc(queues, q, byName)
	return found
}

func (v *VHost) traceRoutes(unavailable bool) {
	type address struct {
		exchange string
		key      optional.Value[string]
	}
	routes := map[address]*Route{}
	routeTo := func(a address) *Route {
		switch {
		case routes[a] != nil:
		case unavailable && a.exchange != "":
			routes[a] = &Route{Open: true}
		default:
			routes[a] = v.route(a.exchange, a.key)
		}
		return routes[a]
	}
	type flowKey struct {
		route *Route
		firm  bool
	}
	flows := map[flowKey]*flow{}
	join := func(q *Queue, route *Route, firm bool) {
		f := flows[flowKey{route, firm}]
		if f == nil {
			f = &flow{targets: route.Possible, firm: firm}
			flows[flowKey{route, firm}] = f
			v.flows = append(v.flows, f)
			for _, target := range f.targets {
				target.inflows = append(target.inflows, f)
			}
		}
		f.sources = append(f.sources, q)
	}

	for _, q := range v.Queues {
		if !q.routeIsKnown() {
			continue
		}
		dlx := q.DeadLetterExchange.V
		q.Route = routeTo(address{dlx, q.DeadLetterKey})
		// Without a key of its own a dead letter keeps the one it came with, which the queue's bindings suggest.
		if !q.DeadLetterKey.Known && !q.anyKey && len(q.Route.Possible) > len(q.Route.Certain) {
			keys := q.keys
			if len(keys) == 0 {
				keys = []string{q.Name}
			}
			for _, key := range keys {
				likely := routeTo(address{dlx, optional.Of(key)})
				join(q, likely, true)
				q.Targets = append(q.Targets, likely.Possible...)
			}
			slices.SortFunc(q.Targets, byName)
			q.Targets = slices.Compact(q.Targets)
		}
		narrowed := len(q.Targets) > 0
		join(q, q.Route, !narrowed)
		if !narrowed {
			q.Targets = q.Route.Possible
		}
	}
}

// routeIsKnown is false where a policy in doubt could change the exchange or the key.
func (q *Queue) routeIsKnown() bool {
	pinned := q.arguments.DeadLetterExchange.Known && q.arguments.DeadLetterKey.Known
	return q.DeadLetterExchange.Known && q.Type != Stream && (!q.Incomplete || pinned)
}

// maxLoopSearch bounds the queues visited in search of a loop. Real retry ladders have a few dozen.
const maxLoopSearch = 256

// loopFrom returns the shortest way from q back to q, ending in q, or nil.
func loopFrom(q *Queue, next func(*Queue) []*Queue) []*Queue {
	cameFrom := map[*Queue]*Queue{}
	for frontier := []*Queue{q}; len(frontier) > 0; frontier = frontier[1:] {
		at := frontier[0]
		targets := next(at)
		if includes(targets, q) {
			loop := []*Queue{q}
			for ; at != q; at = cameFrom[at] {
				loop = append(loop, at)
			}
			slices.Reverse(loop)
			return loop
		}
		for _, target := range targets {
			if target.Route != nil && cameFrom[target] == nil && len(cameFrom) < maxLoopSearch {
				cameFrom[target] = at
				frontier = append(frontier, target)
			}
		}
	}
	return nil
}
