package death

import "strings"

// Letter is all that is kept of one message. It has no body.
type Letter struct {
	Cause Cause
	// Details is nil where none are kept, or the message has none.
	Details *Details
}

// A replay sends a dead-letter queue's messages to an exchange, from which those of other sources come back. The runbook's has
// the first name, and those of the pages begin with the second.
const (
	ReplayExchange = "replay"
	ReplayPrefix   = "dlx-exporter.replay."
)

// Reading says what to take from the messages of one queue.
type Reading struct {
	Queue          string
	AttemptsHeader string
	Details        bool
	// Headers names those that the details include.
	Headers []string
}

// Read takes what is kept from a message.
func (r Reading) Read(d *Message) Letter {
	cause := Explain(d.Headers, r.Queue, r.AttemptsHeader, d.Received)
	cause.PutBack = d.Exchange == ReplayExchange || strings.HasPrefix(d.Exchange, ReplayPrefix)
	return Letter{Cause: cause, Details: r.details(d)}
}
