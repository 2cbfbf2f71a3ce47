package collector

import (
	"maps"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/incident"
)

func (b *batch) incidents(list []incident.Incident) {
	for _, i := range list {
		if !i.Open {
			continue
		}
		// A configured label may have the name of one of these.
		named := maps.Clone(i.Labels)
		if kind, configured := named["kind"]; configured {
			named["alert_kind"] = kind
		}
		named["source_queue"] = i.Source
		named["kind"] = string(i.Kind)
		named["reason"] = string(i.Reason)
		named["evidence"] = ""
		if i.Inferred {
			named["evidence"] = "inferred"
		}
		b.value(b.incidentMessages, float64(i.Messages), queueLabels(i.VHost, i.Queue, named))
		b.timestamp(b.incidentEnds, i.Ends, queueLabels(i.VHost, i.Queue, named))

		named["suspects"] = strings.Join(i.Suspects, ", ")
		named["proof"] = i.Proof
		b.timestamp(b.incidentBegan, i.Began, queueLabels(i.VHost, i.Queue, named))
	}
}
