package monitor

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// The limits on queues with series of their own, in each vhost.
const (
	maxDeadLetterQueues = 5000
	maxOtherQueues      = 500
	maxShortLivedQueues = 50 // fewer, since each new name is a new series
)

const (
	// zeroSeriesBudget is shared among a vhost's queues for counters that are created at zero.
	zeroSeriesBudget = 10_000
	minZeroSeries    = 20
)

// recovery is how long after an outage a broker may still leave queues out of its list.
const recovery = time.Minute

// adopt carries each queue's machine over to a new topology.
func (r *runner) adopt(v *vhost, loaded *topology.VHost) {
	before := v.topology
	r.logNewProblems(before, loaded)
	// The user may have been let in only later. What died long before that is a backlog.
	isNew := time.Since(v.createdAt) < count.Lately
	v.createdAt = time.Time{}
	previous := make(map[string]*queue, len(v.queues))
	for _, q := range v.queues {
		previous[q.Name] = q
	}
	v.topology = loaded
	v.queues = nil
	var watched map[*topology.Queue]bool
	watched, v.omitted = r.chooseWatched(loaded)
	taps := 0
	for q := range watched {
		if q != nil && r.config.For(v.name, q.Name).WantsTap(q) {
			taps++
		}
	}
	for _, described := range loaded.Queues {
		sideChecked := r.only == "" && described.Role != topology.Ignore && (described.AtLeastOnce() || described.CanTurnAway() || described.DelayedRetry)
		if !watched[described] && !sideChecked {
			continue
		}
		q := previous[described.Name]
		delete(previous, described.Name)
		if q == nil {
			q = &queue{vhost: v, machine: watch.New(r.mode)}
		}
		q.Queue = described
		q.watched = watched[described]
		v.queues = append(v.queues, q)
		rule := r.config.ForQueue(described)
		if r.mode == watch.OneLook {
			rule.Tap.Enabled = q.Role == topology.DeadLetter && loaded.HasTap(described)
		}
		r.step(q, watch.Described{
			Topology: loaded, Queue: described, Rule: rule, Broker: r.info, Counters: r.inference.counters, Watched: q.watched, Taps: taps,
			ZeroSeries: max(minZeroSeries, zeroSeriesBudget/max(1, len(watched))),
			Born:       v.listed && before.Queue(q.Name) == nil || isNew, Cluster: r.cluster.Cluster,
		})
	}
	for _, q := range previous {
		q.retire()
		v.lostQueueAt = time.Now()
	}
	v.watched = len(watched)
	v.filter = v.newFilter()
	// A broker that was down at the very start counts as recovering too.
	v.listed = time.Since(r.lastOutage) > recovery
	if r.mode == watch.Continuous {
		v.managesTaps = v.managesTaps || r.config.UsesTaps()
		r.findStrayTaps(v, watched)
	}
}

func (r *runner) logNewProblems(before, loaded *topology.VHost) {
	known := map[topology.Problem]bool{}
	if before != nil {
		for _, p := range before.Problems(nil) {
			known[p] = true
		}
	}
	open, _ := r.config.SplitProblems(loaded.Problems(nil))
	for _, p := range open {
		if p.Severity == topology.Loss && !known[p] {
			r.log.Warn("Dead letters are being lost", "vhost", p.VHost, "queue", p.Queue, "problem", p.Kind, "detail", p.Detail)
		}
	}
}

func (r *runner) chooseWatched(v *topology.VHost) (watched map[*topology.Queue]bool, omitted int) {
	if r.only != "" {
		return map[*topology.Queue]bool{v.Queue(r.only): true}, 0
	}
	watched = map[*topology.Queue]bool{}
	deadLetter := maxDeadLetterQueues
	others := maxOtherQueues
	shortLived := maxShortLivedQueues
	for _, q := range v.Queues {
		room := &others
		switch {
		case !q.Role.Watched():
			continue
		case q.Role == topology.DeadLetter:
			room = &deadLetter
		case q.ShortLived():
			room = &shortLived
		}
		if *room == 0 {
			omitted++
			continue
		}
		*room--
		watched[q] = true
	}
	return watched, omitted
}
