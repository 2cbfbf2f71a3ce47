// Package web serves the pages and the API. They show the latest snapshot, and only a search asks the broker.
package web

import (
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/search"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

// About describes the running exporter.
type About struct {
	MetricsPath, Version string
	Started              time.Time
	Scan                 search.Scan
	// HasPassword reports whether a request has the right password of a user.
	HasPassword func(*http.Request) bool
}

type site struct {
	About
	latest func() *snapshot.Snapshot
	// howToSeeIDs is empty where latest and Scan have them.
	howToSeeIDs string
	// searching is full while a search runs.
	searching chan struct{}
}

// Handler serves the pages and the API.
func Handler(latest func() *snapshot.Snapshot, about About) http.Handler {
	shared := site{About: about, searching: make(chan struct{}, 1)}
	pages := ByAudience(latest, about.HasPassword, func(audience Audience) http.Handler {
		s := shared
		s.latest = audience.Latest
		if audience.SeesIDs {
			return s.routes()
		}
		s.Scan = scanWithoutIDs(s.Scan)
		s.howToSeeIDs = howToSeeIDs
		return s.refuseSearchesByID(s.routes())
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		pages.ServeHTTP(w, r)
	})
}

func (s site) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/{$}", s.overview)
	mux.HandleFunc("GET /queue", s.queue)
	mux.HandleFunc("GET /find", s.find)
	mux.HandleFunc("GET /api/v1/status", s.status)
	mux.HandleFunc("GET /api/v1/messages", s.messages)
	mux.HandleFunc("GET /api/v1/history", s.history)
	mux.HandleFunc("GET /api/v1/incidents", s.incidents)
	return mux
}

// refusal is a request that cannot be answered, with its HTTP status.
type refusal struct {
	code int
	text string
}

func refuse(code int, format string, args ...any) *refusal {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

func parameters(r *http.Request) (url.Values, *refusal) {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "The address is malformed (%s). Percent-encode each name.", err)
	}
	return values, nil
}

// named returns the queue that a request names. The vhost may be left out where only one has such a queue.
// A queue that is not watched comes with what the topology says of it.
func named(s *snapshot.Snapshot, values url.Values, parameter string) (snapshot.Queue, *refusal) {
	vhost, name := values.Get("vhost"), values.Get(parameter)
	if name == "" {
		return snapshot.Queue{}, refuse(http.StatusBadRequest, "The parameter %q is missing. Add ?vhost=VHOST&%[1]s=QUEUE to the address.", parameter)
	}
	found := map[string]snapshot.Queue{}
	for _, v := range s.Topology {
		if q := v.Queue(name); q != nil {
			found[v.Name] = snapshot.Queue{VHost: v.Name, Name: name, Type: q.Type, Role: q.Role, RoleReason: q.RoleReason}
		}
	}
	for _, q := range s.Queues {
		if q.Name == name {
			found[q.VHost] = q
		}
	}
	if vhost == "" && len(found) > 1 {
		return snapshot.Queue{}, refuse(http.StatusBadRequest, "%d vhosts have a queue %q. Add the parameter \"vhost\".", len(found), name)
	}
	for _, q := range found {
		if vhost == "" || vhost == q.VHost {
			return q, nil
		}
	}
	if refused := unavailable(s); refused != nil {
		return snapshot.Queue{}, refused
	}
	where := "the watched vhosts"
	if vhost != "" {
		where = fmt.Sprintf("vhost %q", vhost)
	}
	return snapshot.Queue{}, refuse(http.StatusNotFound, "No queue %q is known in %s. Check the names. A new queue shows after up to one topology_interval, two minutes by default.", name, where)
}

// unavailable says why a snapshot may lack queues, if it may.
func unavailable(s *snapshot.Snapshot) *refusal {
	switch {
	case s.Loading:
		return refuse(http.StatusServiceUnavailable, "The exporter is still loading the broker's queues. Try again in a moment.")
	case !s.Up:
		return refuse(http.StatusServiceUnavailable, "The broker cannot be polled: %s", s.Failure)
	}
	return nil
}

// known is the latest snapshot. While the broker is down, it has the last figures that there were.
func (s site) known() *snapshot.Snapshot {
	latest := s.latest()
	if latest.LastUp == nil {
		return latest
	}
	last := *latest.LastUp
	last.Time = latest.Time
	last.Up = false
	last.Failure = latest.Failure
	last.Loading = false
	last.Rules = latest.Rules
	last.Incidents = latest.Incidents
	return &last
}
