// Package rabbit talks to RabbitMQ over the management API, the Prometheus plugin and AMQP. It knows no feature.
package rabbit

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	promconfig "github.com/prometheus/common/config"
	"golang.org/x/sync/singleflight"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Client talks to one broker. Call Connect before anything else.
type Client struct {
	config config.RabbitMQ
	http   http.RoundTripper
	idle   idleConnections
	plugin plugin
	// refusedPaths are the optional requests that the user may not make.
	refusedPaths sync.Map
	// memberNames are the cluster names that have proved to be those of single nodes.
	memberNames sync.Map
	// knownListeners are kept for one describeInterval at most. Connections that are opened together share one of the listenerRequests.
	knownListeners   atomic.Pointer[listeners]
	listenerRequests singleflight.Group
	// reread counts the redeliveries that our own reads have caused.
	reread atomic.Int64

	mu     sync.Mutex
	broker Broker
	// describedAt is when the overview was last asked for with statistics.
	describedAt time.Time
	// consumed has, by vhost, the last good list of the queues with consumers.
	consumed map[string]map[string]bool
}

// Broker is what the management API says of the broker as a whole.
type Broker struct {
	Cluster       string `json:"cluster_name"`
	Release       string `json:"rabbitmq_version"`
	StatisticsOff bool   `json:"statistics_off"`
	// RatesOff means that the statistics have no publishes or acknowledgements.
	RatesOff bool `json:"rates_off,omitzero"`
	// LavinMQ is the version of that broker, where it is one.
	LavinMQ string `json:"lavinmq_version,omitzero"`
	// VHosts is how many the user can list. With the Monitoring tag, that is all.
	VHosts     int  `json:"-"`
	Monitoring bool `json:"-"`
	Size       Size `json:"-"`
}

// Size is that of a whole broker.
type Size struct{ Queues, Consumers int }

// Version is the broker's release series.
func (b Broker) Version() topology.Version { return topology.ParseVersion(b.Release) }

// NewClient connects to nothing yet.
func NewClient(cfg config.RabbitMQ) *Client {
	// Nothing can fail here: the TLS files were read with the configuration.
	transport, _ := promconfig.NewRoundTripperFromConfig(
		promconfig.HTTPClientConfig{ProxyConfig: promconfig.ProxyConfig{ProxyFromEnvironment: true}}, ConsumerTag,
		promconfig.WithIdleConnTimeout(30*time.Second),
		promconfig.WithNewTLSConfigFunc(func(context.Context, *promconfig.TLSConfig, ...promconfig.TLSConfigOption) (*tls.Config, error) {
			return cfg.TLS.Config(), nil
		}))
	return NewClientOver(transport, cfg)
}

// NewClientOver is NewClient with the caller's transport for HTTP.
func NewClientOver(transport http.RoundTripper, cfg config.RabbitMQ) *Client {
	return &Client{config: cfg, http: transport, consumed: map[string]map[string]bool{}}
}

// Close closes the connections that are not in use.
func (c *Client) Close() {
	(&http.Client{Transport: c.http}).CloseIdleConnections()
	c.idle.closeAll()
}

// Timeout is how long the broker may take for one answer.
func (c *Client) Timeout() time.Duration { return c.config.Timeout }

// Broker returns what Connect last learned.
func (c *Client) Broker() Broker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.broker
}

// describeInterval is the time between two overviews with statistics. Only those show whether the statistics are on.
// They cost the broker far more, and that changes only with a restart.
const describeInterval = 2 * time.Minute

// Connect checks the login, learns the broker's version and cluster name, and lists the selected vhosts,
// sorted. A monitoring user also gets those that it may not look into.
func (c *Client) Connect(ctx context.Context, selection config.VHosts) ([]string, error) {
	c.mu.Lock()
	broker := c.broker
	describedAt := c.describedAt
	c.describedAt = time.Time{} // a failure may be a restart
	c.mu.Unlock()

	withStatistics := time.Since(describedAt) > describeInterval
	if withStatistics {
		describedAt = time.Now()
		c.knownListeners.Store(nil)
	}
	if err := c.describe(ctx, &broker, withStatistics); err != nil {
		return nil, err
	}
	var vhosts []struct{ Name string }
	if err := c.Get(ctx, "vhosts?disable_stats=true", &vhosts); err != nil {
		return nil, err
	}
	broker.VHosts = len(vhosts)

	var names []string
	for _, v := range vhosts {
		if v.Name != "" && selection.Selects(v.Name) {
			names = append(names, v.Name)
		}
	}
	slices.Sort(names)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.broker = broker
	c.describedAt = describedAt
	maps.DeleteFunc(c.consumed, func(vhost string, _ map[string]bool) bool { return !slices.Contains(names, vhost) })
	return slices.Compact(names), nil
}

func (c *Client) describe(ctx context.Context, broker *Broker, withStatistics bool) error {
	var overview struct {
		Cluster       optional.Value[string] `json:"cluster_name"`
		Release       optional.Value[string] `json:"rabbitmq_version"`
		LavinMQ       optional.Value[string] `json:"lavinmq_version"`
		StatisticsOff optional.Value[bool]   `json:"disable_stats"`
		RatesMode     optional.Value[string] `json:"rates_mode"`
		Node          optional.Value[string] `json:"node"`
		Totals        optional.Value[struct {
			Size
			Connections optional.Value[int]
		}] `json:"object_totals"`
	}
	path := "overview?disable_stats=true"
	if withStatistics {
		path = "overview?columns=cluster_name,rabbitmq_version,lavinmq_version,disable_stats,rates_mode,node,object_totals"
	}
	if err := c.Get(ctx, path, &overview); err != nil {
		return err
	}
	if !overview.Release.Known && !overview.LavinMQ.Known {
		return errors.New("GET /api/overview: the reply names no RabbitMQ version; check management_url")
	}
	broker.Cluster = overview.Cluster.V
	broker.Release = overview.Release.V
	broker.LavinMQ = overview.LavinMQ.V
	if withStatistics {
		broker.StatisticsOff = overview.StatisticsOff.V
		broker.RatesOff = overview.RatesMode.V == "none"
		// Others are not told the node or, with the statistics off, the connections.
		broker.Monitoring = overview.Node.Known && (!broker.StatisticsOff || overview.Totals.V.Connections.Known)
		broker.Size = overview.Totals.V.Size
	}
	return nil
}
