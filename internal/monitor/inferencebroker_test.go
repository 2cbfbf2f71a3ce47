package monitor

import (
	"context"
	"maps"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/stats"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// scriptedInference is what a scripted broker tells inference.
type scriptedInference struct {
	deaths  map[rabbit.DeathClass]int64
	figures map[topology.Ref]stats.Figures
	stirred bool
}

func newScriptedInference() scriptedInference {
	return scriptedInference{deaths: map[rabbit.DeathClass]int64{atLimit: 0}}
}

func (b *scripted) ChangedSinceCounters(ctx context.Context) (stirred bool) {
	_, _ = b.serve(ctx, "stirred", "")
	b.change(func() { stirred = b.stirred })
	return stirred
}

func (b *scripted) Counters(ctx context.Context, cfg config.Counters) (counts rabbit.Counters) {
	counts.AskedAt = time.Now()
	counts.Status.Code = status.Disabled
	if !cfg.Enabled {
		return counts
	}
	if _, err := b.serve(ctx, "counters", ""); err != nil {
		counts.Status = status.Because(status.Unreachable, "%s.", err)
		return counts
	}
	counts.Status.Code = status.OK
	b.change(func() {
		counts.Nodes = map[string]rabbit.NodeCounters{"a": {Uptime: 24 * time.Hour, Deaths: maps.Clone(b.deaths)}}
	})
	return counts
}

func (b *scripted) Survey(ctx context.Context, _ stats.Order) (survey stats.Survey, err error) {
	_, err = b.serve(ctx, "survey", "")
	b.change(func() {
		survey = stats.Survey{Nodes: map[string]map[topology.Ref]stats.Figures{"a": maps.Clone(b.figures)}, Unroutable: map[topology.Ref]int64{}}
	})
	return survey, err
}
