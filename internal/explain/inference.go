package explain

import (
	"fmt"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// Evidence is the figures behind an estimate. A zero one played no part.
type Evidence struct {
	// Counted is how many such deaths the broker counted in all its queues.
	Counted int64
	// Redelivered and Left are from the source's statistics, and Arrived from those of the dead-letter queue.
	Redelivered, Left, Arrived int64
}

// Sentence words the evidence on deaths of one reason. source and dlq may be unknown.
func (e Evidence) Sentence(reason, source, dlq string) string {
	parts := []string{"the broker's own count was not available"}
	if e.Counted > 0 {
		parts[0] = fmt.Sprintf("the broker counted %d", e.Counted)
	}
	switch {
	case e.Redelivered > 0 && e.Left > 0:
		parts = append(parts, fmt.Sprintf("%q redelivered %d, and %d left it unacknowledged", source, e.Redelivered, e.Left))
	case e.Left > 0 && (reason == "expired" || reason == "maxlen"):
		parts = append(parts, fmt.Sprintf("%d left %q without being delivered", e.Left, source))
	case e.Left > 0:
		parts = append(parts, fmt.Sprintf("%d left %q unacknowledged", e.Left, source))
	case source != "":
		parts = append(parts, fmt.Sprintf("no queue but %q could have had them", source))
	default:
		parts = append(parts, "no one source stands out")
	}
	if e.Arrived > 0 {
		parts = append(parts, fmt.Sprintf("%q grew by %d", dlq, e.Arrived))
	}
	return strings.Join(parts, "; ")
}

// RequeueLoop is the evidence on one.
func RequeueLoop(queue string, redelivered int64) string {
	return fmt.Sprintf("%q redelivered %d, and got few or no messages done meanwhile", queue, redelivered)
}

// Why the broker's counters cannot be had.
var (
	NoPlugin = because(status.NotFound, "No node runs the Prometheus plugin. Enable it with rabbitmq-plugins enable rabbitmq_prometheus, or set counters.urls.")
	// NodesHidden is for a user to whom the broker does not list its listeners.
	NodesHidden = because(status.NotFound, "The broker tells where its Prometheus plugin listens only to a user with the monitoring tag. Add that tag, or set counters.urls.")
)

// CountersMissing is for nodes that do not answer. heard is how many do.
func CountersMissing(heard int, cause error) status.Status {
	if heard > 0 {
		return because(status.Partial, "Some nodes' counters cannot be read: %s.", cause)
	}
	return because(status.Unreachable, "The broker's counters cannot be read: %s.", cause)
}

// Inference is what can be inferred about the arrivals of one dead-letter queue.
type Inference struct {
	Enabled bool
	// Sources counts the queues that dead-letter into it, and Limited says whether one has a delivery limit.
	Sources int
	Limited bool
	// Counters is the status of the broker's counters, and "" where no broker was asked.
	Counters status.Code
	// NoStatistics means that the broker does not say what consumers do.
	NoStatistics bool
}

func (i Inference) String() string {
	counted, what := i.Counters == status.OK || i.Counters == status.Partial, "rejections"
	if i.Limited {
		what = "deaths at a delivery limit (count-maxed) and rejections"
	}
	switch {
	case !i.Enabled:
		return "nothing, since inference.enabled is false"
	case i.Sources == 0:
		return "nothing, since no dead-letter route is known to lead here"
	case i.NoStatistics && counted:
		return "only what the broker's counters and the routes leave no doubt of, since the statistics do not say what consumers do"
	case i.NoStatistics:
		return "nothing, without either the broker's counters or statistics of what consumers do"
	case counted:
		return what + ", expiry and overflow, with the source where its statistics single it out"
	case i.Counters == "":
		return what + " where a source's statistics fit closely, and more with the broker's Prometheus plugin"
	}
	return what + ", but only where a source's statistics fit closely, since the broker's counters cannot be had"
}
