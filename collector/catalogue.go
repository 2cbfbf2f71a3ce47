package collector

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// metric is a name, a type, labels and help, declared together.
type metric struct {
	name, help string
	kind       dto.MetricType
	labels     []string
	desc       *prometheus.Desc
}

// catalogue holds every metric. "make docs" writes docs/metrics.md from it.
type catalogue struct {
	all []*metric

	up, brokerInfo, lastSuccess, pollDuration, errors, limitExceeded, vhostVisible, vhostsSelected *metric

	queueInfo, messages, consumers, lastDrain, maxMessages, ttl, alertThreshold *metric

	blind, sampleStatus, sampleMessages, sampleDeaths, sampleExhausted, sampleExceptions *metric
	sampleOldest, sampleCoverage, sampleTime                                             *metric

	deadLetters, retriesExhausted, arrivalDeaths, countingInfo, tapStatus, streamLag, streamMissed *metric

	routeProblem, pendingDeadLetters, delayedMessages, delayedRetries *metric

	incidentMessages, incidentBegan, incidentEnds *metric

	brokerDeaths, countersStatus, inferred, lost, requeueLoop *metric
}

const (
	gauge     = dto.MetricType_GAUGE
	counter   = dto.MetricType_COUNTER
	histogram = dto.MetricType_HISTOGRAM
)

