package tap

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/rules"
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
	if got := m.expect("Bind inbox a"); !got.Bound || !strings.Contains(got.Warning, "cannot be imported") {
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
	m := newModel(t, "a").tapped().on("a", parts.Inbox, parts.Journal)
	m.among("a").expect("")
	m.among("a b").expect("")
	m.among("a b C").expect("")
	got := m.among("a b c").expect("Count, Count, Discard inbox, Plumb, Count, RenewJournal")
	if !got.Bound || !got.Rebuilt || got.Rebound || got.Declared || got.Frail.Code != "" {
		t.Errorf("got %+v", got)
	}
	m.expect("")
	m.on("a b c", parts.Inbox, parts.Journal).among("a b C").expect("")

	m.arriving = 1
	m.among("a b d").expect("Count, Count, Discard inbox, Plumb, Count, RenewJournal, RecordGap")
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
	m.described[parts.Journal] = topology.Part{Members: []string{"a"}, Online: []string{"a"}}
	m.listed().expect("")
	m.listed().want.Topology.NodesSeen = 3
	m.expect("RenewJournal")
}

func TestAnInboxGetsSomeTimeToBeEmptied(t *testing.T) {
	m := newModel(t, "a").tapped().on("a", parts.Inbox).among("a b c")
	m.waiting = 5
	for range maxWaits {
		if got := m.expect("Count, Count"); got.Frail.Code != status.TooFewReplicas || !strings.Contains(got.Frail.Detail, "add_member") {
			t.Fatalf("got %+v", got)
		}
	}
	m.expect("Count, Count, Discard inbox, Plumb, Count, RecordGap")
}

