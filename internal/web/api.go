package web

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/report"
	"github.com/dlx-exporter/dlx-exporter/internal/search"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/timeline"
)

// warned is in a reply to a request with a parameter that means nothing, and in one whose ids are left out.
type warned struct {
	Warnings []string `json:"warnings,omitempty"`
}

func warningsOf(r *http.Request, known ...string) (w warned) {
	for _, name := range slices.Sorted(maps.Keys(r.URL.Query())) {
		if !slices.Contains(known, name) {
			w.Warnings = append(w.Warnings, fmt.Sprintf("The parameter %q is not known, and was ignored. This route takes %s.", name, cmp.Or(strings.Join(known, ", "), "none")))
		}
	}
	return w
}

func (s site) status(w http.ResponseWriter, r *http.Request) {
	writeJSON(w, http.StatusOK, struct {
		report.Status
		warned
	}{report.NewStatus(s.latest(), report.Listing{}), warningsOf(r)})
}

func (s site) messages(w http.ResponseWriter, r *http.Request) {
	known := s.known()
	var reply struct {
		Error string `json:"error,omitempty"`
		*search.Result
		warned
	}
	reply.warned = warningsOf(r, "vhost", "queue", "id", "source_queue", "reason", "exception", "since", "until", "limit")
	if s.howToSeeIDs != "" {
		reply.Warnings = append(reply.Warnings, s.howToSeeIDs)
	}
	query, refused := queryOf(r, known)
	if refused == nil {
		reply.Result, refused = s.search(r.Context(), known, query)
	}
	// What is remembered comes with the error.
	if refused == nil && !known.Up {
		refused = unavailable(known)
	}
	if refused != nil {
		reply.Error = refused.text
		writeJSON(w, refused.code, reply)
		return
	}
	writeJSON(w, http.StatusOK, reply)
}

func (s site) history(w http.ResponseWriter, r *http.Request) {
	var q snapshot.Queue
	values, refused := parameters(r)
	if refused == nil {
		q, refused = watched(s.known(), values)
	}
	reply := struct {
		Error  string           `json:"error,omitempty"`
		Points []timeline.Point `json:"points,omitzero"`
		warned
	}{warned: warningsOf(r, "vhost", "queue")}
	if refused != nil {
		reply.Error = refused.text
		writeJSON(w, refused.code, reply)
		return
	}
	reply.Points = slices.AppendSeq([]timeline.Point{}, q.Timeline.Points())
	writeJSON(w, http.StatusOK, reply)
}

func writeJSON[T any](w http.ResponseWriter, code int, document T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = report.JSON(w, document) // it fails only if the client has gone
}
