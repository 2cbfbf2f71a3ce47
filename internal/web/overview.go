package web

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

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
	Others                   []snapshot.Queue
	Delayed, Retrying        []snapshot.Count
	Findings                 findings
}

const defaultOrder = "arrivals"

var orders = map[string]func(a, b figures) int{
	defaultOrder: func(a, b figures) int {
		return cmp.Or(trueFirst(a.Failing(), b.Failing()), cmp.Compare(b.Arrived, a.Arrived), deepestFirst(a, b))
	},
	"depth": deepestFirst,
	"age": func(a, b figures) int {
		return cmp.Or(trueFirst(!a.Oldest().IsZero(), !b.Oldest().IsZero()), a.Oldest().Compare(b.Oldest()), deepestFirst(a, b))
	},
	"name": func(a, b figures) int { return cmp.Compare(a.Name, b.Name) },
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
	latest, values := s.latest(), r.URL.Query()
	p := overviewPage{frame: frame{s.About, latest}, Filter: strings.TrimSpace(values.Get("q")), Sort: values.Get("sort")}
	if orders[p.Sort] == nil {
		p.Sort = defaultOrder
	}
	p.Findings = findingsAbout(latest, p.matches)
	filteredOut := func(c snapshot.Count) bool { return !p.matches(c.VHost, c.Name) }
	p.Delayed, p.Retrying = slices.DeleteFunc(slices.Clone(latest.Delayed), filteredOut), slices.DeleteFunc(slices.Clone(latest.Retrying), filteredOut)
	var matching []figures
	for _, q := range latest.Queues {
		if q.Role == topology.DeadLetter {
			p.Total++
		}
		switch {
		case !p.matches(q.VHost, q.Name):
		case q.Role == topology.DeadLetter:
			matching = append(matching, figuresOf(q, latest))
		default:
			p.Others = append(p.Others, q)
		}
	}
	slices.SortStableFunc(matching, orders[p.Sort])
	p.Matching = len(matching)
	for _, f := range matching {
		if f.Failing() {
			p.Failing++
		}
		if p.Matching > shortList && f.Empty() && f.Counted() && f.Arrived == 0 && len(f.Inferred) == 0 {
			p.Quiet = append(p.Quiet, f)
		} else {
			p.Queues = append(p.Queues, f)
		}
	}
	render(w, http.StatusOK, overviewTemplate, p)
}

// matches reports whether each word of the filter is in the name or the vhost.
func (p overviewPage) matches(vhost, name string) bool {
	text := strings.ToLower(name + " " + vhost)
	for word := range strings.FieldsSeq(strings.ToLower(p.Filter)) {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

// heading is the heading of a column by which the list can be sorted.
type heading struct {
	Title, Link, Order string
	Active             bool
}

// Heading links to the same list in another order.
func (p overviewPage) Heading(order, title string) heading {
	values := url.Values{"sort": {order}}
	if p.Filter != "" {
		values.Set("q", p.Filter)
	}
	return heading{title, "?" + values.Encode(), order, order == p.Sort}
}
