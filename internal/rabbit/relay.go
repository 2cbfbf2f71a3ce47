package rabbit

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// RelayPrefetch is how many messages a relay holds at most.
const RelayPrefetch = 128

// The keys of a tap's own exchange. Nothing is bound with the last.
const (
	toJournal = "journal"
	toInbox   = "inbox"
	toNobody  = "nobody"
)

// weighInterval is how often a busy relay asks how many messages wait.
const weighInterval = time.Second

var (
	errInboxEnded  = errors.New("the broker ended the relay's consumer; the tap's inbox was deleted or is unavailable")
	errNotRecorded = errors.New("the tap's journal did not take a record; it was deleted or unbound, or is unavailable")
	errFullSpeed   = errors.New("reconnecting to relay at full speed again")
)

// relay is one run of moving messages from a tap's inbox to its journal, as records. It takes a message off
// the inbox only once the journal has its record, so a run that fails leaves repeats, and loses nothing.
type relay struct {
	parts   topology.TapParts
	reading death.Reading
	*suspicion
	overflow overflow

	id         uint32
	frameSize  int
	channel    *amqp.Channel
	closed     chan *amqp.Error
	confirms   chan amqp.Confirmation
	returns    chan amqp.Return
	deliveries <-chan amqp.Delivery
	// unconfirmed has the delivery tag that each publish under way will settle, or 0.
	unconfirmed []uint64
	batch       batch
	weighedAt   time.Time

	// waitingSince is when the journal last answered while a publish was under way, in Unix nanoseconds, or 0.
	waitingSince atomic.Int64
	// wrote is set with each answer.
	wrote atomic.Bool
}

// batch gathers records while the journal is busy with earlier ones. An entry costs the broker far more than a record.
type batch struct {
	lines   []byte
	records int
	// settles is the delivery tag of the last of their messages.
	settles uint64
}

const maxBatch = 16

// suspicion outlasts a relay. The broker crashes a connection to which it cannot hand a message, as with
// some that were sent over AMQP 1.0.
type suspicion struct {
	// suspects is how many messages to take singly, so that the inbox's delivery limit drops such a one alone.
	suspects int64
	// culprit means that one was met, and so is a gap.
	culprit bool
}

// brokerCrashed tells a crash from a refusal, which comes with a reason.
func brokerCrashed(err error) bool {
	cause, ok := errors.AsType[*amqp.Error](err)
	return ok && cause != nil && cause.Code == amqp.InternalError && cause.Reason == "INTERNAL_ERROR"
}

// maxUnconfirmed is how many answers there is room for. amqp091 stalls a connection whose answers are not taken.
const maxUnconfirmed = 32

// open proves that the relay may write, before it takes the place of one that can. It returns how many messages wait.
func (r *relay) open(conn *connection) (waiting int64, err error) {
	if r.channel, err = conn.amqp.Channel(); err != nil {
		return 0, err
	}
	r.id, r.frameSize = rand.Uint32(), conn.amqp.Config.FrameSize
	r.closed = r.channel.NotifyClose(make(chan *amqp.Error, 1))
	r.confirms = r.channel.NotifyPublish(make(chan amqp.Confirmation, maxUnconfirmed))
	r.returns = r.channel.NotifyReturn(make(chan amqp.Return, maxUnconfirmed))
	if err = r.channel.Confirm(false); err == nil {
		err = r.channel.Publish(r.parts.Relay, toNobody, false, false, amqp.Publishing{})
	}
	if err == nil {
		if _, open := <-r.confirms; !open {
			err = errNotRecorded
		}
	}
	if err == nil {
		waiting, err = waitingIn(r.channel, r.parts.Inbox)
	}
	return waiting, r.explain(err)
}

func waitingIn(channel *amqp.Channel, inbox string) (int64, error) {
	state, err := channel.QueueDeclarePassive(inbox, false, false, false, false, nil)
	return int64(state.Messages), err
}

// start joins the inbox's consumers, of which the broker serves one. waiting is what open returned.
func (r *relay) start(waiting int64) error {
	prefetch := RelayPrefetch
	if r.suspects > 0 {
		prefetch = 1
	}
	err := r.channel.Qos(prefetch, 0, false)
	if err == nil {
		r.deliveries, err = r.channel.Consume(r.parts.Inbox, consumerTag, false, false, false, false, nil)
	}
	// With a TTL, messages may have expired while no relay ran.
	if full := r.overflow.weigh(waiting); err == nil && (full || r.overflow.limits.TTL.Known || r.culprit && r.suspects == 0) {
		err = r.recordGap()
	}
	r.weighedAt = time.Now()
	return r.explain(err)
}

