package topology

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// Route is where the broker sends a dead letter. Queues whose dead letters go the same way share one.
type Route struct {
	// Certain queues get every message. Possible includes them, and those that get some. Both are sorted by name.
	Certain, Possible []*Queue
	// Open means that messages may also go somewhere that cannot be named.
	Open            bool
	ExchangeMissing bool

	id int
	// delayed means that a delayed-message exchange is on the way.
	delayed bool
	// transient names an exchange on the way that a restart deletes.
	transient string
	// relays are the possible queues that have a dead-letter route themselves.
	relays []*Queue
}

// Lost reports whether no message can arrive anywhere.
func (r *Route) Lost() bool { return len(r.Possible) == 0 && !r.Open }

// Fixed reports whether every message goes to the same, known queues.
func (r *Route) Fixed() bool { return !r.Open && len(r.Certain) == len(r.Possible) }

// LeadsOn reports whether the queue's dead letters may reach another queue.
func (q *Queue) LeadsOn() bool {
	return q.Route != nil && (q.Route.Open || slices.ContainsFunc(q.Route.Possible, func(t *Queue) bool { return t != q }))
}

// The first freeSteps queues or exchanges of a route cost nothing. Beyond them, all routes of a vhost share maxSteps.
const (
	freeSteps = 64
	maxSteps  = 2_000_000
)

// router follows routes. It builds each distinct one once, or thousands of keys that match one
// wildcard would cost sources times targets.
type router struct {
	vhost *VHost
	// blind means that the exchanges or the bindings could not be listed.
	blind bool
	// partial means that there are more of them, so that a way to nowhere proves nothing.
	partial   bool
	byAddress map[address]*Route
	byWay     map[string]*Route
	routes    int
	steps     int
	behind    map[string]*behind
	keySteps  int
	// unfollowed stands for every route that there were no steps left for.
	unfollowed *Route
}

type address struct {
	exchange string
	key      optional.Value[string]
}

func newRouter(v *VHost, blind, partial bool) *router {
	r := &router{vhost: v, blind: blind, partial: partial, byAddress: map[address]*Route{}, byWay: map[string]*Route{}, behind: map[string]*behind{}}
	r.unfollowed = r.finish(&Route{Open: true})
	return r
}

func (r *router) route(exchangeName string, key optional.Value[string]) *Route {
	a := address{exchangeName, key}
	if r.byAddress[a] == nil {
		r.byAddress[a] = r.follow(a)
	}
	return r.byAddress[a]
}

func (r *router) follow(a address) *Route {
	named, first := r.vhost.queues[a.key.V], r.vhost.exchanges[a.exchange]
	switch {
	case a.exchange == "" && a.key.Known && named != nil:
		return r.finish(&Route{Certain: []*Queue{named}, Possible: []*Queue{named}})
	case a.exchange == "":
		return r.finish(&Route{Open: !a.key.Known})
	case r.blind:
		return r.finish(&Route{Open: true})
	case first == nil:
		return r.finish(&Route{ExchangeMissing: true})
	}
	w := walk{router: r, key: a.key, reached: map[*exchange]bool{}}
	if w.visit(first, true); w.cutShort {
		return r.unfollowed
	}
	return r.build(w.way)
}

// way is a route before its queues are merged: lists of them, each of which gets every message or only some.
type way struct {
	parts         []part
	open, delayed bool
	transient     string
}

type part struct {
	*group
	surely bool
}

func (w way) signature() string {
	bit := map[bool]uint64{true: 1}
	signature := append(binary.AppendUvarint(nil, uint64(len(w.transient))<<2|bit[w.delayed]<<1|bit[w.open]), w.transient...)
	for _, p := range w.parts {
		signature = binary.AppendUvarint(signature, p.id<<1|bit[p.surely])
	}
	return string(signature)
}

// walk takes one routing key through the exchanges.
type walk struct {
	*router
	way
	key      optional.Value[string]
	reached  map[*exchange]bool // true where every message gets there
	cutShort bool
}

func (w *walk) visit(x *exchange, surely bool) {
	if was, seen := w.reached[x]; seen && (was || !surely) {
		return
	}
	w.reached[x] = surely
	if w.cutShort = len(w.reached) > freeSteps && !w.spend(1); w.cutShort {
		return
	}
	if w.delayed = w.delayed || x.declaredType == DelayedExchange; x.transient {
		w.transient = cmp.Or(w.transient, x.name)
	}
	w.open = w.open || !standardType(x.routesAs)
	certain, possible := x.match(w.key)
	for _, g := range certain {
		w.enter(g, surely)
	}
	if possible != nil {
		w.enter(possible, false)
	}
	// A message that is delayed counts as unrouted at first.
	if len(certain) > 0 && x.declaredType != DelayedExchange || w.cutShort {
		return
	}
	w.open = w.open || x.open || x.alternate == optional.Of("")
	if alternate := w.vhost.exchanges[x.alternate.V]; alternate != nil {
		w.visit(alternate, surely && len(certain) == 0 && possible == nil && standardType(x.routesAs) && !x.open)
	}
}

