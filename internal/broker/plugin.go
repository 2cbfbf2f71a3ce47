package broker

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/infer"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// The limits on a reply of the Prometheus plugin. The counters take 100 kB, and the totals of 50,000 queues 30 MB.
const (
	pluginTimeout    = 5 * time.Second
	maxCountersBytes = 8 << 20
	maxTotalsBytes   = 64 << 20
)

var errHuge = errors.New("the reply is too large, as it is where prometheus.return_per_object_metrics is set on a large broker")

const (
	deadLettered = "rabbitmq_global_messages_dead_lettered_"
	delivered    = "rabbitmq_global_messages_delivered_total"
	redelivered  = "rabbitmq_global_messages_redelivered_total"
	identity     = "rabbitmq_identity_info"
	uptime       = "rabbitmq_erlang_uptime_seconds"
	perQueue     = "rabbitmq_detailed_queue_"
)

func (c *Client) nodeCounters(ctx context.Context, endpoint config.Endpoint) (reading infer.Reading, cluster string, err error) {
	ctx, cancel := context.WithTimeout(ctx, min(pluginTimeout, c.config.Timeout))
	defer cancel()
	reading.Deaths = map[infer.Class]int64{}
	err = c.scrape(ctx, endpoint, "", maxCountersBytes, []string{deadLettered, delivered, redelivered, identity, uptime}, func(s sample) {
		kind := topology.QueueType(strings.TrimSuffix(strings.TrimPrefix(s.label("queue_type"), "rabbit_"), "_queue"))
		switch s.name {
		case identity:
			reading.Node, cluster = s.label("rabbitmq_node"), s.label("rabbitmq_cluster")
		case uptime:
			reading.Uptime = time.Duration(s.GetUntyped().GetValue() * float64(time.Second))
		case delivered:
			if s.label("protocol") != "amqp091" {
				reading.Foreign += s.count()
			}
		case redelivered:
			if reading.Redelivered += s.count(); kind == topology.Quorum && s.label("protocol") != "amqp091" {
				reading.Untraced += s.count()
			}
		}
		for _, reason := range death.BrokerReasons() {
			if s.name == deadLettered+string(reason)+"_total" && len(reading.Deaths) < maxClasses {
				reading.Deaths[infer.Class{Reason: reason, Type: topology.QueueType(death.Label(string(kind))), Strategy: infer.Strategy(death.Label(s.label("dead_letter_strategy")))}] = s.count()
			}
		}
	})
	if err == nil && (reading.Node == "" || len(reading.Deaths) == 0) {
		err = errors.New("the reply is not that of RabbitMQ's Prometheus plugin")
	}
	return reading, cluster, err
}

// maxClasses leaves room for new kinds of queue. RabbitMQ 4.2 has 18.
const maxClasses = 100

// nodeTotals adds what the channels of one node have done with each queue.
func (c *Client) nodeTotals(ctx context.Context, endpoint config.Endpoint, totals map[infer.Key]infer.Totals) error {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	const got, pushed, again, acked = perQueue + "get_ack_total", perQueue + "messages_delivered_ack_total", perQueue + "messages_redelivered_total", perQueue + "messages_acked_total"
	return c.scrape(ctx, endpoint, "/detailed?family=queue_delivery_metrics", maxTotalsBytes, []string{got, pushed, again, acked}, func(s sample) {
		if s.count() == 0 {
			return
		}
		key := infer.Key{VHost: s.label("vhost"), Name: s.label("queue")}
		t := totals[key]
		switch s.name {
		case got, pushed:
			t.Delivered += s.count()
		case again:
			t.Redelivered += s.count()
		case acked:
			t.Acked += s.count()
		}
		totals[key] = t
	})
}

type sample struct {
	name string
	*dto.Metric
}

func (s sample) label(name string) string {
	for _, label := range s.GetLabel() {
		if label.GetName() == name {
			return label.GetValue()
		}
	}
	return ""
}

// count is 0 for what no counter can be.
func (s sample) count() int64 {
	if value := s.GetUntyped().GetValue(); value > 0 && value < 1<<53 {
		return int64(value)
	}
	return 0
}

// scrape visits the samples whose names have one of the prefixes. It never sends the management login, and follows no redirect.
func (c *Client) scrape(ctx context.Context, endpoint config.Endpoint, path string, maxBytes int64, prefixes []string, visit func(sample)) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint.URL+path, nil)
	if err != nil {
		return err
	}
	request.Close = true // or a load balancer would always lead to the same node
	if endpoint.Username != "" {
		request.SetBasicAuth(endpoint.Username, endpoint.Password())
	}
	response, err := c.http.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("it wants a login (HTTP %d), which goes into its URL in counters.urls", response.StatusCode)
	default:
		return fmt.Errorf("HTTP %d", response.StatusCode)
	}
	body := &io.LimitedReader{R: response.Body, N: maxBytes}
	if err = parseSamples(body, prefixes, visit); body.N == 0 {
		return errHuge
	}
	return err
}

// parseSamples takes the text in portions, because the parser needs many times its size.
func parseSamples(text io.Reader, prefixes []string, visit func(sample)) error {
	const portionBytes = 64 << 10
	var portion bytes.Buffer
	parser, lines := expfmt.NewTextParser(model.LegacyValidation), bufio.NewScanner(text)
	for more := true; more; {
		more = lines.Scan()
		for _, prefix := range prefixes {
			if more && bytes.HasPrefix(lines.Bytes(), []byte(prefix)) {
				portion.Write(bytes.ToValidUTF8(lines.Bytes(), []byte("\uFFFD")))
				portion.WriteByte('\n')
			}
		}
		if more && portion.Len() < portionBytes || lines.Err() != nil {
			continue
		}
		families, err := parser.TextToMetricFamilies(&portion)
		if err != nil {
			return errors.New("the reply is not in Prometheus's text format") // the parser's own words may name a queue of another vhost
		}
		for name, family := range families {
			for _, metric := range family.GetMetric() {
				visit(sample{name, metric})
			}
		}
	}
	return lines.Err()
}
