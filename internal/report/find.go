package report

import (
	"fmt"
	"io"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/search"
)

// Verdict sums up a search for an id, so that a miss is not taken for proof.
func Verdict(r search.Result) string {
	complete := 0
	for _, place := range r.Searched {
		if place.Complete {
			complete++
		}
	}
	where := fmt.Sprintf("%d of %s could be searched in full.", complete, plural(len(r.Searched), "dead-letter queue"))
	if len(r.Messages) == 0 {
		return "Not found. That does not prove that it did not die: " + where + " A lost message is in none."
	}
	return "Found " + plural(len(r.Messages)+r.More, "time") + ". " + where
}

// Found writes the result of a search for a terminal.
func Found(w io.Writer, r search.Result) error {
	p := newPage()
	p.paragraph("", Verdict(r))
	for _, hit := range r.Messages {
		p.heading(fmt.Sprintf("%s (vhost %s)", hit.Queue, hit.VHost))
		p.message(hit.Message)
	}
	for _, complete := range []bool{false, true} {
		heading := map[bool]string{false: "NOT SEARCHED IN FULL", true: "SEARCHED"}[complete]
		for _, place := range r.Searched {
			if place.Complete != complete {
				continue
			}
			if heading != "" {
				p.heading(heading)
			}
			if heading = ""; !place.From.IsZero() {
				place.Detail += " It reaches back to " + place.From.UTC().Format(time.RFC3339) + "."
			}
			p.paragraph("  ", fmt.Sprintf("%s (vhost %s): %s", place.Queue, place.VHost, place.Detail))
		}
	}
	p.notes(r.Notes)
	return p.writeTo(w)
}
