package monitor

import (
	"context"
	"sync"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// publishDelay gathers changes into one snapshot. A snapshot costs more with each queue, so at a fixed pace
// the first read of all queues would cost their number squared.
func publishDelay(queues int) time.Duration {
	const perQueue, least, most = 300 * time.Microsecond, 100 * time.Millisecond, 750 * time.Millisecond
	return min(max(time.Duration(queues)*perQueue, least), most)
}

// runner is the state of a Monitor. Only the goroutine that takes from inbox touches it.
type runner struct {
	*Monitor
	mode  watch.Mode
	inbox chan func()
	jobs  sync.WaitGroup

	// These last as long as one configuration.
	config          *config.Config
	broker          Broker
	ctx             context.Context
	cancel          context.CancelFunc
	requests, reads *limiter
	rounds          []*round

	info         rabbit.Broker
	connectErr   error
	polledAt     time.Time // the start of the newest poll that has been judged
	lastSuccess  time.Time
	lastOutage   time.Time
	pollDuration time.Duration
	errors       map[watch.Stage]uint64
	vhosts       map[string]*vhost
	said         news
	// only narrows a single look down to the queues of that name.
	only string
}

func (m *Monitor) newRunner(mode watch.Mode) *runner {
	return &runner{
		Monitor: m, mode: mode, inbox: make(chan func(), 256), connectErr: watch.ErrNotPolled, vhosts: map[string]*vhost{}, said: news{},
		errors: map[watch.Stage]uint64{
			watch.StageConnect: 0, watch.StageTopology: 0, watch.StageDepth: 0, watch.StageSample: 0, watch.StageStream: 0, watch.StageTap: 0,
		},
	}
}

// begin starts work under a configuration. No queue is read again before its role and rule have been worked out anew.
func (r *runner) begin(ctx context.Context, cfg *config.Config) {
	otherBroker := r.config != nil && r.config.RabbitMQ.ManagementURL != cfg.RabbitMQ.ManagementURL
	r.config, r.broker, r.rounds = cfg, r.connect(cfg.RabbitMQ), nil
	r.ctx, r.cancel = context.WithCancel(ctx)
	r.requests, r.reads = &limiter{slots: requestSlots, patience: patience}, &limiter{slots: readSlots}
	for _, v := range r.vhosts {
		v.loadedAt, v.loading, v.outdated, v.strayTaps = time.Time{}, false, true, nil
		v.listed = v.listed && !otherBroker
		for _, q := range v.queues {
			q.round = nil
			r.step(q, watch.Restarted{OtherBroker: otherBroker})
		}
	}
	for _, warning := range cfg.Warnings() {
		r.log.Warn("The configuration carries a risk", "detail", warning)
	}
	r.poll()
}

// runUntilReload returns the next configuration, or nil at the end.
func (r *runner) runUntilReload() *config.Config {
	ticker := time.NewTicker(r.config.PollInterval)
	defer ticker.Stop()
	var publication <-chan time.Time
	for {
		select {
		case apply := <-r.inbox:
			apply()
			if publication == nil {
				publication = time.After(publishDelay(len(r.Snapshot().Queues)))
			}
		case <-publication:
			publication = nil
			r.publish()
		case <-ticker.C:
			r.poll()
		case next := <-r.reloads:
			return next
		case <-r.ctx.Done():
			return nil
		}
	}
}

// end cancels all requests and waits for them. What followers report until then still counts, because
// they will go on from there.
func (r *runner) end() {
	r.cancel()
	go func() {
		r.jobs.Wait()
		r.inbox <- nil
	}()
	for apply := <-r.inbox; apply != nil; apply = <-r.inbox {
		apply()
	}
	r.broker.Close()
}

// post hands a result to the runner, from any goroutine. It is dropped once ctx has ended.
func (r *runner) post(ctx context.Context, apply func()) {
	select {
	case <-ctx.Done():
	case r.inbox <- func() {
		if ctx.Err() == nil {
			apply()
		}
	}:
	}
}

func (r *runner) after(pause time.Duration, apply func()) *time.Timer {
	ctx := r.ctx
	return time.AfterFunc(pause, func() { r.post(ctx, apply) })
}

// news keeps a lasting condition from being logged at every poll.
type news map[string]string

// changed reports whether a topic's state differs from the last one. Every topic starts as "".
func (n news) changed(topic, state string) bool {
	changed := n[topic] != state
	n[topic] = state
	return changed
}
