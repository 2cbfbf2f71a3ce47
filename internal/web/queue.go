package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/report"
	"github.com/dlx-exporter/dlx-exporter/internal/search"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

var queueTemplate = parsePage("queue.html", "timeline.html", "replay.html")

type queuePage struct {
	frame
	// Refusal says why there is no queue to show.
	Refusal string
	Queue   figures
	Chart   chart
	// Asked has the parameters, and Filtered means that they choose among the messages.
	Asked    url.Values
	Filtered bool
	Messages messageList
	Caveat   string
	Route    route
	// Tolls are its own dead letters, where it is a source.
	Tolls    []toll
	Replay   replay
	Findings findings
	Notes    []string
}

func (s site) queue(w http.ResponseWriter, r *http.Request) {
	p := queuePage{frame: s.frame()}
	if refused := p.fill(r); refused != nil {
		p.Refusal, p.Queue.Name = refused.text, p.Asked.Get("name")
		render(w, refused.code, queueTemplate, p)
		return
	}
	render(w, http.StatusOK, queueTemplate, p)
}

func (p *queuePage) fill(r *http.Request) (refused *refusal) {
	known := p.Snapshot
	if p.Asked, refused = parameters(r); refused != nil {
		return refused
	}
	q, refused := named(known, p.Asked, "name")
	if refused != nil {
		return refused
	}
	query, refused := filtersOf(p.Asked, known.Time)
	if refused != nil {
		return refused
	}
	p.Queue, p.Filtered, p.Route = figuresOf(q, known), query.Narrows(), routeOf(known.Topology[q.VHost], q.Name)
	p.Tolls = tollsOf(known, q.VHost, q.Name)
	if query.VHost = q.VHost; q.Role.Watched() {
		query.Queue, query.Limit = q.Name, maxLimit
		p.Chart, p.Caveat = chartOf(slices.Collect(q.Timeline.Points())), report.RecentCaveat(known, q)
	} else {
		query.Source, p.Chart = q.Name, chartOf(pointsOf(p.Tolls, q.Name))
	}
	p.Messages = listOf(search.Run(r.Context(), known, query, nil).Messages, known.Time, query.Queue == "")
	p.Findings = findingsAbout(known, func(vhost, name string) bool { return vhost == q.VHost && p.Route.involves[name] })
	for _, note := range known.Notes {
		if !strings.HasPrefix(note, "vhost ") || strings.HasPrefix(note, "vhost "+q.VHost+": ") {
			p.Notes = append(p.Notes, note)
		}
	}
	if p.DeadLetter() {
		p.Replay = replayOf(known.Topology[q.VHost], q.Name, p.Asked.Get("replay"))
	}
	return nil
}

// DeadLetter reports whether the page is that of a dead-letter queue.
func (p queuePage) DeadLetter() bool { return p.Queue.Role == topology.DeadLetter }

// Query asks the API, or a search, for the messages that the page lists.
func (p queuePage) Query(path string) string {
	values := url.Values{"vhost": {p.Queue.VHost}, "queue": {p.Queue.Name}}
	for _, name := range []string{"source_queue", "reason", "exception", "since", "until"} {
		if value := p.Asked.Get(name); value != "" {
			values.Set(name, value)
		}
	}
	return path + "?" + values.Encode()
}

// Sources are those by which the list can be filtered.
func (p queuePage) Sources() (names []string) {
	for _, m := range slices.Concat(p.Queue.Recent, p.Queue.Earlier) {
		names = append(names, m.Source)
	}
	for _, source := range p.Route.In {
		names = append(names, source.Name)
	}
	names = slices.DeleteFunc(append(names, p.Asked.Get("source_queue")), func(name string) bool { return name == "" })
	slices.SortFunc(names, byName)
	return slices.Compact(names)
}
