package infer_test

import (
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

func TestRejectionsOnABrokenRouteAreLostButAPurgeIsNot(t *testing.T) {
	s := newStage(t, queue("pay", "nowhere"), queue("stuck", "nowhere"))
	stuck := s.figures["stuck"]
	s.deliver("stuck", 10, 0, 0)
	stuck.Unacked = 10
	ladder := func() { s.reading.Deaths[rejected] += 20 }
	s.run(time.Minute, ladder)
	stuck.Unacked = 0
	s.die(rejected, "pay", "", 30, 0)
	s.run(time.Minute, ladder).expect("pay lost rejected 30")
}

func TestRejectionsAreToldThoughTheDepthShowsThemLate(t *testing.T) {
	s := newStage(t, queue("dlq", ""), queue("pay", "dlq"))
	s.die(rejected, "pay", "dlq", 20, 0)
	s.figures["pay"].Unacked = 1
	s.run(poll).figures["pay"].Unacked = 0
	s.run(time.Minute).expect("pay>dlq rejected 20")
}

func TestRejectionsFromBeforeARouteBrokeAreNotLost(t *testing.T) {
	s := newStage(t, queue("mail", "mail.wait"), queue("mail.wait", "mail", `"x-message-ttl": 5000`))
	s.run(time.Minute, func() { s.die(rejected, "mail", "", 10, 0) })
	s.declare(`"exchanges": [], "bindings": []`, queue("mail", "mail.wait"))
	s.run(time.Minute).expect()
}

const byKey = `"exchanges": [{"name": "in", "type": "direct"}, {"name": "dead", "type": "direct"}], "bindings": [
	{"source": "in", "destination": "pay", "destination_type": "queue", "routing_key": "eu"},
	{"source": "in", "destination": "pay", "destination_type": "queue", "routing_key": "uk"},
	{"source": "in", "destination": "pay", "destination_type": "queue", "routing_key": "us"},
	{"source": "dead", "destination": "eu.dlq", "destination_type": "queue", "routing_key": "eu"},
	{"source": "dead", "destination": "uk.dlq", "destination_type": "queue", "routing_key": "uk"}]`

func stageByKey(t *testing.T) *stage {
	return stageWith(t, byKey, queue("pay", "", `"x-dead-letter-exchange": "dead"`), queue("eu.dlq", ""), queue("uk.dlq", ""))
}

func TestWhereSomeKeysAreRoutedWhatReachedNoDLQIsLost(t *testing.T) {
	s := stageByKey(t)
	s.die(rejected, "pay", "eu.dlq", 12, 0)
	s.run(time.Minute).expect()
	s.die(rejected, "pay", "uk.dlq", 3, 0)
	s.die(rejected, "pay", "", 30, 0)
	s.run(time.Minute).expect("pay lost rejected 30")
}

func TestUnroutableMessagesAreLostOnlyAtAnExchangeForDLQs(t *testing.T) {
	s := stageByKey(t)
	s.unroutable = map[topology.Ref]int64{{VHost: "/", Name: "in"}: 50, {VHost: "/", Name: "dead"}: 10}
	s.reading.Unroutable = 60
	s.run(time.Minute).expect("pay lost application 10")
}

func TestADelayQueueLosesWhatItHoldsPastItsTTL(t *testing.T) {
	s := newStage(t, queue("slow.wait", "nowhere", `"x-message-ttl": 120000`), queue("fast.wait", "nowhere", `"x-message-ttl": 5000`))
	s.figures["slow.wait"].Ready = 100
	s.figures["fast.wait"].Ready = 5
	s.run(5*poll, func() { s.reading.Deaths[expired] += 15 }).expect("fast.wait lost expired 60")
	s.figures["fast.wait"].Ready = 0
	s.run(3 * poll)
	s.figures["slow.wait"].Ready = 0
	s.reading.Deaths[expired] += 100
	s.run(time.Minute).expect("fast.wait lost expired 65", "slow.wait lost expired 100")
}
