package web

import (
	"net/http"

	"github.com/dlx-exporter/dlx-exporter/internal/incident"
)

// incidents answers while the broker is down too, since they stay open.
func (s site) incidents(w http.ResponseWriter, r *http.Request) {
	writeJSON(w, http.StatusOK, struct {
		Incidents []incident.Incident `json:"incidents"`
		warned
	}{s.latest().Incidents, warningsOf(r)})
}
