package monitor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// tap is the state of one queue's tap.
type tap struct {
	// verified means that the tap was seen to exist and to mirror these bindings of the queue.
	verified bool
	mirrored []topology.Binding
	// bound means that it receives at least some arrivals, and gap says why not all.
	bound bool
	gap   status.Status
	seen  bool // keepTap has had an answer
	// staleHistory means that its older entries came through other bindings than the queue's messages.
	staleHistory bool

	bypass bypass
}

func (q *queue) tapStatus() status.Status {
	switch {
	case !q.tap.seen:
		return pending()
	case q.tap.gap != status.Status{}:
		return q.tap.gap
	case q.feed == nil:
		return pending()
	case q.feed.status.Code == status.Forbidden:
		return status.TapForbidden(topology.TapName(q.Name))
	case q.feed.status.Code == status.OK && time.Since(q.tap.bypass.seenAt) < bypassMemory:
		return status.Status{Code: "direct_publishes", Detail: "Clients publish straight into the queue, past its tap. Have them use an exchange that the queue is bound to."}
	}
	return q.feed.status
}

// keepTap makes a queue's tap mirror its bindings. It asks for those at every poll: a tap that stays bound
// alone would swallow messages that an alternate exchange or an at-least-once source should keep.
func (r *run) keepTap(ctx context.Context, q *queue) {
	r.mu.Lock()
	wanted := q.wantsTap() && !q.retired
	job := tapJob{client: r.client, topology: q.vhost.topology, queue: q.Queue, limits: q.rule.Tap,
		declares: !r.readOnly && !q.gone, prunes: !r.readOnly, state: q.tap}
	depth, gone, arrived := q.depth, q.gone, q.arrived
	following := q.feed != nil && q.feed.status.Code == status.OK
	r.mu.Unlock()
	if !wanted {
		return
	}
	err := job.mirror(ctx)
	if err == nil && job.state.bound && following {
		err = job.state.bypass.check(depth, arrived,
			func() (rabbit.Depth, error) {
				return r.client.TapDepth(ctx, job.queue.VHost, topology.TapName(job.queue.Name))
			},
			func() (optional.Value[int64], error) { return r.client.Ready(ctx, job.queue) })
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() != nil || q.retired {
		return
	}
	if job.state.bypass.seenAt.After(q.tap.bypass.seenAt) {
		q.distrustTap("clients have published straight into the queue")
	}
	if job.rebound {
		q.distrustTap("its bindings have changed")
	}
	if job.declared {
		q.stopFeed()
	}
	if err != nil && !job.state.seen {
		job.state.seen, job.state.gap = true, status.Of(err)
	}
	q.tap = job.state
	if q.tap.gap.Code == status.Pending {
		q.vhost.loadedAt = time.Time{}
	}
	if err == nil && q.tap.gap != (status.Status{}) && !gone {
		err = q.tap.gap
	}
	r.noteError(q, StageTap, "A queue cannot be tapped, or only in part", err)
}

// tapJob works on a copy of a tap's state, so that no lock is held while it talks to the broker.
type tapJob struct {
	client           *rabbit.Client
	topology         *topology.VHost
	queue            *topology.Queue
	limits           config.Tap
	declares, prunes bool

	state             tap
	declared, rebound bool
}

func (j *tapJob) mirror(ctx context.Context) error {
	vhost, name := j.queue.VHost, topology.TapName(j.queue.Name)
	bindings, err := j.client.Bindings(ctx, vhost, j.queue.Name)
	if err != nil {
		return err
	}
	if j.state.verified && len(bindings) == len(j.state.mirrored) && len(topology.Without(bindings, j.state.mirrored)) == 0 {
		return nil
	}
	j.state.verified = false
	plan := j.topology.PlanTap(j.queue, bindings)
	exists, err := j.client.TapExists(ctx, vhost, name)
	if err != nil {
		return err
	}
	var present []topology.Binding
	if exists {
		if present, err = j.client.Bindings(ctx, vhost, name); err != nil {
			return err
		}
	}
	surplus, missing := topology.Without(present, bindings), topology.Without(plan.Bindings, present)
	if j.prunes {
		for _, b := range surplus {
			err = errors.Join(err, j.client.UnbindTap(ctx, vhost, name, b))
		}
	}
	if err == nil && j.declares && !exists && len(missing) > 0 {
		err = j.client.DeclareTap(ctx, vhost, name, j.limits)
		j.declared = err == nil
	}
	unbound := len(missing)
	for i := 0; err == nil && j.declares && i < len(missing); i++ {
		if err = j.client.BindTap(ctx, vhost, name, missing[i]); err == nil {
			unbound--
		}
	}
	if err != nil && !errors.Is(err, rabbit.ErrRefused) {
		return err
	}

	j.rebound = len(surplus)+len(missing) > 0
	j.state.staleHistory = exists && (j.rebound || j.state.staleHistory)
	gap := plan.Gap
	// A tap with a binding of its own would count what the queue never got.
	tooWide := len(surplus) > 0 && (err != nil || !j.prunes)
	switch {
	case tooWide:
		gap = status.Status{Code: "stale_binding", Detail: fmt.Sprintf(
			"%q has a binding that the queue lacks, which can swallow messages. Unbind it, or let the exporter do so with write permission on it and read on the exchange.", name)}
	case err != nil:
		gap = status.TapForbidden(name)
	case unbound > 0:
		gap = status.Status{Code: "missing_binding", Detail: fmt.Sprintf("%q lacks some of the queue's bindings. Run the exporter with tap.enabled.", name)}
	}
	j.state.verified, j.state.seen, j.state.mirrored = true, true, bindings
	j.state.bound, j.state.gap = !tooWide && unbound < len(plan.Bindings), gap
	return nil
}
