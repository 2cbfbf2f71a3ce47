package loop

import (
	"slices"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/stats"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const definitions = `{"exchanges": [], "bindings": [], "queues": [
	{"name": "work", "arguments": {"x-queue-type": "quorum", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work.wait"}},
	{"name": "work.wait", "arguments": {"x-message-ttl": 2000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work"}},
	{"name": "dlq"}, {"name": "skipped"}]}`

var atLimit = rabbit.DeathClass{Reason: death.DeliveryLimit, Type: topology.Quorum, Strategy: "at_most_once"}

// eachPoll is what happens in 15 seconds. Its totals are rises.
type eachPoll struct {
	queues   map[string]stats.Figures
	untraced stats.Totals
	deaths   int64
}

func holdingOne(delivered, redelivered int64) stats.Figures {
	fresh := delivered - redelivered
	return stats.Figures{Totals: stats.Totals{Delivered: delivered, Redelivered: redelivered, Acked: fresh, Published: fresh}, Messages: 1, Unacked: 1, Consumers: 1}
}

// replay returns the queues that loop after ten such polls, and after two more minutes in which nothing happens.
func replay(t *testing.T, each eachPoll, publishedBefore int64) (during, after []string) {
	specs, err := topology.ParseDefinitions([]byte(definitions))
	if err != nil {
		t.Fatal(err)
	}
	v := topology.Build(specs[0], func(string) topology.Role { return "" })
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	figures := stats.New(now)
	var finder Finder
	for poll := range int64(19) {
		times := min(poll, 10)
		now = now.Add(15 * time.Second)
		node := rabbit.NodeCounters{Uptime: time.Hour, Deaths: map[rabbit.DeathClass]int64{atLimit: times * each.deaths}}
		node.UntracedDelivered = times * each.untraced.Delivered
		node.UntracedRedelivered = times * each.untraced.Redelivered
		figures.AddCounters(now, rabbit.Counters{AskedAt: now, Status: status.Of(nil), Nodes: map[string]rabbit.NodeCounters{"a": node}})
		queues := map[topology.Ref]stats.Figures{}
		for name, f := range each.queues {
			f.Delivered *= times
			f.Redelivered *= times
			f.Acked *= times
			f.Published = f.Published*times + publishedBefore
			queues[topology.RefTo(v.Name, name)] = f
		}
		figures.AddSurvey(stats.Order{}, stats.Survey{Nodes: map[string]map[topology.Ref]stats.Figures{"a": queues}})
		finder.Update(figures, []*topology.VHost{v}, func(q *topology.Queue) bool { return q.Name == "skipped" })
		after = nil
		for _, found := range finder.Loops(now) {
			after = append(after, found.Queue)
		}
		if poll == 10 {
			during = after
		}
	}
	return during, after
}

func TestLoops(t *testing.T) {
	type queues = map[string]stats.Figures
	returning := queues{"work": {Totals: stats.Totals{Delivered: 15}, Consumers: 1}, "work.wait": {Messages: 2, Ready: 2}}
	for name, test := range map[string]struct {
		eachPoll
		publishedBefore int64
		want            []string
	}{
		"one message is requeued beside a few good ones": {eachPoll{queues: queues{"work": holdingOne(165, 150)}}, 0, []string{"work"}},
		"each message takes a few tries":                 {eachPoll{queues: queues{"work": holdingOne(90, 75)}}, 0, nil},
		"each message uses up its limit":                 {eachPoll{queues: queues{"work": holdingOne(210, 200)}, deaths: 10}, 0, nil},
		"one message has its delayed retries":            {eachPoll{queues: queues{"work": holdingOne(2, 2)}}, 0, nil},
		"the queue is to be passed over":                 {eachPoll{queues: queues{"skipped": holdingOne(150, 150)}}, 0, nil},
		"messages circle through a delay queue":          {eachPoll{queues: returning}, 2, []string{"work"}},
		"a delay queue is a timer":                       {eachPoll{queues: returning}, 0, nil},
		"the consumer of a DLQ gives one back":           {eachPoll{queues: queues{"dlq": holdingOne(75, 75)}}, 0, []string{"dlq"}},
		"an exporter reads a DLQ": {
			eachPoll{queues: queues{"dlq": {Totals: stats.Totals{Delivered: 1000, Redelivered: 1000}, Messages: 1000, Ready: 1000}}}, 0, nil},
		"one is released over AMQP 1.0":        {eachPoll{untraced: stats.Totals{Delivered: 165, Redelivered: 150}}, 0, []string{""}},
		"each uses up its limit over AMQP 1.0": {eachPoll{untraced: stats.Totals{Delivered: 210, Redelivered: 200}, deaths: 10}, 0, nil},
	} {
		during, after := replay(t, test.eachPoll, test.publishedBefore)
		if !slices.Equal(during, test.want) || after != nil {
			t.Errorf("%s: loops in %q, and two minutes after it has ended in %q; want %q, and then none", name, during, after, test.want)
		}
	}
}
