package rabbit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
)

// The limits on a reply of the Prometheus plugin. The counters take 100 kB, and the totals of 50,000 queues 30 MB.
const (
	maxCountersBytes = 8 << 20
	maxDetailedBytes = 64 << 20
)

// The failures of the Prometheus plugin that callers tell apart.
var (
	ErrNoPlugin       = errors.New("not every node's Prometheus plugin has an address of its own")
	ErrPluginTooLarge = errors.New("the reply is too large, as it is where prometheus.return_per_object_metrics is set on a large broker")
)

// Sample is one line of the Prometheus plugin's reply.
type Sample struct {
	// Endpoint is the URL at which Detailed asked the node that gave it.
	Endpoint string
	Name     string
	metric   *dto.Metric
}

// Label is "" where the sample has none of that name.
func (s Sample) Label(name string) string {
	for _, label := range s.metric.GetLabel() {
		if label.GetName() == name {
			return label.GetValue()
		}
	}
	return ""
}

// Count is the sample's value, or 0 where no counter can have that.
func (s Sample) Count() int64 {
	if value := s.value(); value > 0 && value < 1<<53 {
		return int64(value)
	}
	return 0
}

func (s Sample) value() float64 { return s.metric.GetUntyped().GetValue() }

// Selection says what to ask /metrics/detailed for.
type Selection struct {
	Families, Series []string
	// VHosts and the pattern Queues spare the broker the others, unless they are empty. Before RabbitMQ 4.3 it ignores Queues.
	VHosts []string
	Queues string
}

// Detailed asks every node, visits the samples of the selected series, and returns the nodes' URLs.
// It gives ErrNoPlugin unless the last Counters found an address for each node.
func (c *Client) Detailed(ctx context.Context, selection Selection, visit func(Sample)) (asked []string, err error) {
	endpoints := c.plugin.endpoints.Load()
	if endpoints == nil {
		return nil, ErrNoPlugin
	}
	query := url.Values{"family": selection.Families, "vhost": selection.VHosts}
	if selection.Queues != "" {
		query.Set("queue", selection.Queues)
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout())
	defer cancel()
	for _, endpoint := range *endpoints {
		err := c.scrape(ctx, endpoint, "/detailed?"+query.Encode(), maxDetailedBytes, selection.Series, func(sample Sample) {
			sample.Endpoint = endpoint.URL
			visit(sample)
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", endpoint.URL, err)
		}
		asked = append(asked, endpoint.URL)
	}
	return asked, nil
}

// scrape never sends the management login, and follows no redirect.
func (c *Client) scrape(ctx context.Context, from config.Endpoint, path string, maxBytes int64, series []string, visit func(Sample)) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, from.URL+path, nil)
	if err != nil {
		return err
	}
	request.Close = true // or a load balancer would always lead to the same node
	if from.Username != "" {
		request.SetBasicAuth(from.Username, from.Password())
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
	case http.StatusNotFound:
		// The configuration takes a URL's path for a prefix of /metrics. It may be the whole prometheus.path.
		if whole, cut := strings.CutSuffix(from.URL, "/metrics"); cut {
			from.URL = whole
			return c.scrape(ctx, from, path, maxBytes, series, visit)
		}
		return errors.New("HTTP 404; if prometheus.path is set, give a URL with that path in counters.urls")
	default:
		return fmt.Errorf("HTTP %d", response.StatusCode)
	}
	body := &io.LimitedReader{R: response.Body, N: maxBytes}
	err = parseSamples(body, series, func(name string, metric *dto.Metric) { visit(Sample{Name: name, metric: metric}) })
	if body.N == 0 {
		return ErrPluginTooLarge
	}
	return err
}

// parseSamples hands the parser only the wanted lines, and in portions, because it needs many times their size.
func parseSamples(text io.Reader, series []string, visit func(name string, metric *dto.Metric)) error {
	const portionBytes = 64 << 10
	parser := expfmt.NewTextParser(model.LegacyValidation)
	lines := bufio.NewScanner(text)
	var portion bytes.Buffer
	for {
		portion.Reset()
		for portion.Len() < portionBytes && lines.Scan() {
			nameEnd := bytes.IndexAny(lines.Bytes(), "{ ")
			if nameEnd > 0 && slices.Contains(series, string(lines.Bytes()[:nameEnd])) {
				portion.Write(bytes.ToValidUTF8(lines.Bytes(), []byte("\uFFFD")))
				portion.WriteByte('\n')
			}
		}
		if portion.Len() == 0 || lines.Err() != nil {
			return lines.Err()
		}
		families, err := parser.TextToMetricFamilies(&portion)
		if err != nil {
			return errors.New("the reply is not in Prometheus's text format") // the parser's own words may name a queue of another vhost
		}
		for name, family := range families {
			for _, metric := range family.GetMetric() {
				visit(name, metric)
			}
		}
	}
}
