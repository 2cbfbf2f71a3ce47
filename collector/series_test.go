package collector

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

const openMetrics = "application/openmetrics-text"

func scrape(from prometheus.Gatherer, accept string) string {
	request, response := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
	request.Header.Set("Accept", accept)
	promhttp.HandlerFor(from, promhttp.HandlerOpts{EnableOpenMetrics: true}).ServeHTTP(response, request)
	return response.Body.String()
}

// both follow a variable: the gatherer, and the collector behind a registry's checks.
func both(latest **snapshot.Snapshot) (direct, checked prometheus.Gatherer) {
	current := func() *snapshot.Snapshot { return *latest }
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(New(current))
	return newGatherer(current, prometheus.NewRegistry()), registry
}

func expectLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !slices.Contains(strings.Split(text, "\n"), line) {
			t.Errorf("no line %s in:\n%s", line, text)
		}
	}
}

func TestConfiguredLabelsGoOnEverySeriesAndTheSourceWins(t *testing.T) {
	s := everything()
	s.Problems = append(s.Problems, s.Problems...)
	s.Rules = configured(`
alert: {arrived: 5, exhausted: 9, max_age: 1h}
labels:
  - {match: work, set: {team: shop, severity: info}}
  - {match: 'dlq2?|"new"\n', set: {team: platform, tier: '2'}}`)
	s.Incidents[0].Labels = map[string]string{"team": "platform", "kind": "batch", "evidence": "none"}
	direct, checked := both(&s)
	text := scrape(direct, "")
	expectSameLines(t, "the registry", strings.Split(text, "\n"), strings.Split(scrape(checked, ""), "\n"))
	expectLines(t, text,
		`dlx_incident_messages{alert_kind="batch",evidence="inferred",kind="exhausted",queue="dlq",reason="delivery_limit",source_queue="",team="platform",vhost="/"} 5`,
		`dlx_dead_letters_total{queue="dlq",reason="application",severity="info",source_queue="work",team="shop",tier="2",vhost="/"} 1`,
		`dlx_retries_exhausted_total{queue="dlq",source_queue="idle",team="platform",tier="2",vhost="/"} 0`,
		`dlx_route_problem{alert_severity="info",problem="no_binding",queue="work",severity="loss",team="shop",vhost="/"} 1`,
		`dlx_alert_threshold{alert="arrived",queue="dlq",team="platform",tier="2",vhost="/"} 5`,
		`dlx_alert_threshold{alert="max_age_seconds",queue="dlq",team="platform",tier="2",vhost="/"} 3600`)
	for line := range strings.Lines(text) {
		ownerless := strings.Contains(line, `{queue=""`)
		if strings.Contains(line, `queue="`) && !ownerless && !strings.Contains(line, `team="`) || strings.Contains(line, `alert="exhausted"`) {
			t.Error(line)
		}
	}
}

func TestSeriesHaveTheDeclaredLabelsAndNoneCanBeConfigured(t *testing.T) {
	for _, s := range (&collector{metrics: newCatalogue(), latest: everything}).current() {
		var names []string
		for _, pair := range s.sample.Label {
			names = append(names, pair.GetName())
		}
		if want := slices.Sorted(slices.Values(s.of.labels)); !slices.Equal(names, want) {
			t.Errorf("%s has %v, want %v", s.of.name, names, want)
		}
		if strings.HasPrefix(s.of.name, "dlx_broker_") {
			continue // they get no configured labels
		}
		if strings.HasPrefix(s.of.name, "dlx_incident_") {
			continue // their own labels win, since existing files may set "kind"
		}
		for _, name := range names {
			if _, err := load("labels: [{match: a, set: {" + name + ": b}}]"); err == nil && name != "severity" {
				t.Errorf("the configuration may set %s, which %s has", name, s.of.name)
			}
		}
	}
}

func TestKeptSeriesFollowEveryChange(t *testing.T) {
	s := everything()
	kept, _ := both(&s)
	for name, change := range map[string]func(*snapshot.Snapshot, *snapshot.Queue){
		"depth":     func(_ *snapshot.Snapshot, q *snapshot.Queue) { q.Messages = optional.Of[int64](77) },
		"no sample": func(_ *snapshot.Snapshot, q *snapshot.Queue) { q.Sample = nil },
		"arrivals":  func(_ *snapshot.Snapshot, q *snapshot.Queue) { q.Arrivals = death.NewArrivals() },
		"name":      func(_ *snapshot.Snapshot, q *snapshot.Queue) { q.Name = "renamed" },
		"configuration": func(s *snapshot.Snapshot, _ *snapshot.Queue) {
			s.Rules = configured("labels: [{match: .*, set: {a: b}}]")
		},
	} {
		before, next := scrape(kept, ""), *s
		next.Queues = slices.Clone(s.Queues)
		change(&next, &next.Queues[0])
		s = &next
		fresh, _ := both(&s)
		if got := scrape(kept, ""); got == before || got != scrape(fresh, "") {
			t.Errorf("after a change of %s:\n%s", name, got)
		}
	}
}

func TestExemplarsNameTheNewestCountedTrace(t *testing.T) {
	s := everything()
	s.Rules = nil
	message := func(trace string, counted, exhausted bool) snapshot.Message {
		return snapshot.Message{Fate: &snapshot.Fate{Source: "work", Reason: death.Application, Counted: counted, Exhausted: exhausted}, Details: &death.Details{TraceID: trace}}
	}
	s.Queues[0].Recent = []snapshot.Message{message("backlog", false, true), message("", true, true), message("new", true, false), message("old", true, true)}
	direct, _ := both(&s)
	expectLines(t, scrape(direct, openMetrics),
		`dlx_dead_letters_total{queue="dlq",reason="application",source_queue="work",vhost="/"} 1.0 # {trace_id="new"} 1.0`,
		`dlx_retries_exhausted_total{queue="dlq",source_queue="work",vhost="/"} 1.0 # {trace_id="old"} 1.0`,
		`dlx_retries_exhausted_total{queue="dlq",source_queue="idle",vhost="/"} 0.0`)
}
