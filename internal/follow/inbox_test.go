package follow

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// tapped is an Inbox, and what it has reported.
type tapped struct {
	inbox Inbox
	*world
}

func newTapped(t *testing.T) *tapped {
	order := Order{Stream: topology.TapName("dlq"), Reading: ofStream.Reading, Inbox: optional.Of(tap.Capacity{Messages: 1000, Bytes: 1000})}
	return &tapped{world: newWorld(t, order, "")}
}

func (b *tapped) join(waiting int64) *tapped {
	b.inbox.Attempt(b.order, b.hear)
	b.inbox.Vacant()
	b.inbox.Start(waiting)
	return b
}

func (b *tapped) deliver(ids string, redelivered bool) *tapped {
	for id := range strings.FieldsSeq(ids) {
		b.inbox.Take(&death.Message{MessageID: id}, redelivered)
	}
	return b
}

// look is a tick on an inbox with that many ready copies.
func (b *tapped) look(probes, waiting int64) *tapped {
	if b.inbox.Tick(probes) {
		if err := b.inbox.Saw(waiting, 1); err != nil {
			b.t.Fatal(err)
		}
	}
	return b
}

func TestACopyThatComesAgainCountsOnce(t *testing.T) {
	b := newTapped(t).join(1).deliver("a b b", false)
	b.want("Starting Backlog{1} lag1 a b b")
	b.join(3).deliver("b b b c", true).deliver("a", false).want("lag3 b c a")
}

// Connections take copies, get fewer acknowledged, and fail.
func TestEachCopyCountsOnceWhateverBefallsTheConnections(t *testing.T) {
	const copies = 3000
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		arriveFlagged := seed%2 == 0
		b := newTapped(t)
		delivered := 0
		for settled := 0; settled < copies; {
			b.join(0)
			taken := min(copies, settled+random.IntN(3*InboxPrefetch))
			for i := settled; i < taken; i++ {
				b.deliver(fmt.Sprint("m", i), arriveFlagged || i < delivered)
			}
			settled = max(settled, taken-random.IntN(InboxPrefetch+1))
			delivered = max(delivered, settled+InboxPrefetch)
		}
		if reported := strings.Count(strings.Join(b.news, " "), "m"); reported != copies {
			t.Fatalf("seed %d: %d are reported", seed, reported)
		}
	}
}

func TestExportersTakeTurns(t *testing.T) {
	b := newTapped(t).join(0)
	b.want("Starting Backlog{0} lag0")
	if err := b.inbox.Saw(0, 2); !errors.Is(err, ErrShared) {
		t.Errorf("got %v", err)
	}
	// Its own consumer can outlast a connection for a moment.
	for range looksBeforeStandby - 1 {
		if b.inbox.Occupied() {
			t.Error("it stands by at once")
		}
	}
	b.join(0).want("lag0")

	for range 2 * looksBeforeStandby {
		b.inbox.Occupied()
	}
	if len(b.news) != 1 || !strings.Contains(b.news[0], "running exporter") {
		t.Fatalf("got %q", b.news)
	}
	b.news = nil
	b.join(4).want("Starting Backlog{4} lag4")
}

func TestAProbeIsAnsweredOnceAllThatWaitedHasCome(t *testing.T) {
	b := newTapped(t).join(0)
	b.look(1, 2).look(1, 0).want("Starting Backlog{0} lag0 lag2 lag0")
	b.look(1, 0).look(1, 0).want("lag0 CaughtUp lag0")

	// A busy inbox is never empty.
	b.look(2, 5).deliver(strings.Repeat("a ", InboxPrefetch+4), false).look(2, 5)
	if strings.Contains(strings.Join(b.news, " "), "CaughtUp") {
		t.Error("it is answered early")
	}
	b.news = nil
	b.deliver("z", false).look(2, 5).want("z lag5 CaughtUp")
}

func TestAnIdleInboxIsRarelyLookedAt(t *testing.T) {
	b := newTapped(t).join(0)
	looks := 0
	for range 600 {
		if b.inbox.Tick(0) {
			looks++
		}
	}
	if looks != 40 || !b.deliver("a", false).inbox.Tick(0) {
		t.Errorf("%d looks, or none after a delivery", looks)
	}
}

func TestAnInboxThatWasFullIsAGap(t *testing.T) {
	for _, test := range []struct {
		sizes []int64
		full  bool
	}{{nil, false}, {[]int64{10, 10, 10}, false}, {[]int64{1, 1, 1, 1}, true}, {[]int64{30, 30, 30}, true}, {[]int64{60, 1}, true}} {
		b := newTapped(t)
		b.order.Inbox.V = tap.Capacity{Messages: 4, Bytes: 100}
		b.join(int64(len(test.sizes)))
		for _, size := range append(test.sizes, 1000) {
			b.inbox.Take(&death.Message{MessageID: "a", Size: size}, false)
		}
		if strings.Contains(strings.Join(b.news, " "), "Missed{0} Overflowed") != test.full {
			t.Errorf("with %v waiting: %q", test.sizes, b.news)
		}
	}
	newTapped(t).join(0).deliver("a", false).look(0, 1000).want("Starting Backlog{0} lag0 a Missed{0} Overflowed lag1000")
	expiring := newTapped(t)
	expiring.order.Inbox.V.Expiring = true
	expiring.join(0).want("Starting Backlog{0} Missed{0} lag0")
}

func TestSuspectsPassSinglyAndTheCulpritIsAGap(t *testing.T) {
	b := newTapped(t).join(0)
	b.inbox.Crashed(false)
	b.inbox.Cleared(1, 2)
	if b.inbox.Prefetch() != 1 {
		t.Error("suspects are not taken singly")
	}
	b.inbox.Crashed(true)
	b.join(2).deliver("a", false).want("Starting Backlog{0} lag0 lag2 Missed{0} a")
	b.inbox.Cleared(1, 0)
	if b.inbox.Prefetch() != InboxPrefetch {
		t.Error("the suspicion lasts")
	}
}
