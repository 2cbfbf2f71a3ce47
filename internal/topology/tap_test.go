package topology

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

func TestTapName(t *testing.T) {
	// Taps outlive releases, so these names are fixed.
	for queue, want := range map[string]string{
		"orders.dlq":             "dlx-exporter.tap.orders.dlq",
		strings.Repeat("a", 238): "dlx-exporter.tap." + strings.Repeat("a", 238),
		strings.Repeat("a", 239): "dlx-exporter.tap." + strings.Repeat("a", 221) + "~064b3d122abe25c3",
	} {
		if got := TapName(queue); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	a, b := TapName(strings.Repeat("队", 84)+"a"), TapName(strings.Repeat("队", 84)+"b")
	if a == b || len(a) > 255 || !utf8.ValidString(a) {
		t.Errorf("long names give %q and %q", a, b)
	}
}

func TestNamesOfATapFitAndLeadBackToItsQueue(t *testing.T) {
	if got := TapNameIn(strings.Repeat("v", 190), strings.Repeat("a", 239)); got != "dlx-exporter.tap.aaaaaaaaaa~064b3d122abe25c3" {
		t.Errorf("in a long vhost the name is %s", got)
	}
	for _, vhost := range []string{"/", strings.Repeat("v", 200)} {
		for _, queue := range []string{"dlq", strings.Repeat("a", 216), strings.Repeat("a", 217), strings.Repeat("队", 79), strings.Repeat("队", 85)} {
			p := PartsOf(TapNameIn(vhost, queue))
			for _, name := range []string{p.Name, p.Inbox, p.Guard, p.Out, p.Nowhere} {
				if len(name) > 255 || !utf8.ValidString(name) || utf8.RuneCountInString(vhost+p.Name) > 234 {
					t.Errorf("%q does not fit in %q", name, vhost)
				}
			}
			// Only the guard is left.
			taps := TapsAmong(nil, []ExchangeSpec{{Name: p.Guard}, {Name: TapPrefix + "other"}})
			if len(taps) != 1 || OwnersOf(taps, vhost, []string{"another", queue})[taps[0]] != queue || PartsOf(taps[0]).Guard != p.Guard {
				t.Errorf("the guard of %q gives the taps %q", queue, taps)
			}
		}
	}
}

func TestWhatStandsInATapsWay(t *testing.T) {
	const refuse = "policy refuse .* 1 all overflow=reject-publish"
	for _, c := range []struct {
		more string
		want status.Code
	}{
		{"policy harmless .* 1 all max-length=5", ""},
		{refuse, status.UnsafePolicy},
		{refuse + "; policy taps ^dlx-exporter 2 quorum_queues overflow=drop-head", ""},
		{refuse + "; policy tie .* 1 all max-length=5", status.UnsafePolicy},
		{"policy pcre ^(?!amq) 1 all overflow=reject-publish", status.UnsafePolicy},
		{"policy classic .* 1 classic_queues overflow=reject-publish", ""},
		{"operator refuse .* 1 queues overflow=reject-publish", status.UnsafePolicy},
		{"policy federate .* 1 all federation-upstream-set=all", status.UnsafePolicy},
		{"policy federate .* 1 exchanges federation-upstream=u", status.UnsafePolicy},
		{"policy federate .* 1 all federation-upstream=u; policy taps ^dlx-exporter 2 all alternate-exchange=none", ""},
		{"policy all .* 1 queues dlx=x", status.SelfLoop},
		{"exchange y fanout; bind y - work; policy back ^dlq 1 queues dlx=y ttl=1", ""},
		{"exchange y fanout; queue on dlx=x ttl=1; bind y - on; policy round ^dlq 1 queues dlx=y max-length=1", status.SelfLoop},
		{"queue dlx-exporter.tap.dlq queue-type=quorum", ""},
		{"queue dlx-exporter.tap.dlq~inbox", status.NameTaken},
	} {
		v := build(t, strings.ReplaceAll("exchange x fanout; queue work dlx=x; queue dlq; bind x - dlq; "+c.more, ";", "\n"))
		q := v.Queue("dlq")
		if plan := v.PlanTap(q, q.Bindings()); plan.Gap.Code != c.want || (len(plan.Bindings) == 0) != (c.want != "") {
			t.Errorf("%s: got %+v, want %q", c.more, plan, c.want)
		}
	}
}

func TestAnAutoDeleteExchangeIsNotBound(t *testing.T) {
	spec := parse(t, "exchange x fanout\nexchange y fanout\nqueue dlq\nbind x - dlq\nbind y - dlq")
	spec.Exchanges[0].AutoDelete = optional.Of(true)
	v := Build(spec, discovered)
	if plan := v.PlanTap(v.Queue("dlq"), spec.Bindings); len(plan.Tolerated) != 1 || plan.Bindings[0].Source != "y" || !strings.Contains(plan.Gap.Detail, "auto-delete") {
		t.Errorf("got %+v", plan)
	}
}

func TestWhatWouldStopAnImportIsNoted(t *testing.T) {
	const tap = "exchange x fanout\nqueue dlq\nbind amq.rabbitmq.log - dlq\nexchange dlx-exporter.tap.dlq~guard direct\nbind x - dlx-exporter.tap.dlq~guard\n"
	if notes := build(t, tap).Notes(); len(notes) > 0 {
		t.Errorf("got %q", notes)
	}
	spec := parse(t, tap+"bind x - gone\nbind lost - dlq")
	if notes := Build(spec, discovered).Notes(); !slices.Equal(notes, []string{explain.BindingToNothing("x", "gone", "gone", 2)}) {
		t.Errorf("got %q", notes)
	}
}

func TestTheReplicasOfPartsAreKnown(t *testing.T) {
	var spec Spec
	if err := json.Unmarshal([]byte(`[{"name": "work", "type": "quorum", "members": ["a", "b", "c", "d"], "online": ["a", "b", "c"]}, {"name": "odd", "online": ""},
		{"name": "dlx-exporter.tap.dlq", "type": "stream", "members": ["a", "d"], "online": ["a"]},
		{"name": "dlx-exporter.tap.dlq~lock", "type": "classic", "exclusive": true}]`), &spec.Queues); err != nil {
		t.Fatal(err)
	}
	v := Build(spec, discovered)
	if got := fmt.Sprint(v.Parts, v.NodesSeen, Names(v.Queues)); got != "map[dlx-exporter.tap.dlq:{[a d] [a] 0 false false}] 3 [odd work]" {
		t.Errorf("got %s", got)
	}
}

func TestADelayQueueOnALoopCanBeTapped(t *testing.T) {
	v := build(t, "exchange x fanout\nqueue work dlx=x max-length=9\nqueue wait dlx= key=work ttl=1\nbind x - wait")
	if plan := v.PlanTap(v.Queue("wait"), v.Queue("wait").Bindings()); len(plan.Bindings) != 1 {
		t.Errorf("got %+v", plan)
	}
}
