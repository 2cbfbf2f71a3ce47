package broker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// readChannel is all that a read may do with a channel. It cannot purge, and nothing here acknowledges.
type readChannel interface {
	QueueDeclarePassive(name string, durable, autoDelete, exclusive, noWait bool, args amqp.Table) (amqp.Queue, error)
	Get(queue string, autoAck bool) (amqp.Delivery, bool, error)
	Qos(prefetchCount, prefetchSize int, global bool) error
	Consume(queue, consumer string, autoAck, exclusive, noLocal, noWait bool, args amqp.Table) (<-chan amqp.Delivery, error)
	Nack(tag uint64, multiple, requeue bool) error
	Close() error
}

// openReadChannel never returns a nil channel inside the interface.
func openReadChannel(conn *connection) (readChannel, error) {
	channel, err := conn.amqp.Channel()
	if err != nil {
		return nil, err
	}
	return channel, nil
}

// reader makes one pass over one queue.
type reader struct {
	permit topology.Permit
	order  watch.Read
	// live is a classic queue's own count of a moment ago, and statistics a quorum queue's depth.
	live       watch.Depth
	statistics optional.Value[int64]
	// blank means that a quorum queue's statistics describe no message.
	blank bool

	open func() (readChannel, error)
	// received counts bytes at the socket, and so includes headers. cut closes the socket.
	received func() int64
	cut      func()
	// reread counts what the broker takes for redeliveries, as they happen.
	reread *atomic.Int64

	channel readChannel
	start   int64
	lastTag uint64
}

// quorumSilence ends the wait for messages that expired, or went to another consumer, after they were counted.
const quorumSilence = 3 * time.Second

func (r *reader) read(ctx context.Context) (pass count.Pass, err error) {
	if r.permit.Method() == topology.Never {
		return pass, errors.New("no permit to read this queue")
	}
	if r.channel, err = r.open(); err != nil {
		return pass, err
	}
	defer func() {
		if closeErr := r.giveBack(); err == nil {
			err = closeErr
		}
	}()
	ready, err := r.lookBeforeReading()
	if err != nil {
		return pass, err
	}
	if depth := r.live.Messages.Or(ready); r.draining(depth, ready) {
		return count.Pass{Ready: depth.V}, explain.Status(status.Draining)
	}

	if r.blank && r.permit.Method() == topology.ByConsume && ready.V > 0 {
		// The verdict has weighed the priorities and sizes of no message at all.
		return pass, explain.NotYetWeighed
	}

	r.start = r.received()
	if r.permit.Method() == topology.ByConsume {
		pass, err = r.consume(min(ready.V, topology.QuorumPrefetch))
		pass.Hidden = max(0, r.statistics.V-pass.Ready)
		if !watch.Credible(optional.Of(pass.Ready), r.statistics).Known {
			pass.End = count.Disturbed
		}
		return pass, err
	}
	pass, err = r.get(ctx)
	// Before 3.13 only the statistics say how many messages others hold.
	pass.Hidden, pass.HiddenIsStale = max(0, r.live.Messages.Or(r.order.Depth.Messages).V-pass.Ready), !r.live.Messages.Known
	if pass.End == count.AtTheEnd && pass.Hidden < r.live.Unacknowledged {
		pass.End = count.Disturbed // what was held has come back, or others have arrived in its place
	}
	return pass, err
}

// lookBeforeReading asks the queue for its consumers and its ready messages. The statistics may not show a
// consumer that has just started.
func (r *reader) lookBeforeReading() (ready optional.Value[int64], err error) {
	state, err := r.state()
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.AccessRefused {
		// On 4.2.6 and 4.3.0 asking takes configure permission. A get can do with the statistics.
		if r.permit.Method() == topology.ByConsume || !r.order.Depth.Consumers.Known && !r.permit.WithConsumers() {
			return ready, explain.ConsumersUnknown
		}
		reopened, err := r.open()
		if err == nil {
			r.channel = reopened
		}
		return ready, err
	}
	if err == nil && state.Consumers > 0 && !r.permit.WithConsumers() {
		err = explain.Status(status.HasConsumers)
	}
	return optional.Of(int64(state.Messages)), err
}

// draining reports whether somebody is taking messages, as a replay does with no consumer to show for it.
func (r *reader) draining(depth, ready optional.Value[int64]) bool {
	expected := r.order.Expected
	return expected.Known && depth.V > 0 && (depth.V < expected.V || ready.Known && ready.V < r.live.Ready.V)
}

