package report

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Status is the document that inspect prints and the API serves.
type Status struct {
	*snapshot.Snapshot
	Queues  []Queue `json:"queues"`
	listing Listing
}

// Queue is one queue of a Status.
type Queue struct {
	snapshot.Queue
	// Listed is nil unless messages were asked for.
	Listed []snapshot.Message `json:"recent,omitzero"`
}

// Listing chooses among the newest dead letters of a queue. The zero Listing asks for none.
type Listing struct {
	Limit int
	// Since, unless it is zero, leaves out older messages and those with no time.
	Since time.Duration
}

// Of returns the chosen messages, newest first. It is never nil.
func (l Listing) Of(q snapshot.Queue, now time.Time) []snapshot.Message {
	listed := []snapshot.Message{}
	for _, m := range q.Recent {
		if len(listed) < l.Limit && (l.Since == 0 || !m.Time.Before(now.Add(-l.Since))) {
			listed = append(listed, m)
		}
	}
	return listed
}

// NewStatus makes the document from a snapshot.
func NewStatus(s *snapshot.Snapshot, listing Listing) Status {
	status := Status{Snapshot: s, Queues: make([]Queue, len(s.Queues)), listing: listing}
	for i, q := range s.Queues {
		status.Queues[i] = Queue{Queue: q}
		if listing.Limit > 0 && q.Role == topology.DeadLetter {
			status.Queues[i].Listed = listing.Of(q, s.Time)
		}
	}
	return status
}
