package web

import (
	"fmt"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/infer"
	"github.com/dlx-exporter/dlx-exporter/internal/report"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// findings are the faults of some queues.
type findings struct {
	Problems, Accepted []topology.Problem
	Pending            []snapshot.Count
	Loops              []infer.Loop
	// Listed says when the routes behind the problems were looked at.
	Listed string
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
	f.Listed = listed(s, f.Problems)
	for _, held := range s.Pending {
		if concerns(held.VHost, held.Name) {
			f.Pending = append(f.Pending, held)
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
	return len(f.Problems)+len(f.Accepted)+len(f.Pending)+len(f.Loops) > 0
}

func listed(s *snapshot.Snapshot, problems []topology.Problem) string {
	var oldest time.Time
	for _, p := range problems {
		if at := s.ListedAt[p.VHost]; oldest.IsZero() || at.Before(oldest) {
			oldest = at
		}
	}
	if oldest.IsZero() {
		return ""
	}
	next := "is due"
	if wait := oldest.Add(s.TopologyInterval).Sub(s.Time); wait >= time.Second {
		next = "comes in about " + report.Duration(wait.Seconds())
	}
	return fmt.Sprintf("The routes were last looked at %s ago. A fix shows after the next look, which %s.", report.Age(s.Time, oldest), next)
}
