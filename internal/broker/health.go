package broker

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/tap"
)

// Health asks for the broker's alarms, and for its nodes where the user may see those.
func (c *Client) Health(ctx context.Context) (cluster tap.Cluster, err error) {
	err = c.get(ctx, "health/checks/alarms", &struct{}{})
	if failed, explained := errors.AsType[reasoned](err); explained && failed.statusError == http.StatusServiceUnavailable {
		cluster.Alarm = true
	} else if err != nil && !hidden(err) {
		return cluster, err
	}
	nodes, err := c.nodeStates(ctx)
	for _, node := range nodes {
		if cluster.Nodes = append(cluster.Nodes, node.Name); node.Running {
			cluster.Running = append(cluster.Running, node.Name)
		}
	}
	slices.Sort(cluster.Nodes)
	slices.Sort(cluster.Running)
	return cluster, err
}

type nodeState struct {
	Name    string
	Running bool
}

// refusalPause spares the broker's log, which gets a warning for each refusal.
const refusalPause = 30 * time.Minute

func (c *Client) nodeStates(ctx context.Context) (nodes []nodeState, err error) {
	if at := c.nodesRefusedAt.Load(); at != nil && time.Since(*at) < refusalPause {
		return nil, nil
	}
	if err = c.get(ctx, "nodes?disable_stats=true", &nodes); hidden(err) {
		c.nodesRefusedAt.Store(new(time.Now()))
		return nil, nil
	}
	return nodes, err
}

// hidden tells a refusal, which lasts, from a failure.
func hidden(err error) bool { return errors.Is(err, ErrRefused) || errors.Is(err, ErrNotFound) }
