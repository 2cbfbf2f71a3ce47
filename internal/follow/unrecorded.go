package follow

import (
	"math"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
)

// A tap with no journal is followed by the one exporter that the broker hands its copies to. Nothing says which
// one that is, so each sends probes until something reaches it.
const (
	standbyAfterTicks = 2
	probeEveryTicks   = 5
)

// Handed takes the records that the relay has made of a tap with no journal. It returns whether to send the probe again.
func (f *Follower) Handed(lines string) (probeAgain bool) {
	records := tap.Records(lines)
	// A relay can find a gap before it has been given anything.
	if !f.announced && slices.ContainsFunc(records, func(r tap.Record) bool { return r.Kind != tap.Gap }) {
		f.takeTurn()
	}
	return f.readRecords(records, f.announced, f.announced)
}

func (f *Follower) takeTurn() {
	if !f.begun {
		backlog := f.waiting
		if f.quietTicks >= standbyAfterTicks {
			backlog = math.MaxInt32 // what the other one has left is unknown, and a probe will show where it ends
		}
		f.report(Starting{})
		f.Backlog(backlog)
	}
	f.announced = true
	f.report(Following{})
}

// Quiet comes every few seconds on such a tap, with a fresh count of its inbox. It returns whether to send a probe.
func (f *Follower) Quiet() (probe bool) {
	if f.announced {
		f.report(Following{optional.Of(f.waiting)})
		return false
	}
	if f.quietTicks++; f.quietTicks == standbyAfterTicks {
		f.begun = false
		f.report(Interrupted{explain.Status(status.Standby)})
	}
	return f.quietTicks%probeEveryTicks == 0
}
