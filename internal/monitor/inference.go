package monitor

import (
	"context"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/infer"
	"github.com/dlx-exporter/dlx-exporter/internal/schedule"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// inferenceBroker is the part of a Broker that inference asks.
type inferenceBroker interface {
	Stirred(context.Context) bool
	Counters(context.Context, config.Counters) infer.Counts
	Survey(context.Context, infer.SurveyOrder) (infer.Survey, error)
	History(context.Context, *topology.Queue) (infer.History, error)
}

// inference carries out the looks of an infer.Engine. They are no part of a round, so they delay no poll.
type inference struct {
	*infer.Engine
	looking  bool
	counters status.Code
}

// look asks for the broker's counters, then for a survey if one is due, and then for the suspects' histories.
func (r *runner) look() {
	cfg, in := r.config, &r.inference
	if in.looking {
		return
	}
	if !cfg.Counters.Enabled && !cfg.Infers() {
		r.counted(infer.Counts{Status: status.Status{Code: status.Disabled}})
		return
	}
	in.looking = true
	calm := in.Calm(time.Now(), r.world())
	r.submit(schedule.Request, job{work: func(ctx context.Context, client Broker) func() {
		if calm && !client.Stirred(ctx) {
			return func() { in.looking = false }
		}
		counts := client.Counters(ctx, cfg.Counters)
		return func() {
			if r.counted(counts); !r.config.Infers() {
				in.looking = false
				return
			}
			r.survey()
		}
	}})
}

func (r *runner) counted(counts infer.Counts) {
	in := &r.inference
	if in.Counted(time.Now(), counts); in.counters == counts.Status.Code {
		return
	}
	if counts.Status.Detail != "" {
		r.log.Warn("Going on without all of the broker's own counters", "status", counts.Status.Code, "detail", counts.Status.Detail)
	} else if counts.Status.Code == status.OK {
		r.log.Info("Reading the broker's own counters", "nodes", len(counts.Readings))
	}
	in.counters = counts.Status.Code
	for _, v := range r.vhosts {
		for _, q := range v.queues {
			r.step(q, watch.CountersChanged{Code: in.counters})
		}
	}
}

func (r *runner) survey() {
	order, due := r.inference.SurveyDue(r.world())
	if !due {
		r.examine()
		return
	}
	r.submit(schedule.Request, job{work: func(ctx context.Context, client Broker) func() {
		found, err := client.Survey(ctx, order)
		return func() {
			r.noteInference(err)
			r.inference.Surveyed(r.world(), order, found)
			r.examine()
		}
	}})
}

func (r *runner) examine() {
	suspects, histories := r.inference.Suspects(r.world()), map[infer.Key]infer.History{}
	open := len(suspects)
	if open == 0 {
		r.conclude(histories)
	}
	for _, q := range suspects {
		r.submit(schedule.Request, job{work: func(ctx context.Context, client Broker) func() {
			history, err := client.History(ctx, q)
			return func() {
				if r.noteInference(err); len(history.Samples) > 0 {
					histories[infer.Key{VHost: q.VHost, Name: q.Name}] = history
				}
				if open--; open == 0 {
					r.conclude(histories)
				}
			}
		}})
	}
}

func (r *runner) conclude(histories map[infer.Key]infer.History) {
	plan := r.inference.Judge(time.Now(), r.world(), histories)
	if r.inference.looking = false; r.mode == watch.OneLook {
		return
	}
	for _, name := range plan.Reload {
		if v := r.vhosts[name]; !v.loading && v.loadErr == nil {
			r.loadTopology(v, nil)
		}
	}
	if plan.Again && r.config.PollInterval > infer.Step {
		r.after(infer.Step, r.look)
	}
}

func (r *runner) noteInference(err error) {
	if err == nil {
		return
	}
	if r.errors[snapshot.StageInference]++; r.said.Changed("inference", watch.RootCause(err)) {
		r.log.Warn("Cannot get the statistics that causes are inferred from", "err", err)
	}
}

func (r *runner) world() infer.World {
	w := infer.World{VHosts: map[string]infer.VHost{}, Rules: &r.config.Set}
	for name, v := range r.vhosts {
		if v.topology == nil {
			continue
		}
		described := infer.VHost{VHost: v.topology, ListedAt: v.listedAt, Losses: map[string][]string{}, DLQs: map[string]infer.DLQ{}}
		for _, p := range v.problems() {
			if p.Severity == topology.Loss {
				described.Losses[p.Queue] = append(described.Losses[p.Queue], p.Kind)
			}
		}
		for _, q := range v.queues {
			if q.watched && q.Role == topology.DeadLetter {
				described.DLQs[q.Name] = observed(q.currentView(), r.mode)
			}
		}
		w.VHosts[name] = described
	}
	w.Whole = r.info.Monitoring && len(w.VHosts) == r.info.VHosts
	return w
}

func observed(q snapshot.Queue, mode watch.Mode) infer.DLQ {
	dlq := infer.DLQ{Seen: q.Arrivals, ArrivedAt: q.LastArrival, Suspicious: q.CausesMissing() || q.Consumers.V > 0 || mode == watch.OneLook && q.Messages.V > 0}
	switch {
	case q.Counting.Exact():
		dlq.Sight = infer.SeesAll
	case q.Counting.SeesArrivals() || q.Counting == count.BySample, mode == watch.OneLook && q.Sample != nil && q.Sample.Coverage.V == 1:
		dlq.Sight = infer.SeesSome
	}
	return dlq
}
