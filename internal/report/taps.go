package report

import (
	"io"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/tap"
)

// Taps writes a list of taps for a terminal, under a heading.
func Taps(w io.Writer, heading string, taps []tap.Tap) error {
	p := newPage()
	if len(taps) == 0 {
		p.heading("No taps found.")
		return p.writeTo(w)
	}
	p.row(heading, "VHOST", "OF QUEUE", "ENTRIES", "WAITING", "PARTS")
	for _, t := range taps {
		queue := t.Queue
		if queue == "" {
			queue = "(deleted)"
		}
		var parts []string
		for _, part := range t.Parts {
			parts = append(parts, part.Part)
		}
		p.row(t.Name, t.VHost, queue, figure(t.Entries), figure(t.Waiting), strings.Join(parts, ", "))
	}
	return p.writeTo(w)
}
