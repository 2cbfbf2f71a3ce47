package monitor

import (
	"context"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/depth"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/sample"
	"github.com/dlx-exporter/dlx-exporter/internal/stream"
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Broker is all that a Monitor asks of RabbitMQ. The functions that client calls document the methods.
type Broker interface {
	inferenceBroker
	Connect(context.Context, config.VHosts) (vhosts []string, err error)
	Broker() rabbit.Broker
	Topology(ctx context.Context, vhost string, roles func(string) topology.Role, before *topology.VHost) (*topology.VHost, []error, error)
	ForgetRefusals()
	Close()

	PluginDepths(context.Context, map[topology.Ref]bool, []depth.Filter) (map[topology.Ref]int64, error)
	List(context.Context, *topology.VHost, depth.Filter) (map[string]depth.Figures, error)
	Poll(context.Context, depth.Request) (depth.Figures, error)
	Count(context.Context, *topology.Queue) (depth.OwnCount, error)

	Read(context.Context, sample.Request) (count.Pass, error)

	Follow(context.Context, *stream.Follower, stream.Options, stream.Listener)
	Scan(ctx context.Context, vhost string, streams []string, take func(int, *death.Message)) []error

	Check(context.Context, tap.Request) tap.Result
	Prune(context.Context, tap.Stray) (done bool, err error)
	Cluster(context.Context) (tap.Cluster, error)
	Consume(context.Context, *tap.Consumer, tap.Options, tap.Listener)
}

// client joins each feature's I/O to one real broker.
type client struct {
	*rabbit.Client
	*sample.Reader
	*taps
}

// taps lets client embed two types that are both called Client.
type taps = tap.Client

func newClient(cfg config.RabbitMQ, budget *sample.Budget) Broker {
	c := rabbit.NewClient(cfg)
	return client{c, sample.NewReader(c, budget), tap.NewClient(c)}
}

func (c client) PluginDepths(ctx context.Context, wanted map[topology.Ref]bool, filters []depth.Filter) (map[topology.Ref]int64, error) {
	return depth.FromPlugin(ctx, c.Client, wanted, filters)
}

func (c client) List(ctx context.Context, v *topology.VHost, filter depth.Filter) (map[string]depth.Figures, error) {
	return depth.List(ctx, c.Client, v, filter)
}

func (c client) Poll(ctx context.Context, request depth.Request) (depth.Figures, error) {
	return depth.Poll(ctx, c.Client, request)
}

func (c client) Count(ctx context.Context, q *topology.Queue) (depth.OwnCount, error) {
	return depth.Count(ctx, c.Client, q)
}

func (c client) Follow(ctx context.Context, follower *stream.Follower, options stream.Options, listener stream.Listener) {
	follower.Run(ctx, c.Client, options, listener)
}

func (c client) Scan(ctx context.Context, vhost string, streams []string, take func(int, *death.Message)) []error {
	return stream.Scan(ctx, c.Client, vhost, streams, take)
}