func (r *reader) state() (amqp.Queue, error) {
	return r.channel.QueueDeclarePassive(r.permit.Queue().Name, false, false, false, false, nil)
}

func (r *reader) giveBack() error {
	if r.permit.Method() == topology.ByGetAndRequeue && r.lastTag > 0 {
		if err := r.channel.Nack(r.lastTag, true, true); err != nil {
			return err
		}
		// Closing a channel drops what it has not passed on. An answer from the queue shows that it has.
		_, _ = r.state()
	}
	return r.channel.Close()
}

func (r *reader) spent() int64 { return r.received() - r.start }

func (r *reader) keep(delivery *amqp.Delivery) (count.Sampled, error) {
	q := r.permit.Queue()
	if r.lastTag = delivery.DeliveryTag; delivery.Redelivered {
		r.reread.Add(1)
	}
	if delivery.Expiration != "" && q.LeadsOn() {
		return count.Sampled{}, explain.Status(status.MessageTTL)
	}
	message := messageOf(delivery)
	return count.Sampled{Letter: r.order.Settings.Reading(q.Name).Read(message), Fingerprint: message.Fingerprint()}, nil
}

func (r *reader) get(ctx context.Context) (pass count.Pass, err error) {
	q, budget := r.permit.Queue(), r.order.Settings.Sample.Consent()
	// On a slow link, part of the head is better than a timeout.
	deadline, _ := ctx.Deadline()
	enough := time.Now().Add(time.Until(deadline) / 2)
	for ctx.Err() == nil {
		before, readyBefore := r.spent(), pass.Ready
		delivery, found, err := r.channel.Get(q.Name, false)
		if err != nil {
			return count.Pass{}, err
		}
		if found {
			message, err := r.keep(&delivery)
			if err != nil {
				return count.Pass{}, err
			}
			pass.Messages = append(pass.Messages, message)
		}
		pass.Ready = int64(len(pass.Messages)) + int64(delivery.MessageCount)
		switch afterOneMore := 2*r.spent() - before; {
		case pass.Ready < readyBefore && !r.permit.WithConsumers() && !q.TTL.Known:
			pass.Ready, pass.End = readyBefore, count.Disturbed // somebody else has started, and is not to be kept waiting
		case delivery.MessageCount == 0:
			pass.End = count.AtTheEnd
		case budget.TooDeep(q.Type, int64(len(pass.Messages))+1, afterOneMore) || time.Now().After(enough):
			pass.End = count.AtTheBudget
		default:
			continue
		}
		return pass, nil
	}
	return count.Pass{}, ctx.Err()
}

func (r *reader) consume(expected int64) (pass count.Pass, err error) {
	if err := r.channel.Qos(topology.QuorumPrefetch, 0, false); err != nil {
		return pass, err
	}
	deliveries, err := r.channel.Consume(r.permit.Queue().Name, consumerTag, false, false, false, false, nil)
	if err != nil {
		return pass, err
	}
	budget := r.order.Settings.Sample.Consent()
	silence := time.NewTimer(quorumSilence)
	defer silence.Stop()
	for ; int64(len(pass.Messages)) < expected && pass.End != count.Disturbed; silence.Reset(quorumSilence) {
		select {
		case <-silence.C:
			pass.End = count.Disturbed
		case delivery, open := <-deliveries:
			if !open {
				return count.Pass{}, amqp.ErrClosed
			}
			// The broker has handed over the whole head at once, so leaving early keeps the order.
			if r.spent() > budget.MaxBytes {
				r.cut() // a polite close would first receive all the rest
				return count.Pass{}, explain.Status(status.TooLarge)
			}
			message, err := r.keep(&delivery)
			if err != nil {
				return count.Pass{}, err
			}
			pass.Messages = append(pass.Messages, message)
		}
	}
	rest, err := r.state()
	pass.Ready = int64(len(pass.Messages) + rest.Messages)
	if budget.TooDeep(topology.Quorum, pass.Ready, 0) {
		pass.Messages, pass.End = pass.Messages[:min(len(pass.Messages), int(budget.MaxMessages))], count.AtTheBudget
	} else if rest.Messages > 0 {
		pass.End = count.Disturbed
	}
	return pass, err
}
