package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/lab"
)

// site is a cluster with twin vhosts, of which one is tapped, and an operator. Each of the operator's commands
// would succeed without taps, so one that fails is a difference.
type site struct {
	t      *testing.T
	random *rand.Rand
	// nodes has the one that the application and the exporter use first.
	nodes          []*lab.Broker
	plain, watched *twin
	e              *exporter
	// seeded lets chance pick the policies, and how many nodes a routine goes through.
	seeded bool
	// upgradeTo is the version that nodes come back as, if that is another.
	upgradeTo string
}

type routine struct {
	name string
	run  func(*site)
}

var (
	commonRoutines = []routine{
		{"backup", (*site).backUpAndRestore}, {"alarms", (*site).raiseAlarms}, {"policies", (*site).tryPolicies},
		{"upgrade", (*site).upgrade}, {"replacement", (*site).replaceNodes},
	}
	rareRoutines = []routine{
		{"grow, then shrink", (*site).growThenShrink}, {"full stop", (*site).stopAll}, {"maintenance", (*site).maintain},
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
				s, all := newSite(t, shared.Broker.Version, uint64(seed)), slices.Concat(commonRoutines, commonRoutines, rareRoutines)
				for range sequencesPerSeed {
					s.play(some(s, all, 2+s.random.IntN(2))...)
				}
			})
		}
	})
}

// newSite taps one node, and grows it into a cluster.
func newSite(t *testing.T, version string, seed uint64) *site {
	// The streams' coordinator takes in one new node at each tick, and the quorum check waits for that. The default is a minute.
	b := ownBrokerWith(t, lab.Setup{Version: version, ErlangArgs: "-rabbit stream_tick_interval 3000"})
	s := &site{t: t, random: rand.New(rand.NewPCG(seed, 0)), nodes: []*lab.Broker{b}, seeded: seed != 0}
	t.Cleanup(func() {
		for _, node := range s.nodes {
			if t.Failed() {
				t.Logf("the log of %s:\n%s", node.Node, node.Complaints())
			}
		}
	})
	s.plain, s.watched = openTwin(t, b, "plain"), openTwin(t, b, "watched")
	s.both(func(w *twin) {
		w.v.Queue("quorum", quorum, w.v.DLQ("quorum.dlq", limitedQuorum))
		w.v.Queue("kept", lab.AtLeastOnce(), w.v.DLQ("kept.dlq", limitedQuorum))
	})
	s.e = watch(t, s.watched.v, tapped)
	s.grow()
	return s
}

func (s *site) both(step func(*twin)) {
	step(s.plain)
	step(s.watched)
}

// some returns the first n, or any n on a seeded site.
func some[T any](s *site, all []T, n int) []T {
	if s.seeded {
		s.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	}
	return all[:n]
}

func (s *site) play(routines ...routine) {
	for _, routine := range routines {
		s.t.Log(routine.name)
		routine.run(s)
		s.awaitTaps()
		s.work()
	}
	expectEqual(s.t, "what the application saw with the exporter, against without", s.watched.seen, s.plain.seen)
	s.t.Log("no difference")
}

// work has more messages die than an at-least-once source sends without an answer.
func (s *site) work() {
	s.both(func(w *twin) {
		for _, source := range siteSources {
			w.dead[source] += len(w.v.Fail(source, 40)) + 1
			w.v.AwaitReady(source+".dlq", w.dead[source]-1)
			w.publish(source+".dlq.x", "", amqp.Publishing{})
			w.seen = append(w.seen, w.empty(source)...)
		}
	})
}

// workUncounted is for nodes of two versions, where a quorum queue can give its count as 0.
func (s *site) workUncounted() {
	s.both(func(w *twin) {
		for _, source := range siteSources {
			for _, d := range w.v.Drain(source+".dlq", w.dead[source]+len(w.v.Fail(source, 40))) {
				w.note("in %s.dlq: %s", source, d.Body)
			}
			w.dead[source] = 0
		}
	})
}

// awaitLeaders is for when a node has just left. The broker sends at-most-once dead letters to the leader that it has
// on record, so they are lost until it has noted the new one, with or without a tap.
func (s *site) awaitLeaders() {
	s.t.Helper()
	s.run("rabbitmqctl", "eval", `[] = [amqqueue:get_name(Q) || Q <- rabbit_amqqueue:list(),
		{resource, _, queue, <<"quorum.dlq">>} <- [amqqueue:get_name(Q)], {Name, Node} <- [amqqueue:get_pid(Q)],
		not is_pid(rpc:call(Node, erlang, whereis, [Name]))].`)
}

// awaitTaps waits until both receive, and every replicated queue, theirs or not, is on three running nodes.
func (s *site) awaitTaps() {
	s.t.Helper()
	s.e.Await(s.t, func() error {
		var queues []struct {
			Name   string
			Online []string
		}
		lab.Check(s.t, s.nodes[0].API(http.MethodGet, s.watched.v.Path("queues", "")+"?disable_stats=true", nil, &queues))
		for _, q := range queues {
			if len(q.Online) != len(s.nodes) {
				return fmt.Errorf("%s lacks replicas, among %v", q.Name, queues)
			}
		}
		got := s.e.scrape()
		for _, source := range siteSources {
			if dlq := source + ".dlq"; got["tap_status "+dlq+" ok"]+got["tap_status "+dlq+" disagrees"] == 0 {
				return fmt.Errorf("the tap of %s is %v", dlq, got.under("tap_status "+dlq))
			}
		}
		return difference("queues", len(queues), 8)
	})
}

