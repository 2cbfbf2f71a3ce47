package web

import (
	"cmp"
	"net/http"
	"net/url"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/incident"
	"github.com/dlx-exporter/dlx-exporter/internal/report"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

// incidents answers while the broker is down too, since they stay open.
func (s site) incidents(w http.ResponseWriter, r *http.Request) {
	writeJSON(w, http.StatusOK, struct {
		Incidents []incident.Incident `json:"incidents"`
		warned
	}{s.latest().Incidents, warningsOf(r)})
}

// fewTickets is how many open incidents that page nobody are shown unfolded.
const fewTickets = 3

// incidentCards are the incidents of a page. Open is cut into Shown and Folded.
type incidentCards struct{ Open, Shown, Folded, Ended []incidentCard }

type incidentCard struct {
	incident.Incident
	Now time.Time
}

func cardsOf(s *snapshot.Snapshot, wanted func(incident.Incident) bool) incidentCards {
	var cards incidentCards
	var tickets []incidentCard
	for _, i := range only(s.Incidents, wanted) {
		card := incidentCard{i, s.Time}
		if !i.Open {
			cards.Ended = append(cards.Ended, card)
			continue
		}
		cards.Open = append(cards.Open, card)
		if i.Pages() {
			cards.Shown = append(cards.Shown, card)
		} else {
			tickets = append(tickets, card)
		}
	}
	shown := min(len(tickets), fewTickets)
	cards.Shown = append(cards.Shown, tickets[:shown]...)
	cards.Folded = tickets[shown:]
	return cards
}

// Headline is the card's first sentence.
func (c incidentCard) Headline() string { return report.Headline(c.Incident) }

// Owner lists its configured labels.
func (c incidentCard) Owner() string { return report.Owner(c.Incident) }

// Link leads to the source within its dead-letter queue, as the alert's does. It is empty where no queue is named.
func (c incidentCard) Link() string {
	name := cmp.Or(c.Queue, c.Source)
	if name == "" {
		return ""
	}
	address := link(c.VHost, name)
	if c.Queue != "" && c.Source != "" {
		address += "&source_queue=" + url.QueryEscape(c.Source)
	}
	return address
}

// Incidents are those in or from the page's queue. Where a source is chosen, they are those that may be its.
func (p queuePage) Incidents() incidentCards {
	source := p.Asked.Get("source_queue")
	return cardsOf(p.Snapshot, func(i incident.Incident) bool {
		here := i.Concerns(func(vhost, name string) bool { return vhost == p.Queue.VHost && name == p.Queue.Name })
		return here && (source == "" || i.Source == "" || i.Source == source)
	})
}
