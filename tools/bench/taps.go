package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/tap"
	"github.com/dlx-exporter/dlx-exporter/internal/testkit/lab"
)

const tapsOnly = "tap: {enabled: true}\nsample: {enabled: false}"

func (b bench) awaitTaps(e exporter, taps int) {
	e.Await(b.t, func() error {
		time.Sleep(200 * time.Millisecond)
		if n := len(b.values(b.get(e.url), `dlx_counting_info\{method="tap".*\}`)); n < taps {
			return fmt.Errorf("%d of %d taps work", n, taps)
		}
		return nil
	})
}

// seen is how many dead letters the exporter has counted with their cause.
func (b bench) seen(e exporter) float64 {
	metrics := b.get(e.url)
	return sum(b.values(metrics, `dlx_dead_letters_total\{.*\}`)) - sum(b.values(metrics, `dlx_dead_letters_total\{.*reason="unknown".*\}`))
}

func (b bench) awaitSeen(e exporter, n int) {
	e.Await(b.t, func() error {
		if seen := b.seen(e); seen < float64(n) {
			return fmt.Errorf("%.0f of %d are counted", seen, n)
		}
		return nil
	})
}

// inbox measures one tap at work.
func (b bench) inbox() {
	broker := lab.StartBroker(b.t, b.dir, brokerVersion, "")
	defer broker.Close()
	b.delay(broker.NewVHost(b.t, "delay"))
	b.throughput(broker.NewVHost(b.t, "throughput"))
	b.largeBodies(broker.NewVHost(b.t, "large-tap"), "50 messages of 10 MiB through a tap", "classic", 50, tapsOnly)
	b.largeBodies(broker.NewVHost(b.t, "large-stream"), "100 into a stream DLQ", "stream", 100, "")
}

func (b bench) delay(v *lab.VHost) {
	const deaths = 300
	v.Queue("work", v.DLQ("dlq"))
	e := b.startExporterWith(v, tapsOnly)
	defer e.Terminate()
	b.awaitTaps(e, 1)
	var delays []time.Duration
	for i := range deaths {
		v.Send("work", 1)
		message := v.Take("work")
		delays = append(delays, timed(func() {
			lab.Check(b.t, message.Reject(false))
			b.awaitSeen(e, i+1)
		}).Round(time.Millisecond))
	}
	slices.Sort(delays)
	result("From a death to its count: median, 99th percentile", "%s, %s", delays[deaths/2], delays[deaths*99/100])
}

// throughput has the exporter, and a bare consumer in its place, empty a full inbox in turn.
func (b bench) throughput(v *lab.VHost) {
	const messages, runs = 30_000, 3
	v.DLQ("dlq", lab.MaxLength(1))
	parts := tap.NamesFor("/", "dlq")
	e := b.startExporterWith(v, tapsOnly)
	b.awaitTaps(e, 1)
	e.Terminate()
	message := amqp.Publishing{Body: make([]byte, 1024), Headers: amqp.Table{"x-death": []any{amqp.Table{
		"queue": "work", "reason": "rejected", "count": int64(1), "time": time.Now(), "exchange": "", "routing-keys": []any{"work"}}}}}

	var bare, tapped []float64
	for range runs {
		v.Publish("dlq.x", "", messages, message)
		bare = append(bare, messages/timed(func() { b.bareConsumer(v, parts.Inbox, messages) }).Seconds())

		v.Publish("dlq.x", "", messages, message)
		e := b.startExporterWith(v, tapsOnly)
		e.Await(b.t, func() error {
			if v.Ready(parts.Inbox) == messages {
				return fmt.Errorf("the exporter has not started")
			}
			return nil
		})
		left := v.Ready(parts.Inbox)
		tapped = append(tapped, float64(left)/timed(func() { v.AwaitReady(parts.Inbox, 0) }).Seconds())
		b.awaitSeen(e, messages)
		e.Terminate()
	}
	slices.Sort(bare)
	slices.Sort(tapped)
	result("30,000 of 1 KiB: bare consumer, exporter, median of 3", "%.0f/s, %.0f/s (%.0f%%)", bare[runs/2], tapped[runs/2], 100*tapped[runs/2]/bare[runs/2])
}

