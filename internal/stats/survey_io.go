package stats

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Fetch carries out an Order. After an error it has what it got before.
func Fetch(ctx context.Context, client *rabbit.Client, order Order) (survey Survey, err error) {
	var unroutableErr error
	if order.Unroutable {
		survey.Unroutable, unroutableErr = askUnroutable(ctx, client)
	}
	// Before 4.0 the plugin has these figures by channel only, and forgets them with it.
	if order.Plugin && client.Broker().Version().Major >= 4 {
		survey.Nodes, err = askPlugins(ctx, client)
		if err == nil {
			return survey, unroutableErr
		}
		survey.pluginTooLarge = errors.Is(err, rabbit.ErrPluginTooLarge)
	}
	if order.List != nil {
		survey.Nodes, err = list(ctx, client, order.List)
		return survey, err
	}
	survey.Histories = map[topology.Ref][]Figures{}
	for _, queue := range order.Histories {
		history, err := askHistory(ctx, client, queue)
		if err != nil {
			return survey, err
		}
		survey.Histories[queue] = history
	}
	return survey, nil
}

const perQueue = "rabbitmq_detailed_queue_"

// pluginSeries says where each of the plugin's series of a queue belongs.
var pluginSeries = map[string]func(*Figures) *int64{
	perQueue + "get_ack_total":                     func(f *Figures) *int64 { return &f.Delivered },
	perQueue + "messages_delivered_ack_total":      func(f *Figures) *int64 { return &f.Delivered },
	perQueue + "messages_redelivered_total":        func(f *Figures) *int64 { return &f.Redelivered },
	perQueue + "messages_acked_total":              func(f *Figures) *int64 { return &f.Acked },
	perQueue + "exchange_messages_published_total": func(f *Figures) *int64 { return &f.Published },
	perQueue + "messages":                          func(f *Figures) *int64 { return &f.Messages },
	perQueue + "messages_ready":                    func(f *Figures) *int64 { return &f.Ready },
	perQueue + "messages_unacked":                  func(f *Figures) *int64 { return &f.Unacked },
	perQueue + "consumers":                         func(f *Figures) *int64 { return &f.Consumers },
}

// askPlugins has, by node, what its channels have done with each queue, and the depth of the queues that it leads.
func askPlugins(ctx context.Context, client *rabbit.Client) (map[string]map[topology.Ref]Figures, error) {
	families := []string{"queue_delivery_metrics", "queue_coarse_metrics", "queue_consumer_count", "queue_exchange_metrics"}
	nodes := map[string]map[topology.Ref]Figures{}
	selection := rabbit.Selection{Families: families, Series: slices.Collect(maps.Keys(pluginSeries))}
	asked, err := client.Detailed(ctx, selection, func(sample rabbit.Sample) {
		if nodes[sample.Endpoint] == nil {
			nodes[sample.Endpoint] = map[topology.Ref]Figures{}
		}
		queue := topology.RefTo(sample.Label("vhost"), sample.Label("queue"))
		figures := nodes[sample.Endpoint][queue]
		*pluginSeries[sample.Name](&figures) += sample.Count()
		nodes[sample.Endpoint][queue] = figures
	})
	if err != nil {
		return nil, err
	}
	// An idle node has no samples. If it were left out, its first client would look like a node that has come back.
	for _, endpoint := range asked {
		if nodes[endpoint] == nil {
			nodes[endpoint] = map[topology.Ref]Figures{}
		}
	}
	return nodes, nil
}

