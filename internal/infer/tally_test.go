package infer

import (
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/scene"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

func TestEachDeathOfEachNodeCountsOnce(t *testing.T) {
	class := Class{death.Rejected, topology.Classic, AtMostOnce}
	node := func(name string, uptime time.Duration, deaths int64) Reading {
		return Reading{Node: name, Uptime: uptime, Deaths: map[Class]int64{class: deaths}}
	}
	e := New(epoch)
	for i, step := range []struct {
		what     string
		readings []Reading
		want     uint64
	}{
		{"what came before the start is left out", []Reading{node("a", time.Hour, 50)}, 0},
		{"so is that of a node that is heard late", []Reading{node("a", time.Hour, 52), node("b", time.Hour, 70)}, 2},
		{"a node is missing", []Reading{node("b", time.Hour, 71)}, 3},
		{"it is back", []Reading{node("a", time.Hour, 55), node("b", time.Hour, 71)}, 6},
		{"it has restarted, and passed its old count", []Reading{node("a", 10*second, 60)}, 66},
		{"RabbitMQ has restarted within its VM", []Reading{node("a", 25*second, 60), node("b", time.Hour, 4)}, 70},
		{"a new node has joined", []Reading{node("c", 20*second, 5)}, 75},
		{"nothing has changed", []Reading{node("a", 55*second, 60), node("b", time.Hour, 4), node("c", 35*second, 5)}, 75},
	} {
		now := epoch.Add(time.Duration(i) * poll)
		e.Counted(now, Counts{AskedAt: now, Status: status.Of(nil), Readings: step.readings})
		if got := e.View(now).Deaths[class]; got != step.want {
			t.Fatalf("%s: %d, want %d", step.what, got, step.want)
		}
	}
	later := epoch.Add(time.Hour)
	e.Counted(later, Counts{AskedAt: later, Status: status.Of(nil), Readings: []Reading{node("b", 2*time.Hour, 9)}})
	if got := e.View(later).Deaths[class]; got != 80 || e.classes[class].open() > 0 {
		t.Errorf("after an hour out of reach: %d counted, %d to explain", got, e.classes[class].open())
	}
}

func TestWhatWasNamedDuringAnOutageOfTheCountersIsNotNamedAgain(t *testing.T) {
	m := story(source("pay", "dlq", poison(7, 0))).run(20 * second)
	m.noCounters = true
	m.run(time.Minute).expect(t, "pay>dlq delivery_limit 7")
	m.noCounters = false
	m.run(4*time.Minute).expect(t, "pay>dlq delivery_limit 7")
}

func TestAnIncidentGoesOnBeingNamedWhenARestartTakesItsStatistics(t *testing.T) {
	for _, noCounters := range []bool{false, true} {
		m := story(source("pay", "dlq", poison(4, 0)))
		m.noCounters = noCounters
		m.run(61*second).expect(t, "pay>dlq delivery_limit 4")
		pay := m.queue("pay")
		pay.live, pay.emitted, pay.sent, m.node = Sample{}, Sample{}, 0, Reading{Node: "a", Uptime: -m.now, Deaths: map[Class]int64{}}
		for i, s := range pay.collected {
			pay.collected[i] = Sample{Stamp: s.Stamp}
		}
		m.run(2*time.Minute).expect(t, "pay>dlq delivery_limit 8")
	}
}

func TestOnlyTheRedeliveriesOfOthersCallForASurvey(t *testing.T) {
	e := New(epoch)
	for i, step := range []struct {
		redelivered, reread int64
		moved               bool
	}{
		{10, 0, true}, {110, 100, false}, {211, 200, true}, {211, 200, false}, {212, 200, true},
		// A read goes on after the node has answered, once alone and once beside another's redelivery.
		{252, 300, false}, {312, 300, false}, {353, 400, false}, {413, 400, true},
		// A read that the broker never counts hides nothing for long.
		{413, 500, false}, {413, 500, false}, {414, 500, true},
	} {
		now := epoch.Add(time.Duration(i) * poll)
		e.Counted(now, Counts{AskedAt: now, Status: status.Of(nil), Reread: step.reread, Readings: []Reading{{Node: "a", Uptime: time.Hour, Redelivered: step.redelivered}}})
		if moved := e.survey.movedAt.Equal(now); moved != step.moved {
			t.Errorf("%+v: got %t", step, moved)
		}
	}
}

func TestAnIncidentThatGoesOnThroughAnOutageOfTheCountersIsCountedOnce(t *testing.T) {
	for _, outage := range []time.Duration{poll, time.Minute, 4 * time.Minute} {
		m := story(source("pay", "dlq", scene.Incident{Messages: 60, At: 20 * second, Spread: 6 * time.Minute})).run(time.Minute)
		m.noCounters = true
		m.run(outage).noCounters = false
		if got := m.run(10 * time.Minute).pages()[scene.Toll{Source: "pay", DLQ: "dlq"}]; got > 60 || got < 54 {
			t.Errorf("after %s without them: %d of 60", outage, got)
		}
	}
}

func TestWitnessesThatComeAndGoInventNoDeathAndHideNoLaterOne(t *testing.T) {
	for seed := range uint64(200) {
		pay := source("pay", "dlq", scene.Incident{Messages: 60, At: 10 * second, Spread: 100 * second})
		pay.Limit = 5
		m := newModel(seed, scene.Scene{DLQs: []string{"dlq"}, Sources: []scene.Source{pay}})
		m.world.Whole = seed%2 == 0
		for at := second; at < 4*time.Minute; at += second {
			m.lookAt = append(m.lookAt, at)
		}
		for m.run(10 * second); m.now < 110*second; m.run(tick + m.moment(12*second)) {
			m.noCounters, m.noHistories = m.random.IntN(2) == 0, m.random.IntN(3) == 0
		}
		m.noCounters, m.noHistories = false, false
		toll := scene.Toll{Source: "pay", DLQ: "dlq"}
		before := m.run(16 * second).pages()[toll]
		q := m.queue("pay")
		q.ready, q.live.Published = append(q.ready, message{requeues: 1 << 30}), q.live.Published+1
		if after := m.run(3 * time.Minute).pages()[toll]; after <= before || after > 61 {
			t.Errorf("seed %d: %d of 60, and then %d of 61", seed, before, after)
		}
	}
}

func TestWhatLeftAfterADeliveryIsNotBookedAsExpiry(t *testing.T) {
	rejected := Sample{Published: 6, Totals: Totals{Delivered: 6}}
	pay := story(source("pay", "dlq", scene.Incident{})).run(0).world.queue(Key{"/", "pay"})
	s := suspect{Queue: pay, History: History{Samples: []Sample{{}, {}, rejected, rejected}}}
	for reason, want := range map[death.Reason]int64{death.Rejected: 6, death.DeliveryLimit: 6, death.Expired: 0, death.MaxLen: 0} {
		e, class := New(epoch), classOf(s.Queue, reason)
		e.began, e.classes[class] = epoch, &deaths{leftoverAt: epoch}
		if got := (&trial{Engine: e, class: class}).unbooked(s); got != want {
			t.Errorf("%s: got %d, want %d", reason, got, want)
		}
	}
}
