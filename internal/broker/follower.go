package broker

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/follow"
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
)

// Follower is a follow.Follower, and what else lasts across connections and across calls of Follow.
type Follower struct {
	// probes has a value while a probe waits to be sent. asked counts them.
	probes chan struct{}
	asked  atomic.Int64

	// running is held by one call of Follow at a time, which owns the rest.
	running   chan struct{}
	place     *follow.Follower
	suspicion tap.Suspicion
}

// NewFollower returns a Follower that has read nothing.
func NewFollower() *Follower {
	return &Follower{place: follow.New(rand.Uint32()), probes: make(chan struct{}, 1), running: make(chan struct{}, 1)}
}

// Probe asks for a follow.CaughtUp. It may be called from any goroutine, and does not wait.
func (f *Follower) Probe() {
	f.asked.Add(1)
	f.sendProbe()
}

func (f *Follower) sendProbe() {
	select {
	case f.probes <- struct{}{}:
	default:
	}
}

// Follow reads a stream, which leaves no trace on it, and runs the relay of a tap, until ctx ends.
func (c *Client) Follow(ctx context.Context, f *Follower, order follow.Order, report func(follow.Report)) {
	select {
	case <-ctx.Done():
		return
	case f.running <- struct{}{}:
		defer func() { <-f.running }()
	}
	pauses := newPauses()
	for {
		before := f.place.Next()
		s := session{Follower: f, client: c, order: order, report: report}
		err := s.run(ctx)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, errFullSpeed) {
			continue
		}
		report(follow.Interrupted{Err: err})
		select {
		case <-ctx.Done():
			return
		case <-time.After(pauses.next(err, f.place.Next() != before)):
		}
	}
}
