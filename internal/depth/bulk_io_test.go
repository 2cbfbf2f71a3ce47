package depth

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/testkit/replies"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

func TestAListingLeavesOutWhatItCannotBeSureOf(t *testing.T) {
	pages := map[string]string{
		"1": `{"name": "0", "messages": 3, "consumers": 1}, {"name": "1", "messages": 0}, {"name": "2", "messages": 3, "state": "stopped"}`,
		"2": `{"name": "3", "messages": 3}, {"name": "quorum", "messages": 3, "consumers": 1}, {"name": "new", "messages": 3}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"page_count": 2, "items": [%s]}`, pages[r.URL.Query().Get("page")])
	}))
	defer server.Close()
	spec := topology.Spec{VHost: "/", Queues: []topology.QueueSpec{{Name: "quorum", Type: optional.Of("quorum")}}}
	for i := range PageSize {
		spec.Queues = append(spec.Queues, topology.QueueSpec{Name: fmt.Sprint(i), Type: optional.Of("classic")})
	}
	c := rabbit.NewClient(config.RabbitMQ{ManagementURL: server.URL, Timeout: time.Minute})
	listed, err := List(t.Context(), c, topology.Build(spec, func(string) topology.Role { return "" }), Filter{})
	want := []string{"0", "3"}
	if got := slices.Sorted(maps.Keys(listed)); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestThePluginsDepthsLeaveOutWhatIsInDoubt(t *testing.T) {
	broker := replies.Recorded43()
	for _, line := range []string{
		`{queue="calm"} 5`, `_unacked{queue="calm"} 0`, `{queue="held"} 5`, `_unacked{queue="held"} 1`,
		`{queue="moved"} 5`, `{queue="moved"} 6`, `{queue="private"} 5`,
	} {
		broker.Bodies["/metrics/detailed"] += "rabbitmq_detailed_queue_messages" + line + "\n"
	}
	c := broker.Client()
	expect := func(when string, want map[topology.Ref]int64) {
		t.Helper()
		got, err := FromPlugin(t.Context(), c, map[topology.Ref]bool{{Name: "calm"}: true, {Name: "held"}: true, {Name: "moved"}: true}, nil)
		if err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: got %v and %v, want %v", when, got, err, want)
		}
	}
	expect("before the nodes are known", nil)
	c.Counters(t.Context(), config.Counters{Enabled: true})
	expect("after that", map[topology.Ref]int64{{Name: "calm"}: 5})

	alone := broker.Bodies["overview"]
	broker.Bodies["vhosts"] = strings.Replace(broker.Bodies["vhosts"], `"cluster_state":{`, `"cluster_state":{"other@localhost":"running",`, 1)
	broker.Bodies["overview"] = strings.Replace(alone, `"listeners":[`, `"listeners":[{"node":"other@localhost"},`, 1)
	c.Counters(t.Context(), config.Counters{Enabled: true})
	broker.Bodies["overview"] = alone
	c.Counters(t.Context(), config.Counters{Enabled: true})
	expect("after a node has gone", nil)
}

func TestThePluginGetsAPatternOnlyIfThatCoversAllWantedQueues(t *testing.T) {
	all := strings.Fields("a.DLQ b.dlq c.parked orders mail bills stock users files notes")
	dlqs := NewFilter(all[:2], all)
	for _, test := range []struct {
		wanted  []string
		filters []Filter
		want    string
	}{
		{all[:2], []Filter{dlqs, dlqs}, "(?i)dlq"},
		{all[:3], []Filter{dlqs, {words: []string{"parked"}}}, "(?i)dlq|parked"},
		{all[:3], []Filter{dlqs}, ""},
		{all, []Filter{NewFilter(all, all)}, ""},
		{all[:2], []Filter{dlqs, {words: []string{strings.Repeat("long", 50)}}}, ""},
	} {
		wanted := map[topology.Ref]bool{}
		for _, name := range test.wanted {
			wanted[topology.RefTo("/", name)] = true
		}
		if got := patternFor(wanted, test.filters); got != test.want {
			t.Errorf("%v with %v: got %q, want %q", test.wanted, test.filters, got, test.want)
		}
	}
}

func TestThePluginIsAskedOnlyForAFewVHostsByName(t *testing.T) {
	wanted := map[topology.Ref]bool{topology.RefTo("b", "dlq"): true, topology.RefTo("a", "dlq"): true, topology.RefTo("a", "work"): true}
	if got := vhostsToAskFor(wanted); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("got %q, want a and b", got)
	}
	for i := range 100 {
		wanted[topology.Ref{VHost: fmt.Sprint(i)}] = true
	}
	if got := vhostsToAskFor(wanted); got != nil {
		t.Errorf("got %q, want no filter", got)
	}
}
