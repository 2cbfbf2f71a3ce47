package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/testkit/lab"
)

// The exporter's defaults.
const (
	pollInterval     = 15 * time.Second
	topologyInterval = 2 * time.Minute
	refreshInterval  = 30 * time.Minute
)

// settle lets queues hibernate, and statistics catch up.
const settle = 30 * time.Second

// scale measures all that exporters add to the broker's CPU. One exporter's load is lost in the broker's own, so twelve run side by side.
// Each stretch lasts a topology interval, which is also the period of the broker's own sweeps of its statistics.
// Each stretch with exporters is compared with the one next to it, which has the same traffic and none.
func (b bench) scale() {
	const dlqs = 250
	const copies = 12
	broker := lab.StartBroker(b.t, b.dir, brokerVersion, "")
	defer broker.Close()
	f := newFleet(broker, dlqs)
	pid := broker.PID(b.t)
	stretch := func() usage {
		defer b.needFreeCores()
		return b.spend(pid, func() { time.Sleep(topologyInterval) })
	}
	time.Sleep(2 * settle)
	quietAlone := stretch()
	peerCPU := b.peers(broker, quietAlone.cores())

	var exporters []exporter
	start := b.spend(pid, func() {
		e := b.startExporter(f.VHost)
		result("From the start to every DLQ's depth", "%s", b.awaitDepths(e, dlqs))
		result("From the start to every classic DLQ's sample", "%s", b.awaitSamples(e, f.classicDLQs()))
		exporters = append(exporters, e)
	})
	for len(exporters) < copies {
		e := b.startExporter(f.VHost)
		b.awaitSamples(e, f.classicDLQs())
		exporters = append(exporters, e)
	}
	time.Sleep(3 * settle) // an exporter that has just started looks more often
	first := exporters[0]
	quiet := b.spend(pid, func() { b.scrapes(first) })

	stopIncident := f.startIncident()
	defer stopIncident()
	time.Sleep(settle)
	var incident usage
	own := b.spend(first.PID(), func() { incident = stretch() })
	metrics := b.get(first.url)
	result("Exhausted messages, as the broker counts them; inferred", "%.0f; %.0f",
		sum(b.values(metrics, `dlx_broker_dead_letters_total\{.*"delivery_limit".*\}`)),
		sum(b.values(metrics, `dlx_inferred_dead_letters_total\{.*\}`)))
	result("The exporter's CPU in the incident, and its peak memory", "%.3f cores, %.1f MiB", own.cores(), b.memory(first.PID(), "VmHWM"))
	for _, e := range exporters {
		e.Terminate()
	}
	incidentAlone := stretch()

	result("The broker with no exporter: quiet, in the incident", "%.3f, %.3f cores", quietAlone.cores(), incidentAlone.cores())
	polls := float64(copies) * float64(topologyInterval/pollInterval)
	share("Broker CPU per poll while nothing dies", quiet.above(quietAlone.cores())/polls, peerCPU)
	share("During an incident", incident.above(incidentAlone.cores())/polls, peerCPU)
	share("A start's work, spread over the polls of 30m", start.above(quietAlone.cores())/float64(refreshInterval/pollInterval), peerCPU)
}

func share(what string, cpu, peerCPU float64) {
	if peerCPU == 0 {
		result(what, "%.3f s", cpu)
	} else {
		result(what, "%.3f s, 1/%.1f of the cheaper peer", cpu, peerCPU/cpu)
	}
}

// needFreeCores stops a run whose figures would be noise. A broker that waits for a core does its own work at an uneven
// rate, which drowns what an exporter adds.
func (b bench) needFreeCores() {
	averages, err := os.ReadFile("/proc/loadavg")
	lab.Check(b.t, err)
	if load := b.number(strings.Fields(string(averages))[0]); load > 4*float64(runtime.NumCPU()) {
		b.t.Fatalf("the load is %.0f on %d cores; run this on a quiet machine", load, runtime.NumCPU())
	}
}

// scrapes takes a topology interval.
func (b bench) scrapes(e exporter) {
	const pause = pollInterval / 3
	var times []time.Duration
	var polls []float64
	var metrics []byte
	for range topologyInterval / pause {
		next := time.Now().Add(pause)
		times = append(times, timed(func() { metrics = b.get(e.url) }).Round(100*time.Microsecond))
		polls = append(polls, b.values(metrics, `dlx_poll_duration_seconds`)...)
		time.Sleep(time.Until(next))
	}
	result("Scrape time with gzip: median, longest", "%s, %s", middle(times), slices.Max(times))
	result("Duration of a poll: median, longest", "%.2f s, %.2f s", middle(polls), slices.Max(polls))
	result("Series", "%d", b.series(metrics))
}

func (b bench) series(metrics []byte) int { return len(b.values(metrics, `[a-z]\w+(?:\{.*\})?`)) }

func (b bench) awaitDepths(e exporter, queues int) time.Duration {
	e.Await(b.t, func() error {
		time.Sleep(time.Second)
		if n := len(b.values(b.get(e.url), `dlx_queue_messages\{.*\}`)); n < queues {
			return fmt.Errorf("%d of %d queues have a depth", n, queues)
		}
		return nil
	})
	return time.Since(e.started).Round(100 * time.Millisecond)
}

// peers returns the broker CPU of a scrape of kbudde/rabbitmq_exporter in the cheaper of two set-ups, or 0 without that program.
func (b bench) peers(broker *lab.Broker, idleCores float64) float64 {
	program := os.Getenv("RABBITMQ_EXPORTER")
	if program == "" {
		result("kbudde/rabbitmq_exporter", "not run: set RABBITMQ_EXPORTER to its program")
		return 0
	}
	measure := func(setup string, env ...string) float64 {
		port := lab.FreePort()
		url := "http://" + lab.Address(port)
		env = append(env, "RABBIT_URL="+broker.ManagementURL, "RABBIT_TIMEOUT=300", "PUBLISH_ADDR=127.0.0.1", fmt.Sprint("PUBLISH_PORT=", port))
		process := lab.Start(b.t, filepath.Join(b.dir, "peer.log"), env, program)
		defer process.Terminate()
		process.Await(b.t, func() error {
			_, err := lab.Get(url)
			return err
		})
		var metrics []byte
		var costs []float64
		for range 5 {
			spent := b.spend(broker.PID(b.t), func() { metrics = b.get(url + "/metrics") })
			costs = append(costs, spent.above(idleCores))
			time.Sleep(10 * time.Second) // for the broker's cache of the listing to expire
		}
		result("kbudde/rabbitmq_exporter, "+setup, "%.2f s of broker CPU a scrape (%.2f to %.2f), %d series, %.0f MiB",
			middle(costs), slices.Min(costs), slices.Max(costs), b.series(metrics), b.memory(process.PID(), "VmHWM"))
		return middle(costs)
	}
	return min(measure("defaults"), measure("only the DLQs", "RABBIT_EXPORTERS=queue", "INCLUDE_QUEUES=dlq"))
}
