package infer

import (
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/estimate"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// World is what the rest of the exporter knows of the broker.
type World struct {
	VHosts map[string]VHost
	// Queues has those of all the VHosts.
	Queues  []*topology.Queue
	Watched map[topology.Ref]Watched
	Rules   *config.Set
	// Whole means that the broker has no other vhosts.
	Whole    bool
	problems map[topology.Ref][]topology.Problem
}

// VHost is one that is watched.
type VHost struct {
	*topology.VHost
	ListedAt time.Time
}

// Watched is what the polls show of a dead-letter queue or a delay queue.
type Watched struct {
	Messages, Consumers           int64
	DepthAt, ArrivedAt, DrainedAt time.Time
	// Seen has its counters, if samples, a tap or a stream show the causes of its arrivals.
	Seen *death.Arrivals
}

// NewWorld returns one with no vhosts.
func NewWorld(rules *config.Set) World {
	return World{VHosts: map[string]VHost{}, Watched: map[topology.Ref]Watched{}, Rules: rules, problems: map[topology.Ref][]topology.Problem{}}
}

// Add adds a vhost with its problems, accepted or not.
func (w *World) Add(v *topology.VHost, listedAt time.Time, problems []topology.Problem) {
	w.VHosts[v.Name] = VHost{v, listedAt}
	w.Queues = append(w.Queues, v.Queues...)
	for _, p := range problems {
		key := topology.RefTo(p.VHost, p.Queue)
		w.problems[key] = append(w.problems[key], p)
	}
}

func (w World) queue(vhost, name string) *topology.Queue {
	if v, watched := w.VHosts[vhost]; watched {
		return v.Queue(name)
	}
	return nil
}

// Infers reports whether the configuration lets anything be inferred about a queue.
func (w World) Infers(q *topology.Queue) bool {
	return q.Role != topology.Ignore && w.Rules.For(q.VHost, q.Name).Inference.Enabled
}

func (w World) accepts(q *topology.Queue, problem string) bool {
	_, accepted := w.Rules.SplitProblems([]topology.Problem{{VHost: q.VHost, Queue: q.Name, Kind: problem}})
	return len(accepted) > 0
}

// keeps reports whether what enters a queue stays there, so that its depth tells.
func (w World) keeps(q *topology.Queue) bool {
	watched := w.Watched[q.Ref()]
	return !watched.DepthAt.IsZero() && watched.Consumers == 0 && !q.TTL.Known && !q.Limited()
}

// fate is what becomes of a dead letter. The zero fate is a retry, a drop on purpose, or none of the exporter's business.
type fate struct {
	lost, arrives bool
	// dlq is where it arrives, if that is known. seen means that a sample or a tap may see it there.
	dlq  *topology.Queue
	seen bool
}

func (f fate) matters() bool { return f.lost || f.arrives }

func (w World) fate(q *topology.Queue, reason death.Reason) fate {
	if !w.Infers(q) {
		return fate{}
	}
	for _, p := range w.problems[q.Ref()] {
		if p.Loses(reason) {
			return fate{lost: !w.accepts(q, p.Kind)}
		}
	}
	if q.Route == nil {
		return fate{arrives: q.Incomplete, lost: !q.Incomplete && reason == death.DeliveryLimit && !w.accepts(q, "limit_without_dlx")}
	}
	targets := q.Route.Certain
	if !slices.ContainsFunc(targets, mayBeDLQ) {
		targets = q.Route.Possible
	}
	// The first few are enough of a route that has thousands.
	dlqs := slices.Clone(targets[:min(len(targets), 64)])
	dlqs = slices.DeleteFunc(dlqs, func(target *topology.Queue) bool { return target == q || !mayBeDLQ(target) })
	if len(dlqs) == 0 {
		return fate{arrives: len(q.Route.Certain) == 0 && (q.Route.Open || q.Route.Lost())}
	}
	// A copy in a second queue is the same death, so the queue that sees it counts.
	seenIn := slices.IndexFunc(dlqs, func(dlq *topology.Queue) bool { return w.Watched[dlq.Ref()].Seen != nil })
	dlq := dlqs[max(seenIn, 0)]
	if slices.Contains(q.Route.Certain, dlq) || len(dlqs) == 1 && !q.Route.Open {
		return fate{arrives: w.Infers(dlq), dlq: dlq, seen: seenIn >= 0}
	}
	return fate{arrives: true, seen: seenIn >= 0}
}

func mayBeDLQ(q *topology.Queue) bool {
	return q.Role == topology.DeadLetter || q.Role == topology.Unclear
}

// series is where the deaths of a queue are counted.
func (f fate) series(q *topology.Queue, reason death.Reason) estimate.Series {
	switch {
	case f.lost:
		return estimate.Series{Lost: true, VHost: q.VHost, Queue: q.Name, Reason: reason}
	case f.dlq != nil:
		return estimate.Series{VHost: q.VHost, Queue: f.dlq.Name, Source: q.Name, Reason: reason}
	}
	return estimate.Series{VHost: q.VHost, Source: q.Name, Reason: reason}
}
