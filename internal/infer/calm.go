package infer

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// calmPace spaces out the looks at a calm broker by the number of its queues, as their cost grows. It passes
// over no poll up to 1,300 queues, and three of four from 5,000.
const calmPace = 11 * time.Millisecond

// Calm reports whether a look can be left out, provided that the broker has redelivered nothing since the last.
func (e *Engine) Calm(now time.Time, w World) bool {
	// Deliveries that leave no statistics would hide their redeliveries.
	active := now.Sub(e.survey.movedAt) < patience || now.Sub(e.tally.foreignAt) < Span
	if active || e.status.Code != status.OK || !e.uncountedSince.IsZero() || now.Sub(e.began) >= min(idlePause, time.Duration(w.size())*calmPace) {
		return false
	}
	for _, d := range e.classes {
		if d.between(now.Add(-patience), now) > 0 {
			return false
		}
	}
	for _, v := range w.VHosts {
		if len(v.Losses) > 0 {
			return false
		}
		for _, dlq := range v.DLQs {
			if now.Sub(dlq.ArrivedAt) < patience {
				return false
			}
		}
	}
	return true
}
