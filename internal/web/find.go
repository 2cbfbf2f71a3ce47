package web

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/report"
	"github.com/dlx-exporter/dlx-exporter/internal/search"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

var findTemplate = parsePage("find.html")

const (
	// searchPatience is how long a search waits for the one before it.
	searchPatience = 10 * time.Second
	maxLimit       = 1000
)

// watched returns the queue that the parameter "queue" names. For any other, an empty list would claim that nothing died.
func watched(s *snapshot.Snapshot, values url.Values) (snapshot.Queue, *refusal) {
	q, refused := named(s, values, "queue")
	if refused == nil && !q.Role.Watched() {
		refused = refuse(http.StatusNotFound, "%q is not a dead-letter queue, so no messages are kept of it. Ask for the queue that its dead letters go to.", q.Name)
	}
	return q, refused
}

// filtersOf reads the parameters that choose among a queue's messages. One that is empty, as a form sends it, chooses all.
func filtersOf(values url.Values, now time.Time) (query search.Query, refused *refusal) {
	query = search.Query{Source: values.Get("source_queue"), Exception: values.Get("exception"), Limit: snapshot.MaxRecent}
	read := func(name string, parse func(text string) error) {
		if text := values.Get(name); text != "" && refused == nil {
			if err := parse(text); err != nil {
				refused = refuse(http.StatusBadRequest, "The parameter %q %s.", name, err)
			}
		}
	}
	read("id", func(text string) (err error) { query.ID, err = search.ParseID(text); return err })
	read("reason", func(text string) (err error) { query.Reason, err = search.ParseReason(text); return err })
	read("since", func(text string) (err error) { query.Since, err = search.ParseTime(text, now); return err })
	read("until", func(text string) (err error) { query.Until, err = search.ParseTime(text, now); return err })
	if text := values.Get("limit"); text != "" {
		limit, err := strconv.Atoi(text)
		query.Limit = min(limit, maxLimit)
		if err != nil || limit < 1 {
			refused = refuse(http.StatusBadRequest, "The parameter \"limit\" must be a whole number from 1 up. At most %d messages are listed.", maxLimit)
		}
	}
	if refused == nil && !query.Until.IsZero() && query.Until.Before(query.Since) {
		refused = refuse(http.StatusBadRequest, "The parameter \"until\" is before \"since\". A duration counts back from now, as in since=2h&until=1h.")
	}
	return query, refused
}

func queryOf(r *http.Request, s *snapshot.Snapshot) (search.Query, *refusal) {
	values, refused := parameters(r)
	if refused != nil {
		return search.Query{}, refused
	}
	query, refused := filtersOf(values, s.Time)
	query.VHost = values.Get("vhost")
	switch {
	case refused != nil:
	case values.Get("queue") != "":
		var q snapshot.Queue
		q, refused = watched(s, values)
		query.VHost = q.VHost
		query.Queue = q.Name
	case query.ID == "":
		refused = refuse(http.StatusBadRequest, "The parameter \"id\" or \"queue\" is missing. Give a message, correlation or trace id, or add ?vhost=VHOST&queue=QUEUE to the address.")
	case s.Loading || s.Topology == nil:
		refused = unavailable(s)
	case query.VHost != "" && s.Topology[query.VHost] == nil:
		refused = refuse(http.StatusNotFound, "No vhost %q is watched. Check its name, or leave it out.", query.VHost)
	}
	return query, refused
}

// search reads streams only for a query that chooses among messages, and for one at a time.
func (s site) search(ctx context.Context, known *snapshot.Snapshot, query search.Query) (*search.Result, *refusal) {
	if !query.Narrows() || !known.Up {
		return new(search.Run(ctx, known, query, nil)), nil
	}
	waiting, cancel := context.WithTimeout(ctx, searchPatience)
	defer cancel()
	select {
	case s.searching <- struct{}{}:
		defer func() { <-s.searching }()
		return new(search.Run(ctx, known, query, s.Scan)), nil
	case <-waiting.Done():
		return nil, refuse(http.StatusTooManyRequests, "Another search is running, and only one may at a time. Try again in a moment.")
	}
}

type findPage struct {
	frame
	Refusal, Verdict string
	Result           *search.Result
	Messages         messageList
	Partial, Whole   []search.Place
}

func (s site) find(w http.ResponseWriter, r *http.Request) {
	p := findPage{frame: s.frame()}
	p.Still = true
	p.ID = r.URL.Query().Get("id")
	query, refused := queryOf(r, p.Snapshot)
	if refused == nil {
		p.Result, refused = s.search(r.Context(), p.Snapshot, query)
	}
	if refused != nil {
		p.Refusal = refused.text
		render(w, refused.code, findTemplate, p)
		return
	}
	p.Verdict = report.Verdict(*p.Result)
	p.Messages = listOf(p.Result.Messages, p.Snapshot.Time, true)
	p.Partial = slices.DeleteFunc(slices.Clone(p.Result.Searched), func(place search.Place) bool { return place.Complete })
	p.Whole = slices.DeleteFunc(p.Result.Searched, func(place search.Place) bool { return !place.Complete })
	render(w, http.StatusOK, findTemplate, p)
}
