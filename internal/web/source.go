package web

import (
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/infer"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/timeline"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// toll is what one dead-letter queue has of one source's messages.
type toll struct {
	Source string
	DLQ    figures
	// Arriving, Held and Inferred are that source's part of the queue's.
	Arriving []count.Arriving
	Held     []death.Group
	Inferred []infer.Burst
}

// tollsOf covers the queues that a source's route leads to, and any other in which its messages were seen.
func tollsOf(s *snapshot.Snapshot, vhost, source string) (tolls []toll) {
	var targets []*topology.Queue
	if v := s.Topology[vhost]; v != nil && v.Queue(source) != nil && v.Queue(source).Route != nil {
		targets = v.Queue(source).Route.Possible
	}
	for _, q := range s.Queues {
		if q.VHost != vhost || q.Role != topology.DeadLetter {
			continue
		}
		f := figuresOf(q, s)
		t := toll{Source: source, DLQ: f,
			Arriving: only(q.Arriving, func(a count.Arriving) bool { return a.Source == source }),
			Inferred: only(f.Inferred, func(b infer.Burst) bool { return b.Source == source }),
		}
		if q.Sample != nil {
			t.Held = only(q.Sample.Groups, func(g death.Group) bool { return g.Source == source })
		}
		if len(t.Arriving)+len(t.Held)+len(t.Inferred) > 0 || slices.ContainsFunc(targets, func(target *topology.Queue) bool { return target.Name == q.Name }) {
			tolls = append(tolls, t)
		}
	}
	return tolls
}

func only[T any](all []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !wanted(item) })
}

// pointsOf adds up one source's arrivals. The depths are the queues' and not the source's, so they are left out.
func pointsOf(tolls []toll, source string) []timeline.Point {
	minutes := map[time.Time]timeline.Point{}
	for _, t := range tolls {
		for p := range t.DLQ.Timeline.Points() {
			own := only(p.Arrivals, func(a timeline.Arrivals) bool { return a.Source == source })
			minutes[p.Time] = timeline.Point{Time: p.Time, Arrivals: append(own, minutes[p.Time].Arrivals...)}
		}
	}
	return slices.SortedFunc(maps.Values(minutes), func(a, b timeline.Point) int { return a.Time.Compare(b.Time) })
}
