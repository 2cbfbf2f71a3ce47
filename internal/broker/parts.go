package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// plumb carries out a tap.Plumb, and reports whether it has made the journal.
func (c *Client) plumb(ctx context.Context, vhost string, parts tap.Plumb) (newJournal bool, err error) {
	var missing []tap.Queue
	for _, q := range parts.Queues {
		if exists, err := c.hasPart(ctx, vhost, q.Name, q.Type); err != nil {
			return false, err
		} else if !exists {
			missing = append(missing, q)
		}
	}
	release, err := c.reserveRoom(ctx, vhost, len(missing))
	if err != nil {
		return false, err
	}
	defer release()

	for _, x := range parts.Exchanges {
		if err := c.declareExchange(ctx, vhost, x); err != nil {
			return false, err
		}
	}
	for _, q := range missing {
		if err := changed(c.hole(ctx).DeclareQueue(vhost, q.Name, rabbithole.QueueSettings{Type: string(q.Type), Durable: true, Arguments: q.Arguments})); err != nil {
			return newJournal, err
		}
		newJournal = newJournal || q.Type == topology.Stream
	}
	for _, b := range parts.Bindings {
		if err := c.bind(ctx, vhost, b); err != nil {
			return newJournal, err
		}
	}
	return newJournal, nil
}

// hasPart reports whether one of a tap's queues exists. Another type of queue under that name is an error.
func (c *Client) hasPart(ctx context.Context, vhost, name string, kind topology.QueueType) (bool, error) {
	var spec topology.QueueSpec
	switch err := c.get(ctx, queuePath(vhost, name)+"?disable_stats=true", &spec); {
	case errors.Is(err, ErrNotFound):
		return false, nil
	case err != nil:
		return false, err
	case topology.PartType(spec) != kind:
		return false, explain.NameTaken(name, kind == topology.Stream)
	}
	return true, nil
}

// declareExchange goes past rabbit-hole, whose type lacks the internal flag.
func (c *Client) declareExchange(ctx context.Context, vhost string, x tap.Exchange) error {
	return c.sendJSON(ctx, http.MethodPut, exchangePath(vhost, x.Name), map[string]any{
		"type": x.Type, "internal": x.Internal, "durable": true, "auto_delete": true, "arguments": map[string]string{"alternate-exchange": x.Alternate},
	})
}

func (c *Client) deleteExchange(ctx context.Context, vhost, name string) error {
	return deleted(changed(c.hole(ctx).DeleteExchange(vhost, name)))
}

func (c *Client) bind(ctx context.Context, vhost string, b topology.Binding) error {
	return changed(c.hole(ctx).DeclareBinding(vhost, holeBinding(b)))
}

// unbind refuses a binding that does not lead to a part of a tap.
func (c *Client) unbind(ctx context.Context, vhost string, b topology.Binding) error {
	switch {
	case !strings.HasPrefix(b.Destination, topology.TapPrefix):
		return fmt.Errorf("%q is no part of a tap", b.Destination)
	case (b.RoutingKey == "." || b.RoutingKey == "..") && len(b.Arguments) == 0:
		return c.unbindOverAMQP(ctx, vhost, b)
	}
	return deleted(changed(c.hole(ctx).DeleteBinding(vhost, holeBinding(b))))
}

// unbindOverAMQP is for the keys that cannot be the last part of a URL.
func (c *Client) unbindOverAMQP(ctx context.Context, vhost string, b topology.Binding) error {
	return c.withConnection(ctx, vhost, func(_ context.Context, conn *connection) error {
		channel, err := conn.amqp.Channel()
		if err != nil {
			return err
		}
		defer channel.Close()
		if b.ToQueue() {
			return channel.QueueUnbind(b.Destination, b.RoutingKey, b.Source, nil)
		}
		return channel.ExchangeUnbind(b.Destination, b.RoutingKey, b.Source, false, nil)
	})
}

func holeBinding(b topology.Binding) rabbithole.BindingInfo {
	return rabbithole.BindingInfo{
		Source: b.Source, Destination: b.Destination, DestinationType: cmp.Or(b.DestinationType, "queue"),
		RoutingKey: b.RoutingKey, Arguments: b.Arguments, PropertiesKey: b.PropertiesKey,
	}
}

func changed(response *http.Response, err error) error {
	if err != nil {
		return holeError(err)
	}
	return response.Body.Close()
}

// deleted is for the error of deleting something that may be gone already.
func deleted(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
