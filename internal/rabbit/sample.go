package rabbit

import (
	"context"
	"errors"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Pass is the result of one read.
type Pass struct {
	Messages []Message
	// Total is the number of ready messages that the queue had.
	Total int64
	// Whole means that Messages holds every one of them.
	Whole bool
}

// Message is what is kept of a message. The body is not.
type Message struct {
	Cause       death.Cause
	Redelivered bool
	// Fingerprint tells messages of a quorum queue apart, and is the same at each read.
	Fingerprint uint64
}

// Screen returns the Status that rules out reading a queue on what is already known, or nil.
func (c *Client) Screen(q *topology.Queue, settings config.Settings, depth Depth) error {
	switch err := topology.Screen(q, c.Broker().Version(), settings.Sample.Consent(), depth.Consumers); {
	case err != nil:
		return err
	case depth.Down:
		return status.Unavailable.Status()
	case depth.Malformed:
		return status.UnknownSettings.Status()
	}
	return nil
}

// Sample reads the head of a queue and gives it back, if the verdict on fresh facts allows that.
// A refusal is a status.Status.
func (c *Client) Sample(ctx context.Context, q *topology.Queue, settings config.Settings, depth Depth) (pass Pass, err error) {
	if err := c.Screen(q, settings, depth); err != nil {
		return Pass{}, err
	}
	// The connection comes first, so that nothing slow stands between the facts and the read.
	err = c.withConnection(ctx, q.VHost, func(ctx context.Context, conn *connection) error {
		permit, facts, err := c.judge(ctx, q, settings, depth)
		if err != nil {
			return err
		}
		pass, err = read(ctx, conn, permit, settings, depth.Consumers)
		// A busy quorum queue can answer that it is empty when it is not.
		if q.Type == topology.Quorum && pass.Total == 0 && facts.Statistics.Messages.V > 0 {
			pass.Whole = false
		}
		return err
	})
	return pass, err
}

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
	release := conn.closeOnCancel(ctx)
	err = use(ctx, conn)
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

func (c *Client) judge(ctx context.Context, q *topology.Queue, settings config.Settings, depth Depth) (topology.Permit, topology.Facts, error) {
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
	if facts.Policies, err = c.policies(ctx, q.VHost); errors.Is(err, ErrRefused) || errors.Is(err, ErrNotFound) {
		return facts, nil // the verdict weighs their absence
	}
	return facts, err
}
