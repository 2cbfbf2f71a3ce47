package explain

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

func TestEachTextHasItsFactsInTheirPlaces(t *testing.T) {
	drops, holds, plain := Route{Exchange: "dlx"}, Route{Exchange: "dlx", Holds: true}, Route{}
	circle, grant := Circle{From: "a", Through: []string{"b", "a"}}, TapGrant{VHost: "shop", Queue: "dlq"}
	policy, operators := Policy{VHost: "shop", Name: "all", Priority: 3}, Policy{VHost: "shop", Name: "all", Operator: true}
	for text, want := range map[string]string{
		drops.ExchangeMissing():                                  `^The broker drops.* "dlx" does not exist\. Declare`,
		holds.NothingBound():                                     `^Dead letters pile up.* from "dlx" to a queue\. Bind`,
		drops.KeyUnbound("k"):                                    `from "dlx" .* key "k"\. Bind`,
		plain.KeyUnbound("k"):                                    `default exchange .* named "k"\. Declare`,
		drops.KeptKeysUnbound([]Key{{Text: "100%"}}):             `drops.*\("100%"\), and no binding leads from "dlx"`,
		holds.SomeKeysUnbound([]Key{{Text: "k"}}):                `^Some dead letters pile up.*\("k"\)`,
		plain.SomeKeysUnbound([]Key{{Text: "k"}}):                `^Some dead letters are dropped.* key that names one\.$`,
		drops.TargetFull("dlq"):                                  `target "dlq" .*\. Drain`,
		drops.ExpiresInCircle(circle):                            `\("a" -> "b" -> "a"\).*\. Remove one TTL`,
		circle.WithSomeKeys():                                    `and the broker drops it\. Remove`,
		circle.PastDeliveryLimit(20, FromDefault):                `limit of 20 \(the default`,
		circle.PastDeliveryLimit(5, FromPolicy):                  `limit of 5 comes round`,
		Circle{LastHolds: true}.PastLengthLimit():                `does not let it back in\. Set overflow`,
		Duplicated(strings.Split("abcdefg", ""), 9, true, Key{}): `^Each death .* 9 .*"f", \.\.\.\)`,
		LimitInherited("work", false, 20, FromArgument, true):    `of "work" .* limit of 20.* dead-letters it again.* declare it again`,
		LimitInherited("work", false, 20, FromDefault, false):    `deletes it.* in a new one if none does`,
		PolicyNotApplied("p", "classic", "delivery-limit"):       `policy "p", because classic queues .* "delivery-limit"`,
		PolicyShadowed("loser", "winner"):                        `"winner" outranks "loser".* to "winner"`,
		LimitWithoutRoute(5):                                     `more than 5 times`,
		ErrorQueueMissing("a_error"):                             `exchange "a_error" .* queue "a_error"`,

		WrongCluster("amqp://b", "found", "meant").Detail:       `^amqp://b .* "found", but .* "meant"\. Point amqp_url`,
		UnknownType("mqtt").Detail:                              `type "mqtt"\.$`,
		TapToBeDeclared(grant).Detail:                           `^The exporter will declare it\. The user needs .* -p 'shop'`,
		NameTaken("n", "quorum").Detail:                         `not a quorum queue`,
		NewExchange("x").Detail:                                 `"x" is new`,
		ExchangeType("x", "x-random").Detail:                    `"x", of type "x-random".* fanout`,
		OddBinding("x").Detail:                                  `to "x" .* Bind it with text`,
		ThroughDefaultExchange("work").Detail:                   `^"work" reaches .* Send its messages`,
		QueueLimit(17, 5).Detail:                                `max-queues 17.* fewer than 5.* set_vhost_limits`,
		ConnectionLimit(2).Detail:                               `max-connections 2`,
		RefusingInbox(policy).Detail:                            `"all" .* refuse .* set_policy -p 'shop' --priority 4 --apply-to quorum_queues .*drop-head`,
		RefusingInbox(operators).Detail:                         `set_operator_policy .*max-length.*/api/operator-policies/shop/dlx-exporter-inboxes'$`,
		FederatedPart(policy, "p").Detail:                       `federate "p".* --apply-to all .*"apply-to":"all"`,
		Unguarded(BrokerRefused("locked"), grant, time.Hour):    `running\. The broker refused .* "locked"\.$`,
		Unconverted(grant):                                      `earlier release .* set_permissions`,
		OldJournal("it's"):                                      `tap export 'it'\\''s'.* tap remove`,
		ClusterLimit("full").Detail:                             `said: "full"\. Raise`,
		TooFewReplicas("shop", "i").Detail:                      `rabbitmq-queues add_member -p 'shop' 'i' 'NODE'$`,
		AutoDeleteExchange("x").Detail:                          `"x", which is auto-delete`,
		ExpiresByPolicy("plan").Detail:                          `^The policy "plan" sets expires.* sample: \{enabled: true\}`,
		BindingToNothing("a", "b", "b", 2):                      `from "a" to "b" names "b".*: 2$`,
		InternalTaps(2):                                         `tap remove; such taps: 2$`,
		TapCost(500):                                            `500 queues and 1000 exchanges.* 500 file descriptors and 0.07 cores`,
		Unguarded(Status(status.Forbidden), grant, time.Hour):   `up to 1h0m0s .* set_permissions`,
		NoStandIn(Status(status.Disabled), DepthUnknown).Detail: `switched off.* cannot stand in: the queue's depth is unknown\.$`,
		StepToTap(status.Status{}, grant):                       `^Set tap.enabled\. The user needs`,
		StepToTap(Status(status.DefaultExchange), grant):        `^It cannot have a tap.* Then set tap.enabled\.$`,

		QueuesOmitted(1, 2, 3):                           `1 dead-letter queues, 2 other lasting ones and 3 short`,
		DefaultLimited(20, strings.Split("abcdefg", "")): `more than 20 times.*: 7 \("a", "b"`,
		TooIntricate(1, 2):                               `more than 1 .* over 2`,
		DurabilityUnset([]string{"a", "b"}):              `such as "a".*: 2$`,
		ShortInterval("key", time.Second):                `^key is 1s\.`,
		BeatenRule(2, "m", 1):                            `queues\[2\] \(match: 'm'\).* queues\[1\] comes before`,
		IdleRule(2, "m"):                                 `queues\[2\] \(match: 'm'\) matched nothing`,
		IdleAcceptance(2, "m", "cycle"):                  `accept\[2\] \(match: 'm', problem: cycle\)`,
	} {
		if !regexp.MustCompile(want).MatchString(text) || strings.Contains(text, "%!") {
			t.Errorf("want %s, got %s", want, text)
		}
	}
}

