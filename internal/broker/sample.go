package broker

import (
	"context"
	"errors"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/rules"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// Read carries out a watch.Read: it reads the head of a queue and gives it back, if the verdict on fresh
// facts allows that. A refusal is a status.Status.
func (c *Client) Read(ctx context.Context, order watch.Read) (result watch.ReadEnded) {
	q := order.Queue
	if result.Err = c.screen(q, order.Settings, order.Depth); result.Err != nil {
		return result
	}
	// The connection comes first, so that nothing slow stands between the facts and the read.
	result.Err = c.withConnection(ctx, q.VHost, func(ctx context.Context, conn *connection) error {
		began := time.Now()
		permit, facts, err := c.judge(ctx, q, order.Settings, order.Depth)
		if err != nil {
			return err
		}
		r := reader{permit: permit, order: order, received: conn.socket.received.Load, cut: conn.cut, statistics: facts.Statistics.Messages, blank: facts.Blank(),
			reread: &c.reread, open: func() (readChannel, error) { return openReadChannel(conn) }}
		if q.Type == topology.Classic {
			if r.live, err = c.totals(ctx, q); err != nil {
				return err
			}
		}
		result.Pass, err = r.read(ctx)
		result.Pass.Began = began
		return err
	})
	result.Gone = errors.Is(result.Err, ErrNotFound)
	return result
}

func (c *Client) screen(q *topology.Queue, settings rules.Settings, depth watch.Depth) error {
	return watch.Screen(q, c.Broker().Version(), settings.Sample.Consent(), depth)
}

// goodbyeTime is how long a connection stays open for a user that has been told to stop.
const goodbyeTime = 3 * time.Second

// withConnection lends a connection for at most the configured timeout.
func (c *Client) withConnection(ctx context.Context, vhost string, use func(context.Context, *connection) error) (err error) {
	conn := c.idle.take(vhost)
	if conn == nil {
		if conn, err = c.dial(ctx, vhost); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	used := make(chan struct{})
	release := context.AfterFunc(ctx, func() {
		// A read sees the end by itself, and first gives back what it holds.
		select {
		case <-used:
		case <-time.After(goodbyeTime):
		}
		conn.close()
	})
	err = use(ctx, conn)
	close(used)
	if err != nil {
		err = conn.explain(err)
	}
	_, refusal := errors.AsType[status.Status](err)
	if release() && (err == nil || refusal) && !conn.amqp.IsClosed() {
		c.idle.put(conn)
		return err
	}
	conn.close()
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return c.timedOut()
	}
	return err
}

func (c *Client) judge(ctx context.Context, q *topology.Queue, settings rules.Settings, depth watch.Depth) (topology.Permit, topology.Facts, error) {
	facts, err := c.facts(ctx, q)
	if err != nil {
		return topology.Permit{}, facts, err
	}
	permit, err := topology.Judge(q, facts, settings.Sample.Consent(), depth.Consumers)
	return permit, facts, err
}

func (c *Client) facts(ctx context.Context, q *topology.Queue) (topology.Facts, error) {
	facts := topology.Facts{Version: c.Broker().Version()}
	path := queuePath(q.VHost, q.Name)
	if err := c.get(ctx, path+"?disable_stats=true", &facts.Current); err != nil || !facts.Current.NeedsFullFacts() {
		return facts, err
	}
	if err := c.get(ctx, path, &facts.Statistics); err != nil {
		return facts, err
	}
	var err error
	if facts.Policies, err = c.policies(ctx, q.VHost); hidden(err) {
		return facts, nil // the verdict weighs their absence
	}
	return facts, err
}
