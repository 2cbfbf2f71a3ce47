package tap

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const newTap = "Plumb, DeclareGuard, Anchor, Bind guard a"

// on puts parts on these nodes.
func (m *model) on(nodes string, names ...string) *model {
	for _, name := range names {
		m.described[name] = topology.Part{Members: strings.Fields(nodes)}
	}
	return m.listed()
}

// among gives the cluster's nodes, of which those in upper case are down.
func (m *model) among(nodes string) *model {
	m.want.Cluster.Nodes = strings.Fields(strings.ToLower(nodes))
	m.want.Cluster.Running = slices.DeleteFunc(strings.Fields(nodes), func(node string) bool { return node != strings.ToLower(node) })
	return m.listed()
}

func (m *model) listed() *model {
	m.want.Topology.Parts, m.want.Recheck = maps.Clone(m.described), true
	return m
}

func (m *model) internal() *model {
	m.described[parts.Guard], m.described[parts.Out] = topology.Part{Internal: true}, topology.Part{Internal: true}
	return m.listed()
}

func TestInternalExchangesAreReplacedWithoutAGap(t *testing.T) {
	m := newModel(t, "a").tapped().internal()
	got := m.expect("Bind inbox a, DeleteExchange, DeleteExchange, " + newTap + ", Unbind inbox a")
	if !got.Bound || got.Rebound || got.Declared || got.Warning != "" {
		t.Errorf("got %+v", got)
	}
	// The topology still shows them.
	m.want.Recheck = true
	m.expect("")

	m.internal().answers["Bind"] = forbidden
	if got := m.expect("Bind inbox a"); !got.Bound || !strings.Contains(got.Warning, "convert it") {
		t.Errorf("got %+v", got)
	}
	m.expect("")
	m.unbound("a").expect("Unbind guard a, DeleteExchange, DeleteExchange")
}

func TestATapThatMayHaveNoGuardIsLeftNone(t *testing.T) {
	m := newModel(t, "a")
	m.answers["Anchor"] = forbidden
	m.tapped().internal().want.Memory = Memory{}
	m.expect("DeleteExchange, DeleteExchange, Plumb, DeclareGuard, Anchor, DeleteExchange")
}

func TestATapThatCannotBeExaminedIsStillUnbound(t *testing.T) {
	m := newModel(t, "a").tapped().on("a b", parts.Inbox).among("a B c d")
	m.answers["Examine"] = errDown
	if got := m.expect("Unbind guard a"); got.Setback == nil || got.Gap != explain.NoMajority {
		t.Errorf("got %+v", got)
	}
}

func TestPartsAreRenewedOnceThereAreThreeNodes(t *testing.T) {
	m := newModel(t, "a").tapped().on("a", parts.Inbox)
	m.among("a").expect("")
	m.among("a b").expect("")
	m.among("a b C").expect("")
	got := m.among("a b c").expect("Count, Count, Discard inbox, Plumb, Count")
	if !got.Bound || !got.Rebuilt || got.Rebound || got.Declared || got.Frail != explain.JustRebuilt {
		t.Errorf("got %+v", got)
	}
	if got = m.expect(""); got.Frail.Code != "" {
		t.Errorf("got %+v", got)
	}
	m.on("a b c", parts.Inbox).among("a b C").expect("")

	m.arriving = 1
	if !m.among("a b d").expect("Count, Count, Discard inbox, Plumb, Count").Rebound {
		t.Error("what arrived meanwhile is not missed")
	}
}

func TestANewInboxThatLacksAReplicaIsRenewedAgain(t *testing.T) {
	m := newModel(t, "a").tapped().on("a", parts.Inbox).among("a b c")
	m.expect("Count, Count, Discard inbox, Plumb, Count")
	m.on("a b c", parts.Inbox)
	m.described[parts.Inbox] = topology.Part{Members: []string{"a", "b", "c"}, Hollow: 1}
	for range restGrowth - 1 {
		if got := m.expect(""); got.Frail != explain.HollowInbox || !got.Bound {
			t.Fatalf("got %+v", got)
		}
	}
	m.expect("Count, Count, Discard inbox, Plumb, Count")
}

func TestWithoutTheListOfNodesTheQueuesTell(t *testing.T) {
	m := newModel(t, "a").tapped()
	m.described[parts.Inbox] = topology.Part{Members: []string{"a"}, Online: []string{"a"}}
	m.listed().expect("")
	m.listed().want.Topology.NodesSeen = 3
	m.expect("Count, Count, Discard inbox, Plumb, Count")
}

func TestAnInboxGetsSomeTimeToBeEmptied(t *testing.T) {
	m := newModel(t, "a").tapped().on("a", parts.Inbox).among("a b c")
	m.waiting = 5
	for range maxWaits {
		if got := m.expect("Count, Count"); got.Frail.Code != status.TooFewReplicas || !strings.Contains(got.Frail.Detail, "add_member") {
			t.Fatalf("got %+v", got)
		}
	}
	m.expect("Count, Count, Discard inbox, Plumb, Count")
}

