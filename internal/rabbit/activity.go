package rabbit

import (
	"context"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// activity shows whether the broker's counters can have changed.
type activity struct {
	// redelivered leaves out our own reads.
	redelivered optional.Value[int64]
	// running are the nodes on which a vhost runs, sorted.
	running []string
}

// activity adds up the vhosts. The overview has the same figures, and costs the broker ten times as much.
func (c *Client) activity(ctx context.Context) (a activity, err error) {
	var vhosts []struct {
		States topology.Table `json:"cluster_state"`
		Stats  optional.Value[struct {
			Redeliver optional.Value[int64]
		}] `json:"message_stats"`
	}
	if err := c.Get(ctx, "vhosts", &vhosts); err != nil {
		return a, err
	}
	for _, v := range vhosts {
		if v.Stats.V.Redeliver.Known {
			a.redelivered = optional.Of(a.redelivered.V + v.Stats.V.Redeliver.V)
		}
		for node, state := range v.States {
			if state == "running" && !slices.Contains(a.running, node) {
				a.running = append(a.running, node)
			}
		}
	}
	if a.redelivered.Known {
		a.redelivered.V -= c.reread.Load()
	}
	slices.Sort(a.running)
	return a, nil
}
