package stats

import (
	"errors"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/testkit/replies"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

var pay = topology.RefTo("/", "pay")

func count(b *Broker, i int, rejections int64) {
	node := rabbit.NodeCounters{Uptime: time.Hour, Deaths: map[rabbit.DeathClass]int64{rejected: rejections}}
	b.AddCounters(atPoll(i), rabbit.Counters{AskedAt: atPoll(i), Status: status.Of(nil), Nodes: map[string]rabbit.NodeCounters{"a": node}})
}

func delivered(n int64) map[topology.Ref]Figures {
	return map[topology.Ref]Figures{pay: {Totals: Totals{Delivered: n}}}
}

func TestDeliveriesAddUpThroughRestartsAndOutages(t *testing.T) {
	type nodes = map[string]map[topology.Ref]Figures
	b := New(epoch)
	for i, step := range []struct {
		what  string
		nodes nodes
		want  int64
		gap   bool
	}{
		{"the past is left out", nodes{"a": delivered(100), "b": {}}, 0, false},
		{"each node has a share", nodes{"a": delivered(103), "b": delivered(2)}, 5, false},
		{"a node has gone", nodes{"a": delivered(104)}, 6, true},
		{"it is back", nodes{"a": delivered(104), "b": delivered(50)}, 6, true},
		{"a node has restarted", nodes{"a": delivered(1), "b": delivered(51)}, 8, false},
		{"the plugin has gone", nodes{Listing: delivered(900)}, 8, true},
		{"the listing goes on", nodes{Listing: delivered(902)}, 10, false},
		{"it has forgotten a closed channel", nodes{Listing: delivered(850)}, 10, false},
	} {
		count(b, i, 0)
		b.AddSurvey(Order{}, Survey{Nodes: step.nodes})
		deliveries, _ := b.Deliveries(pay)
		if got := deliveries.Last().Delivered; got != step.want || b.GapAt.Equal(b.Now) != step.gap {
			t.Errorf("%s: %d deliveries and a gap at %s; want %d, and a gap now: %t", step.what, got, b.GapAt, step.want, step.gap)
		}
	}
}

func TestAQueueThatIsNewInAListingCountsFromZeroAndIsMarkedOnce(t *testing.T) {
	b := New(epoch)
	for i, queues := range []map[topology.Ref]Figures{{}, delivered(42), delivered(42)} {
		count(b, i, 0)
		b.AddSurvey(Order{}, Survey{Nodes: map[string]map[topology.Ref]Figures{Listing: queues}})
		if got := b.Queues[pay].Last().Delivered; got != queues[pay].Delivered || b.Appeared[pay] != (i == 1) {
			t.Errorf("listing %d: %d deliveries, and it is marked: %t; want them all, and a mark in listing 1", i, got, b.Appeared[pay])
		}
	}
}

func TestAQuietBrokerIsLeftAloneUntilAMessageIsRejected(t *testing.T) {
	b := New(epoch)
	large := Interest{VHosts: []string{"/"}, Queues: 5000}
	for i, step := range []struct {
		rejections int64
		due, calm  bool
	}{{0, true, true}, {0, false, true}, {4, true, false}, {4, true, false}, {4, false, false}} {
		count(b, i, step.rejections)
		order, due := b.SurveyDue(large)
		if due {
			b.AddSurvey(order, Survey{Nodes: map[string]map[topology.Ref]Figures{"a": {}}, Unroutable: map[topology.Ref]int64{}})
		}
		if calm := b.Calm(atPoll(i+1), large); due != step.due || calm != step.calm {
			t.Errorf("poll %d: a survey is due: %t, and it is calm: %t; want %+v", i, due, calm, step)
		}
	}
	if got := b.Cap(9, rejected, epoch); got != 4 {
		t.Errorf("an estimate of 9 is held to %d, want the broker's 4", got)
	}
}

func TestEachWayToAQueuesFigures(t *testing.T) {
	broker := replies.Recorded43()
	broker.Bodies["/metrics/detailed"] = `rabbitmq_detailed_queue_messages_delivered_ack_total{vhost="/",queue="pay"} 60
rabbitmq_detailed_queue_get_ack_total{vhost="/",queue="pay"} 3
rabbitmq_detailed_queue_messages_redelivered_total{vhost="/",queue="pay"} 60
rabbitmq_detailed_queue_messages_ready{vhost="/",queue="pay"} 2
rabbitmq_detailed_exchange_messages_unroutable_dropped_total{vhost="/",exchange="dead"} 7
`
	broker.Bodies["queues/%2F"] = `[{"name": "new"},
		{"name": "pay", "messages": 2, "messages_ready": 2, "message_stats": {"deliver": 60, "get": 3, "redeliver": 60}}]`
	broker.Bodies["queues/%2F/pay"] = `{"messages_details": {"samples": [{"sample": 2}, {"sample": 0}]}, "messages_ready_details": {"samples": [{"sample": 2}]},
		"message_stats": {"deliver": 63, "deliver_details": {"samples": [{"sample": 63}, {"sample": 0}]},
			"redeliver_details": {"samples": [{"sample": 60}, {"sample": 0}]}}}`
	client := broker.Client()
	if _, err := client.Connect(t.Context(), config.VHosts{}); err != nil && !errors.Is(err, rabbit.ErrNoVHost) {
		t.Fatal(err)
	}
	client.Counters(t.Context(), config.Counters{Enabled: true})
	for way, order := range map[string]Order{
		"the plugin": {Plugin: true, Unroutable: true}, "a listing": {List: []string{"/"}}, "its history": {Histories: []topology.Ref{topology.RefTo("/", "gone"), pay}},
	} {
		survey, err := Fetch(t.Context(), client, order)
		got := survey.Histories[pay]
		for _, queues := range survey.Nodes {
			got = append(got, queues[pay])
		}
		if err != nil || len(got) == 0 {
			t.Fatalf("%s: got %+v and %v, want figures", way, survey, err)
		}
		if last := got[len(got)-1]; last.Fresh() != 3 || last.Redelivered != 60 || last.Ready != 2 {
			t.Errorf("%s: got %+v, want 3 messages, 60 redeliveries and 2 ready", way, last)
		}
		b := New(epoch)
		count(b, 1, 0)
		b.AddSurvey(order, survey)
		if order.Unroutable && b.Dropped[topology.RefTo("/", "dead")] != 7 || order.Histories != nil && b.Queues[pay].Between(epoch, b.Now).Redelivered != 60 {
			t.Errorf("%s: got %v and %v, want 7 unroutable, or the history's rise", way, b.Dropped, b.Queues)
		}
		if lags := b.ShownBy(epoch).After(epoch); lags == order.Plugin {
			t.Errorf("%s lags: %t, want that only of the management API", way, lags)
		}
	}
}

func TestTheFirstFiguresOfAnIdleNodeCountAndAreNoGap(t *testing.T) {
	broker := replies.Recorded43()
	client := broker.Client()
	if _, err := client.Connect(t.Context(), config.VHosts{}); err != nil && !errors.Is(err, rabbit.ErrNoVHost) {
		t.Fatal(err)
	}
	client.Counters(t.Context(), config.Counters{Enabled: true})
	b := New(epoch)
	order := Order{Plugin: true}
	for i, reply := range []string{"# no series\n", `rabbitmq_detailed_queue_messages_redelivered_total{vhost="/",queue="pay"} 40` + "\n"} {
		broker.Bodies["/metrics/detailed"] = reply
		survey, err := Fetch(t.Context(), client, order)
		if err != nil {
			t.Fatal(err)
		}
		count(b, i, 0)
		b.AddSurvey(order, survey)
	}
	if got := b.Queues[pay].Last().Redelivered; got != 40 || !b.GapAt.IsZero() {
		t.Errorf("got %d redeliveries and a gap at %s, want 40 and no gap", got, b.GapAt)
	}
}
