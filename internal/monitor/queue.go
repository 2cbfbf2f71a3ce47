package monitor

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// queue is a machine, and the requests that are under way for it.
type queue struct {
	*topology.Queue
	vhost   *vhost
	machine *watch.Machine
	watched bool
	// retired means that the monitor has let go of it, so that answers are dropped.
	retired bool
	// view is nil after a step, until the next snapshot.
	view *watch.View

	// round is the one that waits for its depth.
	round    *round
	polledAt time.Time

	feed     int
	follower *rabbit.Follower
	unfollow context.CancelFunc
}

func (q *queue) retire() {
	q.retired = true
	q.stopFollowing()
}

func (q *queue) stopFollowing() {
	if q.unfollow != nil {
		q.unfollow()
	}
}

// step tells a machine an event, and carries out its effects.
func (r *runner) step(q *queue, event watch.Event) {
	if q.retired {
		return
	}
	q.view = nil
	for _, effect := range q.machine.Step(time.Now(), event) {
		r.carryOut(q, effect)
	}
}

func (r *runner) carryOut(q *queue, effect watch.Effect) {
	switch e := effect.(type) {
	case watch.Poll:
		r.submit(r.requests, func(ctx context.Context, broker Broker) func() {
			polled := broker.Poll(ctx, e)
			return func() {
				waiting := q.round
				q.round = nil
				r.step(q, polled)
				r.answered(waiting)
			}
		})
	case watch.Count:
		r.submit(r.requests, request(r, q, Broker.Count, e))
	case watch.KeepTap:
		r.submit(r.requests, request(r, q, Broker.KeepTap, e))
	case watch.Read:
		r.submit(r.reads, request(r, q, Broker.Read, e))
	case watch.Follow:
		r.follow(q, e)
	case watch.Unfollow:
		q.stopFollowing()
	case watch.Probe:
		q.follower.Probe()
	case watch.RefreshTopology:
		q.vhost.loadedAt = time.Time{}
	case watch.WakeAt:
		r.after(time.Until(e.Time), func() { r.step(q, watch.Woken{}) })
	case watch.Failed:
		r.errors[e.Stage]++
	case watch.Log:
		r.logFor(q, e)
	}
}

// request makes the job that asks the broker, and tells the machine the answer.
func request[E watch.Effect, A watch.Event](r *runner, q *queue, ask func(Broker, context.Context, E) A, effect E) job {
	return func(ctx context.Context, broker Broker) func() {
		answer := ask(broker, ctx, effect)
		return func() { r.step(q, answer) }
	}
}

func (r *runner) follow(q *queue, order watch.Follow) {
	if q.feed != order.Feed {
		q.feed, q.follower = order.Feed, rabbit.NewFollower()
	}
	ctx, stop := context.WithCancel(r.ctx)
	q.unfollow = stop
	follower, timeout := q.follower, r.config.RabbitMQ.Timeout
	report := func(news watch.Report) {
		r.inbox <- func() { r.step(q, watch.FromFeed{Feed: order.Feed, Report: news}) }
	}
	if r.mode == watch.Continuous {
		r.start(func(_ context.Context, broker Broker) func() {
			broker.Follow(ctx, follower, order, report)
			return func() {}
		})
		return
	}

	// A single look stops once the history has been read, or cannot be.
	r.submit(r.reads, func(_ context.Context, broker Broker) func() {
		limited, done := context.WithTimeout(ctx, timeout)
		defer done()
		broker.Follow(limited, follower, order, func(news watch.Report) {
			report(news)
			interruption, interrupted := news.(watch.Interrupted)
			if _, following := news.(watch.Following); following || interrupted && !status.Is(interruption.Err, status.Unreadable) {
				done()
			}
		})
		if errors.Is(limited.Err(), context.DeadlineExceeded) {
			report(watch.Interrupted{Err: errors.New("the stream's history could not be read in time; raise rabbitmq.timeout")})
		}
		return func() {}
	})
}

func (r *runner) logFor(q *queue, line watch.Log) {
	level, attributes := slog.LevelInfo, []slog.Attr{slog.String("vhost", q.VHost), slog.String("queue", q.Name)}
	if line.Warning {
		level = slog.LevelWarn
	}
	for i := 0; i+1 < len(line.Attributes); i += 2 {
		attributes = append(attributes, slog.String(line.Attributes[i], line.Attributes[i+1]))
	}
	r.log.LogAttrs(r.ctx, level, line.Message, attributes...)
}