func (s *site) run(program string, args ...string) {
	s.t.Helper()
	lab.Until(s.t, func() error { return s.nodes[0].Command(program, args...) })
}

// join adds a node, and gives the application's queues a replica there.
func (s *site) join() {
	node := lab.Join(s.t, s.nodes...)
	s.t.Cleanup(node.Close)
	s.welcome(node)
}

func (s *site) welcome(node *lab.Broker) {
	s.nodes = append(s.nodes, node)
	s.run("rabbitmq-queues", "grow", node.Node, "all", "--queue-pattern", "^(quorum|kept)")
}

func (s *site) forget(node *lab.Broker) {
	s.nodes = slices.DeleteFunc(s.nodes, func(other *lab.Broker) bool { return other == node })
	err := s.nodes[0].Command("rabbitmqctl", "forget_cluster_node", node.Node)
	// A queue that has just had an election can refuse to shrink. That is no difference if it is the application's own.
	if err != nil && strings.HasSuffix(strings.TrimSpace(err.Error()), ": Quorum queues") && !strings.Contains(s.nodes[0].Complaints(), "~inbox' in vhost 'watched': failed to remove") {
		s.t.Log(err)
		s.run("rabbitmq-queues", "shrink", node.Node)
		return
	}
	lab.Check(s.t, err)
}

func (s *site) grow() {
	s.awaitTaps()
	s.both(func(w *twin) { w.dead["quorum"] = len(w.v.Fail("quorum", 7)) })
	history := series{"sample_messages quorum.dlq rejected quorum": 7, "sample_coverage_ratio quorum.dlq": 1}
	s.e.expect(history)
	// A second replica wants to rebuild the same parts at the same time.
	other := watch(s.t, s.watched.v, tapped)
	s.join()
	s.join()
	s.awaitTaps()
	s.both(func(w *twin) { w.dead["quorum"] += len(w.v.Fail("quorum", 1)) })
	history["sample_messages quorum.dlq rejected quorum"] = 8
	s.e.expect(history)
	s.e.expectOnly("dead_letters_total", series{"quorum.dlq rejected quorum": 8})
	other.stop()
	other.start()
	other.expect(history)
	other.stop()
}

// rotate moves the application and the exporter to the next node, and returns the one that they were on.
func (s *site) rotate() *lab.Broker {
	s.nodes = append(s.nodes[1:], s.nodes[0])
	s.both(func(w *twin) { w.moveTo(s.nodes[0]) })
	s.e.reload(tapped)
	return s.nodes[len(s.nodes)-1]
}

// eachNode mostly stops after the first, to save time.
func (s *site) eachNode(step func(*lab.Broker)) {
	n := some(s, []int{1, 1, 1, 3}, 1)[0]
	if s.upgradeTo != "" {
		n = len(s.nodes)
	}
	for range n {
		step(s.rotate())
	}
}

// upgrade restarts nodes as the guide to rolling upgrades does.
func (s *site) upgrade() {
	s.eachNode(func(node *lab.Broker) {
		s.awaitDispensable(node)
		lab.Check(s.t, node.Command("rabbitmq-upgrade", "drain"))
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

func (s *site) awaitDispensable(node *lab.Broker) {
	s.t.Helper()
	lab.Until(s.t, func() error { return node.Command("rabbitmq-diagnostics", "check_if_node_is_quorum_critical") })
}

// growThenShrink adds a fourth node before the old one goes.
func (s *site) growThenShrink() {
	s.eachNode(func(node *lab.Broker) {
		s.join()
		s.awaitDispensable(node)
		node.Stop()
		s.forget(node)
		s.awaitLeaders()
		s.work()
		s.awaitTaps()
	})
}

// stopAll is what a backup of the data directories takes. No node serves until another is back.
func (s *site) stopAll() {
	for _, node := range s.nodes {
		node.Stop()
	}
	var starting sync.WaitGroup
	for _, node := range s.nodes {
		starting.Go(func() { node.Start(s.t) })
	}
	starting.Wait()
	s.both(func(w *twin) { w.moveTo(s.nodes[0]) })
}

// maintain drains a node with no restart, as the Kubernetes operator begins to, and spreads the leaders afterwards.
func (s *site) maintain() {
	node := s.rotate()
	lab.Check(s.t, errors.Join(node.Command("rabbitmq-upgrade", "await_online_quorum_plus_one"), node.Command("rabbitmq-upgrade", "drain")))
	s.awaitLeaders()
	s.work()
	lab.Check(s.t, node.Command("rabbitmq-upgrade", "revive"))
	s.run("rabbitmq-queues", "rebalance", "all")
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
