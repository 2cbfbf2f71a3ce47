package rabbit

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// Follower reads a stream, which leaves no trace on it, and runs the relay of a tap. It reports each entry
// at most once, across connections and across calls of Follow.
type Follower struct {
	id uint32
	// probes has a value while a probe waits to be taken up. asked counts them.
	probes chan struct{}
	asked  atomic.Int64

	// running is held by one call of Follow at a time, which owns the rest.
	running chan struct{}
	place
	// answered is the last probe that got its CaughtUp.
	answered  int64
	suspicion suspicion
	// refused means that it has lost its place for want of permission.
	refused bool
}

// place is how far a Follower has read.
type place struct {
	next                      optional.Value[int64] // offset of the next entry
	historyFrom, arrivalsFrom int64
	// first and last are entries that it has read, by which it knows the stream again.
	first, last landmark
	repeats     repeats
	wasEmpty    bool
	// pastMessages means that the rest of a journal holds only records.
	pastMessages bool
	// begun means that the start has been reported.
	begun bool
	// crashes is how many sessions in a row the broker has crashed. singly is how many entries to take
	// one by one, because it cannot hand over one of them.
	crashes, singly int
	// shrunk is the end of a stream that is shorter than what has been read from it, since shrunkAt.
	shrunk   int64
	shrunkAt time.Time
}

// NewFollower returns a Follower that has read nothing.
func NewFollower() *Follower {
	return &Follower{id: rand.Uint32(), probes: make(chan struct{}, 1), running: make(chan struct{}, 1)}
}

// Probe asks for a watch.CaughtUp. It may be called from any goroutine, and does not wait.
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

func (f *Follower) probeName(number int64) string { return fmt.Sprintf("%x-%d", f.id, number) }

// Follow carries out a watch.Follow until ctx ends.
func (c *Client) Follow(ctx context.Context, f *Follower, order watch.Follow, report func(watch.Report)) {
	select {
	case <-ctx.Done():
		return
	case f.running <- struct{}{}:
		defer func() { <-f.running }()
	}
	pauses := newPauses()
	for {
		before := f.next
		s := session{Follower: f, client: c, order: order, report: report}
		err := s.run(ctx)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, errFullSpeed) {
			continue
		}
		if status.Is(err, status.Forbidden) {
			// Samples take over the counting, so there is no going back to this offset.
			f.place, f.refused = place{}, true
		}
		report(watch.Interrupted{Err: err})
		select {
		case <-ctx.Done():
			return
		case <-time.After(pauses.next(err, f.next != before)):
		}
	}
}
