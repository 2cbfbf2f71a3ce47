package web

import (
	"fmt"
	"hash/fnv"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/report"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

var queueTemplate = parsePage("queue.html")

type queuePage struct {
	frame
	// Refusal says why there is no queue to show.
	Refusal  string
	Queue    figures
	Messages []message
	Caveat   string
	Route    route
	Findings findings
	Notes    []string
}

// message has a key by which a refresh finds its row again.
type message struct {
	snapshot.Message
	Key string
}

func (s site) queue(w http.ResponseWriter, r *http.Request) {
	latest := s.latest()
	p := queuePage{frame: frame{s.About, latest}}
	var q snapshot.Queue
	values, refused := parameters(r)
	if refused == nil {
		q, refused = find(latest, values, "name")
	}
	if refused != nil {
		p.Refusal, p.Queue.Name = refused.text, values.Get("name")
		render(w, refused.code, queueTemplate, p)
		return
	}

	p.Queue, p.Messages, p.Caveat = figuresOf(q, latest), keyed(q.Recent), report.RecentCaveat(latest, q)
	p.Route = routeOf(latest.Topology[q.VHost], q.Name)
	p.Findings = findingsAbout(latest, func(vhost, name string) bool { return vhost == q.VHost && p.Route.involves[name] })
	for _, note := range latest.Notes {
		if !strings.HasPrefix(note, "vhost ") || strings.HasPrefix(note, "vhost "+q.VHost+": ") {
			p.Notes = append(p.Notes, note)
		}
	}
	render(w, http.StatusOK, queueTemplate, p)
}

// keyed numbers equal messages from the oldest on, so that an arrival changes no key.
func keyed(recent []snapshot.Message) []message {
	messages, equals := make([]message, len(recent)), map[uint64]int{}
	for i, m := range slices.Backward(recent) {
		hash := fnv.New64a()
		fmt.Fprint(hash, m.Time.UnixNano(), m.Source, m.Reason, *m.Details)
		equals[hash.Sum64()]++
		messages[i] = message{m, fmt.Sprintf("%x-%d", hash.Sum64(), equals[hash.Sum64()])}
	}
	return messages
}

// DeadLetter reports whether the page is that of a dead-letter queue.
func (p queuePage) DeadLetter() bool { return p.Queue.Role == topology.DeadLetter }

// MessagesLink leads to the same messages in the API.
func (p queuePage) MessagesLink() string {
	return "api/v1/messages?" + url.Values{"vhost": {p.Queue.VHost}, "queue": {p.Queue.Name}}.Encode()
}
