package explain

import (
	"strings"
)

// Reach is how far a search of one dead-letter queue got.
type Reach struct {
	NoIDs bool
	// Scanned means that a stream was read: the queue itself, or the journal of its Tap.
	Scanned, Tap bool
	Failure      error
	// These say what a tap lacks.
	Gaps, Bypassed, Behind, Backlog bool
	// Otherwise there may be a sample, and the newest messages that are Kept. Partial means that the queue holds others.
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
		add(r.Tap, "Its tap's whole journal was searched.")
		add(!r.Tap, "The whole stream was searched.")
		add(r.Gaps, "That has gaps.")
		add(r.Bypassed, "Not every arrival passes the tap.")
		add(r.Behind, "The newest arrivals still wait in the tap.")
		add(r.Backlog, "The queue holds messages that the journal may lack.")
	case r.Sampled:
		add(!r.Partial, "All that it held at its last sample was searched.")
		add(r.Partial, "Only the part that its last sample reached was searched.")
		add(true, "Of messages that have left it, only the newest are known.")
	case r.Kept:
		add(true, "Only the newest messages that the exporter has kept were searched.")
	default:
		add(true, "Not searched, since it is not read and has no tap.")
		add(r.Empty, "It is empty now.")
	}
	return strings.Join(parts, " ")
}
