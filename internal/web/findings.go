package web

import (
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// findings are the faults of some queues.
type findings struct {
	Problems, Accepted []topology.Problem
	Pending            []snapshot.Count
}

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
	return f
}

// Any reports whether there is something to show.
func (f findings) Any() bool { return len(f.Problems)+len(f.Accepted)+len(f.Pending) > 0 }
