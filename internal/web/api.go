package web

import (
	"net/http"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/report"
	"github.com/dlx-exporter/dlx-exporter/internal/search"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/timeline"
)

func (s site) status(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, report.NewStatus(s.latest(), report.Listing{}))
}

func (s site) messages(w http.ResponseWriter, r *http.Request) {
	known := s.known()
	var reply struct {
		Error string `json:"error,omitempty"`
		*search.Result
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
	if refused != nil {
		writeJSON(w, refused.code, map[string]string{"error": refused.text})
		return
	}
	writeJSON(w, http.StatusOK, map[string][]timeline.Point{"points": slices.AppendSeq([]timeline.Point{}, q.Timeline.Points())})
}

func writeJSON[T any](w http.ResponseWriter, code int, document T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = report.JSON(w, document) // it fails only if the client has gone
}
