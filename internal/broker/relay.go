package broker

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/follow"
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

var (
	errInboxEnded = errors.New("the broker ended the relay's consumer; the tap's inbox was deleted or is unavailable")
	errFullSpeed  = errors.New("reconnecting to relay at full speed again")
)

// relay carries out a tap.Relay on one channel.
type relay struct {
	tap.Relay
	inbox   string
	conn    *connection
	channel *amqp.Channel
	closed  chan *amqp.Error
	returns chan amqp.Return
	// confirmations are those of the publishes under way, in turn.
	confirmations []confirmation
	// handOver stands in for the journal of a tap that has none.
	handOver func(lines []byte) confirmation
	// ended is nil until it runs.
	ended chan struct{}

	// waitingSince is when the journal last answered while a publish was under way, or nil.
	waitingSince atomic.Pointer[time.Time]
	// wrote is set with each answer.
	wrote atomic.Bool
}

type confirmation interface {
	Done() <-chan struct{}
	Acked() bool
}

func newRelay(conn *connection, order follow.Order, suspicion *tap.Suspicion) *relay {
	parts := topology.PartsOf(order.Stream)
	return &relay{conn: conn, inbox: parts.Inbox, Relay: tap.Relay{
		ID: rand.Uint32(), Exchange: parts.Relay, FrameSize: conn.amqp.Config.FrameSize,
		Reading: order.Reading, Inbox: order.Tap.V.Inbox, Suspicion: suspicion,
	}}
}

func carrying(lines []byte) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Headers: amqp.Table{tap.RecordHeader: string(lines)}}
}

// open proves that the relay may write to the journal and read the inbox, before it takes the place of one that can.
func (r *relay) open() (err error) {
	if r.channel, err = r.conn.amqp.Channel(); err != nil {
		return err
	}
	r.closed = r.channel.NotifyClose(make(chan *amqp.Error, 1))
	// amqp091 stalls a connection whose returns are not taken.
	r.returns = r.channel.NotifyReturn(make(chan amqp.Return, tap.MaxUnconfirmed))
	var confirmation *amqp.DeferredConfirmation
	if err = r.channel.Confirm(false); err == nil {
		confirmation, err = r.channel.PublishWithDeferredConfirm(r.Exchange, tap.ToNobody, false, false, amqp.Publishing{})
	}
	if err == nil && !confirmation.Wait() {
		err = tap.ErrNotRecorded
	}
	if err == nil {
		_, err = waitingIn(r.channel, r.inbox)
	}
	return r.explain(err)
}

// start joins the inbox's consumers, of which the broker serves one, and relays until ctx ends or something fails.
func (r *relay) start(ctx context.Context, waiting int64, f *Follower, fail func(error)) error {
	if err := r.channel.Qos(r.Start(time.Now(), waiting), 0, false); err != nil {
		return r.explain(err)
	}
	deliveries, err := r.channel.Consume(r.inbox, consumerTag, false, false, false, false, nil)
	if err != nil {
		return r.explain(err)
	}
	r.ended = make(chan struct{})
	go func() {
		defer close(r.ended)
		err := r.publish()
		for err == nil && ctx.Err() == nil {
			if err = r.step(ctx, deliveries, f); err == nil {
				err = r.publish()
			}
		}
		fail(r.explain(err))
	}()
	return nil
}

func (r *relay) stop(s stream) {
	if r.ended != nil {
		<-r.ended
	}
	if r.channel != nil {
		s.close(r.channel)
	}
}

func (r *relay) step(ctx context.Context, deliveries <-chan amqp.Delivery, f *Follower) error {
	var answered <-chan struct{}
	if len(r.confirmations) > 0 {
		answered = r.confirmations[0].Done()
	}
	probes := f.probes
	if r.Busy() {
		deliveries, probes = nil, nil
	}
	select {
	case <-ctx.Done():
	case <-probes:
		r.Probe(f.place.ProbeName(f.asked.Load()))
	case <-answered:
		return r.settle()
	case d, open := <-deliveries:
		if !open {
			return errInboxEnded
		}
		if r.Pass(messageOf(&d), d.DeliveryTag, d.Redelivered) {
			waiting, err := waitingIn(r.channel, r.inbox)
			r.Weigh(time.Now(), waiting)
			return err
		}
	}
	return nil
}

func (r *relay) publish() error {
	for _, write := range r.Writes() {
		r.waitingSince.CompareAndSwap(nil, new(time.Now()))
		if r.handOver != nil && write.Key == tap.ToJournal {
			r.confirmations = append(r.confirmations, r.handOver(write.Lines))
			continue
		}
		confirmation, err := r.channel.PublishWithDeferredConfirm(r.Exchange, write.Key, true, false, carrying(write.Lines))
		if err != nil {
			return err
		}
		r.confirmations = append(r.confirmations, confirmation)
	}
	return nil
}

// settle takes off the inbox what the oldest publish has recorded.
func (r *relay) settle() error {
	tag, err := r.Confirmed(r.confirmations[0].Acked(), len(r.returns) > 0)
	if err != nil {
		return err
	}
	r.wrote.Store(true)
	if r.confirmations = r.confirmations[1:]; len(r.confirmations) > 0 {
		r.waitingSince.Store(new(time.Now()))
	} else {
		r.waitingSince.Store(nil)
	}
	if tag == 0 {
		return nil
	}
	if err := r.channel.Ack(tag, true); err != nil || !r.Suspects() {
		return err
	}
	waiting, err := waitingIn(r.channel, r.inbox)
	if r.Cleared(1, waiting); err == nil && !r.Suspects() {
		return errFullSpeed
	}
	return err
}

// stalled reports whether the journal has left the relay without an answer for that long.
func (r *relay) stalled(patience time.Duration) bool {
	since := r.waitingSince.Load()
	return since != nil && time.Since(*since) > patience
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
