package report

import (
	"io"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
)

// Taps writes a list of taps for a terminal, under a heading.
func Taps(w io.Writer, heading string, taps []rabbit.Tap) error {
	p := newPage()
	if len(taps) == 0 {
		p.heading("No taps found.")
		return p.writeTo(w)
	}
	p.row(heading, "VHOST", "OF QUEUE", "ENTRIES", "WAITING", "PARTS")
	for _, tap := range taps {
		queue := tap.Queue
		if queue == "" {
			queue = "(deleted)"
		}
		var parts []string
		for _, part := range tap.Parts {
			parts = append(parts, part.Part)
		}
		p.row(tap.Name, tap.VHost, queue, count(tap.Entries), count(tap.Waiting), strings.Join(parts, ", "))
	}
	return p.writeTo(w)
}
