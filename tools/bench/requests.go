package main

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/testkit/lab"
)

func (b bench) requests() { b.costsByRequest(250, true) }

func (b bench) withoutPlugin() { b.costsByRequest(250, false) }

func (b bench) large() { b.costsByRequest(2500, true) }

// costsByRequest adds up one exporter's HTTP requests, each at the median cost of its kind. The broker's own load then
// matters only while a request lasts. It misses what the exporter does over AMQP, and garbage that the broker collects later.
func (b bench) costsByRequest(dlqs int, plugin bool) {
	broker := lab.StartBroker(b.t, b.dir, brokerVersion, "")
	defer broker.Close()
	f := newFleet(broker, dlqs)
	time.Sleep(2 * settle)
	idleCores := b.usualCores(broker.PID(b.t))
	result("The broker with no exporter, in the median second", "%.3f cores", idleCores)
	peerCPU := b.peers(broker, idleCores)

	m := &meter{bench: b, pid: broker.PID(b.t), idleCores: idleCores, costs: map[string][]float64{}, calls: map[string]int{}}
	management := m.proxy(broker.ManagementURL)
	defer management.Close()
	metrics := m.proxy(broker.MetricsURL)
	defer metrics.Close()
	e := b.startExporterOn(lab.WriteFile(b.t, b.dir, "config.yaml",
		"rabbitmq: {management_url: %q}\nvhosts: {include: %s}\ncounters: {enabled: %t, urls: [%q]}", management.URL, f.Name, plugin, metrics.URL))
	defer e.Terminate()
	result("From the start to every DLQ's depth", "%s", b.awaitDepths(e, dlqs))
	result("From the start to every classic DLQ's sample", "%s", b.awaitSamples(e, f.classicDLQs()))
	b.scrapes(e)

	quiet := m.count()
	defer f.startIncident()()
	time.Sleep(settle)
	var incident map[string]int
	own := b.spend(e.PID(), func() { incident = m.count() })
	b.needFreeCores()
	result("The exporter's CPU in the incident, and its peak memory", "%.3f cores, %.1f MiB", own.cores(), b.memory(e.PID(), "VmHWM"))
	share("Broker CPU per poll while nothing dies", m.perPoll(quiet), peerCPU)
	share("During an incident", m.perPoll(incident), peerCPU)
}

// usualCores is the load of the median second, which leaves out the broker's sweeps of its statistics.
func (b bench) usualCores(pid int) float64 {
	var loads []float64
	for range settle / time.Second {
		loads = append(loads, b.spend(pid, func() { time.Sleep(time.Second) }).cores())
	}
	return middle(loads)
}

// meter passes requests to the broker one at a time, and notes the broker's CPU during each.
type meter struct {
	bench
	pid       int
	idleCores float64

	mu    sync.Mutex
	costs map[string][]float64
	calls map[string]int
}

// particulars tell apart requests of the same kind.
var particulars = regexp.MustCompile(`service-[^/?]+|&page=\d+`)

func (m *meter) proxy(target string) *httptest.Server {
	address, err := url.Parse(target)
	lab.Check(m.t, err)
	address.Path = ""
	forward := httputil.NewSingleHostReverseProxy(address)
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		defer m.mu.Unlock()
		kind := particulars.ReplaceAllString(r.URL.RequestURI(), "")
		spent := m.spend(m.pid, func() { forward.ServeHTTP(w, r) })
		m.costs[kind] = append(m.costs[kind], spent.above(m.idleCores))
		m.calls[kind]++
	}))
}

// counted is long enough for the rarest requests to come twice.
const counted = 2 * topologyInterval

// count returns how often each kind of request comes in the counted time.
func (m *meter) count() map[string]int {
	m.mu.Lock()
	clear(m.calls)
	m.mu.Unlock()
	time.Sleep(counted)
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.calls)
}

// perPoll prints each kind of request, and returns their CPU-seconds in the average poll.
func (m *meter) perPoll(calls map[string]int) float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	var total float64
	for _, kind := range slices.Sorted(maps.Keys(calls)) {
		costs := m.costs[kind]
		total += float64(calls[kind]) * middle(costs)
		fmt.Printf("    %4d x %.4f s (%.4f to %.4f)  %.150s\n", calls[kind], middle(costs), slices.Min(costs), slices.Max(costs), kind)
	}
	return total / float64(counted/pollInterval)
}
