package broker

import (
	"cmp"
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/dlx-exporter/dlx-exporter/internal/follow"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

const (
	// maxScanned is about as many entries as are read in 10 seconds, and more than a full journal has.
	maxScanned  = 300_000
	scansAtOnce = 4
	// scanSilence is how long a delivery may take through the client library.
	scanSilence = 25 * time.Millisecond
)

var errOnlyNewest = errors.New("it is so long that only its newest 300,000 entries were read")

// Scan reads streams of one vhost from their first entry to their last, which leaves no trace. Each order's reports come from one goroutine.
func (c *Client) Scan(ctx context.Context, orders []follow.Order, report func(order int, news follow.Report)) (errs []error) {
	errs = make([]error, len(orders))
	conn, err := c.dialBodiless(ctx, orders[0].VHost)
	if err == nil {
		defer conn.close()
		defer conn.closeOnCancel(ctx)()
	}
	var scans errgroup.Group
	scans.SetLimit(scansAtOnce)
	for i, order := range orders {
		if errs[i] = err; err != nil {
			continue
		}
		scans.Go(func() error {
			s := stream{ctx: ctx, conn: conn, name: order.Stream, timeout: c.config.Timeout, overdue: conn.cut}
			if errs[i] = s.scan(order, func(news follow.Report) { report(i, news) }); errs[i] != nil {
				errs[i] = cmp.Or(context.Cause(ctx), conn.explain(errs[i]))
			}
			return nil
		})
	}
	_ = scans.Wait() // none returns an error
	return errs
}

func (s stream) scan(order follow.Order, report func(follow.Report)) error {
	lastChunk, err := s.peek("last")
	if err != nil || !lastChunk.Known {
		return err
	}
	from, prefetch := max(0, lastChunk.V-maxScanned), copyPrefetch
	if order.Tap.Known {
		prefetch = follow.FullPrefetch
	}
	consumer, err := s.consume(from, prefetch)
	if err != nil {
		return err
	}
	defer s.close(consumer.channel)
	reader, first, offset := follow.Reader(order, report), optional.Value[int64]{}, int64(-1)
	// A stream that is being written has no end, so its last chunk is taken to be no longer than this.
	for offset < lastChunk.V+maxChunk {
		delivery, err := s.next(consumer, offset >= lastChunk.V)
		if delivery == nil {
			if err != nil {
				return err
			}
			break
		}
		entry, err := stored(delivery)
		if err == nil {
			err = consumer.ack(delivery)
		}
		if err != nil {
			return err
		}
		first, offset = first.Or(optional.Of(entry.Offset)), entry.Offset
		reader.Take(entry, first)
	}
	if from > 0 && first.V == from {
		return errOnlyNewest
	}
	return nil
}

// maxChunk is the most entries that the broker writes at once.
const maxChunk = 1 << 13

// next returns nil at the end, which can be only in the last chunk.
func (s stream) next(consumer *streamConsumer, inLastChunk bool) (*amqp.Delivery, error) {
	for silences := 0; silences < 2; silences++ {
		var silence <-chan time.Time
		if inLastChunk {
			silence = time.After(scanSilence)
		}
		select {
		case <-s.ctx.Done():
			return nil, context.Cause(s.ctx)
		case delivery, open := <-consumer.deliveries:
			if !open {
				return nil, errConsumerEnded
			}
			return &delivery, nil
		case <-silence:
			// The broker answers this after all that it has to deliver.
			if err := errors.Join(consumer.flush(), consumer.channel.Qos(consumer.prefetch, 0, false)); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}
