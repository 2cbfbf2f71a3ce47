// Package rabbit does all the talking to the broker: the management API, samples, streams and taps.
package rabbit

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Client talks to one broker. Call Connect before anything else.
type Client struct {
	config config.RabbitMQ
	http   *http.Transport
	idle   idleConnections
	taps   sync.Map // of *vhostTaps, by vhost

	mu                  sync.Mutex
	broker              Broker
	statisticsCheckedAt time.Time
	// consumed has the queues of each vhost that had consumers, and memberNames the cluster names that
	// have proved to be those of single nodes.
	consumed    map[string]map[string]bool
	memberNames map[string]bool
}

const statisticsCheckInterval = 2 * time.Minute

// Broker is what the management API says about itself.
type Broker struct {
	Cluster       string `json:"cluster_name"`
	Release       string `json:"rabbitmq_version"`
	StatisticsOff bool   `json:"statistics_off"`
	// RatesOff means that the statistics have no publishes or acknowledgements.
	RatesOff bool `json:"rates_off,omitzero"`
}

// Version is the broker's release series.
func (b Broker) Version() topology.Version { return topology.ParseVersion(b.Release) }

// NewClient connects to nothing yet.
func NewClient(cfg config.RabbitMQ) *Client {
	return &Client{config: cfg, consumed: map[string]map[string]bool{}, memberNames: map[string]bool{}, http: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		TLSClientConfig:     cfg.TLS.Config(),
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     30 * time.Second,
		DisableCompression:  true, // it would cost the broker CPU
	}}
}

// Close closes the connections that are not in use.
func (c *Client) Close() {
	c.http.CloseIdleConnections()
	c.idle.closeAll()
	c.closeTaps()
}

// Broker returns what Connect last learned.
func (c *Client) Broker() Broker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.broker
}

// Connect checks the login, learns the broker's version and cluster name, and lists the selected vhosts,
// sorted. A monitoring user also gets those that it may not look into.
func (c *Client) Connect(ctx context.Context, selection config.VHosts) ([]string, error) {
	var overview struct {
		Cluster       optional.Value[string] `json:"cluster_name"`
		Release       optional.Value[string] `json:"rabbitmq_version"`
		StatisticsOff optional.Value[bool]   `json:"disable_stats"`
		RatesMode     optional.Value[string] `json:"rates_mode"`
	}
	// Only an overview with statistics shows whether they are on. It takes far more work, and changes
	// only with a restart, so it is asked for rarely and after each failure.
	c.mu.Lock()
	statisticsOff, ratesOff, checkedAt := c.broker.StatisticsOff, c.broker.RatesOff, c.statisticsCheckedAt
	c.statisticsCheckedAt = time.Time{}
	c.mu.Unlock()
	path, recheck := "overview?disable_stats=true", time.Since(checkedAt) > statisticsCheckInterval
	if recheck {
		path = "overview?columns=cluster_name,rabbitmq_version,disable_stats,rates_mode"
	}
	if err := c.get(ctx, path, &overview); err != nil {
		return nil, err
	}
	if recheck {
		statisticsOff, ratesOff, checkedAt = overview.StatisticsOff.V, overview.RatesMode.V == "none", time.Now()
	}
	if !overview.Release.Known {
		return nil, errors.New("GET /api/overview: the reply names no RabbitMQ version; check management_url")
	}
	c.mu.Lock()
	c.broker, c.statisticsCheckedAt = Broker{overview.Cluster.V, overview.Release.V, statisticsOff, ratesOff}, checkedAt
	c.mu.Unlock()

	var vhosts []struct{ Name string }
	if err := c.get(ctx, "vhosts?disable_stats=true", &vhosts); err != nil {
		return nil, err
	}
	var names []string
	for _, v := range vhosts {
		if v.Name != "" && selection.Selects(v.Name) {
			names = append(names, v.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// hole returns a rabbit-hole client that is bound to ctx. The transport supplies the login.
func (c *Client) hole(ctx context.Context) *rabbithole.Client {
	hole := &rabbithole.Client{Endpoint: c.config.ManagementURL}
	hole.SetTransport(transport{ctx, c})
	return hole
}

func queuePath(vhost, queue string) string {
	return "queues/" + url.PathEscape(vhost) + "/" + url.PathEscape(queue)
}
