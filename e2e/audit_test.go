package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/lab"
)

type auditResult struct {
	Queues []struct {
		VHost, Name, Type, Role string
		Route                   *struct {
			Targets []string
			Certain bool
		}
	}
	Problems []struct{ VHost, Queue, Problem, Severity, Detail string }
}

// auditOffline audits the broker's export of one vhost.
func auditOffline(t *testing.T, v *lab.VHost) (result auditResult) {
	var export map[string]json.RawMessage
	v.API(http.MethodGet, "definitions", "", nil, &export)
	export["original_vhost_name"] = fmt.Appendf(nil, "%q", v.Name) // which only 4.x writes
	text, err := json.Marshal(export)
	lab.Check(t, err)
	output, _ := run(t, string(text), nil, "check", "--definitions", "-", "--output", "json")
	if err := json.Unmarshal([]byte(output), &result); err != nil {
		t.Fatal(output)
	}
	return result
}

func TestLossesAreRealAndFlagged(t *testing.T) {
	for _, test := range []struct {
		problem       string
		build, repair func(*lab.VHost)
	}{
		{"exchange_missing",
			func(v *lab.VHost) { v.Queue("work", lab.To("dlq.x", "")); v.Queue("dlq") },
			func(v *lab.VHost) { v.DLQ("dlq") }},
		{"no_binding",
			func(v *lab.VHost) {
				v.Queue("work", lab.To("amq.topic", "dead.work"))
				v.Queue("dlq")
				v.Bind("amq.topic", "dead", "dlq")
			},
			func(v *lab.VHost) { v.Bind("amq.topic", "dead.*", "dlq") }},
		{"policy_not_applied",
			func(v *lab.VHost) {
				v.Queue("work")
				v.DLQ("dlq")
				v.Policy("dlx", "^work$", 0, amqp.Table{"dead-letter-exchange": "dlq.x", "delivery-limit": 5})
			},
			func(v *lab.VHost) { v.Policy("dlx", "^work$", 0, amqp.Table{"dead-letter-exchange": "dlq.x"}) }},
		{"target_full",
			func(v *lab.VHost) {
				v.Queue("work", v.DLQ("dlq", amqp.Table{"x-overflow": "reject-publish"}))
				v.Policy("cap", "^dlq$", 0, amqp.Table{"max-length": 1})
				v.Send("dlq", 1)
			},
			func(v *lab.VHost) { v.Policy("cap", "^dlq$", 0, amqp.Table{"max-length": 10}); v.Drain("dlq", 1) }},
	} {
		t.Run(test.problem, func(t *testing.T) {
			inVHosts(t, anyVersion, func(t *testing.T, v *lab.VHost) {
				test.build(v)
				testLoss(t, v, test.problem, func() []string { return v.Fail("work", 1) }, func() { test.repair(v) })
			})
		})
	}
	t.Run("cycle", func(t *testing.T) {
		inVHosts(t, anyVersion, func(t *testing.T, v *lab.VHost) {
			v.Queue("dlq")
			v.Queue("work", lab.To("", "wait"), lab.TTL(0))
			v.Queue("wait", lab.TTL(0))
			leadTo := func(queue string) {
				v.Policy("route", "^wait$", 0, amqp.Table{"dead-letter-exchange": "", "dead-letter-routing-key": queue})
			}
			leadTo("work")
			testLoss(t, v, "cycle", func() []string { return v.Send("work", 1) }, func() { leadTo("dlq") })
		})
	})
}

func testLoss(t *testing.T, v *lab.VHost, problem string, kill func() []string, repair func()) {
	key := "route_problem work " + problem + " loss"
	e := watch(t, v, "sample: {enabled: false}")
	e.expect(series{key: 1})
	kill()
	// Each queue answers only once it has dealt with the message.
	v.Ready("work")
	v.Ready("dlq")
	output, code := e.command("check")
	expectEqual(t, "exit code", code, 1)
	expectText(t, output, "loss: "+problem+" at work", `The broker drops`)

	repair()
	e.expect(series{"up": 1, key: absent})
	// The second message arrives alone, and the first is nowhere.
	expectContents(t, v, "dlq", kill())
	for _, queue := range queuesOf(v) {
		v.AwaitReady(queue, 0)
	}
	_, code = e.command("check")
	expectEqual(t, "exit code after the repair", code, 0)
}

