package tap

import (
	"errors"
	"sync"
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/stream"
	"github.com/dlx-exporter/dlx-exporter/internal/testkit/wire"
)

// overheard is a Listener. It keeps the states apart from the copies, since they come at their own pace.
type overheard struct{ copies, states wire.News }

func (h *overheard) Starting()                       { h.copies.Add("starting") }
func (h *overheard) Entry(entry stream.Entry)        { h.copies.Add(entry.Details.MessageID) }
func (h *overheard) Missed(int64)                    { h.states.Add("gap") }
func (h *overheard) Backlog(int64)                   {}
func (h *overheard) Overflowed()                     { h.states.Add("overflowed") }
func (h *overheard) CaughtUp()                       { h.copies.Add("caught-up") }
func (h *overheard) Following(optional.Value[int64]) { h.states.Add("following") }

func (h *overheard) Interrupted(err error) {
	if errors.Is(err, errUndeliverable) {
		h.states.Add("undeliverable")
	}
	h.states.Add(string(status.Of(err).Code))
}

func (h *overheard) awaitState(t *testing.T, state string) {
	t.Helper()
	wire.Await(t, "the state "+state, func() bool { return h.states.Has(state) })
}

func consume(t *testing.T, client *Client) (*Consumer, *overheard) {
	consumer := NewConsumer()
	h := &overheard{}
	options := Options{VHost: "v", Queue: "dlq", Inbox: Inbox{Messages: 1000, Bytes: 1 << 20}, Reading: death.Reading{Details: true}}
	var running sync.WaitGroup
	running.Go(func() { client.Consume(t.Context(), consumer, options, h) })
	t.Cleanup(running.Wait)
	return consumer, h
}

func awaitEmpty(t *testing.T, inbox *wire.Queue) {
	t.Helper()
	wire.Await(t, "every copy to be acknowledged", func() bool { return inbox.Messages() == 0 })
}

func TestEachCopyIsReportedOnceThroughALostConnection(t *testing.T) {
	t.Parallel()
	inbox := &wire.Queue{}
	inbox.Publish("a", "b")
	consumer, h := consume(t, NewClient(inbox.Client(t)))
	h.copies.Expect(t, "starting a b")
	inbox.Cut()
	inbox.Publish("c")
	h.awaitState(t, "error")
	consumer.Probe()
	h.copies.Expect(t, "starting a b c caught-up")
	awaitEmpty(t, inbox)
}

func TestAConsumerStandsByWhileTheInboxHasAnother(t *testing.T) {
	t.Parallel()
	inbox := &wire.Queue{}
	inbox.SetStrangers(1)
	inbox.Publish("a")
	_, h := consume(t, NewClient(inbox.Client(t)))
	h.awaitState(t, "standby")
	h.copies.Expect(t, "")
	inbox.SetStrangers(0)
	h.copies.Expect(t, "starting a")
}

func TestOnlyTheCopyThatCrashesTheConnectionIsLost(t *testing.T) {
	t.Parallel()
	inbox := &wire.Queue{}
	_, h := consume(t, NewClient(inbox.Client(t)))
	h.awaitState(t, "following")
	inbox.Publish(wire.Poison, "a", "b")
	h.copies.Expect(t, "starting a b")
	h.awaitState(t, "undeliverable")
	h.awaitState(t, "gap")
	awaitEmpty(t, inbox)
}

func TestTheTapsOfAVHostShareAConnection(t *testing.T) {
	t.Parallel()
	inbox := &wire.Queue{}
	inbox.SetStrangers(1)
	client := NewClient(inbox.Client(t))
	_, first := consume(t, client)
	_, second := consume(t, client)
	first.awaitState(t, "standby")
	second.awaitState(t, "standby")
	expectEqual(t, "the connections", inbox.Connections(), 1)
}
