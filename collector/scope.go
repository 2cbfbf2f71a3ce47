package collector

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// sink takes the series of one scrape.
type sink struct {
	out chan<- prometheus.Metric
	// descs are made once for each metric and set of label names, since making one costs more than a series does.
	descs  map[descKey]*prometheus.Desc
	labels sharedLabels
}

func (s *sink) add(m prometheus.Metric) { s.out <- sharing{m, s.labels} }

// sharedLabels has one of each label. A registry holds all series of a scrape at once, and their labels would be two thirds of that.
type sharedLabels map[[2]string]*dto.LabelPair

type sharing struct {
	prometheus.Metric
	labels sharedLabels
}

// Write needs no lock, since a registry calls it from one goroutine.
func (s sharing) Write(out *dto.Metric) error {
	err := s.Metric.Write(out)
	for i, label := range out.GetLabel() {
		key := [2]string{label.GetName(), label.GetValue()}
		if s.labels[key] == nil {
			s.labels[key] = label
		}
		out.Label[i] = s.labels[key]
	}
	return err
}

type descKey struct {
	metric *metric
	names  string
}

// scope adds series that have some labels in common. Each method takes the values of the metric's own labels last.
type scope struct {
	*sink
	// names has a space after each.
	names  string
	values []string
}

func (s scope) with(name, value string) scope {
	return scope{s.sink, s.names + name + " ", append(slices.Clip(s.values), value)}
}

func (s scope) desc(m *metric) *prometheus.Desc {
	key := descKey{m, s.names}
	if s.descs[key] == nil {
		s.descs[key] = prometheus.NewDesc(m.name, m.meaning, append(strings.Fields(s.names), m.labels...), nil)
	}
	return s.descs[key]
}

func (s scope) labelValues(own []string) []string {
	values := slices.Concat(s.values, own)
	for i, value := range values {
		values[i] = strings.ToValidUTF8(value, "\uFFFD")
	}
	return values
}

func (s scope) value(m *metric, value float64, labels ...string) {
	valueType := prometheus.GaugeValue
	if m.kind == counter {
		valueType = prometheus.CounterValue
	}
	s.add(prometheus.MustNewConstMetric(s.desc(m), valueType, value, s.labelValues(labels)...))
}

func (s scope) ifKnown(m *metric, n optional.Value[int64], labels ...string) {
	if n.Known {
		s.value(m, float64(n.V), labels...)
	}
}

// status adds a series of 1 with a label, unless that is empty.
func (s scope) status(m *metric, label string) {
	if label != "" {
		s.value(m, 1, label)
	}
}

func (s scope) flag(m *metric, set bool, labels ...string) {
	if set {
		s.value(m, 1, labels...)
	} else {
		s.value(m, 0, labels...)
	}
}

func (s scope) timestamp(m *metric, t time.Time, labels ...string) {
	if !t.IsZero() {
		s.value(m, float64(t.UnixMilli())/1000, labels...)
	}
}

func (s scope) histogram(m *metric, h death.Histogram, labels ...string) {
	buckets := map[float64]uint64{}
	for i, bound := range death.Buckets() {
		buckets[float64(bound)] = h.AtMost[i]
	}
	s.add(prometheus.MustNewConstHistogram(s.desc(m), h.Count, float64(h.Sum), buckets, s.labelValues(labels)...))
}

// tracedCount adds a counter, with an exemplar if there is a trace.
func (s scope) tracedCount(m *metric, n uint64, traceID string, labels ...string) {
	if n == 0 || traceID == "" {
		s.value(m, float64(n), labels...)
		return
	}
	s.add(traced{prometheus.MustNewConstMetric(s.desc(m), prometheus.CounterValue, float64(n), s.labelValues(labels)...), traceID})
}

// traced gives its exemplar no time. client_golang would give it that of the scrape, so that Prometheus would
// store it anew each time, and the times of death come out of order, so that Prometheus would refuse them.
type traced struct {
	prometheus.Metric
	traceID string
}

func (t traced) Write(out *dto.Metric) error {
	err := t.Metric.Write(out)
	out.Counter.Exemplar = &dto.Exemplar{Label: []*dto.LabelPair{{Name: new("trace_id"), Value: &t.traceID}}, Value: new(1.0)}
	return err
}
