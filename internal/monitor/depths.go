package monitor

import (
	"context"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/infer"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/schedule"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// maxSideChecks is how many quiet work queues a poll asks about for pending dead letters, delayed retries or a full queue.
const maxSideChecks = 50

// pausedSince reports whether a glance or a listing that failed then is still left alone. The poll has had to wait for it.
func (r *runner) pausedSince(failure time.Time) bool {
	const polls = 20
	return time.Since(failure) < polls*r.config.PollInterval
}

// glance learns from the Prometheus plugin which queues have not changed, where that is cheaper than to ask for each.
func (r *runner) glance(current *round, then func()) {
	polled := 0
	for _, v := range r.vhosts {
		polled += min(len(v.queues), v.watched+maxSideChecks)
	}
	if r.inference.counters != status.OK || !r.info.Size.Glances(polled) || r.pausedSince(r.glanceFailedAt) {
		then()
		return
	}
	queues := map[infer.Key]bool{}
	for _, v := range r.vhosts {
		for _, q := range v.queues {
			queues[q.key()] = true
		}
	}
	current.open++
	patience := max(2*time.Second, r.config.PollInterval/2)
	r.submit(schedule.Login, job{work: func(ctx context.Context, client Broker) func() {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		depths, err := client.Glance(ctx, queues)
		return func() {
			defer r.answered(current)
			if err != nil {
				r.glanceFailedAt = time.Now()
				r.noteShortcut("glance", err)
			}
			current.glanced = depths
			then()
		}
	}})
}

func (q *queue) key() infer.Key { return infer.Key{VHost: q.VHost, Name: q.Name} }

func (r *runner) noteShortcut(which string, err error) {
	if r.errors[snapshot.StageDepth]++; r.said.Changed(which, watch.RootCause(err)) {
		r.log.Warn("Cannot get many depths at once, so polls cost the broker more for now", "err", err)
	}
}

// pollQueues polls the queues that are not busy and have not been polled in this round.
func (r *runner) pollQueues(v *vhost, current *round) {
	var due, quiet, unchanged []*queue
	for _, q := range v.queues {
		messages, glanced := current.glanced[q.key()]
		switch depth := q.machine.Depth(); {
		case v.outdated || q.round != nil || !q.polledAt.Before(current.start):
		case glanced && q.machine.Stands(time.Now(), messages):
			unchanged = append(unchanged, q)
		case q.watched || depth.Pending.V > 0 || depth.Delayed > 0 || depth.Full(q.Queue):
			due = append(due, q)
		default:
			quiet = append(quiet, q)
		}
	}
	slices.SortStableFunc(quiet, func(a, b *queue) int { return a.polledAt.Compare(b.polledAt) })
	if r.mode == watch.Continuous {
		quiet = quiet[:min(len(quiet), maxSideChecks)]
	}
	due = append(due, quiet...)

	lists, orders := r.worthListing(v, due), map[*queue]watch.Poll{}
	if lists && time.Since(v.depthsListedAt) < v.filter.Rest() {
		lists, due = false, slices.DeleteFunc(due, func(q *queue) bool { return v.filter.Covers(q.Name) })
	}
	for _, q := range unchanged {
		if lists && v.filter.Covers(q.Name) {
			due = append(due, q) // it costs no more, and keeps their figures of one age
		} else if q.watched {
			q.polledAt = time.Now()
			r.step(q, watch.Unchanged{})
		}
	}
	for _, q := range due {
		current.open++
		q.round, q.polledAt, q.stepped = current, time.Now(), true
		for _, effect := range q.machine.Step(q.polledAt, watch.Tick{}) {
			if order, isPoll := effect.(watch.Poll); isPoll && lists && v.filter.Covers(q.Name) {
				orders[q] = order
			} else {
				r.carryOut(q, effect)
			}
		}
	}
	if len(orders) > 0 {
		r.list(v, orders)
	}
}

func (r *runner) worthListing(v *vhost, due []*queue) bool {
	covered := 0
	for _, q := range due {
		if v.filter.Covers(q.Name) {
			covered++
		}
	}
	paused := r.pausedSince(v.listFailedAt) && r.info.Size.Bears(covered)
	return r.info.Size.Lists(v.filter, covered) && !r.info.StatisticsOff && r.info.LavinMQ == "" && !paused
}

func (v *vhost) newFilter() schedule.Filter {
	var watched []string
	for _, q := range v.queues {
		if q.watched {
			watched = append(watched, q.Name)
		}
	}
	all := make([]string, len(v.topology.Queues))
	for i, q := range v.topology.Queues {
		all[i] = q.Name
	}
	return schedule.NewFilter(watched, all)
}

// list spares each of these polls its first request.
func (r *runner) list(v *vhost, orders map[*queue]watch.Poll) {
	described, filter := v.topology, v.filter
	v.depthsListedAt = time.Now()
	r.submit(schedule.Request, job{work: func(ctx context.Context, client Broker) func() {
		depths, err := client.List(ctx, described, filter)
		return func() {
			if err != nil {
				v.listFailedAt = time.Now()
				r.noteShortcut("listing", err)
			}
			for q, order := range orders {
				depth, listed := depths[q.Name]
				order.Listed = optional.Value[watch.Depth]{V: depth, Known: listed}
				r.pollQueue(q, order)
			}
		}
	}})
}

func (r *runner) pollQueue(q *queue, order watch.Poll) {
	kind := schedule.Request
	if q.slow {
		kind = schedule.SlowRequest
	}
	r.submit(kind, job{work: func(ctx context.Context, client Broker) func() {
		start := time.Now()
		polled := client.Poll(ctx, order)
		slow := time.Since(start) >= schedule.Patience
		return func() {
			waiting := q.round
			q.round, q.slow = nil, slow
			r.step(q, polled)
			r.answered(waiting)
		}
	}})
}
