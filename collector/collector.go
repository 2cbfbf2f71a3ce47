// Package collector turns a snapshot into Prometheus metrics.
package collector

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzhttp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/monitor"
)

// collector builds series once for each snapshot, and once for each state of a queue's sample and counters.
type collector struct {
	metrics  *catalogue
	snapshot func() *monitor.Snapshot

	mu     sync.Mutex
	built  *monitor.Snapshot
	series []series
	queues map[queueKey]*queueSeries
}

type queueKey struct{ vhost, name string }

// New returns a collector that calls snapshot once for each scrape.
func New(snapshot func() *monitor.Snapshot) prometheus.Collector {
	return &collector{metrics: newCatalogue(), snapshot: snapshot}
}

// Describe sends nothing, because the configuration can give any queue more labels.
func (c *collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	for _, s := range c.current() {
		out <- s
	}
}

// Handler serves the metrics of New together with those of others.
func Handler(snapshot func() *monitor.Snapshot, others prometheus.Gatherer, options promhttp.HandlerOpts) http.Handler {
	// This gzip takes a third of the time of promhttp's own.
	options.DisableCompression = true
	compress, _ := gzhttp.NewWrapper(gzhttp.EnableZstd(false)) // only bad options make it fail
	return compress(promhttp.HandlerFor(newGatherer(snapshot, others), options))
}

// newGatherer spares each scrape the checking and sorting of every series that a registry would do.
func newGatherer(snapshot func() *monitor.Snapshot, others prometheus.Gatherer) prometheus.Gatherer {
	c := &collector{metrics: newCatalogue(), snapshot: snapshot}
	return prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := others.Gather()
		own := map[*metric]*dto.MetricFamily{}
		for _, s := range c.current() {
			family := own[s.of]
			if family == nil {
				family = &dto.MetricFamily{Name: &s.of.name, Help: &s.of.help, Type: &s.of.kind}
				own[s.of], families = family, append(families, family)
			}
			family.Metric = append(family.Metric, s.sample)
		}
		slices.SortFunc(families, func(a, b *dto.MetricFamily) int { return strings.Compare(a.GetName(), b.GetName()) })
		return families, err
	})
}

// current returns the series of the newest snapshot. Nothing changes them afterwards.
func (c *collector) current() []series {
	snapshot := c.snapshot()
	c.mu.Lock()
	defer c.mu.Unlock()
	if snapshot == c.built {
		return c.series
	}
	if c.built != nil && c.built.Config != snapshot.Config {
		c.queues = nil
	}
	b := &batch{catalogue: c.metrics, config: snapshot.Config, series: make([]series, 0, len(c.series)), reasons: map[death.Reason]*dto.LabelPair{}}
	if b.config == nil {
		b.config = &config.Config{Settings: config.Settings{Alert: config.DefaultAlert()}}
	}
	b.health(snapshot)
	b.routes(snapshot)
	queues := make(map[queueKey]*queueSeries, len(snapshot.Queues))
	for i := range snapshot.Queues {
		q := &snapshot.Queues[i]
		key := queueKey{q.VHost, q.Name}
		queues[key] = b.queue(q, c.queues[key])
	}
	c.built, c.series, c.queues = snapshot, b.series, queues
	return c.series
}