func TestWhatIsNotLostIsNotCalledALoss(t *testing.T) {
	inVHosts(t, anyVersion, func(t *testing.T, v *lab.VHost) {
		// A full quorum queue goes on accepting dead letters whose source does not wait for an answer.
		v.Queue("hasty", v.DLQ("quorum.dlq", quorum, lab.MaxLength(1), amqp.Table{"x-overflow": "reject-publish"}))
		v.Queue("patient", lab.AtLeastOnce(), lab.To("missing", ""))
		v.Exchange("by-policy", "direct")
		v.Policy("alternate", "^by-policy$", 0, amqp.Table{"alternate-exchange": "unrouted.dlq.x"})
		v.DLQ("unrouted.dlq")
		v.Queue("unrouted", lab.To("by-policy", "key"))
		hasty := v.Fail("hasty", 5)
		v.Fail("patient", 2)
		unrouted := v.Fail("unrouted", 1)

		e := watch(t, v, "")
		e.expect(series{"pending_dead_letters patient": 2, "queue_messages quorum.dlq dead_letter": 5, "queue_max_messages quorum.dlq dead_letter": 1})
		e.expectOnly("route_problem", series{"patient exchange_missing warning": 1})
		e.stop()
		expectContents(t, v, "quorum.dlq", hasty)
		expectContents(t, v, "unrouted.dlq", unrouted)
	})
}

func TestRolesWeighConsumers(t *testing.T) {
	inVHosts(t, anyVersion, func(t *testing.T, v *lab.VHost) {
		v.Queue("quotes", v.DLQ("graveyard"), lab.TTL(60_000))
		v.Queue("later", v.DLQ("mails"), lab.TTL(60_000))
		e := watch(t, v, "")
		e.expectOnly("queue_info", series{"quotes unclear classic": 1, "graveyard unclear classic": 1, "later unclear classic": 1, "mails unclear classic": 1})
		for _, queue := range []string{"quotes", "mails"} {
			_, err := v.Channel().Consume(queue, "", false, false, false, false, nil)
			lab.Check(t, err)
		}
		e.expectOnly("queue_info", series{"graveyard dead_letter classic": 1, "later delay classic": 1})
	})
}

func TestPatternThatOnlyTheBrokerUnderstands(t *testing.T) {
	inVHosts(t, anyVersion, func(t *testing.T, v *lab.VHost) {
		v.DLQ("graveyard")
		v.Queue("work")
		v.Policy("dlx", "^(?!graveyard).*", 0, amqp.Table{"dead-letter-exchange": "graveyard.x"})
		v.Fail("work", 1)
		watch(t, v, "").expect(series{"sample_messages graveyard rejected work": 1})
		if offline := auditOffline(t, v); len(offline.Problems) > 0 || offline.Queues[1].Route != nil {
			t.Errorf("offline, nothing can be claimed: %+v", offline)
		}
	})
}

func TestRandomTopologies(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seeds from ", seed*5), func(t *testing.T) {
			onBrokers(t, anyVersion, func(t *testing.T, b *lab.Broker) {
				for i := range uint64(5) {
					t.Run(fmt.Sprint(seed*5+i), func(t *testing.T) { testRandomTopology(t, newVHost(t, b), seed*5+i) })
				}
			})
		})
	}
}

func testRandomTopology(t *testing.T, v *lab.VHost, seed uint64) {
	sources, targets := buildRandomTopology(v, seed)
	t.Cleanup(func() {
		if t.Failed() {
			var export json.RawMessage
			v.API(http.MethodGet, "definitions", "", nil, &export)
			t.Logf("the topology: %s", export)
		}
	})
	var live auditResult
	prepare(t, v, "sample: {enabled: false}").commandJSON(&live, "check")
	expectEqual(t, "the offline audit", auditOffline(t, v), live)

	for _, q := range live.Queues {
		if !slices.Contains(sources, q.Name) {
			continue
		}
		id := v.Fail(q.Name, 1)[0]
		// The queue answers this only after it has routed the dead letter.
		_, _, err := v.Channel().Get(q.Name, false)
		lab.Check(t, err)
		found := []string{}
		for _, target := range targets {
			// A marker that has arrived shows that nothing is still on its way.
			marker := v.Send(target, 1)[0]
			for got := ""; got != marker; {
				delivery := v.Take(target)
				lab.Check(t, delivery.Ack(false))
				if got = delivery.MessageId; got == id {
					found = append(found, target)
				}
			}
		}
		flagged := slices.ContainsFunc(live.Problems, func(p struct{ VHost, Queue, Problem, Severity, Detail string }) bool {
			return p.Queue == q.Name && p.Severity == "loss"
		})
		switch {
		case flagged && len(found) > 0:
			t.Errorf("%s is flagged, but its dead letter reached %v", q.Name, found)
		case q.Route == nil:
			expectEqual(t, "queues reached from "+q.Name, found, []string{})
		case q.Route.Certain:
			expectEqual(t, "queues reached from "+q.Name, found, q.Route.Targets)
			expectEqual(t, q.Name+" is flagged", flagged, len(found) == 0)
		case len(q.Route.Targets) > 0 && slices.ContainsFunc(found, func(name string) bool { return !slices.Contains(q.Route.Targets, name) }):
			t.Errorf("%s reached %v, beyond the expected %v", q.Name, found, q.Route.Targets)
		}
	}
}
