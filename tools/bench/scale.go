package main

import (
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/lab"
)

const (
	sourcesPerDLQ  = 19
	messagesPerDLQ = 100
	// The exporter's defaults.
	pollInterval     = 15 * time.Second
	topologyInterval = 2 * time.Minute
	refreshInterval  = 30 * time.Minute
)

// fleet is a vhost in which every source dead-letters through one exchange.
type fleet struct {
	*lab.VHost
	dlqs int
}

func dlqName(i int) string { return fmt.Sprintf("service-%d.dlq", i) }

func (f *fleet) growTo(dlqs int) {
	from := f.dlqs
	for f.dlqs = from; f.dlqs < dlqs; f.dlqs++ {
		f.Queue(dlqName(f.dlqs))
		for source := range sourcesPerDLQ {
			f.Queue(fmt.Sprintf("service-%d.work-%d", f.dlqs, source), lab.To("dlx", fmt.Sprint("dead.", f.dlqs)))
		}
	}
	f.routeBy("direct")
	for i := from; i < dlqs; i++ {
		source := fmt.Sprintf("service-%d.work-0", i)
		f.Publish("", source, messagesPerDLQ, amqp.Publishing{Body: make([]byte, 1024), Expiration: "0"})
		f.AwaitReady(dlqName(i), messagesPerDLQ)
	}
}

func (f *fleet) routeBy(kind string) {
	lab.Check(lab.Program{}, f.Channel().ExchangeDelete("dlx", false, false))
	f.Exchange("dlx", kind)
	for i := range f.dlqs {
		f.Bind("dlx", fmt.Sprint("dead.", i, map[string]string{"topic": ".#"}[kind]), dlqName(i))
	}
}

// bareGets is the least that a sampler can do.
func (f *fleet) bareGets() {
	for i := range f.dlqs {
		channel := f.NewChannel()
		for range messagesPerDLQ {
			_, _, err := channel.Get(dlqName(i), false)
			lab.Check(lab.Program{}, err)
		}
		channel.Close()
	}
}

func (b bench) scale() {
	broker := lab.StartBroker(b.t, b.dir, brokerVersion, "")
	defer broker.Close()
	f := &fleet{VHost: broker.NewVHost(b.t, "fleet")}
	for _, dlqs := range []int{25, 250} {
		f.growTo(dlqs)
		f.bareGets() // warms the broker's caches for every contender
		for _, kind := range []string{"topic", "direct"} {
			f.routeBy(kind)
			e := b.startExporter(f.VHost)
			took := b.awaitSamples(e, dlqs)
			result(fmt.Sprintf("%d queues, %s DLX: first full sample, peak memory", dlqs*(1+sourcesPerDLQ), kind), "%s, %.1f MiB", took, b.memory(e.PID(), "VmHWM"))
			e.Terminate()
		}
	}
	result("Bare get loop over the 250 DLQs, median of 3", "%s", median(3, func() time.Duration { return timed(f.bareGets) }))
	f.Close()
	b.atRest(f)
	b.requests(f)
}

// large is not among the defaults, since declaring its queues takes long.
func (b bench) large() {
	broker := lab.StartBroker(b.t, b.dir, brokerVersion, "")
	defer broker.Close()
	f := &fleet{VHost: broker.NewVHost(b.t, "fleet")}
	f.growTo(2500)
	f.Close()
	b.atRest(f)
}
