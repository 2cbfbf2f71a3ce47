package monitor

import (
	"context"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/depth"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// maxUnwatchedPolls is how many quiet work queues of a vhost a poll asks about.
	maxUnwatchedPolls = 50
	// pollsAfterFailure is how long the plugin or a listing is left alone once it has failed, since the poll had to wait for it.
	pollsAfterFailure = 20

	noBulkDepths = "Cannot get many depths at once, so polls cost the broker more for now"
)

func (m *Monitor) failedLately(at time.Time) bool {
	return time.Since(at) < pollsAfterFailure*m.config.PollInterval
}

// pluginDepths shows which queues have not changed, where that is cheaper than to ask for each.
func (m *Monitor) pluginDepths(ctx context.Context) (depths map[topology.Ref]int64) {
	polled := 0
	var filters []depth.Filter
	for _, v := range m.vhosts {
		filters = append(filters, v.filter)
		polled += min(len(v.queues), v.watched+maxUnwatchedPolls)
	}
	if m.inference.countersStatus.Code != status.OK || !depth.Costs(m.info.Size).PluginPays(polled) || m.failedLately(m.pluginFailedAt) {
		return nil
	}
	wanted := map[topology.Ref]bool{}
	for q := range m.queues {
		wanted[q.Ref()] = true
	}
	ctx, cancel := context.WithTimeout(ctx, max(2*time.Second, m.config.PollInterval/2))
	defer cancel()
	var err error
	if m.request(ctx, m.limits.login, func() { depths, err = m.client.PluginDepths(ctx, wanted, filters) }) && err != nil {
		m.pluginFailedAt = time.Now()
		m.noteError(snapshot.StageDepth, noBulkDepths, err, "from", "plugin")
	}
	return depths
}

// pollQueues gets the figures of the queues that are due, each in the cheapest way.
func (v *vhost) pollQueues(r *round) {
	due, unchanged := v.dueQueues(r)
	listing := v.listingPays(due)
	if listing && time.Since(v.depthsListedAt) < v.filter.Pause() {
		// They wait for the next listing.
		due = slices.DeleteFunc(due, func(q *queue) bool { return v.filter.Covers(q.Name) })
		listing = false
	}
	for _, q := range unchanged {
		if listing && v.filter.Covers(q.Name) {
			due = append(due, q) // it costs no more, and keeps their figures of one age
		} else if q.watched {
			q.repeatFigures()
		}
	}

	listed := map[*queue]depth.Request{}
	for _, q := range due {
		request := q.beginPoll()
		if listing && v.filter.Covers(q.Name) {
			listed[q] = request
		} else {
			v.m.startIn(r, func(ctx context.Context) { q.poll(ctx, request) })
		}
	}
	if len(listed) > 0 {
		v.depthsListedAt = time.Now()
		described := v.topology
		v.m.startIn(r, func(ctx context.Context) { v.list(ctx, r, described, listed) })
	}
}

// dueQueues leaves out those that are busy, and those that this poll has had.
func (v *vhost) dueQueues(r *round) (due, unchanged []*queue) {
	var quiet []*queue
	for _, q := range v.queues {
		messages, known := r.depths[q.Ref()]
		switch {
		case v.outdated || q.polling || !q.depth.PolledAt.Before(r.start):
		case known && q.isUnchanged(messages):
			unchanged = append(unchanged, q)
		case q.watched || q.depth.Pending.V > 0 || q.depth.Delayed > 0 || q.depth.Full(q.Queue):
			due = append(due, q)
		default:
			quiet = append(quiet, q)
		}
	}
	if !v.m.once {
		slices.SortStableFunc(quiet, func(a, b *queue) int { return a.depth.PolledAt.Compare(b.depth.PolledAt) })
		quiet = quiet[:min(len(quiet), maxUnwatchedPolls)]
	}
	return append(due, quiet...), unchanged
}

// isUnchanged reports whether the last figures may serve again, for a queue that has so many messages and none unacknowledged.
func (q *queue) isUnchanged(messages int64) bool {
	if q.watched {
		return q.depth.CanRepeat(time.Now(), messages)
	}
	// Nothing waits in an empty work queue, and it is not full.
	return messages == 0 && q.depth.Messages == depth.Empty && !q.depth.Direct
}

func (v *vhost) listingPays(due []*queue) bool {
	covered := 0
	for _, q := range due {
		if v.filter.Covers(q.Name) {
			covered++
		}
	}
	info := v.m.info
	costs := depth.Costs(info.Size)
	avoided := v.m.failedLately(v.listFailedAt) && costs.CanAskSingly(covered)
	return costs.ListingPays(v.filter, covered) && !info.StatisticsOff && info.LavinMQ == "" && !avoided
}

// list spares each of these polls its first request.
func (v *vhost) list(ctx context.Context, r *round, described *topology.VHost, requests map[*queue]depth.Request) {
	m := v.m
	filter := v.filter
	var figures map[string]depth.Figures
	var err error
	if m.request(ctx, m.limits.request, func() { figures, err = m.client.List(ctx, described, filter) }) && err != nil {
		v.listFailedAt = time.Now()
		m.noteError(snapshot.StageDepth, noBulkDepths, err, "from", "listing")
	}
	for q, request := range requests {
		request.Listed.V, request.Listed.Known = figures[q.Name]
		m.startIn(r, func(ctx context.Context) { q.poll(ctx, request) })
	}
}
