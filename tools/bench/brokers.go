package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/testkit/lab"
)

// Each of the manyBrokers has 200 queues. The first is a real one, and the others are vhosts on a few more.
const (
	manyBrokers   = 100
	realBrokers   = 2
	dlqsPerBroker = 200 / (1 + sourcesPerDLQ)
)

// brokers measures one exporter with many brokers, beside one that has only the first.
func (b bench) brokers() {
	var nodes []*lab.Broker
	for range realBrokers {
		node := lab.StartBroker(b.t, b.dir, brokerVersion, "")
		defer node.Close()
		nodes = append(nodes, node)
	}
	own := lab.StartBroker(b.t, b.dir, brokerVersion, "")
	defer own.Close()
	first := own.NewVHost(b.t, "broker-0")
	declareServices(first)
	for i := range incidents {
		first.Queue(poisonedName(i), lab.Type("quorum"), lab.DeliveryLimit(deliveryLimit), lab.To("dlx", "dead.0"))
	}
	entries := make([]string, manyBrokers)
	entries[0] = fmt.Sprintf("- {name: broker-0, vhosts: {include: '.*'}, counters: {enabled: true}, rabbitmq: {management_url: %q}}\n",
		own.ManagementURL)
	var declaring sync.WaitGroup
	for n, node := range nodes {
		declaring.Go(func() {
			for i := 1 + n; i < manyBrokers; i += realBrokers {
				v := node.NewVHost(lab.Program{}, fmt.Sprint("broker-", i))
				declareServices(v)
				v.Close()
				entries[i] = fmt.Sprintf("- {name: %s, vhosts: {include: %[1]s}, rabbitmq: {management_url: %q}}\n", v.Name, node.ManagementURL)
			}
		})
	}
	declaring.Wait()
	time.Sleep(settle)

	// The plugin reports on a whole node, so 50 entries would each make it count all of its 10,000 queues at every poll.
	const settings = "counters: {enabled: false}\nbrokers:\n"
	one := b.startExporterWith(first, settings+entries[0])
	defer one.Terminate()
	many := b.startExporterWith(first, settings+strings.Join(entries, ""))
	defer many.Terminate()
	result("From the start to ready", "%s", time.Since(many.started).Round(10*time.Millisecond))
	result("From the start to every DLQ's depth", "%s", b.awaitDepths(many, manyBrokers*dlqsPerBroker))
	result("From the start to every classic DLQ's sample", "%s", b.awaitSamples(many, manyBrokers*(dlqsPerBroker-dlqsPerBroker/quorumShare)))
	time.Sleep(settle)

	var metrics []byte
	var scrapes []time.Duration
	used := b.spend(many.PID(), func() {
		for range topologyInterval / pollInterval {
			next := time.Now().Add(pollInterval)
			scrapes = append(scrapes, timed(func() { metrics = b.get(many.url) }))
			time.Sleep(time.Until(next))
		}
	})
	result("Brokers that are up; series", "%.0f; %d", sum(b.values(metrics, `dlx_up\{.*\}`)), b.series(metrics))
	result("The exporter's CPU, with a scrape at each poll", "%.3f cores", used.cores())
	result("Scrape time with gzip: median", "%s", middle(scrapes).Round(time.Millisecond))
	for _, page := range []string{"/", "/?broker=broker-0", "/queue?broker=broker-0&vhost=broker-0&name=" + dlqName(1)} {
		load := func(e exporter) time.Duration {
			return median(21, func() time.Duration { return timed(func() { b.get(e.site() + page) }) })
		}
		result("The web page "+page, "%s, and %s with one broker", load(many), load(one))
	}
	b.timePages(first, many, one)
	result("Peak memory", "%.1f MiB, and %.1f MiB with one broker", b.memory(many.PID(), "VmHWM"), b.memory(one.PID(), "VmHWM"))
}

// The incidents each have a source of their own, whose dead-letter queue cannot be read.
const (
	incidents     = 5
	deliveryLimit = 20
)

func poisonedName(i int) string { return fmt.Sprint("poisoned-", i) }

// timePages measures from a death at a delivery limit to the incident that names its source.
func (b bench) timePages(v *lab.VHost, many, one exporter) {
	var withMany, withOne []time.Duration
	for i := range incidents {
		// The deaths are spread over the time between two polls.
		time.Sleep(time.Until(time.Now().Truncate(pollInterval).Add(pollInterval + pollInterval*time.Duration(i)/incidents)))
		v.Send(poisonedName(i), 1)
		v.Return(poisonedName(i), deliveryLimit+1)
		var waiting sync.WaitGroup
		waiting.Go(func() { withMany = append(withMany, timed(func() { b.awaitIncident(many, poisonedName(i)) })) })
		waiting.Go(func() { withOne = append(withOne, timed(func() { b.awaitIncident(one, poisonedName(i)) })) })
		waiting.Wait()
	}
	result("From a death to its page: median, longest", "%s, %s, and with one broker %s, %s",
		middle(withMany).Round(time.Millisecond), slices.Max(withMany).Round(time.Millisecond), middle(withOne).Round(time.Millisecond), slices.Max(withOne).Round(time.Millisecond))
}

func (b bench) awaitIncident(e exporter, source string) {
	e.Await(b.t, func() error {
		if !bytes.Contains(b.get(e.site()+"/api/v1/incidents"), fmt.Appendf(nil, `"source_queue": %q`, source)) {
			return fmt.Errorf("no incident names %s", source)
		}
		return nil
	})
}

// declareServices gives each dead-letter queue a backlog. The sources have no consumers, which cost only the broker.
func declareServices(v *lab.VHost) {
	v.Exchange("dlx", "direct")
	for service := range dlqsPerBroker {
		key := fmt.Sprint("dead.", service)
		kind := lab.Type("classic")
		if service%quorumShare == 0 {
			kind = lab.Type("quorum")
		}
		v.Queue(dlqName(service), kind)
		v.Bind("dlx", key, dlqName(service))
		for source := range sourcesPerDLQ {
			v.Queue(sourceName(service, source), lab.Type("classic"), lab.To("dlx", key))
		}
		v.Publish("", sourceName(service, 0), messagesPerDLQ, amqp.Publishing{Body: make([]byte, 1024), Expiration: "0"})
		v.AwaitReady(dlqName(service), messagesPerDLQ)
	}
}
