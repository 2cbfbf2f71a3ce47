package report

import (
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/monitor"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// Status is the document that inspect prints and the API serves.
type Status struct {
	*monitor.Snapshot
	Queues  []Queue `json:"queues"`
	listing Listing
}

// Queue is one queue of a Status.
type Queue struct {
	monitor.Queue
	// MoreSources is how many are left out of Sources.
	MoreSources int `json:"more_sources,omitzero"`
	// Listed is nil unless messages were asked for.
	Listed []watch.Message `json:"recent,omitzero"`
}

// Listing chooses among the newest dead letters of a queue. The zero Listing asks for none.
type Listing struct {
	Limit int
	// Since, unless it is zero, leaves out older messages and those with no time.
	Since time.Duration
}

// Of returns the chosen messages, newest first. It is never nil.
func (l Listing) Of(q monitor.Queue, now time.Time) []watch.Message {
	listed := []watch.Message{}
	for _, m := range q.Recent {
		if len(listed) < l.Limit && (l.Since == 0 || !m.Time.Before(now.Add(-l.Since))) {
			listed = append(listed, m)
		}
	}
	return listed
}

// NewStatus makes the document from a snapshot.
func NewStatus(s *monitor.Snapshot, listing Listing) Status {
	status := Status{Snapshot: s, Queues: make([]Queue, len(s.Queues)), listing: listing}
	for i, q := range s.Queues {
		status.Queues[i] = Queue{Queue: q, MoreSources: moreSources(s, q)}
		if listing.Limit > 0 && q.Role == topology.DeadLetter {
			status.Queues[i].Listed = listing.Of(q, s.Time)
		}
	}
	return status
}

func moreSources(s *monitor.Snapshot, q monitor.Queue) int {
	// Counting takes a walk over the vhost, which few queues need.
	if listed := len(q.Sources); q.Queue != nil && len(q.Queue.Feeders(listed+1)) > listed {
		return len(Feeders(s.Topology[q.VHost], q.Name)) - listed
	}
	return 0
}

// Feeders lists, by name, every other queue whose dead letters are expected to reach the named one.
func Feeders(v *topology.VHost, name string) (feeders []*topology.Queue) {
	if v == nil {
		return nil
	}
	target := v.Queue(name)
	for _, q := range v.Queues {
		if q != target && q.Route != nil && slices.Contains(q.Route.Possible, target) {
			feeders = append(feeders, q)
		}
	}
	return feeders
}
