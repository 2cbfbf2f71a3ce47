package infer

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/rules"
	"github.com/dlx-exporter/dlx-exporter/internal/scene"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const second = time.Second

func poison(messages int, work time.Duration) scene.Incident {
	return scene.Incident{Messages: messages, At: 40 * second, Work: work}
}

func rejections(messages int) scene.Incident {
	return scene.Incident{Messages: messages, At: 40 * second, Rejected: true}
}

func source(name, dlq string, incident scene.Incident) scene.Source {
	return scene.Source{Name: name, DLQ: dlq, Limit: 20, Prefetch: 50, Incident: incident}
}

// neighbours requeue and then succeed, reject once, or do both.
func neighbours(dlq string) []scene.Source {
	return []scene.Source{
		{Name: "flaky", DLQ: dlq, Limit: 20, Prefetch: 10, Rate: 3, Flaky: 1, Requeues: 5},
		{Name: "strict", DLQ: dlq, Limit: 20, Prefetch: 10, Rate: 1, Strict: 1},
		{Name: "mixed", DLQ: dlq, Limit: 20, Prefetch: 10, Rate: 4, Flaky: 1, Requeues: 5, Strict: 0.3},
	}
}

func story(sources ...scene.Source) *model {
	return newModel(1, scene.Scene{DLQs: []string{"dlq", "other.dlq"}, Sources: sources})
}

// expect takes lines such as "pay>dlq delivery_limit 7" and "naked>lost rejected 5", for all that would page.
func (m *model) expect(t *testing.T, want ...string) {
	t.Helper()
	got := m.estimates()
	maps.DeleteFunc(got, func(line string, _ bool) bool {
		return !strings.Contains(line, "lost") && !strings.Contains(line, "delivery_limit")
	})
	for _, line := range want {
		if !m.estimates()[line] {
			t.Errorf("no %q in %v", line, m.estimates())
		}
		delete(got, line)
	}
	if len(got) > 0 {
		t.Errorf("unexpected: %v", got)
	}
}

func (m *model) estimates() map[string]bool {
	lines := map[string]bool{}
	for s, n := range m.engine.View(m.time()).Estimates {
		if s.Lost {
			s.Source, s.Queue = s.Queue, "lost"
		}
		lines[fmt.Sprintf("%s>%s %s %d", s.Source, s.Queue, s.Reason, n)] = true
	}
	return lines
}

func TestTheGuiltyAreNamedAmongNoisyNeighbours(t *testing.T) {
	for _, noCounters := range []bool{false, true} {
		m := story(append(neighbours("dlq"), source("pay", "dlq", poison(7, 0)), source("slow", "dlq", poison(4, second)), source("naked", "", poison(5, 0)))...)
		m.noCounters = noCounters
		m.run(2*time.Minute).expect(t, "pay>dlq delivery_limit 7", "slow>dlq delivery_limit 4", "naked>lost delivery_limit 5")
	}
}

func TestTheEvidenceIsASentence(t *testing.T) {
	m := story(source("pay", "dlq", poison(12, 0)), source("typo", scene.UnboundExchange, rejections(3))).run(time.Minute + second)
	v := m.engine.View(m.time())
	if len(v.Inferred) != 1 || v.Inferred[0].Because != `the broker counted 12; "pay" redelivered 240, and 12 left it unacknowledged` ||
		len(v.Lost) != 1 || v.Lost[0].Because != `the broker counted 3; 3 left "typo" unacknowledged` || len(v.Into("/", "dlq")) != 1 {
		t.Errorf("got %+v", v)
	}
	if v = m.engine.View(m.time().Add(2 * time.Hour)); len(v.Inferred)+len(v.Lost) > 0 || len(v.Estimates) != 2 {
		t.Errorf("two hours later: %+v", v)
	}
}

func TestTheEvidenceHasEachRedeliveryOnce(t *testing.T) {
	for _, spread := range []time.Duration{7 * second, 20 * second, 50 * second, 2 * time.Minute} {
		m := story(source("pay", "dlq", scene.Incident{Messages: 30, At: 20 * second, Spread: spread}))
		// Looks fall between two samples too.
		for at := 2 * second; at < 4*time.Minute; at += 2 * second {
			m.lookAt = append(m.lookAt, at)
		}
		if v := m.run(4 * time.Minute).engine.View(m.time()); len(v.Inferred) != 1 || v.Inferred[0].Evidence.Redelivered != 30*20 {
			t.Errorf("over %s: got %+v", spread, v.Inferred)
		}
	}
}