// bareConsumer does nothing but acknowledge.
func (b bench) bareConsumer(v *lab.VHost, queue string, messages int) {
	channel := v.NewChannel()
	defer channel.Close()
	lab.Check(b.t, channel.Qos(tap.Prefetch, 0, false))
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	lab.Check(b.t, err)
	for taken := 1; taken <= messages; taken++ {
		if delivery := <-deliveries; taken%(tap.Prefetch/4) == 0 || taken == messages {
			lab.Check(b.t, delivery.Ack(true))
		}
	}
}

func (b bench) largeBodies(v *lab.VHost, what, queueType string, messages int, settings string) {
	defer v.API(http.MethodDelete, "vhosts", "", nil, nil)
	v.Queue("work", lab.TTL(0), v.DLQ("dlq", lab.Type(queueType)))
	e := b.startExporterWith(v, settings)
	defer e.Terminate()
	e.Await(b.t, func() error {
		if len(b.values(b.get(e.url), `dlx_counting_info\{method="(?:tap|stream)".*\}`)) == 0 {
			return fmt.Errorf("it is not followed")
		}
		return nil
	})
	v.Publish("", "work", messages, amqp.Publishing{Body: make([]byte, 10<<20)})
	b.awaitSeen(e, messages)
	result(what+": peak memory", "%.1f MiB", b.memory(e.PID(), "VmHWM"))
}

// taps measures many taps at rest, beside the same queues watched without them.
func (b bench) taps() {
	const taps = 500
	broker := lab.StartBroker(b.t, b.dir, brokerVersion, "")
	defer broker.Close()
	v := broker.NewVHost(b.t, "taps")
	pid := broker.PID(b.t)
	for i := range taps {
		v.Queue(fmt.Sprint("work-", i), v.DLQ(dlqName(i)))
	}
	v.Close()
	cores := func() float64 {
		time.Sleep(20 * time.Second)
		return b.spend(pid, func() { time.Sleep(topologyInterval) }).cores()
	}
	e := b.startExporterWith(v, "sample: {enabled: false}")
	without := cores()
	memory := b.memory(pid, "VmRSS")
	descriptors := b.descriptors(pid)
	e.Terminate()

	e = b.startExporterWith(v, tapsOnly)
	b.awaitTaps(e, taps)
	result("500 taps: start until all work", "%s", time.Since(e.started).Round(time.Second))
	// A tap that has carried nothing is the rarer case.
	for i := range taps {
		v.Fail(fmt.Sprint("work-", i), 1)
	}
	v.Close()
	b.awaitSeen(e, taps)
	with := cores()
	var connections []struct{ Channels int }
	lab.Check(b.t, broker.API(http.MethodGet, "connections", nil, &connections))
	result("500 taps: connections, with their channels", "%d, %v", len(connections), connections)
	result("Broker CPU at rest: without taps, with them, their share", "%.3f, %.3f, %.3f cores", without, with, with-without)
	result("Their share of the broker's memory; the exporter's peak", "%.0f MiB; %.1f MiB", b.memory(pid, "VmRSS")-memory, b.memory(e.PID(), "VmHWM"))
	result("The broker's file descriptors: without taps, with them", "%d, %d", descriptors, b.descriptors(pid))
	result("The listing of their bindings, as in each poll", "%s of broker CPU", median(7, func() time.Duration {
		return b.spend(pid, func() { v.API(http.MethodGet, "bindings", "", nil, nil) }).cpu
	}))
	e.Terminate()
	result("Broker CPU with the taps and no exporter", "%.3f cores", cores())
	removal := b.spend(pid, func() {
		lab.Check(b.t, exec.Command(b.binary, "tap", "remove", "--config.file", b.configure(v, "")).Run())
	})
	result("tap remove: time, broker CPU", "%s, %s", removal.took.Round(time.Second), removal.cpu.Round(time.Second))
}

func (b bench) descriptors(pid int) int {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	lab.Check(b.t, err)
	return len(open)
}
