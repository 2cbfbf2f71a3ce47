package watch

import (
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

const notSampled = "A dead-letter queue is not sampled"

// News keeps a lasting condition from being logged at every poll. The zero News is ready.
type News map[string]string

// Changed reports whether a topic's state differs from the last one. Every topic starts as "".
func (n *News) Changed(topic, state string) bool {
	switch {
	case (*n)[topic] == state:
		return false
	case state == "":
		delete(*n, topic)
	case *n == nil:
		*n = News{topic: state}
	default:
		(*n)[topic] = state
	}
	return true
}

// noteError counts an error, and logs it unless it is the same as the last one with that message. nil ends it.
func (m *Machine) noteError(stage snapshot.Stage, message string, err error) {
	if err == nil {
		m.said.Changed(message, "")
		return
	}
	s := status.Of(err)
	state := string(s.Code)
	// A queue that is down or was just deleted is news about the broker, not a failure to watch it.
	if s.Code.Failure() && s.Code != status.Unavailable {
		m.ask(Failed{stage})
		state += RootCause(err)
	}
	if m.said.Changed(message, state) {
		m.ask(Log{true, message, []string{"status", string(s.Code), "detail", s.Detail}})
	}
}

// sayKnown logs what is known of a dead-letter queue, once that has settled and whenever it changes.
func (m *Machine) sayKnown() {
	if !m.isDeadLetterQueue() || m.gauge.answer != answered {
		return
	}
	situation := m.situation()
	sampling, tap := situation.Sampling, situation.Tap.Code
	passing := func(code status.Code) bool {
		return code == status.Pending || code == status.Draining || code.Failure()
	}
	if passing(sampling.Code) || passing(tap) || !m.said.Changed("known", string(sampling.Code)+" "+string(tap)) {
		return
	}
	known := Know(situation)
	message, attributes := "Watching a dead-letter queue", []string{"status", string(sampling.Code)}
	// Nothing is amiss where the user has chosen this, or a tap does the job.
	unread := sampling.Code != status.OK && sampling.Code != status.Disabled && tap != status.OK
	if unread {
		message, attributes = notSampled, append(attributes, "detail", sampling.Detail)
	}
	attributes = append(attributes, "arrivals", known.Arrivals, "causes", known.Causes, "exhaustion", known.Exhaustion)
	if known.NextStep != "" {
		attributes = append(attributes, "next_step", known.NextStep)
	}
	m.ask(Log{unread, message, attributes})
}

// RootCause is the end of an error's text, without the port numbers and paths that differ each time.
func RootCause(err error) string {
	text := err.Error()
	return text[strings.LastIndex(text, ": ")+1:]
}
