package collector

import (
	"maps"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/monitor"
)

func (b *batch) health(snapshot *monitor.Snapshot) {
	b.flag(b.up, snapshot.Up, nil)
	b.timestamp(b.lastSuccess, snapshot.LastSuccess, nil)
	if snapshot.PollDuration > 0 {
		b.value(b.pollDuration, snapshot.PollDuration.Seconds(), nil)
	}
	for _, stage := range slices.Sorted(maps.Keys(snapshot.Errors)) {
		b.value(b.errors, float64(snapshot.Errors[stage]), labels{}.with("stage", string(stage)))
	}
	for _, limit := range slices.Sorted(maps.Keys(snapshot.Exceeded)) {
		b.flag(b.limitExceeded, snapshot.Exceeded[limit], labels{}.with("limit", string(limit)))
	}
	for _, vhost := range slices.Sorted(maps.Keys(snapshot.Visible)) {
		b.flag(b.vhostVisible, snapshot.Visible[vhost], labels{}.with("vhost", vhost))
	}
	if snapshot.Selected.Known {
		b.value(b.vhostsSelected, float64(snapshot.Selected.V), nil)
	}
}

func (b *batch) routes(snapshot *monitor.Snapshot) {
	seen := map[[4]string]bool{}
	for _, p := range snapshot.Problems {
		// Two problems may differ only in their detail.
		key := [4]string{p.VHost, p.Queue, p.Kind, string(p.Severity)}
		if seen[key] {
			continue
		}
		seen[key] = true
		configured := b.config.LabelsOf(p.VHost, p.Queue)
		if severity, ok := configured["severity"]; ok {
			configured["alert_severity"] = severity
		}
		configured["severity"], configured["problem"] = string(p.Severity), p.Kind
		b.value(b.routeProblem, 1, queueLabels(p.VHost, p.Queue, configured))
	}
	for _, held := range snapshot.Pending {
		b.value(b.pendingDeadLetters, float64(held.Messages), queueLabels(held.VHost, held.Name, b.config.LabelsOf(held.VHost, held.Name)))
	}
	for _, waiting := range snapshot.Delayed {
		b.value(b.delayedMessages, float64(waiting.Messages), labels{}.with("vhost", waiting.VHost).with("exchange", waiting.Name))
	}
}
