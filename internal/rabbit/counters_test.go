package rabbit

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

func nodeMetrics(node, cluster string) string {
	return fmt.Sprintf(`# TYPE rabbitmq_identity_info untyped
rabbitmq_identity_info{rabbitmq_node=%q,rabbitmq_cluster=%q} 1
rabbitmq_erlang_uptime_seconds 40.5
rabbitmq_global_messages_dead_lettered_delivery_limit_total{queue_type="rabbit_quorum_queue",dead_letter_strategy="at_most_once"} 7.0
rabbitmq_global_messages_dead_lettered_confirmed_total{queue_type="rabbit_quorum_queue",dead_letter_strategy="at_least_once"} 3
`, node, cluster)
}

// withPlugin returns a client of a management API whose nodes report the plugin on the handler's port.
func withPlugin(t *testing.T, plugin http.HandlerFunc, nodes ...string) (client *Client, pluginURL string) {
	server := httptest.NewServer(plugin)
	t.Cleanup(server.Close)
	address, _ := url.Parse(server.URL)
	var listeners []string
	for _, node := range nodes {
		listeners = append(listeners, fmt.Sprintf(`{"node": %q, "protocol": "http/prometheus", "port": %s}`, node, address.Port()))
	}
	management := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/vhosts" {
			fmt.Fprint(w, `[{"name": "/", "cluster_state": [], "message_stats": []}]`)
			return
		}
		fmt.Fprintf(w, `{"cluster_name": "ours", "node": "a@localhost", "listeners": [%s]}`, strings.Join(listeners, ","))
	}))
	t.Cleanup(management.Close)
	return NewClient(loaded(t, "rabbitmq: {timeout: 2s, management_url: '"+management.URL+"'}").RabbitMQ), server.URL
}

func loaded(t *testing.T, text string) *config.Config {
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(config.Sources{File: path})
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestOddRepliesOfThePluginAreRefusedAndNotAskedForAgainAtOnce(t *testing.T) {
	for want, plugin := range map[string]http.HandlerFunc{
		"another cluster": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, nodeMetrics("a@localhost", "theirs")) },
		"for another":     func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, nodeMetrics("stranger@localhost", "ours")) },
		"not that of":     func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"text format":     func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, `rabbitmq_identity_info{queue="private`) },
		"too large": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, strings.Repeat("# "+strings.Repeat("x", 1<<10)+"\n", maxCountersBytes>>10))
		},
		"HTTP 302":          func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) },
		"deadline exceeded": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			var asked atomic.Int64
			client, _ := withPlugin(t, func(w http.ResponseWriter, r *http.Request) {
				asked.Add(1)
				if r.Header.Get("Authorization") != "" {
					t.Error("the management login was sent")
				}
				plugin(w, r)
			}, "a@localhost")
			for range 2 {
				got := client.Counters(t.Context(), config.Counters{Enabled: true})
				if got.Status.Code != status.Unreachable || !strings.Contains(got.Status.Detail, want) || strings.Contains(got.Status.Detail, "private") || asked.Load() != 1 {
					t.Errorf("got %+v after %d requests, want %q after one", got, asked.Load(), want)
				}
			}
		})
	}
}

func TestEachNodeBehindABalancerIsHeardOnce(t *testing.T) {
	var turn atomic.Int64
	nodes := []string{"a@localhost", "b@localhost", "c@localhost"}
	client, address := withPlugin(t, func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "own" || password != "p@ss" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, nodeMetrics(nodes[turn.Add(1)/2%3], "ours"))
	}, nodes...)
	counters := loaded(t, "counters: {urls: ['"+strings.Replace(address, "//", "//own:p%40ss@", 1)+"/']}").Counters
	var got Counters
	for _, want := range []status.Code{status.Partial, status.OK, status.OK} {
		if got = client.Counters(t.Context(), counters); got.Status.Code != want || strings.Contains(fmt.Sprintf("%+v %+v", got, counters), "p@ss") {
			t.Fatalf("got %+v, want %s", got, want)
		}
	}
	if len(got.Nodes) != 3 || len(got.Nodes[nodes[0]].Deaths) != 1 || got.Nodes[nodes[0]].Uptime.Seconds() != 40.5 || client.plugin.endpoints.Load() != nil {
		t.Errorf("got %+v, want three nodes with one class of death each, and no endpoint of their own", got)
	}
}

func TestWhereThereIsNoPluginTheFixIsNamed(t *testing.T) {
	client, _ := withPlugin(t, nil)
	if got := client.Counters(t.Context(), config.Counters{Enabled: true}).Status; got.Code != status.NotFound || !strings.Contains(got.Detail, "enable rabbitmq_prometheus") {
		t.Errorf("got %+v, want the command that enables the plugin", got)
	}
}

func TestANodeIsTriedUnderItsOwnHostAndThatOfTheManagementAPI(t *testing.T) {
	var l listeners
	for _, want := range []string{"[https://lb:15691/metrics https://n0:15691/metrics]", "[https://n0:15691/metrics https://n1:15691/metrics https://lb:15691/metrics https://lb:15691/metrics]"} {
		l.Listeners = append(l.Listeners, listener{fmt.Sprint("rabbit@n", len(l.Listeners)), "https/prometheus", 15691})
		var got []string
		for _, endpoint := range l.pluginEndpoints("lb") {
			got = append(got, endpoint.URL)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
