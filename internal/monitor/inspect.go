package monitor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Inspect makes one pass over the watched queues, or over those with the given name. It reads a tap that
// exists, and declares nothing. progress hears of each queue that is done.
func Inspect(ctx context.Context, cfg *config.Config, name string, progress func(done, total int)) (*Snapshot, error) {
	r := New(slog.New(slog.DiscardHandler)).newRun(cfg)
	r.readOnly = true
	defer r.client.Close()
	start := time.Now()
	vhosts, err := r.connect(ctx)
	if err != nil {
		return nil, err
	}
	forEach(ctx, vhosts, func(v *vhost) { r.loadTopology(ctx, v) })
	queues, err := choose(vhosts, name)
	if err != nil {
		return nil, err
	}

	progress(0, len(queues))
	var inspecting errgroup.Group
	inspecting.SetLimit(readSlots)
	done := 0
	for _, q := range queues {
		inspecting.Go(func() error {
			r.inspect(ctx, q)
			r.mu.Lock()
			defer r.mu.Unlock()
			done++
			progress(done, len(queues))
			return ctx.Err()
		})
	}
	if err := inspecting.Wait(); err != nil {
		return nil, err
	}
	r.finish(start, nil)
	snapshot := r.Snapshot()
	if !snapshot.Up {
		return nil, errors.New(snapshot.Failure)
	}
	if name != "" {
		snapshot.Problems = slices.DeleteFunc(snapshot.Problems, func(p topology.Problem) bool {
			return p.Queue != name && !slices.ContainsFunc(snapshot.Queues, func(q Queue) bool { return slices.Contains(q.Sources, p.Queue) })
		})
	}
	return snapshot, nil
}

// choose narrows the vhosts down to the queues to inspect.
func choose(vhosts []*vhost, name string) (queues []*queue, err error) {
	err = errors.New("no vhost matches; check --vhost, vhosts.include and vhosts.exclude")
	anyLoaded := false
	for _, v := range vhosts {
		if v.topology == nil {
			if !anyLoaded {
				err = fmt.Errorf("vhost %s: %w", v.name, v.loadErr)
			}
			continue
		}
		anyLoaded, err = true, nil
		if name != "" {
			v.ordered = nil
			if described := v.topology.Queue(name); described != nil {
				if v.queues[name] == nil {
					v.queues[name] = &queue{Queue: described, vhost: v}
				}
				v.queues[name].watched = true
				v.ordered = []*queue{v.queues[name]}
			}
		}
		v.strayTaps = nil
		queues = append(queues, v.ordered...)
	}
	if err == nil && name != "" && len(queues) == 0 {
		err = fmt.Errorf("there is no queue %q in the vhosts that this user can see; run inspect without a name to list the dead-letter queues", name)
	}
	return queues, err
}

func (r *run) inspect(ctx context.Context, q *queue) {
	r.mu.Lock()
	q.rule.Tap.Enabled = q.Role == topology.DeadLetter && slices.Contains(q.vhost.topology.Taps, topology.TapName(q.Name))
	r.mu.Unlock()
	if !r.pollDepth(ctx, q) || !q.watched || q.Role != topology.DeadLetter {
		return
	}
	if q.Type != topology.Stream {
		r.read(ctx, q)
		r.keepTap(ctx, q)
	}

	r.mu.Lock()
	if q.sampling.status.Code == status.OK {
		q.rule.Tap.Enabled = false // nothing to say about a tap that is not needed
		q.correctDepth(optional.Of(q.sampling.total))
	}
	stream := q.streamToFollow(r.broker.Version())
	r.mu.Unlock()
	if stream != "" {
		r.readHistory(ctx, q, stream)
	}
}

// correctDepth replaces the statistics' count of ready messages, which is some seconds old.
func (q *queue) correctDepth(ready optional.Value[int64]) {
	if !ready.Known {
		return
	}
	var held int64
	if q.depth.Consumers.V > 0 {
		held = q.depth.Unacknowledged()
	}
	q.depth.Messages, q.depth.Ready = optional.Of(ready.V+held), ready
}

func (r *run) readHistory(ctx context.Context, q *queue, stream string) {
	var ready optional.Value[int64]
	if q.Type != topology.Stream {
		ready, _ = r.client.Ready(ctx, q.Queue) // on an error the statistics will do
	}
	r.mu.Lock()
	q.correctDepth(q.credible(ready))
	f := q.newFeed(stream)
	q.feed = f
	r.mu.Unlock()
	ctx, f.stop = context.WithTimeout(ctx, r.config.RabbitMQ.Timeout)
	defer f.stop()
	f.follower.Run(ctx, r.client, q.rule.AttemptsHeader, historySink{sink{r, q, f}})
}

// historySink stops its follower once the history has been read, or cannot be.
type historySink struct{ sink }

func (s historySink) Following(lag optional.Value[int64]) {
	s.sink.Following(lag)
	s.feed.stop()
}

func (s historySink) Interrupted(err error) {
	s.sink.Interrupted(err)
	if status.Of(err).Code != status.Unreadable {
		s.feed.stop()
	}
}
