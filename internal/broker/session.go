package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/follow"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// session is one attempt of a Follower, on one connection.
type session struct {
	*Follower
	order  follow.Order
	report func(follow.Report)
	stream stream
	client *Client
	fail   context.CancelCauseFunc

	// relay is nil unless this session has one. stalled means that it has been reported as such.
	relay   *relay
	stalled bool
	// waiting is how many messages the inbox had at the last look.
	waiting int64
}

const lagInterval = 2 * time.Second

var errUndeliverable = errors.New("the broker fails to hand a message of the tap's inbox to an AMQP 0-9-1 client, and its log says why; " +
	"the tap drops its copy after a few attempts")

func errStalled(timeout time.Duration) error {
	return fmt.Errorf("the broker has left the tap without an answer for %s; check it for a memory or disk alarm, and for nodes that are down", timeout)
}

// brokerCrashed tells a crash from a refusal, which comes with a reason.
func brokerCrashed(err error) bool {
	cause, ok := errors.AsType[*amqp.Error](err)
	return ok && cause != nil && cause.Code == amqp.InternalError && cause.Reason == "INTERNAL_ERROR"
}

func (s *session) run(ctx context.Context) error {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	if err := s.connect(ctx); err != nil {
		return err
	}
	s.place.Attempt(s.order, s.report)
	// The end of this one stops the relay, and leaves the connection open for the goodbyes.
	s.stream.ctx, s.fail = context.WithCancelCause(ctx)
	start := s.position
	if s.order.Unrecorded() {
		start = s.followRelay
	}
	err := start()
	for err == nil {
		err = s.follow()
	}
	s.fail(err)
	if s.relay != nil {
		s.relay.stop(s.stream)
	}

	err = s.stream.conn.explain(context.Cause(s.stream.ctx))
	quarantined := s.relay != nil && s.relay.conn != s.stream.conn
	s.place.Ended(err, brokerCrashed(err) && !quarantined)
	if s.relay != nil && s.relay.conn.amqp.IsClosed() && brokerCrashed(s.relay.conn.cause()) {
		if s.suspicion.Crashed(quarantined); quarantined {
			return errUndeliverable
		}
	}
	return err
}

// connect gives a stream that the application writes to a connection of its own, so that nothing in it can
// disturb the taps. Theirs is never cut for one slow answer.
func (s *session) connect(ctx context.Context) (err error) {
	c, vhost := s.client, s.order.VHost
	s.stream = stream{name: s.order.Stream, timeout: c.config.Timeout}
	if s.order.Relayed() {
		s.stream.overdue = func() { s.report(follow.Interrupted{Err: errStalled(c.config.Timeout)}) }
		s.stream.conn, err = c.share(ctx, vhost, &c.vhost(vhost).connections)
	} else if s.stream.conn, err = c.dialBodiless(ctx, vhost); err == nil {
		s.stream.overdue = s.stream.conn.cut
		s.stream.conn.closeOnCancel(ctx)
	}
	return err
}

// position starts the relay once all that this writes is sure to count as an arrival.
func (s *session) position() (err error) {
	var end int64
	if search := s.place.Search(); search != follow.NoSearch {
		end, err = s.stream.end(endSearch{skipLastChunk: search == follow.FromNextEntry, permitted: s.begin, attached: s.startRelay, empty: func() {
			if s.place.Asked(s.asked.Load()); !s.relayIsStalled() {
				s.place.Empty()
			}
		}})
	} else if err = s.begin(); err == nil {
		err = s.startRelay()
	}
	if err != nil {
		return err
	}
	var found []follow.Stored
	for _, offset := range s.place.Landmarks(end) {
		entry, err := s.stream.entryAt(offset)
		if err != nil {
			return err
		}
		if entry.Message != nil && entry.Offset == offset {
			found = append(found, entry)
		}
	}
	return s.place.Position(time.Now(), end, found)
}

func (s *session) begin() (err error) {
	if s.order.Relays() {
		err = s.openRelay()
	}
	if err != nil {
		return err
	}
	backlog := s.place.Permitted()
	if err = s.countInbox(); err == nil && backlog {
		s.place.Backlog(s.waiting)
	}
	return err
}

func (s *session) countInbox() (err error) {
	if s.order.Relayed() {
		defer s.stream.bounded()()
		s.waiting, err = s.stream.conn.ready(topology.PartsOf(s.order.Stream).Inbox)
		s.place.Waiting(s.waiting)
	}
	return err
}

func (s *session) openRelay() (err error) {
	conn := s.stream.conn
	if s.suspicion.Suspects() {
		if err = s.countInbox(); err != nil {
			return err
		}
		s.suspicion.Cleared(0, s.waiting)
	}
	if s.suspicion.Suspects() {
		if conn, err = s.client.share(s.stream.ctx, s.order.VHost, &s.client.vhost(s.order.VHost).quarantine); err != nil {
			return err
		}
	}
	defer s.stream.bounded()()
	s.relay = newRelay(conn, s.order, &s.suspicion)
	return s.relay.open()
}

func (s *session) startRelay() error {
	if s.relay == nil {
		return nil
	}
	if s.place.Asked(s.asked.Load()); s.place.Probing() {
		s.sendProbe()
	}
	defer s.stream.bounded()()
	return s.relay.start(s.stream.ctx, s.waiting, s.Follower, s.fail)
}

// follow reads entries. It returns nil where the consumer is to be made anew, with another prefetch.
func (s *session) follow() error {
	consumer, err := s.stream.consume(s.place.Next(), s.place.Prefetch())
	if err != nil {
		return err
	}
	defer s.stream.close(consumer.channel)
	ticker := time.NewTicker(lagInterval)
	defer ticker.Stop()
	for err == nil && s.place.Prefetch() == consumer.prefetch {
		select {
		case <-s.stream.ctx.Done():
			err = context.Cause(s.stream.ctx)
		case <-ticker.C:
			err = errors.Join(consumer.flush(), s.tick())
		case delivery, open := <-consumer.deliveries:
			if !open {
				return errConsumerEnded
			}
			if err = s.take(&delivery); err == nil {
				err = consumer.ack(&delivery)
			}
		}
	}
	return err
}

func (s *session) take(delivery *amqp.Delivery) error {
	entry, err := stored(delivery)
	var oldest optional.Value[int64]
	if err == nil && s.place.Skips(entry.Offset) {
		oldest, err = s.stream.peek("first")
	}
	if s.place.Asked(s.asked.Load()); err == nil && s.place.Take(entry, oldest) {
		s.sendProbe()
	}
	return err
}

func (s *session) tick() error {
	if s.relayIsStalled() {
		return nil
	}
	s.place.Asked(s.asked.Load())
	look, err := s.place.Tick(s.relay != nil && s.relay.wrote.Swap(false))
	if !look {
		return err
	}
	lastChunk, err := s.stream.peek("last")
	if err == nil {
		err = s.countInbox()
	}
	if err == nil {
		s.place.Saw(lastChunk)
	}
	return err
}

// relayIsStalled also says so, once.
func (s *session) relayIsStalled() bool {
	stalled := s.relay != nil && s.relay.stalled(s.stream.timeout)
	if stalled && !s.stalled {
		s.stream.overdue()
	}
	s.stalled = stalled
	return stalled
}
