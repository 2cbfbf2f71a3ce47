package monitor

import (
	"context"
	"maps"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/infer"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// scriptedInference is what a scripted broker tells inference.
type scriptedInference struct {
	deaths  map[infer.Class]int64
	figures map[infer.Key]infer.Figures
	stirred bool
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
		counts.Readings = map[string]infer.Reading{"a": {Uptime: 24 * time.Hour, Deaths: maps.Clone(b.deaths)}}
	})
	return counts
}

func (b *scripted) Survey(ctx context.Context, _ infer.Order) (survey infer.Survey, err error) {
	_, err = b.serve(ctx, "survey", "")
	b.change(func() {
		survey = infer.Survey{Nodes: map[string]map[infer.Key]infer.Figures{"a": maps.Clone(b.figures)}, Unroutable: map[infer.Key]int64{}}
	})
	return survey, err
}