func newCatalogue() *catalogue {
	c := &catalogue{}
	global := func(kind dto.MetricType, name, help string, labels ...string) *metric {
		m := &metric{name, help, kind, labels, prometheus.NewDesc(name, help, labels, nil)}
		c.all = append(c.all, m)
		return m
	}
	perQueue := func(kind dto.MetricType, name, help string, labels ...string) *metric {
		return global(kind, name, help, append([]string{"vhost", "queue"}, labels...)...)
	}

	c.up = global(gauge, "dlx_up", "1 if the last poll worked for at least one vhost.")
	c.brokerInfo = global(gauge, "dlx_broker_info", "Which broker is watched, also while it cannot be reached.", "management_url")
	c.lastSuccess = global(gauge, "dlx_poll_last_success_timestamp_seconds", "When the last poll that worked ended.")
	c.pollDuration = global(gauge, "dlx_poll_duration_seconds", "How long the last poll took, without the reading of messages.")
	c.errors = global(counter, "dlx_errors_total", "Failures, by stage: connect, topology, depth, sample, stream, tap or inference.", "stage")
	c.limitExceeded = global(gauge, "dlx_limit_exceeded", "1 while one of the exporter's own limits hides something: queues, sources or response_size.", "limit")
	c.vhostVisible = global(gauge, "dlx_vhost_visible", "0 where the user lacks permission to see the vhost.", "vhost")
	c.vhostsSelected = global(gauge, "dlx_vhosts_selected", "Vhosts that pass the vhost filter.")

	c.incidentMessages = perQueue(gauge, "dlx_incident_messages", "The messages of an open incident so far. kind is exhausted, lost or arrived.", "source_queue", "kind", "reason", "evidence")
	c.incidentBegan = perQueue(gauge, "dlx_incident_began_timestamp_seconds", "When an open incident began, with the texts for its alert.", "source_queue", "kind", "reason", "evidence", "suspects", "proof")
	c.incidentEnds = perQueue(gauge, "dlx_incident_end_timestamp_seconds", "When an open incident ends if it stays quiet. Its alert is held until then, also through a restart.", "source_queue", "kind", "reason", "evidence")

	c.queueInfo = perQueue(gauge, "dlx_queue_info", "A watched queue's role and type. On LavinMQ the type is lavinmq.", "role", "type")
	c.messages = perQueue(gauge, "dlx_queue_messages", "Ready plus unacknowledged messages, or a stream's length.", "role")
	c.consumers = perQueue(gauge, "dlx_queue_consumers", "Consumers, not counting exporters.", "role")
	c.lastDrain = perQueue(gauge, "dlx_queue_last_drain_timestamp_seconds", "When the queue was last seen empty or falling, else first seen.", "role")
	c.maxMessages = perQueue(gauge, "dlx_queue_max_messages", "The queue's length limit.", "role")
	c.ttl = perQueue(gauge, "dlx_queue_ttl_seconds", "The queue's message TTL.", "role")
	c.alertThreshold = perQueue(gauge, "dlx_alert_threshold", "The level above which the queue's alert fires, where it is not the default: arrived or max_age_seconds.", "alert")

	c.sampleStatus = perQueue(gauge, "dlx_sample_status", "Whether the queue is sampled, or why not.", "status")
	c.blind = perQueue(gauge, "dlx_queue_blind", "1 while the queue has dead letters whose causes are not seen, or had some taken within the hour. status is that of its sample.", "status")
	c.sampleMessages = perQueue(gauge, "dlx_sample_messages", "Messages that the queue holds now, as far as seen.", "source_queue", "reason")
	c.sampleDeaths = perQueue(histogram, "dlx_sample_deaths", "Death counts in the sample. Rebuilt each time: do not apply rate().", "reason")
	c.sampleExhausted = perQueue(gauge, "dlx_sample_exhausted_messages", "Sampled messages that are exhausted.", "source_queue")
	c.sampleExceptions = perQueue(gauge, "dlx_sample_exceptions", "Sampled messages by exception type: the ten commonest, then other.", "exception")
	c.sampleOldest = perQueue(gauge, "dlx_sample_oldest_death_timestamp_seconds", "The earliest time of death in the sample. In a retry loop, the broker keeps that of the first death.")
	c.sampleCoverage = perQueue(gauge, "dlx_sample_coverage_ratio", "The share of the queue that the sample covers.")
	c.sampleTime = perQueue(gauge, "dlx_sample_timestamp_seconds", "When the sample was taken. It is old for a queue that has not changed.")

	c.deadLetters = perQueue(counter, "dlx_dead_letters_total", "Arrivals, each counted at most once.", "source_queue", "reason")
	c.retriesExhausted = perQueue(counter, "dlx_retries_exhausted_total", "Arrivals that are exhausted. In a final queue that is every one, seen or not.", "source_queue")
	c.arrivalDeaths = perQueue(histogram, "dlx_arrival_deaths", "Death counts of arrivals.")
	c.countingInfo = perQueue(gauge, "dlx_counting_info", "What feeds the arrival counters.", "method")
	c.tapStatus = perQueue(gauge, "dlx_tap_status", "Whether the queue's tap sees every arrival, or why not.", "status")
	c.streamLag = perQueue(gauge, "dlx_stream_lag_entries", "Entries of the stream or tap that are yet to be read, to the nearest chunk.")
	c.streamMissed = perQueue(counter, "dlx_stream_missed_entries_total", "Entries that retention took before they were read, or that could not be parsed.")

	c.routeProblem = perQueue(gauge, "dlx_route_problem", "1 while the queue's dead-letter route has this problem.", "problem", "severity")
	c.pendingDeadLetters = perQueue(gauge, "dlx_pending_dead_letters", "Dead letters held in an at-least-once source.")
	c.delayedMessages = global(gauge, "dlx_delayed_exchange_messages", "Messages waiting in an x-delayed-message exchange, at the last topology refresh and on the one node that answered.", "vhost", "exchange")
	c.delayedRetries = perQueue(gauge, "dlx_queue_delayed_messages", "Messages waiting in a quorum queue's own delayed retry, from RabbitMQ 4.3.")

	c.brokerDeaths = global(counter, "dlx_broker_dead_letters_total", "Deaths in all vhosts since the exporter started, as the broker counts them.", "reason", "queue_type", "strategy")
	c.countersStatus = global(gauge, "dlx_broker_counters_status", "Whether the broker's own counters can be read.", "status")
	c.inferred = perQueue(counter, "dlx_inferred_dead_letters_total", "An estimate of the causes of arrivals that were not seen. delivery_limit means exhausted.", "source_queue", "reason")
	c.lost = perQueue(counter, "dlx_lost_messages_total", "An estimate of messages that died in this queue and reached no other.", "reason")
	c.requeueLoop = perQueue(gauge, "dlx_requeue_loop", "1 while the queue delivers the same messages again and again, and they never leave.")
	return c
}
