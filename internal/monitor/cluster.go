package monitor

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/schedule"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// recoveryPolls is how many polls must pass after an alarm before a tap that gave way comes back.
const recoveryPolls = 4

// cluster is what the taps are told of the broker.
type cluster struct {
	tap.Cluster
	asking bool
	// pollsSinceAlarm is how many have found none.
	pollsSinceAlarm int
}

// pollHealth is no part of a round, since it waits for every node.
func (r *runner) pollHealth() {
	if r.mode != watch.Continuous || !r.config.UsesTaps() || r.cluster.asking {
		return
	}
	r.cluster.asking = true
	r.submit(schedule.Request, job{work: func(ctx context.Context, client Broker) func() {
		found, err := client.Health(ctx)
		return func() {
			c := &r.cluster
			c.asking = false
			if err != nil {
				r.errors[snapshot.StageTap]++
				if r.said.Changed("health", watch.RootCause(err)) {
					r.log.Warn("Cannot ask for the broker's alarms and nodes", "err", err)
				}
				found.Alarm = found.Alarm || c.Alarm
				found.Nodes = c.Nodes
				found.Running = c.Running
			}
			if found.Alarm {
				c.pollsSinceAlarm = 0
			} else {
				c.pollsSinceAlarm++
			}
			found.Recovering = !found.Alarm && (c.Alarm || c.Recovering) && c.pollsSinceAlarm <= recoveryPolls
			found.Full = c.Full
			r.setCluster(found)
		}
	}})
}

func (r *runner) setCluster(now tap.Cluster) {
	before := r.cluster.Cluster
	if reflect.DeepEqual(before, now) {
		return
	}
	r.cluster.Cluster = now
	for _, v := range r.vhosts {
		if before.Nodes != nil && (!slices.Equal(before.Nodes, now.Nodes) || !slices.Equal(before.Running, now.Running)) {
			v.loadedAt = time.Time{}
		}
		for _, q := range v.queues {
			r.step(q, watch.ClusterChanged{Cluster: now})
		}
	}
}

// makeRoom removes the newest taps, and allows no new one until a reload.
func (r *runner) makeRoom(crowding tap.Crowding) {
	full := r.cluster.Cluster
	if full.Full != (status.Status{}) {
		return
	}
	var tapped []*queue
	declaredAt := map[*queue]time.Time{}
	for _, name := range slices.Sorted(maps.Keys(r.vhosts)) {
		for _, q := range r.vhosts[name].queues {
			if bound, at := q.machine.Tapped(); bound {
				tapped = append(tapped, q)
				declaredAt[q] = at
			}
		}
	}
	slices.SortStableFunc(tapped, func(a, b *queue) int { return declaredAt[b].Compare(declaredAt[a]) })
	full.Full = crowding.Why
	r.setCluster(full)
	for _, q := range tapped[:min(len(tapped), crowding.Taps)] {
		r.step(q, watch.GiveWay{})
	}
}
