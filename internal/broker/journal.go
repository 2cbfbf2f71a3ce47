package broker

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/tap"
)

const (
	// copyPrefetch is low because the entries of format 1 have bodies.
	copyPrefetch = 64
	// copyWindow is how many copied entries may be unconfirmed.
	copyWindow = 200
)

// renewal is the carrying out of a tap.RenewJournal. A stream gains replicas only by a command that a user of the
// management API does not have, so the journal is read into memory, deleted, declared again and written back.
type renewal struct {
	tap.RenewJournal
	conn     *connection
	channel  *amqp.Channel
	consumer *streamConsumer
	// watchdog cuts the connection unless it is fed within the timeout.
	watchdog *time.Timer
	timeout  time.Duration
	// history has the lines of each entry, and a zero byte after them. It is compressed.
	history bytes.Buffer
}

func (c *Client) renewJournal(ctx context.Context, vhost string, step tap.RenewJournal) error {
	conn, err := c.dialBodiless(ctx, vhost)
	if err != nil {
		return errors.Join(tap.ErrUnread, err)
	}
	defer conn.close()
	r := &renewal{RenewJournal: step, conn: conn, watchdog: time.AfterFunc(c.config.Timeout, conn.cut), timeout: c.config.Timeout}
	defer r.watchdog.Stop()
	release := conn.closeOnCancel(ctx)
	if err = r.open(); err != nil {
		release()
		return errors.Join(tap.ErrUnread, err)
	}
	if err = r.switchKey(tap.ToJournal, tap.ToRenewed); err == nil {
		err = r.read()
	}
	// From here the history is only in memory, so the end of the program waits for it.
	if stopped := !release(); err != nil || stopped {
		return cmp.Or(ctx.Err(), conn.explain(err))
	}
	r.watchdog.Stop()
	ctx = context.WithoutCancel(ctx)
	if err = c.deleteQueue(ctx, vhost, step.Journal.Name); err == nil {
		err = c.declareQueue(ctx, vhost, step.Journal)
	}
	if err != nil {
		return err
	}
	if err = r.write(); err == nil {
		err = r.switchKey(tap.ToRenewed, tap.ToJournal)
	}
	return conn.explain(err)
}

func (r *renewal) open() (err error) {
	entries := stream{conn: r.conn, name: r.Parts.Journal, timeout: r.timeout, overdue: r.conn.cut}
	if r.consumer, err = entries.consume("first", copyPrefetch); err != nil {
		return err
	}
	if r.channel, err = r.conn.amqp.Channel(); err != nil {
		return err
	}
	return r.channel.Confirm(false)
}

func (r *renewal) bind(key string) error {
	r.watchdog.Reset(r.timeout)
	return r.channel.QueueBind(r.Parts.Journal, key, r.Parts.Relay, false, nil)
}

// switchKey decides who can write to the journal. A relay that cannot leaves its messages in the inbox.
func (r *renewal) switchKey(from, to string) error {
	if err := r.bind(to); err != nil {
		return err
	}
	return r.channel.QueueUnbind(r.Parts.Journal, from, r.Parts.Relay, nil)
}

// read takes all entries up to a marker of its own, since nothing else tells for sure where a stream ends.
func (r *renewal) read() error {
	marker := tap.Marker(rand.Text())
	if err := r.publish("", marker); err != nil {
		return err
	}
	defer r.consumer.channel.Close()
	history := gzip.NewWriter(&r.history)
	for delivery := range r.consumer.deliveries {
		r.watchdog.Reset(r.timeout)
		lines := tap.Lines(messageOf(&delivery), r.Parts.Relay, r.Reading, r.conn.amqp.Config.FrameSize)
		if lines == marker {
			return history.Close()
		}
		_, _ = io.WriteString(history, lines+"\x00") // into memory
		if err := r.consumer.ack(&delivery); err != nil {
			return err
		}
	}
	return errConsumerEnded
}

func (r *renewal) write() error {
	if err := r.bind(tap.ToRenewed); err != nil {
		return err
	}
	unpacked, err := gzip.NewReader(&r.history)
	if err != nil {
		return err
	}
	var window []string
	for history := bufio.NewReader(unpacked); ; {
		lines, err := history.ReadString(0)
		if err != nil {
			return r.publish(tap.Copied, window...)
		}
		if window = append(window, strings.TrimSuffix(lines, "\x00")); len(window) == copyWindow {
			if err := r.publish(tap.Copied, window...); err != nil {
				return err
			}
			window = nil
		}
	}
}

func (r *renewal) publish(kind string, entries ...string) error {
	r.watchdog.Reset(r.timeout)
	var confirmations []*amqp.DeferredConfirmation
	for _, lines := range entries {
		entry := carrying([]byte(lines))
		entry.Type = kind
		confirmation, err := r.channel.PublishWithDeferredConfirm(r.Parts.Relay, tap.ToRenewed, false, false, entry)
		if err != nil {
			return err
		}
		confirmations = append(confirmations, confirmation)
	}
	if slices.ContainsFunc(confirmations, func(c *amqp.DeferredConfirmation) bool { return !c.Wait() }) {
		return tap.ErrNotRecorded
	}
	return nil
}
