// Package collector turns snapshots into Prometheus metrics.
package collector

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

// Brokers is a prometheus.Collector for one snapshot of each broker.
type Brokers []*snapshot.Snapshot

// Describe sends nothing, because the configuration can give any queue more labels.
func (Brokers) Describe(chan<- *prometheus.Desc) {}

// Collect sends the series of every broker.
func (brokers Brokers) Collect(out chan<- prometheus.Metric) {
	sink := &sink{out: out, descs: map[descKey]*prometheus.Desc{}, labels: sharedLabels{}}
	for _, latest := range brokers {
		b := &broker{Snapshot: latest, scope: scope{sink: sink}, scopes: map[scopeKey]scope{}}
		if latest.Name != "" {
			b.scope = b.with(config.BrokerLabel, latest.Name)
		}
		b.addHealth()
		b.addIncidents()
		b.addRoutes()
		b.addEstimates()
		for i := range latest.Queues {
			b.addQueue(&latest.Queues[i])
		}
	}
}

// Chooser returns the snapshots that a request asks for and may see. Its error is for a broker that does not exist.
type Chooser func(*http.Request) ([]*snapshot.Snapshot, error)

// Handler serves the metrics of the process, and those of the brokers that a request chooses.
func Handler(choose Chooser, process prometheus.Collector, options promhttp.HandlerOpts) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		brokers, err := choose(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		registry := prometheus.NewRegistry()
		registry.MustRegister(process, Brokers(brokers))
		promhttp.HandlerFor(registry, options).ServeHTTP(w, r)
	})
}
