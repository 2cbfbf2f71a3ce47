package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/report"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

var overviewTemplate = parsePage("overview.html")

// fewQueues is the most dead-letter queues among which the quiet ones are not folded away.
const fewQueues = 12

type overviewPage struct {
	*visit
	board
	Pickers []picker
	// Words is the part of the filter that no picker shows. Mistake says why the filter cannot match.
	Words, Mistake string
	// Total counts the dead-letter queues before the filter. Waiting has the delay queues and those of unclear role.
	Total                  int
	Queues, Quiet, Waiting []*row
	// Delayed tells of the exchanges and quorum queues that delay messages themselves.
	Delayed, Notes []string
}

func (v *visit) overview() error {
	p := &overviewPage{visit: v}
	values := v.labelValues()
	p.readFilter(values)
	p.board = v.board(func(c card) bool { return v.Filter.matches(c.about) })
	p.fillPickers(values)
	for _, cards := range [][]card{p.Paging, p.Tickets} {
		for i := range cards {
			// An incident that names no queue has no page of its own.
			if cards[i].incident != nil && cards[i].Link == "" {
				cards[i].explain()
			}
		}
	}
	for _, s := range v.known {
		p.addQueues(s)
		p.Notes = append(p.Notes, notesOf(s, s.Notes...)...)
		if s.Counters.Detail != "" {
			p.Notes = append(p.Notes, notesOf(s, s.Counters.Detail)...)
		}
	}
	slices.SortStableFunc(p.Queues, func(a, b *row) int {
		return cmp.Or(trueFirst(a.Pages, b.Pages), trueFirst(!a.Messages.Known, !b.Messages.Known),
			cmp.Compare(b.Arrived, a.Arrived), cmp.Compare(b.Messages.V, a.Messages.V))
	})
	if len(p.Queues)+len(p.Quiet) <= fewQueues {
		p.Queues = append(p.Queues, p.Quiet...)
		p.Quiet = nil
	}
	v.render(http.StatusOK, overviewTemplate, p)
	return nil
}

func (p *overviewPage) addQueues(s *snapshot.Snapshot) {
	paging := map[topology.Ref]bool{}
	for _, c := range p.Paging {
		if c.incident != nil && c.incident.broker == s {
			paging[topology.RefTo(c.incident.VHost, c.incident.Queue)] = true
		}
	}
	owners := p.Site.owners.of(s)
	for i := range s.Queues {
		q := &s.Queues[i]
		key := topology.RefTo(q.VHost, q.Name)
		r := &row{brokerQueue: brokerQueue{q, s}, visit: p.visit, Pages: paging[key]}
		if q.Role == topology.DeadLetter {
			p.Total++
		}
		wanted := len(p.Filter) == 0 || r.Pages ||
			p.Filter.matches(subject{s.Name, q.VHost, withSources(s.Topology[q.VHost], q.Queue), owners.ofQueue[key]})
		switch {
		case !wanted:
		case q.Role != topology.DeadLetter:
			p.Waiting = append(p.Waiting, r)
		case q.Messages.Known && q.Messages.V == 0 && r.Arrived == 0 && !r.Pages:
			p.Quiet = append(p.Quiet, r)
		default:
			p.Queues = append(p.Queues, r)
		}
	}
	for _, held := range slices.Concat(s.Retrying, s.Delayed) {
		if p.Filter.matches(subject{s.Name, held.VHost, []string{held.Name}, nil}) {
			messages := report.Plural(held.Messages, "message")
			p.Delayed = append(p.Delayed, fmt.Sprintf("%s (%s) delays %s.", held.Name, where(s.Name, held.VHost), messages))
		}
	}
}
