package collector

import (
	"maps"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/infer"
	"github.com/dlx-exporter/dlx-exporter/internal/rules"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

func (b *batch) buildThresholds(set rules.Alert, l labels) {
	usual := rules.Defaults().Alert
	if set.Arrived != usual.Arrived {
		b.value(b.alertThreshold, float64(set.Arrived), l.with("alert", "arrived"))
	}
	if set.Exhausted != usual.Exhausted {
		b.value(b.alertThreshold, float64(set.Exhausted), l.with("alert", "exhausted"))
	}
	if set.MaxAge != usual.MaxAge {
		b.value(b.alertThreshold, set.MaxAge.Seconds(), l.with("alert", "max_age_seconds"))
	}
}

// sourceThresholds is for the sources that have had a dead letter. The others have nothing to compare one with.
func (b *batch) sourceThresholds(latest *snapshot.Snapshot) {
	if !slices.ContainsFunc(b.rules.Queues, func(r rules.Rule) bool { return r.NamesAlert.Exhausted || r.NamesAlert.Arrived }) {
		return
	}
	pairs := map[infer.Series]bool{}
	for s := range latest.Estimates {
		pairs[infer.Series{VHost: s.VHost, Queue: s.Queue, Source: s.Source}] = true
	}
	for _, q := range latest.Queues {
		if q.Arrivals == nil {
			continue
		}
		for origin, n := range q.Arrivals.ByOrigin {
			if n > 0 || q.Arrivals.Exhausted[origin.Source] > 0 {
				pairs[infer.Series{VHost: q.VHost, Queue: q.Name, Source: origin.Source}] = true
			}
		}
	}
	for _, s := range slices.SortedFunc(maps.Keys(pairs), infer.Series.Compare) {
		own := b.rules.ForSource(s.VHost, s.Source, s.Queue)
		if own.Arrived.Known {
			b.value(b.sourceThreshold, float64(own.Arrived.V), b.between(s).with("alert", "arrived"))
		}
		if own.Exhausted.Known {
			b.value(b.sourceThreshold, float64(own.Exhausted.V), b.between(s).with("alert", "exhausted"))
		}
	}
}
