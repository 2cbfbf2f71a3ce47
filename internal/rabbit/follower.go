package rabbit

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// Sink hears from a Follower, on the goroutine that runs it.
type Sink interface {
	// Starting says that earlier entries are void, and that what arrives from now on will be reported.
	Starting()
	Entry(Entry)
	// Missed reports entries that were gone before they could be read, or could not be parsed.
	Missed(entries int64)
	// Following says that the history has been read, and how far behind the follower is. It is repeated.
	Following(lag optional.Value[int64])
	// Interrupted gives the reason why it is not following. It will try again.
	Interrupted(error)
}

// Entry is one message of a stream.
type Entry struct {
	Cause death.Cause
	// Arrival is false for history from before the start.
	Arrival  bool
	Priority uint8
}

// Follower reads a stream, which leaves no trace on it. It reports each entry at most once, across
// connections and across calls of Run.
type Follower struct {
	VHost, Stream string
	// Queue is the queue whose messages these are: the stream itself, or the queue that it taps.
	Queue string
	// History is how many entries to read from before the start.
	History int64

	next         optional.Value[int64] // offset of the next entry
	arrivalsFrom int64
	wasEmpty     bool
	// shrunk is the end of a stream that is shorter than what has been read from it, since shrunkAt.
	shrunk   int64
	shrunkAt time.Time
	// suspects is the number of entries to take singly, because one of them cannot be parsed.
	suspects int
}

// StreamPrefetch is how many entries the broker may send ahead.
const StreamPrefetch = 500

const (
	lagInterval = 2 * time.Second
	minRetry    = 100 * time.Millisecond
	maxRetry    = 5 * time.Second
	// replicaCatchUp is how long a stream may look shorter before it counts as declared anew.
	replicaCatchUp = 10 * time.Second
)

// Run follows the stream until ctx ends.
func (f *Follower) Run(ctx context.Context, c *Client, attemptsHeader string, sink Sink) {
	for retry := minRetry; ; retry = min(2*retry, maxRetry) {
		before := f.next
		err := f.connect(ctx, c, attemptsHeader, sink)
		if ctx.Err() != nil {
			return
		}
		if status.Of(err).Code == status.Forbidden {
			// Samples take over the counting, so there is no going back to this offset.
			*f = Follower{VHost: f.VHost, Stream: f.Stream, Queue: f.Queue, History: f.History}
		}
		sink.Interrupted(err)
		if f.next != before {
			retry = minRetry
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(retry):
		}
	}
}

func (f *Follower) connect(ctx context.Context, c *Client, attemptsHeader string, sink Sink) error {
	conn, err := c.dial(ctx, f.VHost)
	if err != nil {
		return err
	}
	defer conn.close()
	defer conn.closeOnCancel(ctx)()
	s := stream{conn, f.Stream, c.config.Timeout}

	singly := f.suspects > 0 && f.next.Known
	if !singly {
		err = f.position(s, sink)
	}
	if err == nil {
		err = f.follow(s, singly, attemptsHeader, sink)
	}
	if err = conn.explain(err); status.Of(err).Code == status.Unreadable {
		if singly {
			f.next.V++
			sink.Missed(1)
		}
		f.suspects = StreamPrefetch
	}
	return err
}

// position settles where to read from, and where the arrivals begin.
func (f *Follower) position(s stream, sink Sink) error {
	fresh := !f.next.Known
	if fresh && f.wasEmpty {
		f.next, f.arrivalsFrom = optional.Of[int64](0), 0
		return nil
	}
	end, err := s.end(f.suspects > 0,
		func() {
			if fresh {
				sink.Starting()
			}
		},
		func() {
			f.wasEmpty = f.suspects == 0
			sink.Following(optional.Of[int64](0))
		})
	if err != nil {
		return err
	}
	history := f.History
	if f.suspects > 0 {
		history = 0
	}
	switch {
	case fresh:
	case end >= f.next.V:
		f.shrunkAt = time.Time{}
		return nil
	case f.shrunkAt.IsZero():
		f.shrunk, f.shrunkAt = end, time.Now()
		fallthrough
	case time.Since(f.shrunkAt) < replicaCatchUp:
		return errors.New("the stream is shorter than before: a replica is catching up, or it was declared anew")
	default:
		end, f.shrunkAt = min(end, f.shrunk), time.Time{}
		sink.Starting()
	}
	f.next, f.arrivalsFrom, f.suspects = optional.Of(max(0, end-history)), end, 0
	return nil
}

func (f *Follower) follow(s stream, singly bool, attemptsHeader string, sink Sink) error {
	prefetch := StreamPrefetch
	if singly {
		prefetch = 1
	}
	consumer, err := s.consume(f.next.V, prefetch)
	if err != nil {
		return err
	}
	announced := false
	progress := progress{next: f.next.V}
	ticker := time.NewTicker(lagInterval)
	defer ticker.Stop()
	for {
		if !announced && f.next.V >= f.arrivalsFrom {
			announced = true
			sink.Following(progress.lag)
		}
		select {
		case delivery, open := <-consumer.deliveries:
			if !open {
				return errConsumerEnded
			}
			if err := f.take(s, delivery, singly, attemptsHeader, sink); err != nil {
				return err
			}
			if err := consumer.ack(delivery); err != nil {
				return err
			}
			if singly {
				if f.suspects--; f.suspects == 0 {
					return errors.New("reconnecting to read at full speed again")
				}
			}
		case <-ticker.C:
			if singly {
				continue // a look at the end could run into the entry that cannot be parsed
			}
			if err := progress.check(f.next.V, s.peek); err != nil {
				return err
			}
			if announced {
				sink.Following(progress.lag)
			}
		}
	}
}

func (f *Follower) take(s stream, delivery amqp.Delivery, singly bool, attemptsHeader string, sink Sink) error {
	offset, err := offsetOf(delivery)
	if err != nil || offset < f.next.V {
		return err
	}
	// The broker's own bookkeeping also uses up offsets, so a gap is a loss only below the oldest entry.
	if expected := max(f.next.V, f.arrivalsFrom); offset > expected && !singly {
		oldest, err := s.peek("first")
		if err != nil {
			return err
		}
		if missed := min(oldest.Or(optional.Of(offset)).V, offset) - expected; missed > 0 {
			sink.Missed(missed)
		}
	}
	f.next.V = offset + 1
	sink.Entry(Entry{
		Cause:    death.Explain(delivery.Headers, f.Queue, attemptsHeader),
		Arrival:  offset >= f.arrivalsFrom,
		Priority: delivery.Priority,
	})
	return nil
}
