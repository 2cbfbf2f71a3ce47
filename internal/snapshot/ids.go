package snapshot

import (
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
)

// WithoutIDs returns a copy that has no id, trace or header of any message, and by which none can be recognised.
func (s *Snapshot) WithoutIDs() *Snapshot {
	copied := *s
	if s.LastUp != nil {
		copied.LastUp = s.LastUp.WithoutIDs()
	}
	copied.Queues = slices.Clone(s.Queues)
	for i := range copied.Queues {
		q := &copied.Queues[i]
		q.Recent = withoutIDs(q.Recent)
		q.Earlier = withoutIDs(q.Earlier)
		q.Index = nil
		q.Records = q.Records.WithoutIDs()
	}
	return &copied
}

func withoutIDs(messages []Message) []Message {
	copied := slices.Clone(messages)
	var details *death.Details
	for i, m := range copied {
		// Neighbours are mostly of one type, so they share what is left of their details.
		if details == nil || details.Type != m.Type || details.AppID != m.AppID {
			details = m.WithoutIDs()
		}
		copied[i].Details = details
	}
	return copied
}