func list(ctx context.Context, client *rabbit.Client, vhosts []string) (map[string]map[topology.Ref]Figures, error) {
	const columns = "?columns=name,consumers,messages,messages_ready,messages_unacknowledged," +
		"message_stats.deliver,message_stats.get,message_stats.redeliver,message_stats.ack,message_stats.publish"
	listed := map[topology.Ref]Figures{}
	for _, vhost := range vhosts {
		var queues []struct {
			Name                string
			Messages, Consumers optional.Value[int64]
			Ready               optional.Value[int64]                                                 `json:"messages_ready"`
			Unacked             optional.Value[int64]                                                 `json:"messages_unacknowledged"`
			Stats               optional.Value[struct{ Deliver, Get, Redeliver, Ack, Publish int64 }] `json:"message_stats"`
		}
		err := client.Get(ctx, "queues/"+url.PathEscape(vhost)+columns, &queues)
		if err != nil && !rabbit.Hidden(err) {
			return nil, err
		}
		for _, q := range queues {
			if q.Messages.Known {
				totals := Totals{q.Stats.V.Deliver + q.Stats.V.Get, q.Stats.V.Redeliver, q.Stats.V.Ack, q.Stats.V.Publish}
				listed[topology.RefTo(vhost, q.Name)] = Figures{totals, q.Messages.V, q.Ready.V, q.Unacked.V, q.Consumers.V}
			}
		}
	}
	return map[string]map[topology.Ref]Figures{Listing: listed}, nil
}

// askUnroutable has how many messages each exchange has dropped. Before 4.0 that is of the open channels only.
func askUnroutable(ctx context.Context, client *rabbit.Client) (map[topology.Ref]int64, error) {
	family := "exchange_metrics"
	series := "rabbitmq_detailed_exchange_messages_unroutable_dropped_total"
	if client.Broker().Version().Major < 4 {
		family = "channel_exchange_metrics"
		series = "rabbitmq_detailed_channel_messages_unroutable_dropped_total"
	}
	dropped := map[topology.Ref]int64{}
	_, err := client.Detailed(ctx, rabbit.Selection{Families: []string{family}, Series: []string{series}}, func(sample rabbit.Sample) {
		dropped[topology.RefTo(sample.Label("vhost"), sample.Label("exchange"))] += sample.Count()
	})
	if err != nil && !errors.Is(err, rabbit.ErrNoPlugin) {
		return nil, err
	}
	return dropped, nil
}

var historyQuery = fmt.Sprintf("?msg_rates_age=%[1]v&msg_rates_incr=%[2]v&lengths_age=%[1]v&lengths_incr=%[2]v", Span.Seconds(), Step.Seconds()) +
	"&columns=name,consumers,messages_details.samples,messages_ready_details.samples,messages_unacknowledged_details.samples," +
	"message_stats.deliver_details.samples,message_stats.get_details.samples,message_stats.redeliver_details.samples," +
	"message_stats.ack_details.samples,message_stats.publish_details.samples"

// details is one figure over time, the newest sample first.
type details struct {
	Samples []struct{ Sample float64 }
}

// ago goes by position, since the broker stamps lengths one step later than the totals that it collects with them.
func (d details) ago(steps int) int64 {
	if len(d.Samples) == 0 {
		return 0
	}
	return int64(d.Samples[min(steps, len(d.Samples)-1)].Sample)
}

// askHistory asks for a queue's recent figures, the latest last. It has none where the broker keeps no statistics.
func askHistory(ctx context.Context, client *rabbit.Client, queue topology.Ref) ([]Figures, error) {
	var reply struct {
		Consumers optional.Value[int64]
		Messages  details         `json:"messages_details"`
		Ready     details         `json:"messages_ready_details"`
		Unacked   details         `json:"messages_unacknowledged_details"`
		Stats     json.RawMessage `json:"message_stats"`
	}
	err := client.Get(ctx, rabbit.QueuePath(queue.VHost, queue.Name)+historyQuery, &reply)
	if rabbit.Hidden(err) {
		return nil, nil
	}
	var stats map[string]details
	_ = json.Unmarshal(reply.Stats, &stats) // beside the details it has plain numbers, and a queue that no client has used has []
	var history []Figures
	for i := len(reply.Messages.Samples) - 1; i >= 0; i-- {
		total := func(name string) int64 { return stats[name+"_details"].ago(i) }
		totals := Totals{total("deliver") + total("get"), total("redeliver"), total("ack"), total("publish")}
		history = append(history, Figures{totals, reply.Messages.ago(i), reply.Ready.ago(i), reply.Unacked.ago(i), reply.Consumers.V})
	}
	return history, err
}
