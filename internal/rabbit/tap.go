package rabbit

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// tapSegments is how many files a full tap has. Retention drops whole ones, and the default is 500 MB.
const tapSegments = 8

// Bindings lists a queue's bindings, without the implicit one. A deleted queue has none.
func (c *Client) Bindings(ctx context.Context, vhost, queue string) ([]topology.Binding, error) {
	var all, explicit []topology.Binding
	if err := c.get(ctx, queuePath(vhost, queue)+"/bindings", &all); err != nil && !errors.Is(err, ErrNotFound) {
		return nil, err
	}
	for _, b := range all {
		if b.Source != "" {
			explicit = append(explicit, b)
		}
	}
	return explicit, nil
}

// Tap is a tap on the broker. Queue is "" where its queue has been deleted.
type Tap struct {
	VHost   string                `json:"vhost"`
	Name    string                `json:"name"`
	Queue   string                `json:"queue,omitempty"`
	Entries optional.Value[int64] `json:"entries,omitzero"`
}

// Taps lists the taps in a vhost.
func (c *Client) Taps(ctx context.Context, vhost string) (taps []Tap, err error) {
	queues, err := c.queues(ctx, vhost)
	owners := map[string]string{}
	for _, q := range queues {
		owners[topology.TapName(q.Name)] = q.Name
	}
	for _, q := range queues {
		if !topology.IsTap(q) {
			continue
		}
		depth, err := c.TapDepth(ctx, vhost, q.Name)
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		taps = append(taps, Tap{vhost, q.Name, owners[q.Name], depth.Messages})
	}
	return taps, err
}

// TapDepth asks for a tap's figures.
func (c *Client) TapDepth(ctx context.Context, vhost, tap string) (Depth, error) {
	return c.Depth(ctx, &topology.Queue{VHost: vhost, Name: tap, Type: topology.Stream})
}

// TapExists reports whether a queue has a tap. Another type of queue under that name is an error.
func (c *Client) TapExists(ctx context.Context, vhost, tap string) (bool, error) {
	var spec topology.QueueSpec
	switch err := c.get(ctx, queuePath(vhost, tap)+"?disable_stats=true", &spec); {
	case errors.Is(err, ErrNotFound):
		return false, nil
	case err != nil:
		return false, err
	case !topology.IsTap(spec):
		return false, status.NameTaken.Because("%q exists and is not a stream.", tap)
	}
	return true, nil
}

// DeclareTap declares a bounded stream.
func (c *Client) DeclareTap(ctx context.Context, vhost, tap string, limits config.Tap) error {
	return changed(c.hole(ctx).DeclareQueue(vhost, tap, rabbithole.QueueSettings{
		Type:    string(topology.Stream),
		Durable: true,
		Arguments: map[string]any{
			"x-max-length-bytes":              int64(limits.MaxBytes),
			"x-stream-max-segment-size-bytes": max(1, int64(limits.MaxBytes)/tapSegments),
			"x-max-age":                       fmt.Sprintf("%ds", max(1, int64(limits.MaxAge.Seconds()))),
		},
	}))
}

// BindTap gives a tap a copy of one of its queue's bindings.
func (c *Client) BindTap(ctx context.Context, vhost, tap string, b topology.Binding) error {
	return changed(c.hole(ctx).DeclareBinding(vhost, tapBinding(tap, b)))
}

// UnbindTap removes one of a tap's own bindings.
func (c *Client) UnbindTap(ctx context.Context, vhost, tap string, b topology.Binding) error {
	err := changed(c.hole(ctx).DeleteBinding(vhost, tapBinding(tap, b)))
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// RemoveTap deletes a tap, and refuses anything else.
func (c *Client) RemoveTap(ctx context.Context, vhost, tap string) error {
	if exists, err := c.TapExists(ctx, vhost, tap); !exists {
		return err
	}
	return changed(c.hole(ctx).DeleteQueue(vhost, tap))
}

func tapBinding(tap string, b topology.Binding) rabbithole.BindingInfo {
	return rabbithole.BindingInfo{
		Source: b.Source, Destination: tap, DestinationType: "queue",
		RoutingKey: b.RoutingKey, Arguments: b.Arguments, PropertiesKey: b.PropertiesKey,
	}
}

func changed(response *http.Response, err error) error {
	if err != nil {
		return holeError(err)
	}
	return response.Body.Close()
}
