package monitor

import (
	"cmp"
	"context"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/schedule"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

type strayTap struct {
	tap.Stray
	busy, done bool
}

func (r *runner) findStrayTaps(v *vhost, watched map[*topology.Queue]bool) {
	earlier := v.orphanedAt
	v.strayTaps = nil
	v.orphanedAt = map[string]time.Time{}
	for name, owner := range v.topology.TapOwners() {
		if q := v.topology.Queue(owner); watched[q] && r.config.For(v.name, owner).WantsTap(q) {
			continue
		}
		stray := tap.Stray{Tap: tap.Listed(v.topology, name, owner), Orphaned: owner == "" && v.listed}
		if stray.Orphaned {
			v.orphanedAt[name] = cmp.Or(earlier[name], time.Now())
			stray.Expired = time.Since(v.orphanedAt[name]) >= r.config.For(v.name, stray.QueueName()).Tap.Expires
		}
		v.strayTaps = append(v.strayTaps, &strayTap{Stray: stray})
	}
}

func (r *runner) pruneStrayTaps(v *vhost) {
	for _, t := range v.strayTaps {
		if !v.managesTaps || t.busy || t.done {
			continue
		}
		t.busy = true
		r.submit(schedule.Request, job{work: func(ctx context.Context, client Broker) func() {
			done, err := client.PruneTap(ctx, t.Stray)
			return func() {
				t.busy = false
				t.done = done
				if err == nil {
					return
				}
				r.errors[snapshot.StageTap]++
				if v.said.Changed("stray taps", watch.RootCause(err)) {
					r.log.Warn("Cannot remove an unused tap, or keep its bindings in step with its queue", "vhost", v.name, "tap", t.Name, "err", err)
				}
			}
		}})
	}
}
