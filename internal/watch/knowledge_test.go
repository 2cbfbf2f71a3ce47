package watch

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

func TestTheNextStepWorksForItsQueue(t *testing.T) {
	through := func(source, arguments string) Described {
		return describeAll(t, `"queues": [{"name": "dlq", "arguments": `+arguments+`}, {"name": "work", "arguments":
			{"x-queue-type": "`+source+`", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dlq"}}]`)
	}
	early, off, once := describe(t, stream), through("quorum", classic), through("classic", classic)
	early.Broker.Release, off.Rule.Sample.Enabled, once.Rule.MaxDeaths = "3.13.2", false, 1
	for _, test := range []struct {
		name          string
		about         Described
		sampling, tap status.Code
		deep          bool
		// want has the arrivals, the causes, the exhaustion and the next step, in turn.
		want string
	}{
		{"sampled", describe(t, classic), status.OK, "", false, `^those that stay.*\|known.*\|known.*\|Set tap.enabled`},
		{"deep", describe(t, classic), status.OK, "", true, `^a lower bound.*\|unknown\|unknown\|Set tap.enabled.*set_permissions`},
		{"quorum", describe(t, quorum), status.DeliveryLimit, "", false, `\|unknown\|unknown\|Set tap.enabled`},
		{"tapped", withTap(describe(t, quorum)), status.DeliveryLimit, status.OK, false, `^every one.*\|known for every arrival\|known for every arrival\|$`},
		{"to be tapped", withTap(describe(t, quorum)), status.DeliveryLimit, "", false, `^every one`},
		{"a tap that is refused", withTap(describe(t, quorum)), status.DeliveryLimit, status.Forbidden, false, `\|unknown\|The user lacks`},
		{"full", withTap(describe(t, quorum)), status.DeliveryLimit, status.QueueFull, false, `also those that it refuses.*Drain it`},
		{"published into", withTap(describe(t, quorum)), status.DeliveryLimit, status.DirectPublishes, false, `lower bound of the rest.*use an exchange`},
		{"default exchange", through("quorum", quorum), status.DeliveryLimit, "", false, `\|On a node.*rabbitmq-queues peek -p '/' 'dlq' '1' To have the queue read, add delivery-limit -1.*The risk`},
		{"default exchange, with taps on", withTap(through("quorum", quorum)), status.DeliveryLimit, "", false, `\|On a node`},
		{"default exchange, deep", through("quorum", classic), status.OK, "", true, `\|Drain it`},
		{"default exchange, no permission", through("quorum", classic), status.Forbidden, "", false, `\|The user lacks read`},
		{"default exchange, sampling off", off, status.Disabled, "", false, `Set sample.enabled`},
		{"rejected once", through("classic", classic), status.OK, "", false, `no retry loop.*\(3\)\|.*max_deaths: 1`},
		{"rejected once, and said so", once, status.OK, "", false, `\|known[^|]*\|It cannot have a tap`},
		{"rejected once, unread", through("classic", quorum), status.DeliveryLimit, "", false, `\|unknown, and no retry loop.*\|On a node`},
		{"stream", describe(t, stream), status.OK, "", false, `^every one.*\|$`},
		{"stream on an early 3.13", early, status.OK, "", false, `^every one.*\|unknown\|unknown\|Upgrade`},
		{"stream on 3.12", describe(t, stream), status.OldBroker, "", false, `^not counted.*Upgrade`},
	} {
		s := Situation{Topology: test.about.Topology, Queue: test.about.Queue, Rule: test.about.Rule, Broker: test.about.Broker, Sampling: explain.Status(test.sampling), Deep: test.deep}
		if test.tap != "" {
			s.Tap = explain.Status(test.tap)
		}
		k := Know(s)
		if got := fmt.Sprintf("%s|%s|%s|%s", k.Arrivals, k.Causes, k.Exhaustion, k.NextStep); !regexp.MustCompile(test.want).MatchString(got) {
			t.Errorf("%s: got %s", test.name, got)
		}
	}
}
