package rabbit

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// session is one attempt of a Follower, on one connection.
type session struct {
	*Follower
	order  watch.Follow
	report func(watch.Report)
	stream stream
	client *Client
	fail   context.CancelCauseFunc

	// These are zero for a queue that is itself a stream.
	kept  *keptTap
	tap   tapShape
	parts topology.TapParts

	// relay is nil unless this session has one, and relayEnded until that runs.
	relay      *relay
	relayEnded chan struct{}
	// relayConn is the stream's connection, unless the relay is in quarantine.
	relayConn *connection

	progress progress
	// waiting is how many messages the inbox had at the last look.
	waiting int64
	// smallEntries is how many in a row had no large body.
	smallEntries int
	// announced means that the history has been read, and stalled that the relay has been reported as such.
	announced, stalled bool
	// skipping means that it began by taking entries singly.
	skipping bool
}

// How many entries the broker may send ahead. It holds them in memory, so large ones get the lower figure.
const (
	StreamPrefetch = 500
	firstPrefetch  = 8
	// largeBody is the size from which StreamPrefetch bodies would take 64 MiB.
	largeBody = 128 << 10
	// smallRun is how many smaller ones it takes to go up to StreamPrefetch.
	smallRun = 64
)

const lagInterval = 2 * time.Second

var errUndeliverable = errors.New("the broker fails to hand a message of the tap's inbox to an AMQP 0-9-1 client, and its log says why; " +
	"the tap drops its copy after a few attempts")

func errStalled(timeout time.Duration) error {
	return fmt.Errorf("the broker has left the tap without an answer for %s; check it for a memory or disk alarm, and for nodes that are down", timeout)
}

func (s *session) run(ctx context.Context) error {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	if err := s.connect(ctx); err != nil {
		return err
	}
	// The end of this one stops the relay, and leaves the connection open for the goodbyes.
	s.stream.ctx, s.fail = context.WithCancelCause(ctx)
	err := s.position()
	for err == nil {
		err = s.follow()
	}
	s.fail(err)
	s.stopRelay()
	err = s.stream.conn.explain(context.Cause(s.stream.ctx))
	if s.relayConn == nil || s.relayConn == s.stream.conn {
		s.learnFromCrash(err)
	} else if s.relayConn.amqp.IsClosed() && brokerCrashed(s.relayConn.cause()) {
		s.suspicion = suspicion{suspects: RelayPrefetch, culprit: true}
		return errUndeliverable
	}
	return err
}

// connect gives a stream that the application writes to a connection of its own, so that nothing in it can
// disturb the taps. Theirs is never cut for one slow answer.
func (s *session) connect(ctx context.Context) (err error) {
	c, q := s.client, s.order.Queue
	s.stream = stream{name: s.order.Stream, timeout: c.config.Timeout}
	if s.order.Stream != q.Name {
		s.kept, s.parts = c.tapsIn(q.VHost).tap(q.Name), topology.PartsOf(s.order.Stream)
		if s.tap, err = s.kept.awaitShape(ctx); err != nil {
			return err
		}
	}
	if s.tap.relayed {
		s.progress.idleLookEvery = looksOfAJournal
		s.stream.overdue = func() { s.report(watch.Interrupted{Err: errStalled(c.config.Timeout)}) }
		s.stream.conn, err = c.share(ctx, q.VHost, &c.tapsIn(q.VHost).connections)
		return err
	}
	s.progress.idleLookEvery = looksOfAStream
	if s.stream.conn, err = c.dialBodiless(ctx, q.VHost); err == nil {
		s.stream.overdue = s.stream.conn.cut
		s.stream.conn.closeOnCancel(ctx)
	}
	return err
}

// begin opens the relay, and says that the counting starts where it does.
func (s *session) begin() (err error) {
	switch {
	case !s.tap.relayed:
	case s.order.ReadOnly:
		s.waiting, err = s.stream.waitingIn(s.parts.Inbox)
	default:
		err = s.openRelay()
	}
	if err != nil || s.begun {
		return err
	}
	s.report(watch.Starting{})
	if s.relay != nil {
		// Asked again, since a sample may have counted what came between the first answer and Starting.
		if s.waiting, err = s.stream.waitingIn(s.parts.Inbox); err != nil {
			return err
		}
		s.report(watch.Backlog{Entries: s.waiting})
	}
	s.begun = true
	return nil
}

func (s *session) openRelay() (err error) {
	conn, vhost := s.stream.conn, s.order.Queue.VHost
	if s.suspicion.suspects > 0 {
		if s.waiting, err = s.stream.waitingIn(s.parts.Inbox); err != nil {
			return err
		}
		s.suspicion.suspects = min(s.suspicion.suspects, s.waiting)
	}
	if s.suspicion.suspects > 0 {
		if conn, err = s.client.share(s.stream.ctx, vhost, &s.client.tapsIn(vhost).quarantine); err != nil {
			return err
		}
	}
	defer s.stream.bounded()()
	s.relay, s.relayConn = &relay{parts: s.parts, reading: s.order.Reading, suspicion: &s.suspicion, overflow: overflow{limits: s.tap.inbox}}, conn
	s.waiting, err = s.relay.open(conn)
	return err
}

func (s *session) startRelay() error {
	if s.relay == nil {
		return nil
	}
	defer s.stream.bounded()()
	if err := s.relay.start(s.waiting); err != nil {
		return err
	}
	if s.asked.Load() > s.answered {
		s.sendProbe()
	}
	s.relayEnded = make(chan struct{})
	go func() {
		defer close(s.relayEnded)
		if err := s.relay.run(s.stream.ctx, s.probes, func() string { return s.probeName(s.asked.Load()) }); err != nil {
			s.fail(err)
		}
	}()
	return nil
}