func TestOnlyWhatNobodyMeantIsALoss(t *testing.T) {
	m := story(source("missing", scene.MissingExchange, rejections(30)), source("typo", scene.UnboundExchange, rejections(20)),
		source("careless", scene.NoExchange, rejections(9)), source("accepted", scene.UnboundExchange, rejections(4)),
		source("ignored", scene.NoExchange, poison(2, 0)), source("exempt", "dlq", poison(3, 0)))
	pattern := func(text string) rules.Pattern { p, _ := rules.ParsePattern(text); return p }
	m.world.Rules.Accept = []rules.Acceptance{{Match: pattern("accepted"), VHost: rules.Everything(), Problem: "no_binding"}}
	m.world.Rules.Queues = []rules.Rule{
		{Match: pattern("ignored"), VHost: rules.Everything(), Role: topology.Ignore, Settings: rules.Defaults()}, {Match: pattern("exempt"), VHost: rules.Everything()},
	}
	m.run(3*time.Minute).expect(t, "missing>lost rejected 30", "typo>lost rejected 20")
}

func TestExpiryIsToldFromAPurge(t *testing.T) {
	idle := func(name string) scene.Source {
		s := source(name, scene.UnboundExchange, scene.Incident{Messages: 50, At: second})
		s.RestartAt, s.Downtime = tick, time.Hour
		return s
	}
	m := story(idle("stale"), idle("purged"))
	for _, name := range []string{"stale", "purged"} {
		m.queue(name).arguments = map[string]any{"x-message-ttl": 60_000}
	}
	m.queue("purged").PurgeAt = 62 * second
	m.run(time.Minute+second).expire("stale", 9)
	m.run(time.Minute).expect(t, "stale>lost expired 9")
}

func TestAConsumerWithNoStatisticsLeavesOnlyTheDLQ(t *testing.T) {
	for want, sources := range map[string][]scene.Source{
		"a>dlq delivery_limit 7": {source("a", "dlq", poison(7, 0)), source("b", "other.dlq", scene.Incident{})},
		">dlq delivery_limit 7":  {source("a", "dlq", poison(7, 0)), source("b", "dlq", scene.Incident{}), source("c", "other.dlq", scene.Incident{})},
	} {
		for _, drained := range []bool{false, true} {
			m := story(sources...)
			m.queue("a").untraced, m.queue("dlq").drained = true, drained
			m.run(2*time.Minute).expect(t, want)
		}
	}
	m := story(append(neighbours("other.dlq"), source("a", "dlq", poison(7, 0)))...)
	m.queue("a").untraced = true
	m.run(2*time.Minute).expect(t, "a>dlq delivery_limit 7")
}

func TestWhatIsLeftOverPagesOnlyWhereTheWholeBrokerIsWatched(t *testing.T) {
	for whole, want := range map[bool][]string{true: {"pay>dlq delivery_limit 3", "> delivery_limit 7"}, false: {"pay>dlq delivery_limit 3"}} {
		m := story(append(neighbours("other.dlq"), source("pay", "dlq", poison(3, 0)), source("theirs", "dlq", poison(7, 0)))...)
		m.queue("theirs").elsewhere, m.world.Whole = true, whole
		m.purgeAt, m.queue("dlq").drained, m.queue("other.dlq").drained = 0, true, true
		m.run(4*time.Minute).expect(t, want...)
	}
}

func TestWhatIsSeenIsNotInferred(t *testing.T) {
	for _, test := range []struct {
		sight Sight
		seen  uint64
		want  []string
	}{{SeesSome, 7, nil}, {SeesSome, 5, []string{"pay>dlq delivery_limit 2"}}, {SeesAll, 7, nil}, {SeesAll, 0, nil}} {
		m := story(source("pay", "dlq", poison(7, 0)))
		m.list()
		m.world.VHosts["/"].DLQs["dlq"] = DLQ{Sight: test.sight, Seen: death.NewArrivals()}
		m.run(70 * second).expect(t)
		seen := death.NewArrivals()
		seen.ByOrigin[death.Origin{Source: "pay", Reason: death.DeliveryLimit}] = test.seen
		m.world.VHosts["/"].DLQs["dlq"] = DLQ{Sight: test.sight, Seen: seen}
		m.run(3*time.Minute).expect(t, test.want...)
	}
}

