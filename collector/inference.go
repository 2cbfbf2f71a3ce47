package collector

import (
	"maps"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/infer"
)

func (b *batch) inference(v infer.View) {
	if v.Counters.Code != "" {
		b.value(b.countersStatus, 1, labels{}.with("status", string(v.Counters.Code)))
	}
	for _, class := range slices.SortedFunc(maps.Keys(v.Deaths), infer.Class.Compare) {
		b.value(b.brokerDeaths, float64(v.Deaths[class]), labels{b.reason(class.Reason)}.with("queue_type", string(class.Type)).with("strategy", string(class.Strategy)))
	}
	for _, series := range slices.SortedFunc(maps.Keys(v.Estimates), infer.Series.Compare) {
		if n := float64(v.Estimates[series]); series.Lost {
			b.value(b.lost, n, b.place(series.VHost, series.Queue).and(b.reason(series.Reason)))
		} else {
			b.value(b.inferred, n, b.between(series).and(b.reason(series.Reason)))
		}
	}
	for _, loop := range v.Loops {
		b.value(b.requeueLoop, 1, b.place(loop.VHost, loop.Queue))
	}
}

// place gives a queue that is not known no configured labels, or a catch-all pattern would name an owner.
func (b *batch) place(vhost, queue string) labels {
	if queue == "" {
		return queueLabels(vhost, queue, nil)
	}
	return queueLabels(vhost, queue, b.rules.LabelsOf(vhost, queue))
}

func (b *batch) between(s infer.Series) labels {
	if s.Queue == "" && s.Source == "" {
		return b.place(s.VHost, "").with("source_queue", "")
	}
	return b.bySource(s.VHost, s.Queue, b.place(s.VHost, s.Queue))(s.Source)
}
