package explain

import (
	"fmt"
	"strings"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// The evidence on an estimate has the figures that it takes to check it by hand.

func messages(n int64) string {
	if n == 1 {
		return "1 message"
	}
	return fmt.Sprintf("%d messages", n)
}

func redeliveredFor(queue string, redelivered, limit, deaths int64) string {
	amounts := "which is"
	if redelivered/limit != deaths {
		amounts = "which is enough for"
	}
	return fmt.Sprintf("%q redelivered %d, %s %s at its limit of %d", queue, redelivered, amounts, messages(deaths), limit)
}

// Eliminated is the evidence on a queue that had some of the deaths that the broker counted. The others can have had elsewhere.
func Eliminated(queue string, redelivered, limit, deaths, counted, elsewhere int64) string {
	text := fmt.Sprintf("the broker counted %s dying at a delivery limit", messages(counted))
	shows := limit > 0 && redelivered >= limit*deaths
	if shows {
		text += "; " + redeliveredFor(queue, redelivered, limit, deaths)
	}
	switch {
	case elsewhere >= counted:
		return text + ", and the only other queues that can have had them lead to no alert"
	case elsewhere > 0:
		return text + fmt.Sprintf(", and the queues other than %q can have had only %d", queue, elsewhere)
	case shows:
		return text + ", and no other queue can have had them"
	}
	return text + fmt.Sprintf(", and no queue but %q can have had them", queue)
}

// Redeliveries are a suspect's. Count is 0 where they are not known.
type Redeliveries struct {
	Queue        string
	Count, Limit int64
}

// Undecided is the evidence on deaths that several candidates can have had, or none that is known.
func Undecided(deaths, counted int64, candidates int, suspects []Redeliveries) string {
	text := fmt.Sprintf("the broker counted %s dying at a delivery limit", messages(counted))
	if deaths < counted {
		text += fmt.Sprintf(", of which %d may be accounted for", counted-deaths)
	}
	if candidates == 0 {
		return text + ", and no queue's figures show them"
	}
	var figures []string
	for _, s := range suspects {
		if s.Count > 0 {
			figures = append(figures, fmt.Sprintf("%q redelivered %d at a limit of %d", s.Queue, s.Count, s.Limit))
		} else {
			figures = append(figures, fmt.Sprintf("%q shows no redeliveries of its own", s.Queue))
		}
	}
	if more := candidates - len(suspects); more > 0 {
		figures = append(figures, fmt.Sprintf("and %d more can have had them", more))
	}
	return text + ", and the figures prove no one source: " + strings.Join(figures, ", ")
}

// ExactFit is the evidence on deaths at a limit where the broker's count cannot be had.
func ExactFit(queue string, redelivered, limit, deaths int64) string {
	return redeliveredFor(queue, redelivered, limit, deaths) + ", and as many left it unacknowledged"
}

// Departed is the evidence on rejections, which are some or all of the deliveries that left a queue.
func Departed(queue string, left, rejected int64, lost bool) string {
	text := fmt.Sprintf("%s left %q unacknowledged while its consumers stayed", messages(left), queue)
	switch {
	case lost && rejected < left:
		return text + fmt.Sprintf(", its route is broken, and %d of them reached no dead-letter queue", rejected)
	case lost:
		return text + ", its route is broken, and they reached no dead-letter queue"
	case rejected < left:
		return text + fmt.Sprintf(", of which %d can have been rejected into this queue", rejected)
	}
	return text
}

// Overdue is the evidence on what expired in a delay queue with a broken route.
func Overdue(queue string, held, expired int64, ttl, elapsed time.Duration) string {
	text := fmt.Sprintf("%q held %s, and its TTL of %s passed while its route led nowhere", queue, messages(held), ttl)
	if expired > held {
		text += fmt.Sprintf("; it stayed filled, which makes about %d in %s", expired, elapsed.Round(time.Second))
	}
	return text
}

// Unroutable is the evidence on what applications published in vain.
func Unroutable(exchange string, dropped int64) string {
	return fmt.Sprintf("the broker dropped %s as unroutable at the exchange %q, which leads only to dead-letter queues", messages(dropped), exchange)
}

// Latest marks evidence as that on only the last part of an estimate.
func Latest(n int64, evidence string) string {
	return fmt.Sprintf("for the latest %d, %s", n, evidence)
}

// Loop is the evidence on one. queue is "" for the broker as a whole.
func Loop(queue string, delivered, fresh, held int64) string {
	if queue == "" {
		return fmt.Sprintf("consumers that leave no statistics, as over AMQP 1.0, got %d deliveries of %d new messages", delivered, fresh)
	}
	return fmt.Sprintf("%q made %d deliveries, with %s in hand or waiting to return, and %d new", queue, delivered, messages(held), fresh)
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
		what = "deaths at a delivery limit (exhausted) and rejections"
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
		return what + ", with the source where no other queue can have had them"
	case i.Counters == "":
		return what + " where a source's statistics fit exactly, and more with the broker's Prometheus plugin"
	}
	return what + ", but only where a source's statistics fit exactly, since the broker's counters cannot be had"
}
