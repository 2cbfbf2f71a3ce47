package depth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// FromPlugin asks the Prometheus plugin for the depths of the wanted queues. It leaves out those with unacknowledged messages, and
// those on which the nodes disagree. It has none until the counters have been read, or for a while after a node has come or gone.
func FromPlugin(ctx context.Context, c *rabbit.Client, wanted map[topology.Ref]bool, filters []Filter) (map[topology.Ref]int64, error) {
	if c.NodesChangedWithin(FigureLife) {
		return nil, nil
	}
	const messages = "rabbitmq_detailed_queue_messages"
	depths := map[topology.Ref]int64{}
	inDoubt := map[topology.Ref]bool{}
	selection := rabbit.Selection{
		Families: []string{"queue_coarse_metrics"},
		Series:   []string{messages, messages + "_unacked"},
		VHosts:   vhostsToAskFor(wanted),
		Queues:   patternFor(wanted, filters),
	}
	_, err := c.Detailed(ctx, selection, func(s rabbit.Sample) {
		key := topology.RefTo(s.Label("vhost"), s.Label("queue"))
		earlier, again := depths[key]
		if s.Name != messages && s.Count() > 0 || s.Name == messages && again && earlier != s.Count() {
			inDoubt[key] = true
		}
		if s.Name == messages && wanted[key] {
			depths[key] = s.Count()
		}
	})
	if errors.Is(err, rabbit.ErrNoPlugin) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(depths, func(key topology.Ref, _ int64) bool { return inDoubt[key] })
	return depths, nil
}

// vhostsToAskFor spares the broker the queues of the others. It is nil, for all, where the URL could get too long.
func vhostsToAskFor(wanted map[topology.Ref]bool) []string {
	const maxVHosts = 8
	vhosts := map[string]bool{}
	for key := range wanted {
		vhosts[key.VHost] = true
	}
	if len(vhosts) > maxVHosts {
		return nil
	}
	return slices.Sorted(maps.Keys(vhosts))
}

// List returns by name the figures of the queues that pass the filter. It leaves out those that it takes a Poll to be sure of.
// After an error it has those of the pages before.
func List(ctx context.Context, c *rabbit.Client, v *topology.VHost, filter Filter) (map[string]Figures, error) {
	listed := map[string]Figures{}
	path := fmt.Sprintf("queues/%s?page_size=%d&use_regex=true&name=%s&columns=name,%s",
		url.PathEscape(v.Name), PageSize, url.QueryEscape(filter.Pattern()), columns)
	for page := 1; page <= len(v.Queues)/PageSize+1; page++ {
		var reply struct {
			Pages int `json:"page_count"`
			Items []json.RawMessage
		}
		if err := c.Get(ctx, fmt.Sprint(path, "&page=", page), &reply); err != nil {
			return listed, err
		}
		for _, item := range reply.Items {
			var s struct {
				Name string
				statistics
			}
			err := json.Unmarshal(item, &s)
			q := v.Queue(s.Name)
			// A listing lacks the consumers' tags, which tell an exporter from an application.
			if err == nil && q != nil && s.collected() && (q.Type == topology.Classic || s.Consumers.V == 0) {
				listed[q.Name] = s.figures(q)
			}
		}
		if page >= reply.Pages {
			break
		}
	}
	return listed, nil
}
