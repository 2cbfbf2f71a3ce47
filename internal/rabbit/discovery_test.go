package rabbit_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/testkit/replies"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

var guessed = config.Counters{Enabled: true}

func TestCountersOn43(t *testing.T) {
	c := connect(t, replies.Recorded43().Client())
	got := c.Counters(t.Context(), guessed)
	node := got.Nodes["rabbit@localhost"]
	atLimit := rabbit.DeathClass{Reason: death.DeliveryLimit, Type: topology.Quorum, Strategy: "at_most_once"}
	if got.Status.Code != status.OK || node.Deaths[atLimit] != 1 || node.Redelivered != 1202 || node.UntracedDelivered != 0 {
		t.Errorf("got %+v, want one death at a limit and 1,202 redeliveries", got)
	}
	if c.ChangedSinceCounters(t.Context()) {
		t.Error("got a change, want none for the same replies")
	}
}

func TestARedeliveryOrAnotherNodeIsAChange(t *testing.T) {
	for _, edit := range [][2]string{{`"redeliver":3`, `"redeliver":4`}, {`"running"`, `"nodedown"`}, {`"redeliver":3`, `"other":3`}} {
		broker := replies.Recorded43()
		c := connect(t, broker.Client())
		if got := c.Counters(t.Context(), guessed).Redelivered; got != 3 {
			t.Errorf("got %d redeliveries, want 3", got)
		}
		broker.Bodies["vhosts"] = strings.Replace(broker.Bodies["vhosts"], edit[0], edit[1], 1)
		if !c.ChangedSinceCounters(t.Context()) {
			t.Errorf("got no change from %s to %s, want one", edit[0], edit[1])
		}
	}
}

func TestTheCostlyOverviewIsAskedForAgainOnlyWithAReason(t *testing.T) {
	broker := replies.Recorded43()
	c := connect(t, broker.Client())
	expect := func(when string, want int) {
		t.Helper()
		before := broker.Asked("overview")
		c.ChangedSinceCounters(t.Context())
		c.Counters(t.Context(), guessed)
		if got := broker.Asked("overview") - before; got != want {
			t.Errorf("%s: got %d requests, want %d", when, got, want)
		}
	}
	expect("at first", 1)
	expect("with no change", 0)

	alone := broker.Bodies["vhosts"]
	broker.Bodies["vhosts"] = strings.Replace(alone, `"cluster_state":{`, `"cluster_state":{"new@localhost":"running",`, 1)
	expect("with a new node", 1)
	broker.Bodies["vhosts"] = alone

	broker.Codes = map[string]int{"vhosts": http.StatusBadGateway}
	if _, err := c.Connect(t.Context(), config.VHosts{}); err == nil {
		t.Fatal("got no error from a broker that is down")
	}
	broker.Codes = nil
	connect(t, c)
	expect("after an outage", 1)

	broker.Codes = map[string]int{"/metrics": http.StatusBadGateway}
	expect("as the plugin fails", 0)
	expect("after that", 1)
}

func TestThePluginCanHaveAPathOfItsOwn(t *testing.T) {
	broker := replies.Recorded43()
	broker.Bodies["/rabbit"] = broker.Bodies["/metrics"]
	broker.Bodies["/rabbit/detailed"] = "wanted 3\nwanted_not 4\n"
	delete(broker.Bodies, "/metrics")
	c := broker.Client()
	if got := c.Counters(t.Context(), guessed).Status; !strings.Contains(got.Detail, "prometheus.path") {
		t.Errorf("got %+v, want advice on prometheus.path", got)
	}
	// This is what the configuration makes of a URL that ends in /rabbit.
	got := c.Counters(t.Context(), config.Counters{Enabled: true, URLs: []config.Endpoint{{URL: "http://broker.invalid/rabbit/metrics"}}})
	sums := map[string]int64{}
	asked, err := c.Detailed(t.Context(), rabbit.Selection{Series: []string{"wanted"}}, func(s rabbit.Sample) { sums[s.Endpoint] += s.Count() })
	if got.Status.Code != status.OK || err != nil || len(asked) != 1 || sums[asked[0]] != 3 {
		t.Errorf("got %+v, %v and %v from %v; want ok, and 3 from the one node that was asked", got.Status, err, sums, asked)
	}
}

func TestWithTheStatisticsOffOnlyAUsualPortIsTried(t *testing.T) {
	const usualPort = "health/checks/port-listener/15692"
	for name, test := range map[string]struct {
		codes      map[string]int
		wantCode   status.Code
		wantDetail string
	}{
		"it listens there":  {nil, status.OK, ""},
		"it does not":       {map[string]int{usualPort: http.StatusServiceUnavailable}, status.NotFound, "statistics off"},
		"no monitoring tag": {map[string]int{"nodes": http.StatusUnauthorized}, status.NotFound, "monitoring tag"},
	} {
		broker := replies.Recorded43()
		broker.Bodies["overview"] = broker.Bodies["overview?disable_stats"]
		broker.Bodies["nodes"] = `[{"name": "rabbit@localhost", "running": true}, {"name": "stopped@localhost"}]`
		broker.Bodies[usualPort] = `{"status": "ok"}`
		broker.Codes = test.codes
		got := connect(t, broker.Client()).Counters(t.Context(), guessed).Status
		if got.Code != test.wantCode || !strings.Contains(got.Detail, test.wantDetail) {
			t.Errorf("%s: got %+v, want %s and %q", name, got, test.wantCode, test.wantDetail)
		}
		if test.wantCode != status.OK && broker.Asked("/metrics") > 0 {
			t.Errorf("%s: got a request to the plugin's port, want none", name)
		}
	}
}
