package stats

import (
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// NoExchange is the broker's word for the strategy of a queue whose dead-letter exchange is not set, or does not exist.
const NoExchange = "disabled"

// ClassOf is where the broker counts a death in the queue.
func ClassOf(q *topology.Queue, reason death.Reason) rabbit.DeathClass {
	class := rabbit.DeathClass{Reason: reason, Type: q.Type, Strategy: "at_most_once"}
	switch {
	case q.AtLeastOnce():
		class.Strategy = "at_least_once"
	case q.Route != nil && q.Route.ExchangeMissing, !q.DeadLetterExchange.Known && !q.Incomplete:
		class.Strategy = NoExchange
	}
	return class
}
