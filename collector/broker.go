package collector

import (
	"maps"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

func (b *batch) health(latest *snapshot.Snapshot) {
	b.flag(b.up, latest.Up, nil)
	if latest.ManagementURL != "" {
		b.value(b.brokerInfo, 1, labels{}.with("management_url", latest.ManagementURL))
	}
	b.timestamp(b.lastSuccess, latest.LastSuccess, nil)
	if latest.PollDuration > 0 {
		b.value(b.pollDuration, latest.PollDuration.Seconds(), nil)
	}
	for _, stage := range slices.Sorted(maps.Keys(latest.Errors)) {
		b.value(b.errors, float64(latest.Errors[stage]), labels{}.with("stage", string(stage)))
	}
	for _, limit := range slices.Sorted(maps.Keys(latest.Exceeded)) {
		b.flag(b.limitExceeded, latest.Exceeded[limit], labels{}.with("limit", string(limit)))
	}
	for _, vhost := range slices.Sorted(maps.Keys(latest.Visible)) {
		b.flag(b.vhostVisible, latest.Visible[vhost], labels{}.with("vhost", vhost))
	}
	if latest.Selected.Known {
		b.value(b.vhostsSelected, float64(latest.Selected.V), nil)
	}
}

func (b *batch) routes(latest *snapshot.Snapshot) {
	seen := map[[4]string]bool{}
	for _, p := range latest.Problems {
		// Two problems may differ only in their detail.
		key := [4]string{p.VHost, p.Queue, p.Kind, string(p.Severity)}
		if seen[key] {
			continue
		}
		seen[key] = true
		configured := b.rules.LabelsOf(p.VHost, p.Queue)
		if severity, ok := configured["severity"]; ok {
			configured["alert_severity"] = severity
		}
		configured["severity"], configured["problem"] = string(p.Severity), p.Kind
		b.value(b.routeProblem, 1, queueLabels(p.VHost, p.Queue, configured))
	}
	for _, held := range latest.Pending {
		b.value(b.pendingDeadLetters, float64(held.Messages), queueLabels(held.VHost, held.Name, b.rules.LabelsOf(held.VHost, held.Name)))
	}
	for _, waiting := range latest.Retrying {
		b.value(b.delayedRetries, float64(waiting.Messages), queueLabels(waiting.VHost, waiting.Name, b.rules.LabelsOf(waiting.VHost, waiting.Name)))
	}
	for _, waiting := range latest.Delayed {
		b.value(b.delayedMessages, float64(waiting.Messages), labels{}.with("vhost", waiting.VHost).with("exchange", waiting.Name))
	}
}
