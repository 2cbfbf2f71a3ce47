package main

import (
	"context"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/broker"
	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/infer"
	"github.com/dlx-exporter/dlx-exporter/internal/lab"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// inference measures each kind of request that a look makes, on a broker whose work queues have consumers and have had traffic.
func (b bench) inference() {
	node := lab.StartBroker(b.t, b.dir, brokerVersion, "")
	defer node.Close()
	f := &fleet{VHost: node.NewVHost(b.t, "fleet")}
	f.growTo(250)
	var sources []*topology.Queue
	for i := range f.dlqs {
		channel := f.NewChannel()
		for source := range sourcesPerDLQ {
			name := fmt.Sprintf("service-%d.work-%d", i, source)
			deliveries, err := channel.Consume(name, "", false, false, false, false, nil)
			lab.Check(b.t, err)
			f.Publish("", name, 3, amqp.Publishing{})
			for range 3 {
				lab.Check(b.t, f.Next(deliveries).Ack(false))
			}
			sources = append(sources, topology.Plain(f.Name, name, topology.Classic))
		}
	}
	cfg, err := config.Load(config.Sources{Flags: config.Overrides{ManagementURL: node.ManagementURL}})
	lab.Check(b.t, err)
	ctx, client, pid := context.Background(), broker.NewClient(cfg.RabbitMQ), node.PID(b.t)
	_, err = client.Connect(ctx, cfg.VHosts)
	lab.Check(b.t, err)
	time.Sleep(time.Minute) // the broker goes on working after the traffic

	// each leaves the broker's cache time to expire, and takes off what it uses meanwhile by itself.
	each := func(times int, work func()) float64 {
		idle := b.spend(pid, func() { time.Sleep(15 * time.Second) }).cores()
		return b.spend(pid, func() {
			for range times {
				work()
			}
		}).above(idle) / float64(times)
	}
	survey := func(order infer.SurveyOrder) func() {
		return func() {
			found, err := client.Survey(ctx, order)
			if lab.Check(b.t, err); len(found.Totals) != len(sources) {
				b.t.Fatalf("the survey has %d of %d queues", len(found.Totals), len(sources))
			}
		}
	}
	var baseline, listing float64
	for range 3 {
		baseline += each(1, func() { lab.Check(b.t, node.API("GET", "queues", nil, nil)) }) / 3
		listing += each(1, survey(infer.SurveyOrder{List: []string{f.Name}})) / 3
	}
	counters := each(30, func() { client.Counters(ctx, cfg.Counters) })
	totals := each(30, survey(infer.SurveyOrder{Plugin: true}))
	overview := each(100, func() { client.Counters(ctx, config.Counters{}) })
	next := 0
	history := each(500, func() {
		_, err := client.History(ctx, sources[next])
		lab.Check(b.t, err)
		next++
	})
	result("Broker CPU for GET /api/queues", "%.2f s", baseline)
	result("For the counters, a survey by the plugin, one history", "%.3f s, %.3f s, %.4f s", counters, totals, history)
	result("For the overview, a survey by listing", "%.3f s, %.2f s", overview, listing)
	const pollsPerListing = 20
	for _, poll := range []struct {
		name string
		cpu  float64
	}{
		{"nothing is redelivered or dies", counters}, {"something is redelivered", counters + totals},
		{"one source has an incident", counters + totals + 2*history}, {"a look examines all that it may", counters + totals + 40*history},
		{"there is no plugin, and 20 are examined", overview + listing/pollsPerListing + 20*history},
	} {
		result("A poll while "+poll.name, "%.2f s, 1/%.1f", poll.cpu, baseline/poll.cpu)
	}
}
