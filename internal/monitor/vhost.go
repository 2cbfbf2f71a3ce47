package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// maxSideChecks is how many quiet work queues a poll asks about for pending dead letters or a full queue.
const maxSideChecks = 50

type vhost struct {
	name     string
	topology *topology.VHost
	loading  bool
	loadedAt time.Time
	loadErr  error
	gaps     []error
	// outdated means that the topology was worked out under another configuration.
	outdated bool
	// listed means that a queue which the topology lacks surely did not exist.
	listed bool
	// lostQueueAt is when a listing last lacked a queue that was polled.
	lostQueueAt time.Time
	// managesTaps stays true once set: a tap that is no longer wanted must still follow its queue's unbinding.
	managesTaps bool
	strayTaps   []*strayTap

	queues  []*queue
	omitted int
	said    news
}

func (v *vhost) invisible() bool { return errors.Is(v.loadErr, rabbit.ErrInvisible) }

// failure is nil as long as the topology loads, or any queue answers.
func (v *vhost) failure() error {
	err := v.loadErr
	for _, q := range v.queues {
		failure := q.machine.Failure()
		if failure == nil {
			return nil
		}
		if err == nil || errors.Is(err, watch.ErrNotPolled) {
			err = failure
		}
	}
	return err
}

func (v *vhost) notes() (notes []string) {
	for _, err := range append([]error{cmp.Or(v.loadErr, v.failure())}, v.gaps...) {
		if err != nil && !errors.Is(err, watch.ErrNotPolled) {
			notes = append(notes, err.Error())
		}
	}
	if v.omitted > 0 {
		notes = append(notes, fmt.Sprintf("some queues have no series, because the limits are %d dead-letter queues, %d other lasting ones and %d short-lived ones; give those that do not matter role: ignore",
			maxDeadLetterQueues, maxOtherQueues, maxShortLivedQueues))
	}
	if len(v.strayTaps) > 0 {
		notes = append(notes, "there are taps that this exporter does not follow, and they take up room on the broker; unless another one does, delete them with: dlx-exporter tap remove")
	}
	return notes
}

// hideFigures keeps the figures from before an outage from showing after it.
func (r *runner) hideFigures(v *vhost) {
	v.loadedAt, v.loadErr = time.Time{}, watch.ErrNotPolled
	for _, q := range v.queues {
		r.step(q, watch.ContactLost{})
	}
}

// forget drops a vhost's queues, and with them their series.
func (v *vhost) forget() {
	for _, q := range v.queues {
		q.retire()
	}
	v.topology, v.queues, v.strayTaps, v.omitted, v.listed = nil, nil, nil, 0, false
}

func (r *runner) pollVHost(v *vhost, current *round) {
	// Half a poll early, or jitter would put it off by a whole one.
	if !v.loading && time.Since(v.loadedAt) >= r.config.TopologyInterval-r.config.PollInterval/2 {
		r.loadTopology(v, current)
	}
	r.pollQueues(v, current)
	r.pruneStrayTaps(v)
}

func (r *runner) loadTopology(v *vhost, current *round) {
	v.loading = true
	current.open++
	start, name, roles, before := time.Now(), v.name, r.config.Roles(v.name), v.topology
	r.submit(r.requests, func(ctx context.Context, broker Broker) func() {
		loaded, gaps, err := broker.Topology(ctx, name, roles, before)
		return func() {
			defer r.answered(current)
			if v.loading = false; r.vhosts[name] != v {
				return
			}
			v.loadErr, v.gaps = err, gaps
			switch {
			case v.invisible():
				v.forget()
			case err == nil:
				v.loadedAt, v.outdated = start, false
				r.adopt(v, loaded)
				r.pollQueues(v, current) // those that are new
			case v.outdated:
				r.hideFigures(v) // its queues are not polled meanwhile
				v.loadErr = err
			}
			r.noteLoad(v)
		}
	})
}

func (r *runner) noteLoad(v *vhost) {
	if v.loadErr != nil && !v.invisible() || len(v.gaps) > 0 {
		r.errors[watch.StageTopology]++
	}
	notes := v.notes()
	state := fmt.Sprint(notes)
	if v.loadErr != nil {
		state = watch.RootCause(v.loadErr)
	}
	if v.said.changed("notes", state) {
		for _, note := range notes {
			r.log.Warn("Part of a vhost cannot be seen", "vhost", v.name, "cause", note)
		}
	}
}

// pollQueues polls the queues that are not busy and have not been polled in this round.
func (r *runner) pollQueues(v *vhost, current *round) {
	var due, quiet []*queue
	for _, q := range v.queues {
		switch depth := q.machine.Depth(); {
		case v.outdated || q.round != nil || !q.polledAt.Before(current.start):
		case q.watched || depth.Pending.V > 0 || depth.Full(q.Queue):
			due = append(due, q)
		default:
			quiet = append(quiet, q)
		}
	}
	slices.SortStableFunc(quiet, func(a, b *queue) int { return a.polledAt.Compare(b.polledAt) })
	if r.mode == watch.Continuous {
		quiet = quiet[:min(len(quiet), maxSideChecks)]
	}
	for _, q := range append(due, quiet...) {
		current.open++
		q.round, q.polledAt = current, time.Now()
		r.step(q, watch.Tick{})
	}
}
