package monitor

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/stats"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

var atLimit = rabbit.DeathClass{Reason: death.DeliveryLimit, Type: topology.Quorum, Strategy: "at_most_once"}

const paySpec = `{"name": "pay", "arguments": {"x-queue-type": "quorum", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dlq"}}`

// poisoned lets three messages die in pay.
func (b *scripted) poisoned() {
	b.change(func() {
		b.deaths = map[rabbit.DeathClass]int64{atLimit: 3}
		b.figures = map[topology.Ref]stats.Figures{{VHost: "/", Name: "pay"}: {Totals: stats.Totals{Delivered: 63, Redelivered: 60}}}
		b.depths["dlq"] = 3
	})
}

func TestADeathInANewQueueIsNamedWithinAPollAndThreeLooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newScripted(queueSpec("dlq", "quorum")).run(t, "")
		b.after(16 * time.Second)
		b.change(func() { b.vhosts["/"] = append(b.vhosts["/"], paySpec) })
		b.poisoned()
		if s := b.after(30 * time.Second); len(s.Inferred) != 1 || s.Inferred[0].Source != "pay" || s.Inferred[0].Messages != 3 || s.Deaths[atLimit] != 3 {
			t.Errorf("got %+v", s.View)
		}
		asked := b.times("survey")
		b.after(10 * time.Minute)
		if b.times("survey") != asked {
			t.Errorf("%d surveys were asked for after the incident", b.times("survey")-asked)
		}
	})
}

func TestDeadCountersDelayNoPollAndAreLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newScripted(queueSpec("dlq", "quorum"), paySpec)
		b.delays["counters"], b.failures["counters"] = 40*time.Second, errors.New("no answer")
		s := b.run(t, "").after(5 * time.Minute)
		if s.PollDuration > time.Second || b.times("poll dlq") < 20 || s.Counters.Code != status.Unreachable || b.lines("set counters.urls") != 1 {
			t.Errorf("a poll takes %s, of %d; %+v is logged %d times", s.PollDuration, b.times("poll dlq"), s.Counters, b.lines("set counters.urls"))
		}
		if got := s.Queues[0].Known.Inferred; !strings.Contains(got, "fit exactly") {
			t.Errorf("it says that it can infer %s", got)
		}
	})
}

func TestWithBothSwitchedOffNothingIsAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newScripted(queueSpec("dlq", "quorum"), paySpec).run(t, "counters: {enabled: false}\ninference: {enabled: false}")
		b.poisoned()
		if s := b.after(time.Minute); s.Counters.Code != status.Disabled || b.times("counters")+b.times("survey") > 0 {
			t.Errorf("got %+v, after %v", s.Counters, b.asked)
		}
	})
}

func TestANewVHostStartsEmptyUnlessTheUserMayOnlyHaveBeenLetIn(t *testing.T) {
	for tagless, want := range map[bool]uint64{false: 5, true: 0} {
		synctest.Test(t, func(t *testing.T) {
			b := newScripted(queueSpec("old.dlq", "quorum"))
			b.tagless = tagless
			b.run(t, "").after(time.Minute)
			b.change(func() { b.vhosts["new"], b.depths["dlq"] = []string{queueSpec("dlq", "quorum")}, 5 })
			if got := counted(b.after(3 * time.Minute).Queues[1]); got != want {
				t.Errorf("without the tag %t: %d counted, want %d", tagless, got, want)
			}
		})
	}
}

func TestAnUnreadQueueHasHeldItsMessagesSinceItLastFell(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newScripted(queueSpec("dlq", "quorum")).run(t, "")
		var ages []time.Duration
		for _, depth := range []int64{0, 4, 9, 7} {
			b.change(func() { b.depths["dlq"] = depth })
			if s := b.after(time.Hour); !s.Queues[0].HeldSince.IsZero() {
				ages = append(ages, time.Since(s.Queues[0].HeldSince).Round(time.Minute))
			}
		}
		if !slices.Equal(ages, []time.Duration{time.Hour, 2 * time.Hour, time.Hour}) {
			t.Errorf("got %v", ages)
		}
	})
}

func TestADelayedRetryIsPolledInAWorkQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newScripted(`{"name": "work", "arguments": {"x-queue-type": "quorum", "x-delayed-retry-type": "all"}}`)
		b.depths["work"] = 6
		if s := b.run(t, "").after(time.Minute); len(s.Retrying) != 1 || s.Retrying[0].Messages != 6 || len(s.Queues) > 0 {
			t.Errorf("got %+v", s)
		}
	})
}
