package rabbit

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// Under a vhost's limit, taps leave this many queues free, or a fifth of the limit if that is more, and this many connections.
const (
	spareQueues      = 5
	spareConnections = 1
)

// reserveRoom refuses new queues for a tap where the vhost's limits would leave the application too little.
// The room stays the caller's until release.
func (c *Client) reserveRoom(ctx context.Context, vhost string, queues int) (release func(), err error) {
	release = func() {}
	if queues == 0 {
		return release, nil
	}
	limits, err := c.hole(ctx).GetVhostLimits(vhost)
	if err != nil || len(limits) == 0 {
		return release, holeError(err)
	}
	declaring := &c.tapsIn(vhost).declaring
	declaring.Lock()
	// A negative limit is none.
	if limit, set := limits[0].Value["max-queues"]; set && limit >= 0 {
		err = c.checkQueueRoom(ctx, vhost, limit, queues)
	}
	if limit, set := limits[0].Value["max-connections"]; set && limit >= 0 && err == nil {
		err = c.checkConnectionRoom(ctx, vhost, limit)
	}
	if err != nil {
		declaring.Unlock()
		return nil, err
	}
	return declaring.Unlock, nil
}

func (c *Client) checkQueueRoom(ctx context.Context, vhost string, limit, wanted int) error {
	present, err := c.queues(ctx, vhost, nil)
	if spare := max(spareQueues, limit/5); err == nil && len(present)+wanted+spare > limit {
		return status.VHostLimit.Because("The vhost has max-queues %d. A tap takes two queues, and would leave the application fewer than %d.", limit, spare)
	}
	return err
}

// checkConnectionRoom goes by the statistics. Without them, or the monitoring tag, it sees too few connections.
func (c *Client) checkConnectionRoom(ctx context.Context, vhost string, limit int) error {
	var connections []struct {
		Properties struct{ Product any } `json:"client_properties"`
	}
	if !c.Broker().StatisticsOff {
		err := c.get(ctx, "vhosts/"+url.PathEscape(vhost)+"/connections?columns=client_properties.product", &connections)
		if _, oddShape := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !oddShape && !errors.Is(err, ErrRefused) {
			return err
		}
	}
	others := 0
	for _, connection := range connections {
		if connection.Properties.Product != consumerTag {
			others++
		}
	}
	if others+1+spareConnections > limit {
		return status.VHostLimit.Because("The vhost has max-connections %d. Taps share one connection, and would leave the application none to spare.", limit)
	}
	return nil
}