func (w *walk) enter(g *group, surely bool) {
	w.open = w.open || g.unlisted
	if len(g.queues) > 0 {
		w.parts = append(w.parts, part{g, surely})
	}
	for i := 0; i < len(g.exchanges) && !w.cutShort; i++ {
		w.visit(g.exchanges[i], surely)
	}
}

func (r *router) spend(steps int) bool {
	if r.steps+steps > maxSteps {
		r.vhost.tooIntricate = true
		return false
	}
	r.steps += steps
	return true
}

func (r *router) build(w way) *Route {
	signature := w.signature()
	if route := r.byWay[signature]; route != nil {
		return route
	}
	size := 0
	for _, p := range w.parts {
		size += len(p.queues)
	}
	if size > freeSteps && !r.spend(size) {
		return r.unfollowed
	}
	route := &Route{Open: w.open, delayed: w.delayed, transient: w.transient}
	for _, p := range w.parts {
		route.Possible = append(route.Possible, p.queues...)
		if p.surely {
			route.Certain = append(route.Certain, p.queues...)
		}
	}
	r.byWay[signature] = r.finish(route)
	return route
}

// either returns the route of messages that take one of the usual routes, or now and then the rare one, which may be nil.
func (r *router) either(usual []*Route, rare *Route) *Route {
	slices.SortFunc(usual, func(a, b *Route) int { return cmp.Compare(a.id, b.id) })
	usual = slices.Compact(usual)
	all := usual
	if rare != nil && !slices.Contains(usual, rare) {
		all = append(all, rare)
	}
	if len(all) == 1 {
		return all[0]
	}
	signature, size := binary.AppendUvarint([]byte("either"), uint64(len(usual))), 0
	for _, route := range all {
		signature, size = binary.AppendUvarint(signature, uint64(route.id)), size+len(route.Possible)
	}
	if route := r.byWay[string(signature)]; route != nil {
		return route
	}
	if size > freeSteps && !r.spend(size) {
		return r.unfollowed
	}
	merged := &Route{Certain: slices.Clone(usual[0].Certain)}
	for _, route := range usual {
		merged.transient = cmp.Or(merged.transient, route.transient)
	}
	for _, route := range usual[1:] {
		merged.Certain = slices.DeleteFunc(merged.Certain, func(q *Queue) bool { return !includes(route.Certain, q) })
	}
	for _, route := range all {
		merged.Possible = append(merged.Possible, route.Possible...)
		merged.Open, merged.delayed = merged.Open || route.Open, merged.delayed || route.delayed
	}
	r.byWay[string(signature)] = r.finish(merged)
	return merged
}

func (r *router) finish(route *Route) *Route {
	if r.partial && route.Lost() {
		route.Open, route.ExchangeMissing = true, false
	}
	slices.SortFunc(route.Certain, byName)
	slices.SortFunc(route.Possible, byName)
	route.Certain, route.Possible = slices.Compact(route.Certain), slices.Compact(route.Possible)
	for _, q := range route.Possible {
		if q.routeIsKnown() {
			route.relays = append(route.relays, q)
		}
	}
	r.routes++
	route.id = r.routes
	return route
}

func byName(a, b *Queue) int { return cmp.Compare(a.place, b.place) }

// includes searches a list that is sorted by name.
func includes(queues []*Queue, q *Queue) bool {
	_, found := slices.BinarySearchFunc(queues, q, byName)
	return found
}

// perRoute remembers the answers to a question about routes, which thousands of queues may share.
func perRoute[T any](ask func(*Route) T) func(*Route) T {
	answers := map[*Route]T{}
	return func(route *Route) T {
		answer, asked := answers[route]
		if !asked {
			answer = ask(route)
			answers[route] = answer
		}
		return answer
	}
}

// firstTarget returns a search for the first possible queue of a route that passes a test. It gives nil for none.
func firstTarget(test func(*Queue) bool) func(*Route) *Queue {
	return perRoute(func(route *Route) *Queue {
		if i := slices.IndexFunc(route.Possible, test); i >= 0 {
			return route.Possible[i]
		}
		return nil
	})
}
