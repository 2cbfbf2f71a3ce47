package report

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

func (p *page) messages(s Status, q Queue) {
	title := "  NEWEST MESSAGES"
	if s.listing.Since > 0 {
		title += " of the last " + Duration(s.listing.Since.Seconds())
	}
	p.heading(title)
	if caveat := RecentCaveat(s.Snapshot, q.Queue); caveat != "" {
		p.paragraph("  ", caveat)
	}
	for _, m := range q.Listed {
		p.message(m)
	}
	if len(q.Listed) == 0 {
		p.row("  None seen.")
	}
	if s.listing.Since > 0 && slices.ContainsFunc(q.Recent, func(m snapshot.Message) bool { return m.Time.IsZero() }) {
		p.row("  Some messages carry no time. Leave out --since to list them.")
	}
}

func (p *page) message(m snapshot.Message) {
	when := "(no time)"
	if !m.Time.IsZero() {
		when = m.Time.UTC().Format(time.RFC3339)
	}
	line := fmt.Sprintf("  %s  %s: %s", when, source(m.Source), m.Reason)
	if m.Deaths > 0 {
		line += ", " + plural(m.Deaths, "death")
	}
	if m.Exhausted {
		line += ", exhausted"
	}
	p.row(line)
	for _, field := range [][2]string{
		{"exception", m.Exception}, {"message id", m.MessageID}, {"correlation id", m.CorrelationID},
		{"trace id", m.TraceID}, {"type", m.Type}, {"app id", m.AppID},
	} {
		if field[1] != "" {
			p.row("    "+field[0], field[1])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		p.row("    header "+name, m.Headers[name])
	}
}
