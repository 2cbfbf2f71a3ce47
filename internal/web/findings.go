package web

import (
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/infer"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// findings are the faults of some queues.
type findings struct {
	Problems, Accepted []topology.Problem
	Pending            []snapshot.Count
	// Estimates are the lost messages, and the count-maxed ones that nobody has seen.
	Estimates []estimate
	Loops     []infer.Loop
}

type estimate struct {
	infer.Burst
	Now time.Time
}

// Ongoing reports whether it still raises an alert.
func (e estimate) Ongoing() bool { return e.Now.Sub(e.Last) <= infer.Span }

func findingsAbout(s *snapshot.Snapshot, concerns func(vhost, queue string) bool) (f findings) {
	among := func(problems []topology.Problem) (chosen []topology.Problem) {
		for _, p := range problems {
			if concerns(p.VHost, p.Queue) {
				chosen = append(chosen, p)
			}
		}
		return chosen
	}
	f.Problems, f.Accepted = among(s.Problems), among(s.Accepted)
	for _, held := range s.Pending {
		if concerns(held.VHost, held.Name) {
			f.Pending = append(f.Pending, held)
		}
	}
	for _, b := range slices.Concat(s.Lost, s.Inferred) {
		if (b.Lost || b.Reason == death.DeliveryLimit) && (concerns(b.VHost, b.Queue) || concerns(b.VHost, b.Source)) {
			f.Estimates = append(f.Estimates, estimate{b, s.Time})
		}
	}
	for _, loop := range s.Loops {
		if concerns(loop.VHost, loop.Queue) {
			f.Loops = append(f.Loops, loop)
		}
	}
	return f
}

// Any reports whether there is something to show.
func (f findings) Any() bool {
	return len(f.Problems)+len(f.Accepted)+len(f.Pending)+len(f.Estimates)+len(f.Loops) > 0
}