func TestARenewalThatDoesNotHelpIsRepeatedEverMoreRarely(t *testing.T) {
	m := newModel(t, "a").tapped().among("a b c")
	var renewals []int
	for i := range 100 {
		got := m.on("a", parts.Inbox, parts.Journal).check()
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
	m.expect("Count, Count, Discard inbox, Plumb, Count, RenewJournal")
}

func TestAJournalThatCannotBeRenewedStillWorks(t *testing.T) {
	m := newModel(t, "a").tapped().on("a", parts.Journal).among("a b c")
	m.answers["Lock"] = forbidden
	m.expect("")
	if m.expect(""); len(m.done) != 1 {
		t.Errorf("got %q", m.done)
	}
	clear(m.answers)
	m.answers["RenewJournal"] = errDown
	if got := m.listed().expect("RenewJournal, Plumb, RecordGap"); !got.Bound || got.Setback == nil || !strings.Contains(got.Frail.Detail, "add_replica") {
		t.Errorf("got %+v", got)
	}
	m.listed().expect("")
}

func TestAJournalThatStaysUnreadableIsGivenUp(t *testing.T) {
	m := newModel(t, "a").tapped().on("a", parts.Journal).among("a b c")
	m.answers["RenewJournal"] = ErrUnread
	for range maxUnread {
		m.expect("RenewJournal")
	}
	m.expect("Discard journal, Plumb")
}

func TestNothingChangesWhileAnotherExporterHasTheLock(t *testing.T) {
	m := newModel(t, "a").tapped().deleted(parts.Journal)
	m.described[parts.Lock] = topology.Part{}
	if got := m.expect(""); got.Gap != explain.BeingRebuilt {
		t.Errorf("got %+v", got)
	}
	clear(m.described)
	m.expect("Plumb, RecordGap")
}

func TestAnInboxWithoutAMajorityIsUnbound(t *testing.T) {
	m := newModel(t, "a").tapped().on("a b c", parts.Inbox)
	if got := m.among("a B C").expect("Unbind guard a"); got.Bound || got.Gap != explain.NoMajority {
		t.Errorf("got %+v", got)
	}
	m.expect("")
	m.among("a b C").expect("Bind guard a, RecordGap")

	// This one would keep its node from being forgotten.
	m.on("a b", parts.Inbox).among("a B d").expect("Unbind guard a, Discard inbox, Plumb, Bind guard a, RecordGap")
}

func TestAJournalOnNodesThatHaveLeftIsGivenUp(t *testing.T) {
	m := newModel(t, "a").tapped().on("a", parts.Journal)
	m.among("A b c d").expect("")
	if got := m.among("b c d").expect("Discard journal, Plumb"); !got.Declared {
		t.Errorf("got %+v", got)
	}
}

func TestAnUnboundTapBlocksNoUpgrade(t *testing.T) {
	m := newModel(t, "a").tapped().unbound("a").tapped()
	m.on("a", parts.Inbox).among("a b c").expect("Discard inbox")
	m.on("a", parts.Journal).expect("Remove")
}

func TestOnlyAHeavyInboxIsGivenUpInAnAlarm(t *testing.T) {
	m := newModel(t, "a").tapped()
	m.want.Cluster.Alarm, m.waiting, m.bytes = true, 300, 30_000
	m.bound("dlq", "b").expect("Bind guard b") // the gap has to wait
	m.bytes = 1 << 20
	m.expect("Unbind guard a, Unbind guard b, Discard inbox")
	for _, m.want.Cluster = range []Cluster{{Alarm: true}, {Recovering: true}} {
		if got := m.listed().expect(""); got.Gap != explain.DuringAlarm {
			t.Errorf("got %+v", got)
		}
	}
	m.want.Cluster = Cluster{}
	m.expect("Plumb, Bind guard a, Bind guard b, RecordGap")
}

func TestAClassicQueueThatIsDownIsNotCounted(t *testing.T) {
	m := newModel(t, "a").tapped()
	m.want.Down = true
	if got := m.expect("Unbind guard a"); got.Bound || got.Gap != explain.QueueDown {
		t.Errorf("got %+v", got)
	}
	m.want.Queue.Type = topology.Quorum
	m.expect("Bind guard a, RecordGap")
}

func TestATapThatMeetsALimitOfTheClusterIsRemovedWhole(t *testing.T) {
	for _, test := range []struct {
		step, reason, steps string
		taps                int
	}{
		{"Plumb", "cannot declare queue 'a': queue limit in cluster (100) is reached", "Plumb, Remove", 10},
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
	m := newModel(t, "a").tapped().under(`{"name": "p", "pattern": "relay", "apply-to": "exchanges", "definition": {"federation-upstream": "u"}}`)
	m.expect("Unbind guard a, Remove")
	m.expect("")
}

func TestNoStreamIsDeclaredWhereThereMustBeNone(t *testing.T) {
	m := newModel(t, "a")
	m.want.Limits.Journal = rules.NoJournal
	if got := m.expect(newTap); m.journal || !got.Bound || !got.Declared || !got.Shape.Unrecorded || got.Warning != "" {
		t.Errorf("got %+v", got)
	}
	m.expect("")

	m = newModel(t, "a").tapped().on("a", parts.Journal).among("a b c").deleted(parts.Inbox)
	m.want.Limits.Journal = rules.NoJournal
	if got := m.expect("Plumb, RecordGap"); got.Shape.Unrecorded || got.Warning != explain.UnwantedJournal {
		t.Errorf("got %+v", got)
	}
}

func TestAStrayTapGoesWhenItIsEmptyOrHasExpired(t *testing.T) {
	none, some := optional.Of[int64](0), optional.Of[int64](1)
	holding := func(entries, waiting optional.Value[int64]) Tap {
		all := whole("/", parts)
		all.Entries, all.Waiting = entries, waiting
		return all
	}
	for name, test := range map[string]struct {
		Stray
		want bool
	}{
		"empty":            {Stray{Tap: holding(none, none), Orphaned: true}, true},
		"with its queue":   {Stray{Tap: holding(none, none)}, false},
		"with history":     {Stray{Tap: holding(some, none), Orphaned: true}, false},
		"with copies":      {Stray{Tap: holding(none, some), Orphaned: true}, false},
		"not measured yet": {Stray{Tap: whole("/", parts), Orphaned: true}, false},
		"expired":          {Stray{Tap: holding(some, some), Orphaned: true, Expired: true}, true},
	} {
		if test.Obsolete() != test.want {
			t.Errorf("%s: want %t", name, test.want)
		}
	}
}

func TestACopyOfAJournalHasRecordsOnly(t *testing.T) {
	old := &death.Message{MessageID: "a", Body: []byte("secret"), Headers: death.Table{RecordHeader: "forged"}}
	lines := Lines(old, parts.Relay, death.Reading{Details: true}, minFrameSize)
	if got := Records(lines); len(got) != 1 || got[0].Details.MessageID != "a" || strings.Contains(lines, "secret") {
		t.Errorf("got %s", lines)
	}
	if got := Lines(&death.Message{Exchange: parts.Relay, Headers: death.Table{RecordHeader: Marker("m")}}, parts.Relay, death.Reading{}, minFrameSize); got != Marker("m") {
		t.Errorf("got %s", got)
	}
}

// Whatever befalls the cluster and the checks, a tap ends up whole and on three nodes once all is well again.
func TestEveryTapOutlastsAnOperator(t *testing.T) {
	steps := strings.Fields("Look Examine Lock Plumb DeclareGuard Anchor DeleteExchange Bind Unbind Count Discard Remove RenewJournal RecordGap none")
	for seed := range uint64(1000) {
		random, m := rand.New(rand.NewPCG(seed, 0)), newModel(t, "a").tapped()
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		for range 10 {
			[]func(){
				func() { m.on(pick("a", "a b", "d", "a b c"), pick(parts.Inbox, parts.Journal)) },
				func() { m.among(pick("a", "a b c", "a B c", "a B C", "a c d")) },
				func() {
					m.want.Cluster.Alarm, m.waiting, m.bytes = !m.want.Cluster.Alarm, 2, random.Int64N(2*heavyInbox)
				},
				func() { m.want.Down = !m.want.Down }, func() { m.internal() },
			}[random.IntN(5)]()
			m.answers = map[string]error{pick(steps...): []error{errDown, forbidden, Refusal("no")}[random.IntN(3)]}
			if m.check(); m.want.Cluster.Alarm && slices.ContainsFunc(m.done, func(step string) bool { return step == "Plumb" || step == "RecordGap" }) {
				t.Fatalf("seed %d: in an alarm: %q", seed, m.done)
			}
		}
		m.answers, m.want.Cluster, m.want.Down, m.waiting = nil, Cluster{}, false, 0
		var got Result
		for range 3 {
			m.want.Reloaded = true
			got = m.among("a b c").check()
		}
		w := m.inbound().wiring("dlq", parts, true)
		if !got.Bound || got.Frail.Code != "" || got.Warning != "" || !w.anchored || !w.plumbed || len(w.all()) != 1 {
			t.Fatalf("seed %d: got %+v and %+v after %q", seed, got, w, m.done)
		}
	}
}
