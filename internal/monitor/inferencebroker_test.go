package monitor

import (
	"context"
	"maps"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/infer"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// scriptedInference is what a scripted broker tells inference.
type scriptedInference struct {
	deaths    map[infer.Class]int64
	histories map[string]infer.History
	stirred   bool
}

func newScriptedInference() scriptedInference {
	return scriptedInference{deaths: map[infer.Class]int64{atLimit: 0}}
}

func (b *scripted) Stirred(ctx context.Context) (stirred bool) {
	_, _ = b.serve(ctx, "stirred", "")
	b.change(func() { stirred = b.stirred })
	return stirred
}

func (b *scripted) Counters(ctx context.Context, cfg config.Counters) (counts infer.Counts) {
	counts.AskedAt, counts.Status.Code = time.Now(), status.Disabled
	if !cfg.Enabled {
		return counts
	}
	if _, err := b.serve(ctx, "counters", ""); err != nil {
		counts.Status = explain.CountersMissing(0, err)
		return counts
	}
	counts.Status.Code = status.OK
	b.change(func() {
		counts.Readings = []infer.Reading{{Node: "a", Uptime: 24 * time.Hour, Deaths: maps.Clone(b.deaths)}}
	})
	return counts
}

func (b *scripted) Survey(ctx context.Context, _ infer.SurveyOrder) (infer.Survey, error) {
	_, err := b.serve(ctx, "survey", "")
	return infer.Survey{Totals: map[infer.Key]infer.Totals{}, Direct: true}, err
}

func (b *scripted) History(ctx context.Context, q *topology.Queue) (h infer.History, err error) {
	_, err = b.serve(ctx, "history", q.Name)
	b.change(func() { h = b.histories[q.Name] })
	return h, err
}
