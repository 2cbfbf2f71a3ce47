package rabbit

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// Follower reads a stream, which leaves no trace on it. It reports each entry at most once, across
// connections and across calls of Follow.
type Follower struct {
	order  watch.Follow
	report func(watch.Report)
	probes chan struct{}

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
	// replicaCatchUp is how long a stream may look shorter before it counts as declared anew.
	replicaCatchUp = 10 * time.Second
)

// NewFollower returns a Follower that has read nothing.
func NewFollower() *Follower { return &Follower{probes: make(chan struct{}, 1)} }

// Probe asks for a watch.CaughtUp. It may be called from any goroutine, and does not wait.
func (f *Follower) Probe() {
	select {
	case f.probes <- struct{}{}:
	default:
	}
}

// Follow carries out a watch.Follow until ctx ends.
func (c *Client) Follow(ctx context.Context, f *Follower, order watch.Follow, report func(watch.Report)) {
	f.order, f.report = order, report
	pauses := newPauses()
	for {
		before := f.next
		err := f.connect(ctx, c)
		if ctx.Err() != nil {
			return
		}
		if status.Is(err, status.Forbidden) {
			// Samples take over the counting, so there is no going back to this offset.
			f.next, f.wasEmpty, f.shrunkAt, f.suspects = optional.Value[int64]{}, false, time.Time{}, 0
		}
		report(watch.Interrupted{Err: err})
		select {
		case <-ctx.Done():
			return
		case <-time.After(pauses.next(err, f.next != before)):
		}
	}
}

func (f *Follower) connect(ctx context.Context, c *Client) error {
	conn, err := c.dial(ctx, f.order.Queue.VHost)
	if err != nil {
		return err
	}
	defer conn.close()
	defer conn.closeOnCancel(ctx)()
	s := stream{conn, f.order.Stream, c.config.Timeout}

	singly := f.suspects > 0 && f.next.Known
	if !singly {
		err = f.position(s)
	}
	if err == nil {
		err = f.follow(s, singly)
	}
	if err = conn.explain(err); status.Of(err).Code == status.Unreadable {
		if singly {
			f.next.V++
			f.report(watch.Missed{Entries: 1})
		}
		f.suspects = StreamPrefetch
	}
	return err
}

// position settles where to read from, and where the arrivals begin.
func (f *Follower) position(s stream) error {
	fresh := !f.next.Known
	if fresh && f.wasEmpty {
		f.next, f.arrivalsFrom = optional.Of[int64](0), 0
		return nil
	}
	end, err := s.end(f.suspects > 0,
		func() {
			if fresh {
				f.report(watch.Starting{})
			}
		},
		func() {
			f.wasEmpty = f.suspects == 0
			f.report(watch.Following{Lag: optional.Of[int64](0)})
			if len(f.probes) > 0 {
				<-f.probes
				f.report(watch.CaughtUp{})
			}
		})
	if err != nil {
		return err
	}
	history := f.order.History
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
		f.report(watch.Starting{})
	}
	f.next, f.arrivalsFrom, f.suspects = optional.Of(max(0, end-history)), end, 0
	return nil
}

func (f *Follower) follow(s stream, singly bool) error {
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
			f.report(watch.Following{Lag: progress.lag})
		}
		select {
		case delivery, open := <-consumer.deliveries:
			if !open {
				return errConsumerEnded
			}
			if err := f.take(s, delivery, singly); err != nil {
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
				f.report(watch.Following{Lag: progress.lag})
			}
			if len(f.probes) > 0 && progress.lag == optional.Of[int64](0) {
				<-f.probes
				f.report(watch.CaughtUp{})
			}
		}
	}
}

func (f *Follower) take(s stream, delivery amqp.Delivery, singly bool) error {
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
			f.report(watch.Missed{Entries: missed})
		}
	}
	f.next.V = offset + 1
	f.report(watch.Entry{
		Letter:   f.order.Reading.Read(&delivery),
		Arrival:  offset >= f.arrivalsFrom,
		Priority: delivery.Priority,
	})
	return nil
}
