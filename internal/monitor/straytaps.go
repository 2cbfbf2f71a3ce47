package monitor

import (
	"context"

	"github.com/dlx-exporter/dlx-exporter/internal/schedule"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// strayTap is a tap that this exporter does not follow. queue is "" where its queue is gone.
type strayTap struct {
	name, queue string
	busy, done  bool
}

func (r *runner) findStrayTaps(v *vhost, watched map[*topology.Queue]bool) {
	v.strayTaps = nil
	for name, owner := range v.topology.TapOwners() {
		if q := v.topology.Queue(owner); !watched[q] || !r.config.For(v.name, owner).WantsTap(q) {
			v.strayTaps = append(v.strayTaps, &strayTap{name: name, queue: owner})
		}
	}
}

func (r *runner) pruneStrayTaps(v *vhost) {
	for _, t := range v.strayTaps {
		if !v.managesTaps || t.busy || t.done {
			continue
		}
		t.busy = true
		r.submit(schedule.Request, job{work: func(ctx context.Context, client Broker) func() {
			done, err := client.PruneTap(ctx, v.name, t.name, t.queue)
			return func() {
				if t.busy, t.done = false, done; err == nil {
					return
				}
				r.errors[snapshot.StageTap]++
				if v.said.Changed("stray taps", watch.RootCause(err)) {
					r.log.Warn("Cannot keep an unused tap's bindings in step with its queue", "vhost", v.name, "tap", t.name, "err", err)
				}
			}
		}})
	}
}
