package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/estimate"
	"github.com/dlx-exporter/dlx-exporter/internal/testkit/lab"
	"github.com/dlx-exporter/dlx-exporter/internal/testkit/recording"
)

// startExporter runs the real program with a read-only login, and the shipped rules in a Prometheus that scrapes and evaluates every 15 s.
func (s *shop) startExporter(dir string, v *lab.VHost) *lab.Monitoring {
	s.nodes[0].NewVHost(s.t, "/").Monitor("secret") // so that it sees the whole broker
	address := lab.Address(lab.FreePort())
	// Incidents end soon, so that the next one with the same labels pages anew.
	config := lab.WriteFile(s.t, dir, "config.yaml", "alert: {resolve_after: 1m}")
	exporter := lab.Start(s.t, filepath.Join(dir, "exporter.log"), v.Monitor("secret"), lab.BuildExporter(s.t, dir), "--web.listen-address", address, "--config.file", config)
	exporter.AwaitReady(s.t, "http://"+address)
	return lab.StartMonitoring(s.t, dir, lab.MonitoringOptions{Target: address, Interval: "15s", PrometheusPort: lab.FreePort(), AlertmanagerPort: lab.FreePort()})
}

// watchPages notes when each page begins to fire, until ctx ends.
func (s *shop) watchPages(ctx context.Context, monitoring *lab.Monitoring) (pages []recording.Told) {
	firing := map[string]bool{}
	for pause(ctx, time.Second) {
		alerts, err := monitoring.Query(`ALERTS{alertname=~"DLXRetriesExhausted|DLXMessagesLost", alertstate="firing"}`)
		if err != nil {
			continue
		}
		before := firing
		firing = map[string]bool{}
		for _, labels := range alerts {
			alert := fmt.Sprint(labels)
			firing[alert] = true
			if before[alert] {
				continue
			}
			series := estimate.Series{
				Lost: labels["alertname"] == "DLXMessagesLost", Queue: labels["queue"], Source: labels["source_queue"],
				Reason: cmp.Or(death.Reason(labels["reason"]), death.DeliveryLimit),
			}
			// An alert stands for one message at least.
			burst := estimate.Burst{Series: series, Messages: 1, Because: alert}
			pages = append(pages, recording.Told{At: time.Since(s.start), Burst: burst})
		}
	}
	return pages
}
