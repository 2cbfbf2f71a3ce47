package monitor

import (
	"context"
	"sync"
	"time"
)

const (
	// requestSlots is how many requests are made at once.
	requestSlots = 4
	// patience is how long one of them may keep its slot, and so hold up the others.
	patience = 500 * time.Millisecond
	// readSlots is how many queues are read at once. A read keeps its slot, because it holds messages.
	readSlots = 4
)

// job talks to the broker, and returns what the runner is to do with the answer. It must not touch the runner.
type job func(context.Context, Broker) (apply func())

// limiter starts jobs in order, a few at a time.
type limiter struct {
	slots int
	// patience is 0 where a job keeps its slot however long it takes.
	patience time.Duration
	waiting  []job
}

func (r *runner) submit(l *limiter, work job) {
	l.waiting = append(l.waiting, work)
	r.startWaiting(l)
}

func (r *runner) startWaiting(l *limiter) {
	for l.slots > 0 && len(l.waiting) > 0 && r.ctx.Err() == nil {
		work := l.waiting[0]
		l.waiting[0], l.waiting = nil, l.waiting[1:]
		l.slots--
		release := sync.OnceFunc(func() {
			l.slots++
			r.startWaiting(l)
		})
		var impatience *time.Timer
		if l.patience > 0 {
			impatience = r.after(l.patience, release)
		}
		r.start(func(ctx context.Context, broker Broker) func() {
			apply := work(ctx, broker)
			if impatience != nil {
				impatience.Stop()
			}
			return func() {
				apply()
				release()
			}
		})
	}
}

// start runs a job at once.
func (r *runner) start(work job) {
	ctx, broker := r.ctx, r.broker
	r.jobs.Go(func() { r.post(ctx, work(ctx, broker)) })
}
