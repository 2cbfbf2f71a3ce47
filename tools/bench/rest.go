package main

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/lab"
)

// atRest measures an exporter whose queues do not change. Each stretch lasts a topology interval, which is
// also the period of the broker's own sweeps of its statistics.
func (b bench) atRest(f *fleet) {
	pid := f.Broker.PID(b.t)
	sleep := func() { time.Sleep(topologyInterval) }
	const settle = 30 * time.Second // for queues to hibernate and statistics to catch up
	time.Sleep(settle)
	idleBefore := b.spend(pid, sleep)

	const requests = 5
	var baselineTime time.Duration
	baseline := b.spend(pid, func() {
		baselineTime = median(requests, func() time.Duration {
			defer time.Sleep(10 * time.Second)
			return timed(func() { lab.Check(b.t, f.Broker.API(http.MethodGet, "queues", nil, nil)) })
		})
	})

	var e exporter
	start := b.spend(pid, func() {
		e = b.startExporter(f.VHost)
		result("First sample of all", "%s", b.awaitSamples(e, f.dlqs))
		time.Sleep(settle / 2)
	})
	delivered := func() float64 {
		return sum(b.values(b.get(f.Broker.MetricsURL), `rabbitmq_global_messages_delivered_total\{.*\}`))
	}
	deliveredBefore := delivered()
	time.Sleep(settle / 2)
	var scrapeTimes []time.Duration
	var scrapes [][]byte
	const polls = float64(topologyInterval / pollInterval)
	rest := b.spend(pid, func() {
		for range 3 * int(polls) {
			took := timed(func() { scrapes = append(scrapes, b.get(e.url)) })
			scrapeTimes = append(scrapeTimes, took.Round(100*time.Microsecond))
			time.Sleep(pollInterval/3 - took)
		}
	})
	slices.Sort(scrapeTimes)
	scrapeTime := scrapeTimes[len(scrapeTimes)/2]
	var pollTimes []float64
	for _, metrics := range scrapes {
		pollTimes = append(pollTimes, b.values(metrics, `dlx_poll_duration_seconds`)...)
	}
	slices.Sort(pollTimes)
	result("Scrape time with gzip, median", "%s, 1/%.0f of the baseline", scrapeTime, float64(baselineTime)/float64(scrapeTime))
	result("Scrape time: fastest, slowest", "%s, %s", scrapeTimes[0], slices.Max(scrapeTimes))
	result("Duration of a poll: median, longest", "%.2f s, %.2f s", pollTimes[len(pollTimes)/2], slices.Max(pollTimes))
	result("Peak resident memory; the program's file in it", "%.1f MiB; %.1f MiB", b.memory(e.PID(), "VmHWM"), b.memory(e.PID(), "RssFile"))
	result("Series", "%d", len(b.values(scrapes[0], `[a-z]\w+(?:\{.*\})?`)))
	result("Messages read at rest", "%.0f, after %.0f before", delivered()-deliveredBefore, deliveredBefore)
	e.Terminate()

	time.Sleep(settle / 2)
	idleAfter := b.spend(pid, sleep)
	idle := (idleBefore.cores() + idleAfter.cores()) / 2
	baselineCPU, restCPU := baseline.above(idle)/requests, rest.above(idle)/polls
	refreshCPU := start.above(idle) / float64(refreshInterval/pollInterval)
	result("Idle broker: before, after", "%.3f, %.3f cores", idleBefore.cores(), idleAfter.cores())
	result("Baseline, GET /api/queues: broker CPU, median time", "%.2f s, %s", baselineCPU, baselineTime)
	result("Broker CPU per poll at rest, with topology refresh", "%.3f s, 1/%.1f of the baseline", restCPU, baselineCPU/restCPU)
	result("The same with a full read every 30m spread over the polls", "%.3f s, 1/%.1f of the baseline", restCPU+refreshCPU, baselineCPU/(restCPU+refreshCPU))
}

// requests shows where the broker's share of a poll goes, and what the other ways to ask would cost.
func (b bench) requests(f *fleet) {
	queues := "queues/" + f.Name
	each := func(path func(dlq string) string) (paths []string) {
		for i := range f.dlqs {
			paths = append(paths, path(dlqName(i)))
		}
		return paths
	}
	const columns, filtered = "columns=name,messages,message_bytes,consumers,message_stats.ack", "?page=1&page_size=500&name="
	b.cost(f.Broker, "A request for each DLQ that only logs in", each(func(string) string { return "whoami" })...)
	b.cost(f.Broker, "A request for each DLQ, without statistics", each(func(dlq string) string { return queues + "/" + dlq + "?disable_stats=true" })...)
	b.cost(f.Broker, "A request for each DLQ's depth", each(func(dlq string) string { return queues + "/" + dlq + "?" + columns })...)
	b.cost(f.Broker, "One listing of the DLQs' depths", queues+filtered+".dlq&"+columns)
	b.cost(f.Broker, "The same listing where no name matches", queues+filtered+"nothing&"+columns)
	b.cost(f.Broker, "The topology's listing of all queues", queues+"?disable_stats=true")
}

// cost makes requests four at a time, as the exporter does. They are too brief for the idle load to matter.
func (b bench) cost(broker *lab.Broker, what string, paths ...string) {
	const atOnce = 4
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = atOnce
	pid := broker.PID(b.t)
	result(what+", median of 7", "%s of broker CPU", median(7, func() time.Duration {
		time.Sleep(3 * time.Second) // the broker caches a listing for a moment
		return b.spend(pid, func() {
			var workers sync.WaitGroup
			for share := range slices.Chunk(paths, (len(paths)+atOnce-1)/atOnce) {
				workers.Go(func() {
					for _, path := range share {
						lab.Check(b.t, broker.API(http.MethodGet, path, nil, nil))
					}
				})
			}
			workers.Wait()
		}).cpu
	}))
}
