package rabbit

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// readChannel has no way to acknowledge, reject or purge. Messages go back by closing it.
type readChannel interface {
	QueueDeclarePassive(name string, durable, autoDelete, exclusive, noWait bool, args amqp.Table) (amqp.Queue, error)
	Get(queue string, autoAck bool) (amqp.Delivery, bool, error)
	Qos(prefetchCount, prefetchSize int, global bool) error
	Consume(queue, consumer string, autoAck, exclusive, noLocal, noWait bool, args amqp.Table) (<-chan amqp.Delivery, error)
	Close() error
}

type reader struct {
	channel  readChannel
	socket   *meteredSocket
	queue    *topology.Queue
	settings config.Settings
	start    int64 // of the socket's meter
}

// quorumSilence ends the wait for messages that expired, or went to another consumer, after they were counted.
const quorumSilence = 3 * time.Second

func read(ctx context.Context, conn *connection, permit topology.Permit, settings config.Settings, consumers optional.Value[int64]) (pass Pass, err error) {
	if permit.Method() == topology.Never {
		return Pass{}, errors.New("no permit to read this queue")
	}
	r := reader{socket: conn.socket, queue: permit.Queue(), settings: settings}
	if r.channel, err = conn.amqp.Channel(); err != nil {
		return Pass{}, err
	}
	defer func() {
		if closeErr := r.channel.Close(); err == nil {
			err = closeErr
		}
	}()

	// The statistics may not show a consumer that has just started. This count is current.
	state, err := r.state()
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.AccessRefused {
		// From 4.2.6 asking takes configure permission. A get can do with the statistics.
		if permit.Method() != topology.ByGet || !consumers.Known && !permit.WithConsumers() {
			return Pass{}, status.Status{Code: status.Forbidden,
				Detail: "This broker tells a queue's consumers only to users with configure permission on it. Grant that as well as read."}
		}
		r.channel, err = conn.amqp.Channel()
	}
	if err != nil {
		return Pass{}, err
	}
	if state.Consumers > 0 && !permit.WithConsumers() {
		return Pass{}, status.HasConsumers.Status()
	}

	r.start = r.socket.received.Load()
	if permit.Method() == topology.ByGet {
		return r.get(ctx)
	}
	return r.consume(min(state.Messages, topology.QuorumPrefetch))
}

func (r reader) state() (amqp.Queue, error) {
	return r.channel.QueueDeclarePassive(r.queue.Name, false, false, false, false, nil)
}

// received counts at the socket, and so includes headers.
func (r reader) received() config.Size { return config.Size(r.socket.received.Load() - r.start) }

func (r reader) keep(delivery amqp.Delivery) (Message, error) {
	if delivery.Expiration != "" && r.queue.LeadsOn() {
		return Message{}, status.MessageTTL.Status()
	}
	return Message{Cause: death.Explain(delivery.Headers, r.queue.Name, r.settings.AttemptsHeader), Redelivered: delivery.Redelivered}, nil
}

func (r reader) get(ctx context.Context) (Pass, error) {
	// On a slow link, part of the head is better than a timeout.
	deadline, _ := ctx.Deadline()
	enough := time.Now().Add(time.Until(deadline) / 2)

	var pass Pass
	for {
		before := r.received()
		delivery, found, err := r.channel.Get(r.queue.Name, false)
		if err != nil {
			return Pass{}, err
		}
		if found {
			message, err := r.keep(delivery)
			if err != nil {
				return Pass{}, err
			}
			pass.Messages = append(pass.Messages, message)
		}
		pass.Total = int64(len(pass.Messages)) + int64(delivery.MessageCount)
		pass.Whole = delivery.MessageCount == 0
		afterOneMore := 2*r.received() - before
		if pass.Whole || len(pass.Messages) >= r.settings.Sample.MaxMessages || afterOneMore > r.settings.Sample.MaxBytes || time.Now().After(enough) {
			return pass, nil
		}
	}
}

func (r reader) consume(expected int) (Pass, error) {
	if err := r.channel.Qos(topology.QuorumPrefetch, 0, false); err != nil {
		return Pass{}, err
	}
	deliveries, err := r.channel.Consume(r.queue.Name, consumerTag, false, false, false, false, nil)
	if err != nil {
		return Pass{}, err
	}
	var messages []Message
	silence := time.NewTimer(quorumSilence)
	defer silence.Stop()
	for silent := false; len(messages) < expected && !silent; silence.Reset(quorumSilence) {
		select {
		case <-silence.C:
			silent = true
		case delivery, open := <-deliveries:
			if !open {
				return Pass{}, amqp.ErrClosed
			}
			// The broker has handed over the whole head at once, so leaving early keeps the order.
			if r.received() > r.settings.Sample.MaxBytes {
				r.socket.Close() // a polite close would first receive all the rest
				return Pass{}, status.TooLarge.Status()
			}
			message, err := r.keep(delivery)
			if err != nil {
				return Pass{}, err
			}
			message.Fingerprint = fingerprint(delivery)
			messages = append(messages, message)
		}
	}
	rest, err := r.state()
	total := max(len(messages), expected) + rest.Messages
	messages = messages[:min(len(messages), r.settings.Sample.MaxMessages)]
	return Pass{Messages: messages, Total: int64(total), Whole: len(messages) == total}, err
}

// fingerprint leaves out the headers that change with each delivery.
func fingerprint(d amqp.Delivery) uint64 {
	hash := fnv.New64a()
	fmt.Fprintln(hash, d.MessageId, d.CorrelationId, d.Timestamp.Unix(), d.Headers["x-death"])
	hash.Write(d.Body)
	return hash.Sum64()
}
