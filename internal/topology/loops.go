package topology

import (
	"cmp"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// maxLoopSearch bounds the steps of a search for a loop. Real retry ladders take a few dozen.
const maxLoopSearch = 512

// firstOnLoop returns the first queue on the shortest way by which dead letters of q can come back to it, or nil.
func firstOnLoop(q *Queue) *Queue {
	type step struct{ at, first *Queue }
	seen, steps := map[*Queue]bool{}, 0
	for frontier := []step{{at: q}}; len(frontier) > 0; frontier = frontier[1:] {
		s := frontier[0]
		relays := onward(s.at).relays
		if includes(relays, q) {
			return s.first
		}
		for i := 0; i < len(relays) && steps < maxLoopSearch; i, steps = i+1, steps+1 {
			if next := relays[i]; !seen[next] {
				seen[next] = true
				frontier = append(frontier, step{next, cmp.Or(s.first, next)})
			}
		}
	}
	return nil
}

// circle is what becomes of dead letters that nobody touches, as they expire from queue to queue.
type circle struct {
	// queues is a way back to the first queue, and ends in it. The broker drops a message there.
	queues []*Queue
	// escapes means that a message may come to rest in some queue.
	escapes bool
}

// circleFrom follows the dead letters of q by each key that enters it.
func (r *router) circleFrom(q *Queue) (all circle) {
	if len(q.Route.relays) == 0 {
		return circle{escapes: !q.Route.Lost()}
	}
	if q.DeadLetterKey.Known {
		return r.circleByKey(q, q.DeadLetterKey)
	}
	var keys []optional.Value[string]
	for _, key := range q.keys {
		keys = append(keys, optional.Of(key))
	}
	for _, k := range q.KeyRoutes {
		if k.Pattern != "" {
			keys = append(keys, optional.Of(k.Key))
		}
	}
	// The examples stand for all keys only as far as the first queue.
	if q.anyKey || len(q.patterns) > 0 {
		keys = append(keys, optional.Value[string]{})
	}
	for _, key := range keys {
		one := r.circleByKey(q, key)
		if all.escapes = all.escapes || one.escapes; all.queues == nil {
			all.queues = one.queues
		}
	}
	all.escapes = all.escapes || all.queues != nil && r.circleByKey(q, optional.Of(q.Name)).escapes
	return all
}

// circleByKey gives no circle where a copy of the message escapes.
func (r *router) circleByKey(q *Queue, key optional.Value[string]) (found circle) {
	type position struct {
		queue  *Queue
		key    optional.Value[string]
		surely bool
	}
	type step struct {
		position
		before *step
	}
	seen, steps := map[position]bool{}, 0
	for frontier := []*step{{position: position{q, key, true}}}; len(frontier) > 0; frontier = frontier[1:] {
		s := frontier[0]
		key := s.queue.DeadLetterKey.Or(s.key)
		route := r.route(s.queue.DeadLetterExchange.V, key)
		if steps += len(route.Possible); steps > maxLoopSearch || route.Open {
			return circle{escapes: true}
		}
		for _, target := range route.Possible {
			switch next := (position{target, key, s.surely && includes(route.Certain, target)}); {
			case target == q && next.surely && found.queues == nil:
				found.queues = []*Queue{q}
				for at := s; at.before != nil; at = at.before {
					found.queues = append(found.queues, at.queue)
				}
				slices.Reverse(found.queues)
			case target == q || seen[next]:
			case !target.TTL.Known || target.Route == nil:
				return circle{escapes: true}
			default:
				seen[next] = true
				frontier = append(frontier, &step{next, s})
			}
		}
	}
	return found
}

// feedsItself reports whether dead letters of q can return to it with no client's doing. The broker then drops them
// for q alone. A delay queue's messages have come from the next queue on its loop, and so are dropped there.
func (q *Queue) feedsItself() bool {
	automatic := func(q *Queue) bool { return q.Route != nil && (q.TTL.Known || q.Limited()) }
	if q.Route != nil && includes(q.Route.Possible, q) {
		return true
	}
	seen, steps := map[*Queue]bool{}, 0
	for frontier := []*Queue{q}; q.Role != Delay && automatic(q) && len(frontier) > 0; frontier = frontier[1:] {
		relays := frontier[0].Route.relays
		if includes(relays, q) {
			return true
		}
		for i := 0; i < len(relays) && steps < maxLoopSearch; i, steps = i+1, steps+1 {
			if next := relays[i]; !seen[next] && automatic(next) {
				seen[next], frontier = true, append(frontier, next)
			}
		}
	}
	return false
}
