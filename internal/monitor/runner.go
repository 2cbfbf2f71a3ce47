package monitor

import (
	"context"
	"sync"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/infer"
	"github.com/dlx-exporter/dlx-exporter/internal/records"
	"github.com/dlx-exporter/dlx-exporter/internal/schedule"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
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
	mode    watch.Mode
	inbox   chan func()
	running sync.WaitGroup
	config  *config.Config

	// These last as long as the connection settings.
	client Broker
	ctx    context.Context
	cancel context.CancelFunc
	line   *schedule.Scheduler[job]
	rounds []*round

	info      snapshot.Broker
	cluster   cluster
	inference inference
	incidents incidents
	// recordBudget bounds what all queues keep of single dead letters.
	recordBudget records.Budget
	// vhostsAt is when the vhosts were last listed, under this configuration.
	vhostsAt time.Time
	// loaded means that a poll has ended.
	loaded         bool
	connectErr     error
	polledAt       time.Time // the start of the newest poll that has been judged
	lastSuccess    time.Time
	lastOutage     time.Time
	glanceFailedAt time.Time
	pollDuration   time.Duration
	errors         map[snapshot.Stage]uint64
	vhosts         map[string]*vhost
	// idle names the parts of the configuration that had no effect at idleAt.
	idle   []string
	idleAt time.Time
	said   watch.News
	// only narrows a single look down to the queues of that name.
	only string
}

func (m *Monitor) newRunner(mode watch.Mode) *runner {
	return &runner{
		Monitor: m, mode: mode, inbox: make(chan func(), 256), connectErr: watch.ErrNotPolled, vhosts: map[string]*vhost{},
		errors: map[snapshot.Stage]uint64{
			snapshot.StageConnect: 0, snapshot.StageTopology: 0, snapshot.StageDepth: 0, snapshot.StageSample: 0, snapshot.StageStream: 0, snapshot.StageTap: 0,
			snapshot.StageInference: 0,
		},
		inference: inference{Engine: infer.New(time.Now())},
		incidents: newIncidents(),
	}
}

// begin starts work under new connection settings.
func (r *runner) begin(ctx context.Context, cfg *config.Config) {
	otherBroker := r.config != nil && r.config.RabbitMQ.ManagementURL != cfg.RabbitMQ.ManagementURL
	r.client, r.line, r.rounds = r.connect(cfg.RabbitMQ), &schedule.Scheduler[job]{}, nil
	r.scanner.Store(new(r.client))
	r.ctx, r.cancel = context.WithCancel(ctx)
	r.cluster, r.inference.looking = cluster{}, false
	if otherBroker {
		r.inference = inference{Engine: infer.New(time.Now())}
	}
	for _, v := range r.vhosts {
		v.loading, v.listed = false, v.listed && !otherBroker
		for _, q := range v.queues {
			q.round = nil
			r.step(q, watch.Restarted{OtherBroker: otherBroker})
		}
	}
	r.configure(cfg)
}

// configure leaves what is under way alone. No queue is read again before its role has been worked out anew.
func (r *runner) configure(cfg *config.Config) {
	r.client.ForgetRefusals()
	r.config, r.cluster.Full, r.vhostsAt, r.idleAt = cfg, status.Status{}, time.Time{}, time.Time{}
	for _, v := range r.vhosts {
		v.loadedAt, v.outdated, v.strayTaps = time.Time{}, true, nil
		for _, q := range v.queues {
			r.step(q, watch.Reloaded{Rule: cfg.ForQueue(q.Queue)})
		}
	}
	for _, warning := range cfg.Warnings() {
		r.log.Warn("The configuration carries a risk", "detail", warning)
	}
	r.poll()
}

// runUntilReconnect returns a configuration with other connection settings, or nil at the end.
func (r *runner) runUntilReconnect() *config.Config {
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
			if !next.RabbitMQ.Same(r.config.RabbitMQ) {
				return next
			}
			ticker.Reset(next.PollInterval)
			r.configure(next)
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
		r.running.Wait()
		r.inbox <- nil
	}()
	for apply := <-r.inbox; apply != nil; apply = <-r.inbox {
		apply()
	}
	r.client.Close()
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
