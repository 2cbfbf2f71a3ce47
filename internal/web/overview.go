package web

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/incident"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

var overviewTemplate = parsePage("overview.html")

// shortList is the most queues that are all shown at once. In a longer list the quiet, empty ones are folded away.
const shortList = 15

type overviewPage struct {
	frame
	Filter, Sort  string
	Queues, Quiet []figures
	// Total counts the dead-letter queues before the filter, and Matching after it.
	Total, Matching, Failing int
	Others                   []figures
	Delayed, Retrying        []snapshot.Count
	Incidents                incidentCards
	Findings                 findings
	// Sources are the first of the MatchingSources, which are listed only under a filter.
	Sources         []source
	MatchingSources int
}

const defaultOrder = "arrivals"

var orders = map[string]func(a, b figures) int{
	defaultOrder: func(a, b figures) int {
		return cmp.Or(trueFirst(a.Pages(), b.Pages()), trueFirst(a.Failing(), b.Failing()), cmp.Compare(b.Arrived, a.Arrived), deepestFirst(a, b))
	},
	"depth": deepestFirst,
	"age": func(a, b figures) int {
		return cmp.Or(trueFirst(!a.Oldest().IsZero(), !b.Oldest().IsZero()), a.Oldest().Compare(b.Oldest()), deepestFirst(a, b))
	},
	"name": func(a, b figures) int { return byName(a.Name, b.Name) },
}

func byName(a, b string) int {
	return cmp.Or(cmp.Compare(strings.ToLower(a), strings.ToLower(b)), cmp.Compare(a, b))
}

func deepestFirst(a, b figures) int { return cmp.Compare(b.Messages.V, a.Messages.V) }

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (s site) overview(w http.ResponseWriter, r *http.Request) {
	p, values := overviewPage{frame: s.frame()}, r.URL.Query()
	latest := p.Snapshot
	p.Filter, p.Sort = filterText(values, latest.Rules), values.Get("sort")
	if orders[p.Sort] == nil {
		p.Sort = defaultOrder
	}
	chosen, concerned := filter{strings.Fields(p.Filter), latest.Rules}, map[place]bool{}
	if p.Filter != "" {
		concerned = chosen.concerned(latest)
		p.listSources(chosen.sources(latest))
	}
	matches := func(vhost, name string) bool { return concerned[place{vhost, name}] || chosen.matches(vhost, name) }
	p.Incidents = cardsOf(latest, func(i incident.Incident) bool { return i.Concerns(chosen.matches) })
	p.Findings = findingsAbout(latest, matches)
	filteredOut := func(c snapshot.Count) bool { return !matches(c.VHost, c.Name) }
	p.Delayed, p.Retrying = slices.DeleteFunc(slices.Clone(latest.Delayed), filteredOut), slices.DeleteFunc(slices.Clone(latest.Retrying), filteredOut)
	var matching []figures
	for _, q := range latest.Queues {
		if q.Role == topology.DeadLetter {
			p.Total++
		}
		switch {
		case !matches(q.VHost, q.Name):
		case q.Role == topology.DeadLetter:
			matching = append(matching, figuresOf(q, latest))
		default:
			p.Others = append(p.Others, figuresOf(q, latest))
		}
	}
	slices.SortStableFunc(matching, orders[p.Sort])
	p.Matching = len(matching)
	for _, f := range matching {
		if f.Failing() {
			p.Failing++
		}
		if p.Filter == "" && p.Matching > shortList && f.Empty() && f.Counted() && f.Arrived == 0 && len(f.Inferred) == 0 && len(f.Incidents) == 0 {
			p.Quiet = append(p.Quiet, f)
		} else {
			p.Queues = append(p.Queues, f)
		}
	}
	render(w, http.StatusOK, overviewTemplate, p)
}

type source struct {
	*topology.Queue
	Tolls []toll
}

// listSources puts those first that have dead letters.
func (p *overviewPage) listSources(sources []*topology.Queue) {
	active := map[place]bool{}
	for _, q := range p.Snapshot.Queues {
		for _, name := range figuresOf(q, p.Snapshot).seenSources() {
			active[place{q.VHost, name}] = true
		}
	}
	slices.SortStableFunc(sources, func(a, b *topology.Queue) int {
		return trueFirst(active[place{a.VHost, a.Name}], active[place{b.VHost, b.Name}])
	})
	p.MatchingSources = len(sources)
	for _, q := range sources[:min(len(sources), 2*shortList)] {
		p.Sources = append(p.Sources, source{q, tollsOf(p.Snapshot, q.VHost, q.Name)})
	}
}

// heading is the heading of a column by which the list can be sorted.
type heading struct {
	Title, Link, Order string
	Active             bool
}

// Heading links to the same list in another order, and to itself, so that it keeps the focus.
func (p overviewPage) Heading(order, title string) heading {
	values := url.Values{"sort": {order}}
	if p.Filter != "" {
		values.Set("q", p.Filter)
	}
	return heading{title, "?" + values.Encode() + "#by-" + order, order, order == p.Sort}
}
