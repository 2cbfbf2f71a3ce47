package main

import (
	"fmt"
	"net/http"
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

func (b bench) atRest(f *fleet) {
	pid := f.Broker.PID(b.t)
	var idle float64 // in cores
	// spend returns the broker's CPU time during some work, less what it uses when idle.
	spend := func(work func()) float64 {
		before := b.cpu(pid)
		took := timed(work)
		return (b.cpu(pid) - before).Seconds() - idle*took.Seconds()
	}
	const settle = 30 * time.Second // for queues to hibernate and statistics to catch up
	time.Sleep(settle)
	idle = spend(func() { time.Sleep(time.Minute) }) / 60
	result("Idle broker", "%.3f cores", idle)

	const requests = 5
	var baselineTime time.Duration
	baselineCPU := spend(func() {
		baselineTime = median(requests, func() time.Duration {
			defer time.Sleep(10 * time.Second)
			return timed(func() { lab.Check(b.t, f.Broker.API(http.MethodGet, "queues", nil, nil)) })
		})
	}) / requests
	result("Baseline, GET /api/queues: broker CPU, median time", "%.2f s, %s", baselineCPU, baselineTime)

	var e exporter
	startCPU := spend(func() {
		e = b.startExporter(f.VHost)
		b.awaitSamples(e, f.dlqs)
		time.Sleep(settle / 2)
	})
	defer e.Terminate()
	delivered := func() float64 {
		return sum(b.values(b.get(f.Broker.MetricsURL), `rabbitmq_global_messages_delivered_total\{.*\}`))
	}
	deliveredBefore := delivered()
	time.Sleep(settle / 2)
	var scrapeTime time.Duration
	var metrics []byte
	const polls = int(topologyInterval / pollInterval)
	restCPU := spend(func() {
		scrapeTime = median(3*polls, func() time.Duration {
			took := timed(func() { metrics = b.get(e.url) })
			time.Sleep(pollInterval/3 - took)
			return took
		})
	}) / float64(polls)
	refreshCPU := startCPU / float64(refreshInterval/pollInterval)
	result("Broker CPU per poll at rest, with topology refresh", "%.3f s, 1/%.1f of the baseline", restCPU, baselineCPU/restCPU)
	result("The same with a full read every 30m spread over the polls", "%.3f s, 1/%.1f of the baseline", restCPU+refreshCPU, baselineCPU/(restCPU+refreshCPU))
	result("Scrape time with gzip, median", "%s, 1/%.0f of the baseline", scrapeTime, float64(baselineTime)/float64(scrapeTime))
	result("Duration of the last poll", "%.2f s", b.values(metrics, `dlx_poll_duration_seconds`)[0])
	result("Peak resident memory", "%.1f MiB", b.memory(e.PID(), "VmHWM"))
	result("Series", "%d", len(b.values(metrics, `[a-z]\w+(?:\{.*\})?`)))
	result("Messages read at rest", "%.0f, after %.0f before", delivered()-deliveredBefore, deliveredBefore)
}