func TestExhaustionIsKnownOnlyAsFarAsCausesAndRetriesGo(t *testing.T) {
	for outlook, want := range map[Outlook]string{
		{Sight: Samples, NextStep: "Tap."}:                     `^known for those that stay.*\|Tap\.$`,
		{Sight: Samples, NextStep: "Tap.", OutOfReach: 3}:      `^only where .*\(3\)\|.*max_deaths: 1`,
		{Sight: BypassedTap, NextStep: "Bind.", OutOfReach: 3}: `^only where .*\|Bind\.$`,
		{Sight: DepthOnly, NextStep: "Tap.", OutOfReach: 3}:    `^unknown, and no retry loop.*\|Tap\.$`,
		{Sight: StreamWithoutCauses}:                           `^unknown\|Upgrade`,
	} {
		if k := Know(outlook); !regexp.MustCompile(want).MatchString(k.Exhaustion + "|" + k.NextStep) {
			t.Errorf("%+v: got %+v", outlook, k)
		}
	}
}

func TestAShellReadsACommandAsItIsMeant(t *testing.T) {
	const name = "it's $(a) `b`.*"
	out, err := exec.Command("sh", "-c", `rabbitmqctl() { printf '%s\n' "$@"; }; `+TapGrant{name, name, []string{"x", "x"}}.Command()).Output()
	write := tapNames + "|^" + regexp.QuoteMeta(name) + "$"
	if want := []string{"set_permissions", "-p", name, "USER", tapNames, write, write + "|^x$", ""}; err != nil || !slices.Equal(strings.Split(string(out), "\n"), want) {
		t.Errorf("got %q, %v", out, err)
	}
}
