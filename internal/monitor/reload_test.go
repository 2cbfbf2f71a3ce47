package monitor

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/stream"
)

func TestAReloadKeepsCountersAndFollowersAndAppliesRolesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newScripted(dlq, queueSpec("stream.dlq", "stream")).run(t, "")
		arrival := stream.Entry{Letter: rejected, Arrival: true}
		b.entries <- arrival
		b.after(time.Second)
		b.change(func() { b.delays["topology"], b.depths["dlq"] = 40*time.Second, 5 })
		b.Reload(configure(t, "queues: [{match: dlq, role: ignore}]"))
		b.entries <- arrival
		b.after(50 * time.Second)
		b.entries <- arrival
		if s := b.after(time.Second); len(s.Queues) != 1 || counted(s.Queues[0]) != 3 || b.times("read") != 1 {
			t.Errorf("got %+v after %v, want only the stream, with 3 counted, and no second read", s.Queues, b.asked)
		}
	})
}

func TestAReloadRestartsOnlyWhatHasChanged(t *testing.T) {
	for next, want := range map[string][2]int{
		"":                    {1, 2},
		"poll_interval: 20s":  {1, 2},
		"alert: {arrived: 5}": {1, 2},
		"queues: [{match: a.dlq, details: {enabled: false}}]": {1, 3},
		"rabbitmq: {password: another}":                       {2, 4},
		"rabbitmq: {timeout: 10s}":                            {2, 4},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := newScripted(queueSpec("a.dlq", "stream"), queueSpec("b.dlq", "stream")).run(t, "")
			b.after(time.Second)
			b.Reload(configure(t, next))
			if b.after(time.Minute); [2]int{b.connections, b.times("follow")} != want || len(b.followers) != 2 || b.following != 2 {
				t.Errorf("%q: %d clients and %d calls of %d followers, want %v of 2", next, b.connections, b.times("follow"), len(b.followers), want)
			}
		})
	}
}

func TestAReloadChangesThePollInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newScripted(dlq).run(t, "")
		b.after(time.Second)
		b.Reload(configure(t, "poll_interval: 1m"))
		if b.after(5*time.Minute + time.Second); b.times("connect") != 7 {
			t.Errorf("%d polls, want 7", b.times("connect"))
		}
	})
}

func TestWhatWaitsItsTurnDoesNotOutliveItsConfiguration(t *testing.T) {
	for _, next := range []string{"sample: {enabled: false}", "queues: [{match: '.*', role: ignore}]", "vhosts: {exclude: /}"} {
		synctest.Test(t, func(t *testing.T) {
			b := newScripted(manyQueues(40, "%02d.dlq")...)
			b.delays["read"] = 10 * time.Second
			b.run(t, "").after(time.Second)
			b.Reload(configure(t, next))
			if b.after(5 * time.Minute); b.times("read") != maxReads {
				t.Errorf("%q: %d reads, want only those that had started", next, b.times("read"))
			}
		})
	}
}

// A read that has its turn can still wait long for the budget of bytes.
func TestAReloadCallsOffAReadThatWaits(t *testing.T) {
	for next, wantReads := range map[string]int{"sample: {enabled: false}": 1, "max_deaths: 4": 2} {
		synctest.Test(t, func(t *testing.T) {
			b := newScripted(dlq)
			b.delays["read"] = 10 * time.Second
			b.run(t, "").after(time.Second)
			b.Reload(configure(t, next))
			s := b.after(2 * time.Minute)
			if b.times("withdrawn") != 1 || b.times("read") != wantReads || s.Errors[snapshot.StageSample] != 0 {
				t.Errorf("%q: got %v and the errors %v, want %d reads, of which one is withdrawn, and no error", next, b.asked, s.Errors, wantReads)
			}
		})
	}
}

func TestRolesThatWereBeingWorkedOutAtAReloadAreNotUsed(t *testing.T) {
	for _, slow := range []string{"topology", "connect"} {
		for _, next := range []string{"queues: [{match: dlq, role: ignore}]", "vhosts: {exclude: /}"} {
			synctest.Test(t, func(t *testing.T) {
				b := newScripted(dlq)
				b.delays[slow] = 5 * time.Second
				b.run(t, "").after(time.Second)
				b.Reload(configure(t, next))
				if s := b.after(time.Minute); len(s.Queues) > 0 || b.times("read") > 0 {
					t.Errorf("%q during %s: got %v, want no queue and no read", next, slow, b.asked)
				}
			})
		}
	}
}

func TestWhatHasNoEffectIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newScripted(queueSpec("dlq", "quorum"), queueSpec("other.dlq", "quorum"), queueSpec("alone", "quorum"), paySpec).run(t, `
labels: [{match: pay, set: {team: a}}, {match: pai, set: {team: b}}]
queues:
  - {match: pay, alert: {exhausted: 5, max_age: 1d}}
  - {match: alone, alert: {arrived: 5}}
  - {match: dlq, alert: {exhausted: 5, max_age: 1d}}
  - {match: typo}`)
		idle := b.after(time.Hour).Idle
		want := []string{"alert.max_age of queues[0]", "the thresholds of queues[1]", "the rule queues[3]", "the entry labels[1]"}
		if !slices.EqualFunc(idle, want, strings.HasPrefix) || b.lines("has no effect\"") != len(want) {
			t.Errorf("got %q, in %d lines, want %q", idle, b.lines("has no effect\""), want)
		}
	})
}

func TestAVHostThatAReloadAddsDuringTheLoginKeepsItsBacklogUncounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newScripted(queueSpec("old.dlq", "quorum"))
		b.vhosts["other"] = []string{queueSpec("dlq", "quorum")}
		b.depths["dlq"] = 5
		b.delays["connect"] = 5 * time.Second
		b.run(t, "vhosts: {include: '/'}").after(10*time.Minute + 2*time.Second)
		b.Reload(configure(t, ""))
		if got := counted(b.after(3 * time.Minute).Queues[1]); got != 0 {
			t.Errorf("%d of the backlog were counted, want none", got)
		}
	})
}
