package web

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/report"
)

// Summary has the facts of the page as text for a ticket.
func (p queuePage) Summary() string {
	var lines []string
	add := func(format string, args ...any) {
		lines = append(lines, report.Printable(fmt.Sprintf(format, args...)))
	}
	q, s := p.Queue, p.Snapshot
	add("Dead letters: %s (vhost %s, broker %s), as of %s", q.Name, q.VHost, cmp.Or(s.Broker.Cluster, "not named"), s.LastSuccess.UTC().Format(time.RFC3339))
	if !s.Up {
		add("The broker cannot be polled: %s", s.Failure)
	}
	if q.Messages.Known {
		add("Depth: %s", report.Number(q.Messages.V))
	}
	if p.Chart.Burst != "" {
		add("%s", p.Chart.Burst)
	}
	tolls := p.Tolls
	if p.DeadLetter() {
		tolls = []toll{{DLQ: q, Arriving: q.Arriving, Inferred: q.Inferred}}
		if q.Sample != nil {
			tolls[0].Held = q.Sample.Groups
		}
	}
	for _, t := range tolls {
		for _, a := range t.Arriving {
			add("Reached %s in %s: %s%s", t.DLQ.Name, p.Window(), map[bool]string{false: "at least "}[t.DLQ.Exact()], group(a.Origin, a.Messages, a.Exhausted))
		}
		for _, g := range t.Held {
			add("Held in %s (%s): %s", t.DLQ.Name, t.DLQ.Contents.Summary, group(g.Origin, int64(g.Messages), int64(g.Exhausted)))
		}
	}
	if q.Sample != nil && report.Exceptions(q.Sample) != "" {
		add("Exceptions: %s", report.Exceptions(q.Sample))
	}
	for _, card := range p.Incidents().Open {
		add("Incident, since %s UTC: %s %s", minute(card.Began), card.Headline(), card.Evidence)
	}
	for _, loop := range p.Findings.Loops {
		add("Inferred: a requeue loop in %s. Evidence: %s.", loop.Queue, loop.Because)
	}
	for _, problem := range p.Findings.Problems {
		add("Problem %s of %s: %s", problem.Kind, problem.Queue, problem.Detail)
	}
	for _, m := range p.Messages.Rows[:min(3, len(p.Messages.Rows))] {
		if m.MessageID+m.TraceID != "" {
			add("Example: id %s, trace %s", cmp.Or(m.MessageID, "none"), cmp.Or(m.TraceID, "none"))
		}
	}
	if q.Known.Causes != "" {
		add("Causes: %s", q.Known.Causes)
	}
	return strings.Join(lines, "\n")
}

func group(origin death.Origin, messages, exhausted int64) string {
	text := fmt.Sprintf("%s from %s, %s", report.Number(messages), cmp.Or(origin.Source, "a source that is not known"), origin.Reason)
	if exhausted > 0 {
		text += fmt.Sprintf(", %s exhausted", report.Number(exhausted))
	}
	return text
}