func (s *session) stopRelay() {
	if s.relayEnded != nil {
		<-s.relayEnded
	}
	if s.relay != nil && s.relay.channel != nil {
		s.stream.close(s.relay.channel)
	}
}

// follow reads entries. It returns nil where the consumer is to be made anew, with another prefetch.
func (s *session) follow() error {
	prefetch := s.prefetch()
	consumer, err := s.stream.consume(s.next.V, prefetch)
	if err != nil {
		return err
	}
	defer s.stream.close(consumer.channel)
	ticker := time.NewTicker(lagInterval)
	defer ticker.Stop()
	for {
		if !s.announced && s.next.V >= s.arrivalsFrom {
			s.announced, s.crashes = true, 0
			s.report(watch.Following{Lag: s.firstLag()})
		}
		select {
		case <-s.stream.ctx.Done():
			return context.Cause(s.stream.ctx)
		case <-ticker.C:
			if err := errors.Join(consumer.flush(), s.tick(true)); err != nil {
				return err
			}
		case delivery, open := <-consumer.deliveries:
			if !open {
				return errConsumerEnded
			}
			if err := s.take(&delivery); err != nil {
				return err
			}
			if err := consumer.ack(&delivery); err != nil {
				return err
			}
			if s.singly = max(0, s.singly-1); s.tap.relayed && s.next.V >= s.arrivalsFrom {
				s.singly = 0
			}
			if s.smallEntries++; bodySize(&delivery) >= largeBody {
				s.smallEntries = 0
			}
			if s.prefetch() != prefetch {
				return nil
			}
		}
	}
}

func (s *session) prefetch() int {
	if s.singly > 0 {
		return 1
	}
	if s.tap.relayed || s.smallEntries >= smallRun {
		return StreamPrefetch
	}
	return firstPrefetch
}

// firstLag is known only to a single look, which ends here, and has read all but what waits in the inbox.
func (s *session) firstLag() optional.Value[int64] {
	return optional.Value[int64]{V: s.waiting, Known: s.order.ReadOnly}
}

// tick says how far behind the follower is. mayLook is false for a stream that is known to be empty.
func (s *session) tick(mayLook bool) (err error) {
	if s.kept != nil && s.kept.shape() != s.tap {
		return errors.New("the tap has been rebuilt, or its limits have changed")
	}
	if s.relay != nil && s.relay.stalled(s.stream.timeout) {
		if !s.stalled {
			s.stream.overdue()
		}
		s.stalled = true
		return nil
	}
	s.stalled = false
	probe := s.asked.Load()
	due := probe > s.answered || s.waiting > 0 || s.relay != nil && s.relay.wrote.Swap(false)
	if mayLook && s.singly == 0 {
		if due, err = s.progress.due(s.next.V, due); due {
			var lastChunk optional.Value[int64]
			lastChunk, err = s.stream.peek("last")
			s.progress.saw(lastChunk)
		}
		if err == nil && due && s.tap.relayed {
			s.waiting, err = s.stream.waitingIn(s.parts.Inbox)
		}
	}
	if err != nil || mayLook && !s.announced {
		return err
	}
	lag := s.progress.lag
	if lag.Known {
		lag.V += s.waiting
	}
	s.report(watch.Following{Lag: lag})
	if s.relay == nil && probe > s.answered && lag == optional.Of[int64](0) {
		s.answer(probe)
	}
	return nil
}

func (s *session) answer(probe int64) {
	s.answered = probe
	s.report(watch.CaughtUp{})
}

func (s *session) take(delivery *amqp.Delivery) error {
	offset, err := offsetOf(delivery)
	if err != nil || offset < s.next.V {
		return err
	}
	// The broker's own bookkeeping also uses up offsets, so a gap is a loss only below the oldest entry.
	if expected := max(s.next.V, s.arrivalsFrom); offset > expected {
		oldest, err := s.stream.peek("first")
		if err != nil {
			return err
		}
		if missed := min(oldest.Or(optional.Of(offset)).V, offset) - expected; missed > 0 {
			s.report(watch.Missed{Entries: missed})
		}
	}
	s.next.V, s.last = offset+1, landmark{offset, delivery}
	if s.first.entry == nil {
		s.first = s.last
	}
	s.read(delivery, offset)
	return nil
}

func (s *session) read(delivery *amqp.Delivery, offset int64) {
	arrival, wanted := offset >= s.arrivalsFrom, offset >= s.historyFrom
	records := recordsIn(delivery, s.parts.Relay)
	s.pastMessages = records != nil
	// Where an older release binds the journal again, the same message also comes through the inbox.
	if records == nil && wanted && (!arrival || !s.tap.relayed) {
		s.report(watch.Entry{Letter: s.order.Reading.Read(delivery), Arrival: arrival, Priority: delivery.Priority})
	}
	for _, r := range records {
		switch probe := s.asked.Load(); r.Kind {
		case letterRecord:
			if !s.repeats.repeated(r) && wanted {
				entry := r.entry(s.order.Reading)
				entry.Arrival = arrival
				s.report(entry)
			}
		case probeRecord:
			if probe > s.answered && r.Probe == s.probeName(probe) {
				s.answer(probe)
			}
		default:
			s.report(watch.Missed{})
			if probe > s.answered {
				s.sendProbe() // it may have been lost in the gap
			}
		}
	}
}
