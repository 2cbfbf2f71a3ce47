package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/audit"
	"github.com/dlx-exporter/dlx-exporter/internal/audit/input"
	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// FewQueues is the most queues whose routes and roles are listed unasked.
const FewQueues = 10

// Audit writes an audit for a terminal, with the verdict and the problems first.
func Audit(w io.Writer, result audit.Result, allRoutes bool) error {
	p := newPage()
	p.heading(verdict(result))
	p.list("NOT CHECKED", result.Faults)
	p.findings("PROBLEMS", result.Problems)
	p.findings("ACCEPTED", result.Accepted)
	p.list("NOTES", result.Notes)
	if !allRoutes && len(result.Queues) > FewQueues {
		p.heading("Add --routes for each route and role, and for what can be known of each dead-letter queue.")
		return p.writeTo(w)
	}
	for rest := result.Queues; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].VHost == rest[0].VHost && rest[n].Cluster == rest[0].Cluster {
			n++
		}
		p.routes(rest[:n])
		p.roles(rest[:n])
		rest = rest[n:]
	}
	if slices.ContainsFunc(result.Queues, func(q audit.Queue) bool { return q.Role == topology.DeadLetter }) {
		p.heading(exhaustedIs)
	}
	return p.writeTo(w)
}

func (p *page) list(heading string, entries []string) {
	if len(entries) > 0 {
		p.heading(heading)
	}
	for _, entry := range entries {
		p.paragraph("  ", entry)
	}
}

func (p *page) findings(heading string, problems []topology.Problem) {
	if len(problems) > 0 {
		p.heading(heading)
	}
	for _, problem := range problems {
		p.row(fmt.Sprintf("  %s: %s at %s (vhost %s)", problem.Severity, problem.Kind, problem.Queue, audit.Place(problem.Cluster, problem.VHost)))
		if problem.File != "" {
			p.row("    " + input.Origin{File: problem.File, Line: problem.Line}.String())
		}
		p.paragraph("    ", cmp.Or(problem.Why, problem.Detail))
	}
}

func verdict(result audit.Result) string {
	if len(result.Queues) == 0 {
		return "Nothing was checked: there are no queues."
	}
	severities := map[topology.Severity]int{}
	for _, problem := range result.Problems {
		severities[problem.Severity]++
	}
	text := fmt.Sprintf("%s checked: %s, %s", plural(len(result.Queues), "queue"),
		plural(severities[topology.Loss], "loss problem"), plural(severities[topology.Warning], "warning"))
	if len(result.Faults) > 0 {
		text += ", " + plural(len(result.Faults), "input error")
	}
	if len(result.Accepted) > 0 {
		text += fmt.Sprintf(", %d accepted", len(result.Accepted))
	}
	return text + "."
}

func (p *page) routes(queues []audit.Queue) {
	p.heading("ROUTES in vhost " + audit.Place(queues[0].Cluster, queues[0].VHost))
	none := true
	for _, q := range queues {
		switch {
		case q.Route != nil:
			p.row("  "+q.Name, "-> "+exchange(q.Route), "-> "+targets(q.Route.Destination))
			p.keyRoutes(q.Route)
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

// keyRoutes shows the keys only where they lead different ways.
func (p *page) keyRoutes(route *audit.Route) {
	if route.Certain {
		return
	}
	for _, k := range route.ByKey {
		key := "[" + k.Key + "]"
		if k.Pattern != "" {
			key += " of [" + k.Pattern + "]"
		}
		p.row("", "   with key "+key, "-> "+targets(k.Destination))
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

func targets(route audit.Destination) string {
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
	p.heading("QUEUES in vhost " + audit.Place(queues[0].Cluster, queues[0].VHost))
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
	if count.ThroughTap(q.Tap.Code).Exact() {
		p.paragraph(indent, "Tapped, with exact counts.")
	} else if q.Tap.Code != "" {
		p.refusal(indent, "Tap", q.Tap)
	}
	p.knowledge(indent, q.Known)
}