func TestARenewalThatDoesNotHelpIsRepeatedEverMoreRarely(t *testing.T) {
	m := newModel(t, "a").tapped().among("a b c")
	var renewals []int
	for i := range 100 {
		got := m.on("a", parts.Inbox).check()
		if got.Rebuilt {
			renewals = append(renewals, i)
		} else if got.Frail.Code != status.TooFewReplicas {
			t.Fatalf("got %+v", got)
		}
	}
	if !slices.Equal(renewals, []int{0, 4, 20, 84}) {
		t.Errorf("renewed at the checks %v", renewals)
	}
	m.want.Reloaded = true
	m.expect("Count, Count, Discard inbox, Plumb, Count")
}

func TestAnOutdatedInboxIsRenewedOnlyWhenEmpty(t *testing.T) {
	m := newModel(t, "a").tapped()
	m.described[parts.Inbox] = topology.Part{SingleActiveConsumer: true}
	m.listed().waiting = 1
	for range 2 * maxWaits {
		m.expect("Count, Count")
	}
	m.waiting = 0
	if got := m.expect("Count, Count, Discard inbox, Plumb, Count"); got.Rebound || got.Frail.Code != "" {
		t.Errorf("got %+v", got)
	}
	m.expect("")
}

func TestANodeThatComesBackIsAskedForItsReplica(t *testing.T) {
	m := newModel(t, "a").tapped().on("a b c", parts.Inbox).among("a b c")
	m.described[parts.Inbox] = topology.Part{Members: []string{"a", "b", "c"}, Hollow: 1}
	m.expect("")
	m.want.NodesChanged = true
	m.expect("Count, Count, Discard inbox, Plumb, Count")
}

func TestAnInboxThatCannotBeLockedStillWorks(t *testing.T) {
	m := newModel(t, "a").tapped().on("a", parts.Inbox).among("a b c")
	m.answers["Lock"] = forbidden
	m.expect("")
	if got := m.expect(""); len(m.done) != 1 || got.Gap.Code != "" || got.Frail.Code != status.TooFewReplicas {
		t.Errorf("got %+v after %q", got, m.done)
	}
}

func TestWhatHasPassedAnInboxMakesItHeavy(t *testing.T) {
	m := newModel(t, "a").tapped()
	m.want.Passed = heavyInbox
	m.expect("")
	m.want.Cluster.Alarm = true
	m.expect("Unbind guard a, Discard inbox")
}

func TestNothingChangesWhileAnotherExporterHasTheLock(t *testing.T) {
	m := newModel(t, "a").tapped().deleted(parts.Inbox)
	m.described[parts.Lock] = topology.Part{}
	if got := m.expect(""); got.Gap != explain.BeingRebuilt {
		t.Errorf("got %+v", got)
	}
	clear(m.described)
	m.expect("Plumb")
}

func TestAnInboxWithoutAMajorityIsUnbound(t *testing.T) {
	m := newModel(t, "a").tapped().on("a b c", parts.Inbox)
	if got := m.among("a B C").expect("Unbind guard a"); got.Bound || got.Gap != explain.NoMajority {
		t.Errorf("got %+v", got)
	}
	m.expect("")
	m.among("a b C").expect("Bind guard a")

	// This one would keep its node from being forgotten.
	m.on("a b", parts.Inbox).among("a B d").expect("Unbind guard a, Discard inbox, Plumb, Bind guard a")
}

func TestAnUnboundTapBlocksNoUpgrade(t *testing.T) {
	m := newModel(t, "a").tapped().unbound("a").tapped()
	m.on("a", parts.Inbox).among("a b c").expect("Discard inbox")
}

func TestOnlyAHeavyInboxIsGivenUpInAnAlarm(t *testing.T) {
	m := newModel(t, "a").tapped()
	m.want.Cluster.Alarm, m.waiting, m.bytes = true, 300, 30_000
	m.bound("dlq", "b").expect("Bind guard b")
	m.bytes = 1 << 20
	m.expect("Unbind guard a, Unbind guard b, Discard inbox")
	for _, m.want.Cluster = range []Cluster{{Alarm: true}, {Recovering: true}} {
		if got := m.listed().expect(""); got.Gap != explain.DuringAlarm {
			t.Errorf("got %+v", got)
		}
	}
	m.want.Cluster = Cluster{}
	m.expect("Plumb, Bind guard a, Bind guard b")
}

func TestAClassicQueueThatIsDownIsNotCounted(t *testing.T) {
	m := newModel(t, "a").tapped()
	m.want.Down = true
	if got := m.expect("Unbind guard a"); got.Bound || got.Gap != explain.QueueDown {
		t.Errorf("got %+v", got)
	}
	m.want.Queue.Type = topology.Quorum
	m.expect("Bind guard a")
}