// run relays until ctx ends or something fails. It sends each probe through the inbox.
func (r *relay) run(ctx context.Context, probes <-chan struct{}, probe func() string) (err error) {
	for err == nil {
		deliveries, wanted := r.deliveries, probes
		if len(r.unconfirmed) > maxUnconfirmed-8 { // one message can lead to several publishes
			deliveries, wanted = nil, nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-wanted:
			err = r.publish(toInbox, record{Kind: probeRecord, Probe: probe()}.line(r.frameSize), 0)
		case delivery, open := <-deliveries:
			if err = errInboxEnded; open {
				err = r.pass(&delivery)
			}
		case answer, open := <-r.confirms:
			if err = errNotRecorded; open {
				err = r.settle(answer)
			}
		}
	}
	return r.explain(err)
}

func (r *relay) recordGap() error {
	r.culprit = false
	return r.write(record{Kind: gapRecord}, 0)
}

func (r *relay) pass(d *amqp.Delivery) error {
	if r.culprit {
		if err := r.recordGap(); err != nil {
			return err
		}
	}
	var entry record
	if own := recordsIn(d, r.parts.Relay); own != nil {
		entry = own[0] // a gap or a probe, which travel alone
	} else {
		entry = recordOf(d, r.reading)
		// A dead letter can come with the flag set, but what an earlier run held comes first.
		entry.Relay, entry.Again = r.id, d.Redelivered && d.DeliveryTag <= RelayPrefetch
	}
	if err := r.write(entry, d.DeliveryTag); err != nil {
		return err
	}
	full := r.overflow.passed(bodySize(d))
	if !full && !r.overflow.weighing() && time.Since(r.weighedAt) >= weighInterval {
		waiting, err := waitingIn(r.channel, r.parts.Inbox)
		if err != nil {
			return err
		}
		full, r.weighedAt = r.overflow.weigh(waiting), time.Now()
	}
	if full {
		return r.recordGap()
	}
	return nil
}

func (r *relay) write(entry record, settles uint64) error {
	line := entry.line(r.frameSize)
	if len(r.batch.lines)+len(line) > roomIn(r.frameSize) {
		if err := r.flush(); err != nil {
			return err
		}
	}
	r.batch = batch{append(r.batch.lines, line...), r.batch.records + 1, max(r.batch.settles, settles)}
	if r.batch.records < maxBatch && len(r.unconfirmed) > 0 {
		return nil
	}
	return r.flush()
}

func (r *relay) flush() error {
	full := r.batch
	if r.batch = (batch{}); full.records == 0 {
		return nil
	}
	return r.publish(toJournal, full.lines, full.settles)
}

func (r *relay) publish(key string, lines []byte, settles uint64) error {
	if len(r.unconfirmed) == 0 {
		r.waitingSince.Store(time.Now().UnixNano())
	}
	r.unconfirmed = append(r.unconfirmed, settles)
	return r.channel.Publish(r.parts.Relay, key, true, false, carrying(lines))
}

// settle takes off the inbox what this answer, and those right behind it, confirm.
func (r *relay) settle(answer amqp.Confirmation) error {
	var tag uint64
	for {
		// A message that reached no queue is returned, and then confirmed.
		if !answer.Ack || len(r.returns) > 0 {
			return errNotRecorded
		}
		tag, r.unconfirmed = max(tag, r.unconfirmed[0]), r.unconfirmed[1:]
		if len(r.confirms) == 0 {
			break
		}
		answer = <-r.confirms
	}
	r.wrote.Store(true)
	if r.waitingSince.Store(0); len(r.unconfirmed) > 0 {
		r.waitingSince.Store(time.Now().UnixNano())
	}
	if err := r.flush(); err != nil || tag == 0 {
		return err
	}
	if err := r.channel.Ack(tag, true); err != nil {
		return err
	}
	if r.suspects == 0 {
		return nil
	}
	// The culprit never passes, so the count alone may not get to 0.
	waiting, err := waitingIn(r.channel, r.parts.Inbox)
	if r.suspects = min(r.suspects-1, waiting); err == nil && r.suspects == 0 {
		return errFullSpeed
	}
	return err
}

// stalled reports whether the journal has left the relay without an answer for that long.
func (r *relay) stalled(patience time.Duration) bool {
	since := r.waitingSince.Load()
	return since != 0 && time.Since(time.Unix(0, since)) > patience
}

// explain prefers the broker's reason for closing the channel.
func (r *relay) explain(err error) error {
	if err == nil || !r.channel.IsClosed() {
		return err
	}
	if cause := <-r.closed; cause != nil {
		return cause
	}
	return err
}
