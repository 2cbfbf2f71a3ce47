package report

import (
	"strings"
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/audit"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

func TestAuditAsText(t *testing.T) {
	route := &audit.Route{Exchange: "x", ByKey: []audit.KeyRoute{{Key: "a\x1b", Destination: audit.Destination{Certain: true}}}}
	found := audit.Result{
		Queues:   []audit.Queue{{Cluster: "eu", VHost: "/", Name: "work", Route: route}, {Cluster: "us", VHost: "/", Name: "work"}},
		Problems: []topology.Problem{{Cluster: "eu", VHost: "/", Queue: "work", Kind: "key_not_routed", Severity: topology.Warning}},
		Accepted: []topology.Problem{{VHost: "/", Queue: "scratch", Kind: "no_binding", Severity: topology.Loss, Why: "on purpose"}},
	}
	for want, result := range map[string]audit.Result{
		"Nothing was checked":                                       {},
		`with key [a\x1b] -> NOWHERE`:                               found,
		"ROUTES in vhost / of cluster us":                           found,
		"ACCEPTED loss: no_binding at scratch (vhost /) on purpose": found,
		"key_not_routed at work (vhost / of cluster eu)":            found,
		"2 queues checked: 0 loss problems, 1 warning, 1 accepted.": found,
	} {
		var text strings.Builder
		if err := Audit(&text, result, false); err != nil || !strings.Contains(strings.Join(strings.Fields(text.String()), " "), want) {
			t.Errorf("%q is not in (%v):\n%s", want, err, &text)
		}
	}
}

func TestALongAuditStartsWithItsProblemsAndLeavesOutTheRoutes(t *testing.T) {
	result := audit.Result{Queues: make([]audit.Queue, FewQueues+1), Problems: []topology.Problem{{Queue: "work", Kind: "drift", File: "a.yaml", Line: 7}}}
	for _, all := range []bool{false, true} {
		var text strings.Builder
		if err := Audit(&text, result, all); err != nil || !strings.HasPrefix(text.String(), "11 queues checked") || !strings.Contains(text.String(), "a.yaml: line 7") || strings.Contains(text.String(), "ROUTES") != all {
			t.Errorf("got (%v):\n%s", err, &text)
		}
	}
}
