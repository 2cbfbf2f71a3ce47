package web

import (
	"net/http"
	"strconv"

	"github.com/dlx-exporter/dlx-exporter/internal/report"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

func (s site) status(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, report.NewStatus(s.latest(), report.Listing{}))
}

func (s site) messages(w http.ResponseWriter, r *http.Request) {
	messages, refused := s.list(r)
	if refused != nil {
		writeJSON(w, refused.code, map[string]string{"error": refused.text})
		return
	}
	writeJSON(w, http.StatusOK, map[string][]snapshot.Message{"messages": messages})
}

func (s site) list(r *http.Request) ([]snapshot.Message, *refusal) {
	values, refused := parameters(r)
	if refused != nil {
		return nil, refused
	}
	listing := report.Listing{Limit: snapshot.MaxRecent}
	if text := values.Get("limit"); text != "" {
		var err error
		if listing.Limit, err = strconv.Atoi(text); err != nil || listing.Limit < 1 {
			return nil, refuse(http.StatusBadRequest, "The parameter \"limit\" must be a whole number from 1 up. At most %d messages are kept.", snapshot.MaxRecent)
		}
	}
	latest := s.latest()
	q, refused := find(latest, values, "queue")
	if refused != nil {
		return nil, refused
	}
	// An empty list would claim that nothing died there.
	if !q.Role.Watched() {
		return nil, refuse(http.StatusNotFound, "%q is not a dead-letter queue, so no messages are kept of it. Ask for the queue that its dead letters go to.", q.Name)
	}
	return listing.Of(q, latest.Time), nil
}

func writeJSON[T any](w http.ResponseWriter, code int, document T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = report.JSON(w, document) // it fails only if the client has gone
}
