package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/testkit/lab"
)

type routine struct {
	name string
	run  func(*site)
}

var (
	commonRoutines = []routine{
		{"backup", (*site).backUpAndRestore}, {"alarms", (*site).raiseAlarms}, {"policies", (*site).tryPolicies},
		{"upgrade", (*site).upgrade}, {"replacement", (*site).replaceNodes}, {"scripts", (*site).runScripts},
	}
	rareRoutines = []routine{
		{"grow, then shrink", (*site).growThenShrink}, {"full stop", (*site).stopAll}, {"maintenance", (*site).maintain},
		{"reset", (*site).reset},
	}
)

var siteSources = []string{"quorum", "kept"}

// sequencesPerSeed share a cluster, since growing one costs as much as a sequence.
const sequencesPerSeed = 10

// TestTwinsUnderRoutines grows a node into a cluster, and then runs each common routine once. With DLX_TEST_SEQUENCES
// it runs that many seeded sequences of two or three routines.
func TestTwinsUnderRoutines(t *testing.T) {
	sequences, err := strconv.Atoi(cmp.Or(os.Getenv("DLX_TEST_SEQUENCES"), "0"))
	lab.Check(t, err)
	onNewest(t, withStreams, func(t *testing.T, shared *lab.VHost) {
		if sequences == 0 {
			newSite(t, shared.Broker.Version, 0).play(commonRoutines...)
		}
		for seed := 1; seed <= (sequences+sequencesPerSeed-1)/sequencesPerSeed; seed++ {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				t.Parallel()
				s := newSite(t, shared.Broker.Version, uint64(seed))
				all := slices.Concat(commonRoutines, commonRoutines, rareRoutines)
				for range sequencesPerSeed {
					s.play(some(s, all, 2+s.random.IntN(2))...)
				}
			})
		}
	})
}

// upgrade restarts nodes as the guide to rolling upgrades does.
func (s *site) upgrade() {
	s.eachNode(func(node *lab.Broker) {
		s.awaitDispensable(node)
		s.run(node, "rabbitmq-upgrade", "drain")
		node.Stop()
		s.awaitLeaders()
		if s.upgradeTo == "" {
			s.work()
		} else {
			s.workUncounted()
			node.Install(s.t, s.upgradeTo)
		}
		node.Start(s.t)
		s.awaitTaps()
	})
}

func (s *site) replaceNodes() {
	s.eachNode(func(node *lab.Broker) {
		s.awaitDispensable(node)
		node.Stop()
		s.forget(node)
		s.join()
		s.awaitTaps()
	})
	// The new node must now make up a majority.
	s.nodes[1].Stop()
	s.awaitLeaders()
	s.work()
	s.nodes[1].Start(s.t)
}

// growThenShrink adds a fourth node before the old one goes.
func (s *site) growThenShrink() {
	s.eachNode(func(node *lab.Broker) {
		s.join()
		s.awaitDispensable(node)
		node.Stop()
		s.forget(node)
		s.work()
		s.awaitTaps()
	})
}

// stopAll is what a backup of the data directories takes. No node serves until another is back.
func (s *site) stopAll() {
	for _, node := range s.nodes {
		node.Stop()
	}
	lab.StartTogether(s.t, s.nodes...)
	s.both(func(w *twin) { w.moveTo(s.nodes[0]) })
}

// maintain drains a node with no restart, as the Kubernetes operator begins to, and spreads the leaders afterwards.
func (s *site) maintain() {
	node := s.rotate()
	s.run(node, "rabbitmq-upgrade", "await_online_quorum_plus_one")
	s.run(node, "rabbitmq-upgrade", "drain")
	s.awaitLeaders()
	s.work()
	s.run(node, "rabbitmq-upgrade", "revive")
	s.run(s.nodes[0], "rabbitmq-queues", "rebalance", "all")
}

// reset wipes a node and lets it join again. With or without taps, RabbitMQ 4.2 takes such a node for a new one at its next start:
// it loses the replicas that it has got since, and finds the cluster only by the peers in its file. So the operator lists
// those, and restarts it before the application's queues grow. The inboxes are there by then.
func (s *site) reset() {
	node := s.rotate()
	s.awaitDispensable(node)
	s.run(node, "rabbitmqctl", "stop_app")
	s.forget(node)
	s.run(node, "rabbitmqctl", "reset")
	s.run(node, "rabbitmqctl", "join_cluster", s.nodes[0].Node)
	s.run(node, "rabbitmqctl", "start_app")
	s.awaitInboxes(len(s.nodes) + 1)
	node.Stop()
	node.Configure(s.t, s.nodes...)
	node.Start(s.t)
	s.run(node, "rabbitmqctl", "await_startup")
	s.welcome(node)
	s.awaitTaps()
	s.awaitDispensable(s.nodes[1])
}

// backUpAndRestore imports both kinds of export into a vhost that has nothing.
func (s *site) backUpAndRestore() {
	v := s.watched.v
	byCommand, err := os.ReadFile(exportVHost(s.t, v))
	lab.Check(s.t, err)
	var byHTTP json.RawMessage
	v.API(http.MethodGet, "definitions", "", nil, &byHTTP)
	for _, backup := range [][]byte{byCommand, byHTTP} {
		restored := v.Broker.NewVHost(s.t, "restored")
		restored.API(http.MethodPost, "definitions", "", json.RawMessage(strings.ReplaceAll(string(backup), `"watched"`, `"restored"`)), nil)
		expectEqual(s.t, "restored queues", queuesOf(restored), queuesOf(v))
		expectEqual(s.t, "restored bindings", bindingsOf(restored, "kept.dlq"), []string{"kept.dlq.x "})
		restored.API(http.MethodDelete, "vhosts", "", nil, nil)
	}
}

func (s *site) raiseAlarms() {
	s.arrived += 40
	resource := []string{"memory", "disk"}[s.random.IntN(2)]
	s.both(func(w *twin) {
		w.dead["kept"] = len(w.v.Publish("", "kept", 40, amqp.Publishing{Body: make([]byte, 50_000)}))
		w.moveTo(s.nodes[0]) // the broker would block a connection that has published
	})
	s.nodes[1].Eval(s.t, "rabbit_alarm:set_alarm({{resource_limit, "+resource+", node()}, []}).")
	s.both(func(w *twin) {
		w.v.Reject("kept", 40)
		w.seen = append(w.seen, w.empty("kept")...)
	})
	s.e.expect(series{"tap_status kept.dlq gave_way": 1})
	s.nodes[1].Eval(s.t, "rabbit_alarm:clear_alarm({resource_limit, "+resource+", node()}).")
}

// tryPolicies has limits that the application's own queues do not reach.
func (s *site) tryPolicies() {
	policies := []amqp.Table{
		{"dead-letter-exchange": "quorum.dlq.x"}, {"max-length": 100, "overflow": "reject-publish"}, {"max-length": 100}, {"message-ttl": 3_600_000},
		{"expires": 3_600_000}, {"delivery-limit": 1}, {"max-age": "1s"}, {"alternate-exchange": "kept.dlq.x"}, {"queue-leader-locator": "balanced"},
	}
	for _, definition := range some(s, policies, 2) {
		s.both(func(w *twin) { w.v.Policy("all", ".*", 0, definition) })
		s.e.awaitPolls(6)
		s.work()
	}
	s.both(func(w *twin) { w.v.API(http.MethodDelete, "policies", "all", nil, nil) })
}
