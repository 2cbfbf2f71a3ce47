package topology

import (
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// KeyRoute is the route of the dead letters that entered their queue with one routing key, and keep it.
type KeyRoute struct {
	Key string
	// Pattern is set where the key is only an example of those that enter by a wildcard.
	Pattern string
	// Expected is false for the name of a queue that is filled through its bindings. Anyone could
	// still publish to it by name, through the default exchange.
	Expected bool
	*Route
}

// entrance is what is known of the routing keys with which messages enter a queue.
type entrance struct {
	// keys are sorted. They leave out the queue's name, unless something suggests that it is used.
	keys []string
	// patterns are the wildcards by which it is bound to topic exchanges.
	patterns []string
	// anyKey means that a fanout or a header lets others in too, or a pattern that could not be decided.
	anyKey bool
}

// flow is a set of sources that feed the same targets. Sharing it keeps a shared exchange from
// costing sources times targets.
type flow struct {
	sources []*Queue
	route   *Route
	// firm is false where the targets are merely bound to the sources' exchange, whatever the keys.
	firm bool
	// repeats means that a message may fail more than once in one of the sources.
	repeats bool
}

// routeIsKnown is false where a policy in doubt could change the exchange or the key.
func (q *Queue) routeIsKnown() bool {
	pinned := q.arguments.exchange && q.arguments.key
	return q.DeadLetterExchange.Known && q.Type != Stream && (!q.Incomplete || pinned)
}

// completeEntrances adds to the keys of the bindings the names by which queues are known to be filled.
func (v *VHost) completeEntrances(spec Spec) {
	named := slices.Clone(spec.Shovelled)
	for _, q := range v.Queues {
		if q.Federated {
			named = append(named, q.Name)
		}
		switch {
		case q.DeadLetterExchange != optional.Of(""):
		case q.DeadLetterKey.Known:
			named = append(named, q.DeadLetterKey.V)
		default:
			named = append(named, q.keys...)
		}
	}
	for _, name := range named {
		if q := v.queues[name]; q != nil {
			q.keys = append(q.keys, name)
		}
	}
	for _, q := range v.Queues {
		q.anyKey = q.anyKey || spec.RoutesUnavailable
		if len(q.keys)+len(q.patterns) == 0 && !q.anyKey {
			q.keys = []string{q.Name}
		}
		slices.Sort(q.keys)
		slices.Sort(q.patterns)
		q.keys, q.patterns = slices.Compact(q.keys), slices.Compact(q.patterns)
	}
}

func (v *VHost) traceRoutes(r *router) {
	type flowKey struct {
		route *Route
		firm  bool
	}
	flows := map[flowKey]*flow{}
	join := func(q *Queue, route *Route, firm bool) {
		f := flows[flowKey{route, firm}]
		if f == nil {
			f = &flow{route: route, firm: firm}
			flows[flowKey{route, firm}] = f
			v.flows = append(v.flows, f)
			for _, target := range route.Possible {
				target.inflows = append(target.inflows, f)
			}
		}
		f.sources = append(f.sources, q)
	}

	for _, q := range v.Queues {
		if !q.routeIsKnown() {
			continue
		}
		broad := r.route(q.DeadLetterExchange.V, q.DeadLetterKey)
		q.Route = broad
		if !q.DeadLetterKey.Known && !broad.Fixed() {
			q.traceKeys(r)
		}
		join(q, q.Route, true)
		if q.Route != broad {
			join(q, broad, false)
		}
	}
}

// traceKeys narrows the route of a queue that has no dead-letter routing key: its dead letters keep the one they came with.
func (q *Queue) traceKeys(r *router) {
	var usual []*Route
	for _, key := range q.keys {
		route := r.route(q.DeadLetterExchange.V, optional.Of(key))
		q.KeyRoutes, usual = append(q.KeyRoutes, KeyRoute{key, "", true, route}), append(usual, route)
	}
	for _, pattern := range q.patterns {
		examples := r.keysLike(pattern, q.DeadLetterExchange.V)
		if examples == nil && r.keySteps > maxKeySteps {
			r.vhost.undecided = append(r.vhost.undecided, q.Name)
		}
		q.anyKey = q.anyKey || examples == nil
		for _, key := range examples {
			route := r.route(q.DeadLetterExchange.V, optional.Of(key))
			q.KeyRoutes, usual = append(q.KeyRoutes, KeyRoute{key, pattern, true, route}), append(usual, route)
		}
	}
	var rare *Route
	if !slices.Contains(q.keys, q.Name) {
		route := r.route(q.DeadLetterExchange.V, optional.Of(q.Name))
		q.KeyRoutes = append(q.KeyRoutes, KeyRoute{q.Name, "", false, route})
		if route.Open || slices.ContainsFunc(route.Possible, func(t *Queue) bool { return t != q }) {
			rare = route
		}
	}
	if !q.anyKey {
		q.Route = r.either(usual, rare)
	}
}

// usualRoutes returns the route of each key that is known to be in use, or else the queue's one route.
func (q *Queue) usualRoutes() []*Route {
	routes := []*Route{q.Route}
	for _, k := range q.KeyRoutes {
		if k.Expected {
			routes = append(routes, k.Route)
		}
	}
	return routes
}
