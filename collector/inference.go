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
	for _, burst := range v.Inferred {
		b.figures(burst, "inferred")
	}
	for _, burst := range v.Lost {
		b.figures(burst, "lost")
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

func (b *batch) figures(burst infer.Burst, estimate string) {
	// No configured labels, one of which may be named like these.
	l := queueLabels(burst.VHost, burst.Queue, nil).with("source_queue", burst.Source).and(b.reason(burst.Reason)).with("estimate", estimate)
	e := burst.Evidence
	figures := map[string]int64{"counted": e.Counted, "redelivered": e.Redelivered, "left": e.Left, "arrived": e.Arrived}
	for _, figure := range slices.Sorted(maps.Keys(figures)) {
		if figures[figure] > 0 {
			b.value(b.evidence, float64(figures[figure]), l.with("figure", figure))
		}
	}
}
