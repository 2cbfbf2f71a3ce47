package stats

import (
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// historyOf has a survey at each poll. The totals of its figures are rises.
func historyOf(figures ...Figures) History {
	var h History
	for i, f := range figures {
		h.add(atPoll(i), f, maxSamples)
	}
	return h
}

func atPoll(i int) time.Time { return epoch.Add(time.Duration(i) * poll) }

func delivering(fresh, redelivered, acked, held int64) Figures {
	return Figures{Totals: Totals{Delivered: fresh + redelivered, Redelivered: redelivered, Acked: acked}, Messages: held, Unacked: held, Consumers: 1}
}

func TestWhatHasLeftIsBounded(t *testing.T) {
	idle := delivering(0, 0, 0, 0)
	givenBack := Figures{Messages: 5, Ready: 5}
	for name, test := range map[string]struct {
		history     History
		least, most int64
	}{
		"three were never acknowledged":      {historyOf(idle, delivering(10, 0, 7, 0), idle), 3, 3},
		"a consumer holds them":              {historyOf(idle, delivering(5, 0, 0, 5), delivering(0, 0, 0, 5)), 0, 1},
		"the depth has yet to show them":     {historyOf(idle, delivering(5, 0, 0, 0), delivering(0, 0, 0, 5)), 0, 5},
		"a consumer has crashed with them":   {historyOf(idle, delivering(5, 0, 0, 5), givenBack), 0, 5},
		"they were acknowledged a bit later": {historyOf(idle, delivering(5, 0, 0, 0), delivering(0, 0, 5, 0)), 0, 0},
	} {
		least, most := test.history.LeftBetween(atPoll(0), atPoll(1))
		if least != test.least || most != test.most {
			t.Errorf("%s: %d to %d have left, want %d to %d", name, least, most, test.least, test.most)
		}
	}
}

func TestAnIncidentIsNoHabit(t *testing.T) {
	usual := delivering(100, 10, 100, 0)
	incident := delivering(10, 400, 0, 0)
	for want, history := range map[float64]History{
		0.1: historyOf(usual, usual, usual, incident, incident, incident, incident),
		0:   historyOf(incident, incident, incident),
	} {
		if got := history.UsualRedeliveries(history.Last().Until); got != want {
			t.Errorf("%v redeliveries for each message are usual, want %v", got, want)
		}
	}
}

func TestADepartureLastsOnceItExceedsWhatConsumersHold(t *testing.T) {
	busy := delivering(20, 0, 20, 2)
	rejecting := delivering(30, 0, 0, 2)
	away := Figures{Totals: Totals{Delivered: 30}, Messages: 30, Ready: 30}
	for name, test := range map[string]struct {
		history History
		lasted  bool
	}{
		"four surveys agree":       {historyOf(busy, rejecting, busy, busy, busy), true},
		"a deploy came just after": {historyOf(busy, rejecting, Figures{Messages: 8, Ready: 8}, busy, busy), true},
		"only the last shows them": {historyOf(busy, busy, busy, busy, rejecting), false},
		"the consumers went away":  {historyOf(busy, away, busy, busy, busy), false},
	} {
		d := test.history.Departed(epoch)
		if d.Lasted != test.lasted || d.Lasted && d.Messages != 28 {
			t.Errorf("%s: got %+v, want lasted to be %t, and then the 28 that nobody holds", name, d, test.lasted)
		}
	}
}

func TestTheCourseOfADepth(t *testing.T) {
	h := historyOf(Figures{Messages: 2}, Figures{Messages: 9}, Figures{Messages: 4}, Figures{Messages: 5})
	if h.FellSince(epoch) != 4 || h.OnlyGrewSince(epoch) || !h.OnlyGrewSince(atPoll(2)) {
		t.Errorf("%v: want it 4 below its highest, and only growing from its third sample", h)
	}
	if !h.Covers(Rise{From: atPoll(0), At: atPoll(3)}) || h.Covers(Rise{From: atPoll(2), At: atPoll(4)}) || h.Covers(Rise{From: atPoll(-1)}) {
		t.Errorf("%v: want it to cover only the rises within it", h)
	}
}

func TestRisesAreTakenOnce(t *testing.T) {
	var r Rises
	for i := range 3 {
		r.Add(Rise{atPoll(i), atPoll(i + 1), 2})
	}
	if got, want := r.Between(atPoll(1), atPoll(3)).Merged(), (Rise{atPoll(1), atPoll(3), 4}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, want := range []int64{3, 1, 0} {
		if got := r.Take(3, atPoll(1)); got != want {
			t.Errorf("%d were taken, want %d", got, want)
		}
	}
}

func TestADeathIsCountedByTheStrategyOfItsQueue(t *testing.T) {
	specs, err := topology.ParseDefinitions([]byte(`{"exchanges": [], "bindings": [], "queues": [{"name": "disabled"},
		{"name": "at_most_once", "arguments": {"x-dead-letter-exchange": ""}},
		{"name": "at_least_once", "arguments": {"x-queue-type": "quorum", "x-dead-letter-exchange": "",
			"x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish"}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	for _, q := range topology.Build(specs[0], func(string) topology.Role { return "" }).Queues {
		want := rabbit.DeathClass{Reason: death.Expired, Type: q.Type, Strategy: q.Ref().Name}
		if got := ClassOf(q, death.Expired); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