func TestATapThatMeetsALimitOfTheClusterIsRemovedWhole(t *testing.T) {
	for _, test := range []struct {
		step, reason, steps string
		taps                int
	}{
		{"Plumb", "cannot declare queue 'a': queue limit in cluster (100) is reached", "Plumb, Remove", 20},
		{"DeclareGuard", "cannot declare exchange 'a' in vhost '/': exchange limit of 12 is reached", "Plumb, DeclareGuard, Remove", 3},
		{"Plumb", "cannot declare queue 'exchange limit of 12 is reached': for another reason", "Plumb, Remove", 0},
	} {
		m := newModel(t, "a")
		m.answers[test.step] = Refusal(test.reason)
		if got := m.expect(test.steps); got.Bound || got.Crowding.Taps != test.taps || !strings.Contains(got.Gap.Detail, test.reason) || len(m.bindings) != 1 {
			t.Errorf("got %+v and %v", got, m.bindings)
		}
		m.expect("")
	}
}

func TestAFullClusterGetsNoNewTap(t *testing.T) {
	m := newModel(t, "a").tapped()
	m.want.Cluster.Full = explain.ClusterLimit("full")
	m.expect("")
	m.want.MakeRoom, m.answers["Remove"] = true, errDown
	m.expect("Unbind guard a, Remove")
	clear(m.answers)
	m.expect("Remove")
	if got := m.listed().expect(""); got.Gap.Code != status.ClusterLimit {
		t.Errorf("got %+v", got)
	}
}

func TestARefusedGuardHasTheBrokersReason(t *testing.T) {
	m := newModel(t, "a")
	m.answers["Anchor"] = Refusal("cannot obtain exclusive access")
	if got := m.expect("Plumb, DeclareGuard, Anchor, DeleteExchange, Bind inbox a"); !strings.Contains(got.Warning, "exclusive access") {
		t.Errorf("got %+v", got)
	}
}

func TestAFederatedTapIsRemoved(t *testing.T) {
	m := newModel(t, "a").tapped().under(`{"name": "p", "pattern": "out", "apply-to": "exchanges", "definition": {"federation-upstream": "u"}}`)
	m.expect("Unbind guard a, Remove")
	m.expect("")
}

func TestAStrayTapGoesWhenItIsEmptyOrHasExpired(t *testing.T) {
	holding := func(waiting int64) Tap {
		all := whole("/", parts)
		all.Waiting = optional.Of(waiting)
		return all
	}
	for name, test := range map[string]struct {
		Stray
		goes bool
	}{
		"empty":            {Stray{Tap: holding(0), Orphaned: true}, true},
		"with its queue":   {Stray{Tap: holding(0)}, false},
		"with copies":      {Stray{Tap: holding(1), Orphaned: true}, false},
		"not measured yet": {Stray{Tap: whole("/", parts), Orphaned: true}, false},
		"expired":          {Stray{Tap: holding(1), Orphaned: true, Expired: true}, true},
	} {
		if obsolete := test.Obsolete(); obsolete.has(topology.Quorum) != test.goes || obsolete.HasJournal() {
			t.Errorf("%s: got %+v", name, obsolete)
		}
	}
}

// Whatever befalls the cluster and the checks, a tap ends up whole and on three nodes once all is well again.
func TestEveryTapOutlastsAnOperator(t *testing.T) {
	steps := strings.Fields("Look Examine Lock Plumb DeclareGuard Anchor DeleteExchange Bind Unbind Count Discard Remove none")
	for seed := range uint64(1000) {
		random, m := rand.New(rand.NewPCG(seed, 0)), newModel(t, "a").tapped()
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		for range 10 {
			[]func(){
				func() { m.on(pick("a", "a b", "d", "a b c"), parts.Inbox) },
				func() { m.among(pick("a", "a b c", "a B c", "a B C", "a c d")) },
				func() {
					m.want.Cluster.Alarm, m.waiting, m.bytes = !m.want.Cluster.Alarm, 2, random.Int64N(2*heavyInbox)
				},
				func() { m.want.Down = !m.want.Down }, func() { m.internal() },
			}[random.IntN(5)]()
			m.answers = map[string]error{pick(steps...): []error{errDown, forbidden, Refusal("no")}[random.IntN(3)]}
			if m.check(); m.want.Cluster.Alarm && slices.ContainsFunc(m.done, func(step string) bool { return step == "Plumb" }) {
				t.Fatalf("seed %d: in an alarm: %q", seed, m.done)
			}
		}
		m.answers, m.want.Cluster, m.want.Down, m.waiting = nil, Cluster{}, false, 0
		var got Result
		for range 4 {
			m.want.Reloaded = true
			got = m.among("a b c").check()
		}
		w := m.inbound().wiring("dlq", parts, true)
		if !got.Bound || got.Frail.Code != "" || got.Warning != "" || !w.anchored || !w.plumbed || len(w.route()) != 1 {
			t.Fatalf("seed %d: got %+v and %+v after %q", seed, got, w, m.done)
		}
	}
}
