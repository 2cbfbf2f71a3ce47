package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/infer"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Survey carries out an infer.SurveyOrder.
func (c *Client) Survey(ctx context.Context, order infer.SurveyOrder) (infer.Survey, error) {
	totals := map[infer.Key]infer.Totals{}
	// Before 4.0 the plugin has these figures by channel only, and forgets them with it.
	if nodes := c.plugins.direct.Load(); order.Plugin && nodes != nil && c.Broker().Version().Major >= 4 && !c.plugins.noTotals {
		var err error
		for i := 0; i < len(nodes.endpoints) && err == nil; i++ {
			err = c.nodeTotals(ctx, nodes.endpoints[i], totals)
		}
		if err == nil {
			return infer.Survey{Totals: totals, Direct: true}, nil
		}
		c.plugins.noTotals = errors.Is(err, errHuge)
		clear(totals)
	}
	if len(order.List) == 0 {
		return infer.Survey{}, nil
	}
	for _, vhost := range order.List {
		var queues []struct {
			Name  string
			Stats optional.Value[struct{ Deliver, Get, Redeliver, Ack int64 }] `json:"message_stats"`
		}
		err := c.get(ctx, "queues/"+url.PathEscape(vhost)+"?columns=name,message_stats.deliver,message_stats.get,message_stats.redeliver,message_stats.ack", &queues)
		if err != nil && !hidden(err) {
			return infer.Survey{}, err
		}
		for _, q := range queues {
			if s := q.Stats.V; s.Deliver+s.Get > 0 {
				totals[infer.Key{VHost: vhost, Name: q.Name}] = infer.Totals{Delivered: s.Deliver + s.Get, Redelivered: s.Redeliver, Acked: s.Ack}
			}
		}
	}
	return infer.Survey{Totals: totals}, nil
}

var historyQuery = fmt.Sprintf("?msg_rates_age=%[1]d&msg_rates_incr=%[2]d&lengths_age=%[1]d&lengths_incr=%[2]d", int(infer.Span.Seconds()), int(infer.Step.Seconds())) +
	"&columns=name,consumers,messages_details.samples,messages_unacknowledged_details.samples,message_stats.deliver_details.samples,message_stats.get_details.samples," +
	"message_stats.redeliver_details.samples,message_stats.ack_details.samples,message_stats.publish_details.samples," +
	"message_stats.deliver_no_ack_details.samples,message_stats.get_no_ack_details.samples"

// course is one figure over time, the newest sample first.
type course struct {
	Samples []struct {
		Sample    float64
		Timestamp int64
	}
}

// ago goes by position, since the broker stamps lengths one step later than the totals that it collects with them.
func (c course) ago(steps int) int64 {
	if len(c.Samples) == 0 {
		return 0
	}
	return int64(c.Samples[min(steps, len(c.Samples)-1)].Sample)
}

// UnmarshalJSON leaves a figure of another shape empty.
func (c *course) UnmarshalJSON(data []byte) error {
	type plain course
	if json.Unmarshal(data, (*plain)(c)) != nil {
		c.Samples = nil
	}
	return nil
}

// History asks for a queue's recent statistics. It is empty where the broker keeps none.
func (c *Client) History(ctx context.Context, q *topology.Queue) (h infer.History, err error) {
	var reply struct {
		Consumers optional.Value[int64]
		Depth     course          `json:"messages_details"`
		Unacked   course          `json:"messages_unacknowledged_details"`
		Stats     json.RawMessage `json:"message_stats"`
	}
	if err = c.get(ctx, queuePath(q.VHost, q.Name)+historyQuery, &reply); hidden(err) {
		return h, nil
	}
	var totals map[string]course
	_ = json.Unmarshal(reply.Stats, &totals) // a queue that no client has used has none, or []
	h.Consumers = reply.Consumers.V
	stamps := reply.Depth.Samples
	if used := totals["deliver_details"].Samples; len(used) > 0 {
		stamps = used
	}
	for i, stamp := range slices.Backward(stamps) {
		of := func(figure string) int64 { return totals[figure+"_details"].ago(i) }
		h.Samples = append(h.Samples, infer.Sample{
			Stamp: stamp.Timestamp, Totals: infer.Totals{Delivered: of("deliver") + of("get"), Redelivered: of("redeliver"), Acked: of("ack")},
			Published: of("publish"), TakenWithoutAck: of("deliver_no_ack") + of("get_no_ack"), Depth: reply.Depth.ago(i), Unacked: reply.Unacked.ago(i),
		})
	}
	return h, err
}
