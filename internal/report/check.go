package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/audit"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Audit writes an audit for a terminal. The problems come last, where the eye lands.
func Audit(w io.Writer, result audit.Result) error {
	p := newPage()
	for rest := result.Queues; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].VHost == rest[0].VHost {
			n++
		}
		p.routes(rest[:n])
		p.roles(rest[:n])
		rest = rest[n:]
	}
	p.notes(result.Notes)
	p.problems(result.Problems)
	severities := map[topology.Severity]int{}
	for _, problem := range result.Problems {
		severities[problem.Severity]++
	}
	p.heading(fmt.Sprintf("%s checked: %s, %s.", plural(len(result.Queues), "queue"),
		plural(severities[topology.Loss], "loss problem"), plural(severities[topology.Warning], "warning")))
	return p.writeTo(w)
}

func (p *page) routes(queues []audit.Queue) {
	p.heading("ROUTES in vhost " + queues[0].VHost)
	none := true
	for _, q := range queues {
		switch {
		case q.Route != nil:
			p.row("  "+q.Name, "-> "+exchange(q.Route), "-> "+targets(q.Route))
		case q.Unknown != "":
			p.row("  "+q.Name, "-> (unknown)", "-> (unknown)")
		default:
			continue
		}
		none = false
	}
	if none {
		p.row("  No queue has a dead-letter exchange.")
	}
}

func exchange(route *audit.Route) string {
	name := route.Exchange
	if name == "" {
		name = "(default exchange)"
	}
	if route.Key.Known {
		name += " [" + route.Key.V + "]"
	}
	return name
}

func targets(route *audit.Route) string {
	const shown = 5
	names := strings.Join(route.Targets[:min(len(route.Targets), shown)], ", ")
	if more := len(route.Targets) + route.MoreTargets - shown; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	switch {
	case !route.Certain:
		return strings.TrimSpace(names + " (depends on each message)")
	case names == "":
		return "NOWHERE"
	}
	return names
}

func (p *page) roles(queues []audit.Queue) {
	p.heading("QUEUES in vhost " + queues[0].VHost)
	for _, role := range []topology.Role{topology.DeadLetter, topology.Delay, topology.Unclear} {
		for _, q := range queues {
			if q.Role == role {
				p.watchedQueue(q)
			}
		}
	}
	for _, q := range queues {
		if !q.Role.Watched() {
			p.row("  "+q.Name, fmt.Sprintf("%s, %s: %s", q.Role, q.Type, q.RoleReason))
		}
	}
}

func (p *page) watchedQueue(q audit.Queue) {
	const indent = "    "
	p.row(fmt.Sprintf("  %s: %s, %s", q.Name, q.Role, q.Type))
	p.paragraph(indent, "Why: "+q.RoleReason+".")
	switch {
	case q.Sampling.Code == "":
	case q.Sampling.Code != status.OK:
		p.refusal(indent, "Not sampled", q.Sampling)
	case q.Type == topology.Stream:
		p.paragraph(indent, "Followed as a stream, with exact counts.")
	default:
		p.paragraph(indent, "Sampled: its head is read and given back.")
	}
	if q.Tap.Code == status.OK {
		p.paragraph(indent, "Tapped, with exact counts.")
	} else if q.Tap.Code != "" {
		p.refusal(indent, "Tap", q.Tap)
	}
}
