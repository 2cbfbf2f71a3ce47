package infer

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/rules"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// World is what the exporter knows of the broker at one look.
type World struct {
	VHosts map[string]VHost
	Rules  *rules.Set
	// Whole means that the broker has no other vhosts.
	Whole bool
}

// VHost is one that is watched.
type VHost struct {
	*topology.VHost
	ListedAt time.Time
	// Losses has, by queue, the kinds of its problems that lose messages.
	Losses map[string][]string
	DLQs   map[string]DLQ
}

// DLQ is how a dead-letter queue is observed.
type DLQ struct {
	Sight Sight
	// Seen is nil where nothing is counted.
	Seen      *death.Arrivals
	ArrivedAt time.Time
	// Suspicious means that it has had arrivals of unknown cause lately, or has consumers that could hide some.
	Suspicious bool
}

// Sight is for how many of a queue's arrivals the cause can be seen.
type Sight int

// The sights.
const (
	SeesNone Sight = iota
	SeesSome
	SeesAll
)

func (w World) queues() iter.Seq[*topology.Queue] {
	return func(yield func(*topology.Queue) bool) {
		for _, name := range slices.Sorted(maps.Keys(w.VHosts)) {
			for _, q := range w.VHosts[name].Queues {
				if !yield(q) {
					return
				}
			}
		}
	}
}

func (w World) queue(key Key) *topology.Queue {
	if v, watched := w.VHosts[key.VHost]; watched {
		return v.Queue(key.Name)
	}
	return nil
}

func (w World) size() (queues int) {
	for _, v := range w.VHosts {
		queues += len(v.Queues)
	}
	return queues
}

func (w World) limit(q *topology.Queue) (limit int64, has bool) {
	l := w.VHosts[q.VHost].DeliveryLimit(q)
	return l.V, l.Known
}

func (w World) infers(q *topology.Queue) bool {
	return q.Role != topology.Ignore && w.Rules.For(q.VHost, q.Name).Inference.Enabled
}

// classOf is where the broker counts a death in the queue.
func classOf(q *topology.Queue, reason death.Reason) Class {
	class := Class{reason, q.Type, AtMostOnce}
	switch {
	case q.AtLeastOnce():
		class.Strategy = AtLeastOnce
	case q.Route != nil && q.Route.ExchangeMissing, !q.DeadLetterExchange.Known && !q.Incomplete:
		class.Strategy = Disabled
	}
	return class
}

// members lists the queues in which a death of the class can happen.
func (w World) members(class Class) (members []*topology.Queue) {
	for q := range w.queues() {
		if classOf(q, class.Reason) != class || class.Reason == death.MaxLen && !q.Limited() {
			continue
		}
		if _, limited := w.limit(q); limited || q.Incomplete || class.Reason != death.DeliveryLimit {
			members = append(members, q)
		}
	}
	return members
}

// outcome is what becomes of a dead letter.
type outcome int

const (
	// harmless is for one that goes on to be retried, is dropped on purpose, or is none of the exporter's business.
	harmless outcome = iota
	arrives
	lost
)

// fate is an outcome with its place. The dlq of one that arrives may be unknown.
type fate struct {
	outcome outcome
	dlq     *topology.Queue
}

func (w World) fate(q *topology.Queue, reason death.Reason) fate {
	v := w.VHosts[q.VHost]
	problem := ""
	for _, kind := range v.Losses[q.Name] {
		if kind != "cycle" || reason == death.Expired {
			problem = kind
		}
	}
	if problem == "" && !q.DeadLetterExchange.Known && !q.Incomplete {
		if problem = "limit_without_dlx"; reason != death.DeliveryLimit {
			return fate{}
		}
	}
	switch {
	case !w.infers(q):
		return fate{}
	case problem != "":
		return w.lossUnlessAccepted(q, problem)
	case q.Route == nil:
		return fate{outcome: arrives}
	}
	certain := v.dlqsAmong(q.Route.Certain, q)
	possible := v.dlqsAmong(q.Route.Possible, q)
	switch {
	case len(certain) > 0:
		// A copy in a second queue is the same death.
		return w.arrival(slices.MaxFunc(certain, func(a, b *topology.Queue) int { return cmp.Compare(v.DLQs[a.Name].Sight, v.DLQs[b.Name].Sight) }))
	case len(possible) == 1 && !q.Route.Open:
		return w.arrival(possible[0])
	case len(possible) > 0 || len(q.Route.Certain) == 0 && (q.Route.Open || q.Route.Lost()):
		return fate{outcome: arrives}
	}
	return fate{}
}

func (w World) arrival(dlq *topology.Queue) fate {
	if !w.infers(dlq) {
		return fate{}
	}
	return fate{arrives, dlq}
}

func (w World) lossUnlessAccepted(q *topology.Queue, problem string) fate {
	if _, accepted := w.Rules.SplitProblems([]topology.Problem{{VHost: q.VHost, Queue: q.Name, Kind: problem}}); len(accepted) > 0 {
		return fate{}
	}
	return fate{outcome: lost}
}

// maxTargets bounds the work on a route that has many.
const maxTargets = 8

func (v VHost) dlqsAmong(targets []*topology.Queue, source *topology.Queue) (dlqs []*topology.Queue) {
	for i := 0; i < len(targets) && len(dlqs) < maxTargets; i++ {
		if t := targets[i]; t != source && (t.Role == topology.DeadLetter || t.Role == topology.Unclear) {
			dlqs = append(dlqs, t)
		}
	}
	return dlqs
}

// unsureTargets returns where a queue's dead letters may go, if some of them may go nowhere.
func unsureTargets(q *topology.Queue) []*topology.Queue {
	if r := q.Route; r != nil && len(r.Certain) == 0 && !r.Open && len(r.Possible) <= maxTargets && !q.AtLeastOnce() {
		return r.Possible
	}
	return nil
}

// mayLose reports whether a death in the queue can be a loss.
func (w World) mayLose(q *topology.Queue, reason death.Reason) bool {
	f := w.fate(q, reason)
	return f.outcome == lost || f.outcome == arrives && len(unsureTargets(q)) > 0
}

func (w World) observed(dlq *topology.Queue) DLQ {
	if dlq == nil {
		return DLQ{}
	}
	return w.VHosts[dlq.VHost].DLQs[dlq.Name]
}
