//go:build long

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/testkit/lab"
)

const atLimit = "broker_dead_letters_total quorum delivery_limit at_most_once"

// One exporter finds the nodes, one has only a load balancer, and one has no counters at all.
func TestCountersThroughARollingRestart(t *testing.T) {
	onBrokers(t, withStreams, func(t *testing.T, shared *lab.Broker) {
		nodes := lab.StartCluster(t, t.TempDir(), shared.Version, "", 3)
		for _, node := range nodes {
			t.Cleanup(node.Close)
		}
		v := nodes[0].NewVHost(t, "/")
		route := v.DLQ("dlq", limitedQuorum)
		for i, node := range nodes {
			local := node.NewVHost(t, "/") // so that each node leads one
			local.Queue(fmt.Sprint("work", i), limitedQuorum, route)
			local.Close()
		}
		var turn atomic.Int64
		balancer := httptest.NewServer(&httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) {
				target, _ := url.Parse(strings.TrimSuffix(nodes[int(turn.Add(1))%len(nodes)].MetricsURL, "/metrics"))
				r.SetURL(target)
			},
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		})
		defer balancer.Close()
		direct, balanced, without := infer(t, v, ""), infer(t, v, "counters: {urls: ['"+balancer.URL+"']}"), infer(t, v, "counters: {enabled: false}")

		total := 0.0
		kill := func(through *lab.Broker) {
			for _, e := range []*exporter{direct, balanced} {
				e.expect(series{"up": 1, "broker_counters_status ok": 1})
			}
			direct.awaitPolls(18) // for half a minute after a restart, the figures rule no source out
			app := through.NewVHost(t, "/")
			defer app.Close()
			for i := range nodes {
				defer app.Work(fmt.Sprint("work", i), 5).Stop()
				app.Publish("", fmt.Sprint("work", i), 2, lab.Poison.Message())
			}
			total += 2
			want := series{}
			for i := range nodes {
				want[fmt.Sprint("inferred_dead_letters_total dlq delivery_limit work", i)] = total
			}
			direct.expect(want)
			// The others go by the management API, which forgets what a node did before it stopped.
			if total == 2 {
				balanced.expect(want)
				without.expect(want)
			}
			for _, e := range []*exporter{direct, balanced, without} {
				e.Await(t, func() error {
					got := e.scrape()
					told := got.pages().sum("inferred_dead_letters_total")
					if got[atLimit] > 3*total || told > 3*total {
						t.Fatalf("%v died, and the broker's count is %v, the estimates %v", 3*total, got[atLimit], got.pages())
					}
					if e == without {
						return nil
					}
					return difference("deaths told", told, 3*total)
				})
			}
			direct.expect(series{atLimit: 3 * total})
			balanced.expect(series{atLimit: 3 * total})
		}
		kill(nodes[0])
		for i, node := range nodes {
			node.Stop()
			node.Start(t)
			lab.Check(t, node.Command("rabbitmqctl", "await_startup"))
			kill(nodes[(i+1)%len(nodes)])
		}
	})
}

// A node that leads no queue has no figures by queue until a client uses one through it.
func TestCountersNameSourcesThroughANodeThatWasIdle(t *testing.T) {
	onNewest(t, version4, func(t *testing.T, shared *lab.VHost) {
		nodes := lab.StartCluster(t, t.TempDir(), shared.Broker.Version, "", 3)
		for _, node := range nodes {
			t.Cleanup(node.Close)
		}
		v := nodes[0].NewVHost(t, "/")
		route := v.DLQ("dlq", limitedQuorum)
		v.Queue("pay", limitedQuorum, route)
		v.Queue("ship", limitedQuorum, route)
		e := infer(t, v, "")
		e.expect(series{"up": 1, "broker_counters_status ok": 1})
		e.awaitPolls(18) // past the half minute in which a node's coming rules no source out

		app := nodes[1].NewVHost(t, "/")
		app.Work("pay", 5)
		app.Publish("", "pay", 2, lab.Poison.Message())
		e.expect(series{atLimit: 2, "inferred_dead_letters_total dlq delivery_limit pay": 2})
	})
}

func TestCountersBehindTLSAndALogin(t *testing.T) {
	onNewest(t, version4, func(t *testing.T, shared *lab.VHost) {
		dir, port := t.TempDir(), lab.FreePort()
		writeCertificates(t, dir)
		v := ownBroker(t, shared.Broker.Version, fmt.Sprintf(`prometheus.authentication.enabled = true
prometheus.ssl.ip = 127.0.0.1
prometheus.ssl.port = %d
prometheus.ssl.cacertfile = %s/ca.pem
prometheus.ssl.certfile = %[2]s/server.pem
prometheus.ssl.keyfile = %[2]s/server.key`, port, dir)).NewVHost(t, "/")
		v.Queue("work", quorum, v.DLQ("dlq", quorum))
		v.Work("work", 5)
		trusting := fmt.Sprintf("rabbitmq: {tls: {server_name: server.test, ca_file: %s/ca.pem}}\n", dir)

		// The management login would be let in.
		e := infer(t, v, trusting)
		e.expect(series{"broker_counters_status unreachable": 1})
		e.awaitPolls(3)
		expectEqual(t, "warnings", strings.Count(e.Log(), "goes into its URL in counters.urls"), 1)

		e.reload(trusting + fmt.Sprintf("counters: {urls: ['https://monitor:%s@%s']}", password, lab.Address(port)))
		e.expect(series{"broker_counters_status ok": 1})
		v.Publish("", "work", 3, lab.Poison.Message())
		e.expect(series{atLimit: 3, "inferred_dead_letters_total dlq delivery_limit work": 3})
	})
}