func TestARouteThatHasJustChangedIsLookedUp(t *testing.T) {
	for route, want := range map[[2]string]string{{"dlq", scene.UnboundExchange}: "work>lost rejected 5", {scene.UnboundExchange, "dlq"}: "work>dlq rejected 5"} {
		m := story(source("work", route[0], rejections(5))).run(35 * second)
		m.queue("work").DLQ = route[1]
		m.queue("dlq").drained = route[1] == "dlq"
		m.run(40*second).expect(t, want)
	}
}

func TestALongIncidentKeepsItsNameAndHidesNoOther(t *testing.T) {
	long := source("long", "dlq", scene.Incident{Messages: 600, At: 40 * second, Spread: 10 * time.Minute})
	late := source("late", "dlq", scene.Incident{Messages: 3, At: 7 * time.Minute})
	story(append(neighbours("dlq"), long, late)...).run(12*time.Minute).expect(t, "long>dlq delivery_limit 600", "late>dlq delivery_limit 3")
}

func TestAConsumerThatTakesLongerThanTheHistoryIsNamed(t *testing.T) {
	story(append(neighbours("dlq"), source("crashing", "dlq", poison(2, time.Minute)))...).run(23*time.Minute).expect(t, "crashing>dlq delivery_limit 2")
}

func TestSlowStatisticsDelayTheNameAndAccuseNobody(t *testing.T) {
	for seed := range uint64(5) {
		busy := scene.Source{Name: "unused", DLQ: scene.UnboundExchange, Limit: 20, Prefetch: 50, Rate: 4, Work: second}
		m := newModel(seed, scene.Scene{DLQs: []string{"dlq"}, Sources: append(neighbours("dlq"), busy, source("pay", "dlq", scene.Incident{Messages: 7, At: 5 * time.Minute}))})
		m.statistics = time.Minute
		m.run(8*time.Minute).expect(t, "pay>dlq delivery_limit 7")
	}
}

func TestLoopsAreThoseThatNeverEnd(t *testing.T) {
	endless := func(name string, work time.Duration, rate float64) scene.Source {
		return scene.Source{Name: name, Limit: -1, Prefetch: 5, Rate: rate, Incident: poison(1, work)}
	}
	stream := source("poisoned", "dlq", scene.Incident{Messages: 300, At: second, Spread: 5 * time.Minute})
	m := story(append(neighbours("dlq"), endless("fast", 0, 1), endless("timeout", time.Minute, 0), stream)...).run(65 * second)
	if loops := m.engine.View(m.time()).Loops; len(loops) > 0 {
		t.Errorf("too soon: %+v", loops)
	}
	m.run(5*time.Minute - 65*second)
	if loops := m.engine.View(m.time()).Loops; len(loops) != 2 || loops[0].Queue != "fast" || loops[1].Queue != "timeout" {
		t.Errorf("got %+v", loops)
	}
	m.queue("fast").held, m.queue("timeout").held = nil, nil
	if m.run(4 * time.Minute); len(m.engine.View(m.time()).Loops) > 0 {
		t.Errorf("afterwards: %+v", m.engine.View(m.time()).Loops)
	}
}

func TestAQuietBrokerIsAskedNothingAndALargeOneLittle(t *testing.T) {
	var sources []scene.Source
	for i := range 100 {
		sources = append(sources, scene.Source{Name: fmt.Sprint("work", i), DLQ: "dlq", Limit: 20, Prefetch: 5, Rate: 0.5, Flaky: 0.2, Requeues: 2})
	}
	sources[77].Incident = scene.Incident{Messages: 9, At: 70 * second}
	m := story(sources...).run(time.Minute + second)
	if m.asked > 0 {
		t.Errorf("%d histories with no death", m.asked)
	}
	if m.run(time.Minute).expect(t, "work77>dlq delivery_limit 9"); m.asked > 4*maxSuspects {
		t.Errorf("%d histories for one incident", m.asked)
	}
}

func TestWhatLeftAfterADeliveryWasNotDropped(t *testing.T) {
	rejected := Sample{Published: 9, Totals: Totals{Delivered: 6}}
	h := History{Samples: []Sample{{}, {}, {}, rejected, rejected, rejected}}
	if left, dropped := h.surelyLeft(1), h.surelyDropped(1); left != 6 || dropped != 3 {
		t.Errorf("%d left after a delivery, and %d without", left, dropped)
	}
}
