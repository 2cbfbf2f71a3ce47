package explain

import (
	"strings"
)

// Reach is how far a search of one dead-letter queue got.
type Reach struct {
	NoIDs bool
	// Scanned means that the queue is a stream, and was read.
	Scanned bool
	Failure error
	// Tapped means that the records of its tap were searched, and the rest say what those lack.
	Tapped, Forgotten, Gaps, Bypassed, Behind, Backlog bool
	// Elsewhere means that its tap's copies go to another process.
	Elsewhere bool
	// There may be a sample, and the newest messages that are Kept. Partial means that the queue holds others.
	Sampled, Kept, Partial, Empty bool
}

func (r Reach) String() string {
	var parts []string
	add := func(applies bool, text string) {
		if applies {
			parts = append(parts, text)
		}
	}
	switch {
	case r.NoIDs:
		return "Not searched, since details.enabled is false."
	case r.Failure != nil:
		return "The search was cut short: " + r.Failure.Error() + "."
	case r.Scanned:
		return "The whole stream was searched."
	case r.Tapped:
		add(!r.Forgotten, "All that its tap has given this exporter was searched.")
		add(r.Forgotten, "The newest that its tap has given this exporter were searched. Memory does not reach further back.")
		add(r.Gaps, "That has gaps.")
		add(r.Bypassed, "Not every arrival comes here through the tap.")
		add(r.Behind, "The newest arrivals still wait in the tap.")
		add(r.Sampled && !r.Partial, "So was all that the queue held at its last sample.")
		add(r.Backlog && (!r.Sampled || r.Partial), "The queue holds messages that those records may lack.")
	case r.Sampled:
		add(!r.Partial, "All that it held at its last sample was searched.")
		add(r.Partial, "Only the part that its last sample reached was searched.")
		add(true, "Of messages that have left it, only the newest are known.")
	case r.Kept:
		add(true, "Only the newest messages that the exporter has kept were searched.")
	case r.Elsewhere:
		add(true, "Not searched, since only the running exporter that takes its tap's copies has them. Search there, or in the lines of details.log.")
	default:
		add(true, "Not searched, since it is not read and has no tap.")
		add(r.Empty, "It is empty now.")
	}
	return strings.Join(parts, " ")
}
