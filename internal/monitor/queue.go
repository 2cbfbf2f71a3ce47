package monitor

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

const (
	// zeroSeriesBudget is shared among a vhost's queues for counters that are created at zero.
	zeroSeriesBudget = 10_000
	minZeroSeries    = 20
	listedSources    = 10
)

// queue is the state of one queue. One that is not watched is polled for problems and pending dead letters only.
type queue struct {
	*topology.Queue
	vhost   *vhost
	rule    config.Rule
	watched bool
	// zeroSeries is this queue's share of the zeroSeriesBudget.
	zeroSeries int

	polling  bool
	polledAt time.Time
	// gone means deleted from the broker, and retired that the monitor has let go of it.
	gone, retired bool
	depth         rabbit.Depth
	depthErr      error
	pending       optional.Value[int64]
	lastMessages  optional.Value[int64]
	lastDrain     time.Time

	sampling sampling
	tap      tap
	feed     *feed
	// arrivals is nil until there is a way to count them: 0 would claim that there were none.
	arrivals        *death.Arrivals
	arrived, missed int64
	logged          changes
}

func (q *queue) describe(described *topology.Queue, rule config.Rule, watched bool, sharing int) {
	if q.Queue != nil && (q.Type != described.Type || q.Role != described.Role) {
		q.startOver()
		q.arrivals = nil // counters that came back with their old values would look like new arrivals
	}
	if !reflect.DeepEqual(q.rule.Settings, rule.Settings) || q.sampling.status.Code == status.Changed {
		q.sampling.outdated = true
	}
	q.Queue, q.rule, q.watched = described, rule, watched
	q.zeroSeries = max(minZeroSeries, zeroSeriesBudget/max(1, sharing))
	q.tap.verified = false
	if q.arrivals != nil {
		q.arrivals.Prune(q.exists)
		q.startCounting()
	}
}

// startOver forgets what was learned about a queue that is now another one under the same name.
func (q *queue) startOver() {
	q.stopFeed()
	q.sampling, q.tap = sampling{reading: q.sampling.reading, epoch: q.sampling.epoch + 1}, tap{}
}

func (q *queue) retire() {
	q.retired = true
	q.stopFeed()
}

func (q *queue) exists(name string) bool { return q.vhost.topology.Queue(name) != nil }

func (q *queue) wantsTap() bool {
	return q.watched && q.rule.WantsTap(q.Queue)
}

// startCounting creates the counters of the expected sources at zero.
func (q *queue) startCounting() {
	if q.arrivals == nil {
		q.arrivals = death.NewArrivals()
	}
	sources := q.vhost.topology.Sources(q.Queue, q.zeroSeries)
	reasons := death.BrokerReasons()
	if len(sources)*len(reasons) > q.zeroSeries {
		reasons = nil
	}
	for _, source := range sources {
		q.arrivals.Expect(source.Name, reasons...)
	}
}

func (q *queue) count(cause death.Cause) {
	q.arrivals.Add(cause, q.rule.MaxDeaths, q.exists)
	q.arrived++
}

func (q *queue) counting() Counting {
	switch f := q.feed; {
	case f != nil && f.ownsCounting && f.status.Code != status.OK:
	case f != nil && f.ownsCounting && q.Type == topology.Stream:
		return watch.ByStream
	case f != nil && f.ownsCounting && q.tapStatus().Code == status.OK:
		return watch.ByTap
	case f != nil && f.ownsCounting:
		return watch.ByPartialTap
	case q.depthErr == nil && q.sampling.baseline && q.sampling.status.Code == status.OK:
		return watch.BySample
	}
	return watch.NotCounting
}

func (q *queue) setDepth(depth rabbit.Depth, err error) {
	if q.gone = errors.Is(err, rabbit.ErrNotFound); q.gone {
		err = nil
		q.startOver()
		q.arrivals, q.missed, q.lastMessages = nil, 0, optional.Value[int64]{}
	}
	q.depth, q.depthErr = depth, err
	if now := depth.Messages; now.Known {
		if !q.lastMessages.Known || now.V == 0 || now.V < q.lastMessages.V {
			q.lastDrain = time.Now()
		}
		q.lastMessages = now
	}
}

func (r *run) pollQueue(ctx context.Context, q *queue) {
	if r.pollDepth(ctx, q) {
		r.keepTap(ctx, q)
		r.askReady(ctx, q)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() != nil || q.retired || !q.watched {
		return
	}
	r.scheduleRead(ctx, q)
	r.keepFeed(ctx, q)
	q.inferSample()
}

// pollDepth reports whether the broker answered.
func (r *run) pollDepth(ctx context.Context, q *queue) bool {
	r.mu.Lock()
	described, wantsDepth := q.Queue, q.watched || q.CanTurnAway()
	wasEmpty := q.lastMessages == optional.Of[int64](0)
	r.mu.Unlock()

	var depth rabbit.Depth
	var pending optional.Value[int64]
	var err error
	if wantsDepth {
		depth, err = r.client.Depth(ctx, described)
	}
	if err == nil && !wasEmpty {
		depth, err = r.client.ConfirmEmpty(ctx, described, depth)
	}
	if err == nil && described.AtLeastOnce() {
		pending, err = r.client.PendingDeadLetters(ctx, described)
	}
	if ctx.Err() != nil {
		return false
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	q.pending = pending
	q.setDepth(depth, err)
	r.noteError(q, StageDepth, "Cannot get a queue's depth", q.depthErr)
	return q.depthErr == nil
}

// noteError counts an error, and logs it unless it is the same as the last one. nil ends it.
func (r *run) noteError(q *queue, stage Stage, message string, err error) {
	if err == nil {
		q.logged.changed(string(stage), "")
		return
	}
	st := status.Of(err)
	state := string(st.Code)
	// A queue that is down or was just deleted is news about the broker, not a failure to watch it.
	if isFailure(st) && st.Code != status.Unavailable {
		r.errors[stage]++
		state += gist(err)
	}
	if q.logged.changed(string(stage), state) {
		r.log.Warn(message, "vhost", q.VHost, "queue", q.Name, "status", st.Code, "detail", st.Detail)
	}
}

// isFailure tells what went wrong from what was decided.
func isFailure(s status.Status) bool {
	return s.Code == status.Error || s.Code == status.Unreadable || s.Code == status.Unavailable
}
