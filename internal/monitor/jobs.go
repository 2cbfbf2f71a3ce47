package monitor

import (
	"context"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/schedule"
)

// work talks to the broker, and returns what the runner is to do with the answer. It must not touch the runner.
type work func(context.Context, Broker) (apply func())

type job struct {
	work work
	// withdrawn, if it is set, is asked when the job's turn comes, and can call it off.
	withdrawn func() bool
}

func (r *runner) submit(kind schedule.Kind, j job) *schedule.Ticket[job] {
	defer r.dispatch()
	return r.line.Add(kind, j)
}

// dispatch starts the jobs whose turn it is.
func (r *runner) dispatch() {
	for r.ctx.Err() == nil {
		ticket := r.line.Next(time.Now())
		if ticket == nil {
			return
		}
		if withdrawn := ticket.Job.withdrawn; withdrawn != nil && withdrawn() {
			r.line.Done(ticket)
			continue
		}
		slow := r.after(schedule.Patience, r.dispatch)
		r.start(func(ctx context.Context, client Broker) func() {
			apply := ticket.Job.work(ctx, client)
			slow.Stop()
			return func() {
				r.line.Done(ticket)
				apply()
				r.dispatch()
			}
		})
	}
}

// start runs work at once.
func (r *runner) start(w work) {
	ctx, client := r.ctx, r.client
	r.running.Go(func() { r.post(ctx, w(ctx, client)) })
}
