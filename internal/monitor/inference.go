package monitor

import (
	"context"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// highPriority is the least priority that overtakes others in a quorum queue, from RabbitMQ 4.
	highPriority = 5
	// trimInterval is well above the lag of the depth that decides what to trim.
	trimInterval = time.Minute
)

// distrustTap stops all that the tap holds by now from standing in for the queue, read or not.
func (q *queue) distrustTap(why string) {
	if f := q.feed; f != nil && q.Type != topology.Stream {
		f.distrustsUnread, f.distrust = true, why
	}
}

// weighEntry distrusts the entries up to one that may not line up with the queue.
func (q *queue) weighEntry(entry rabbit.Entry, version topology.Version) {
	f := q.feed
	switch {
	case entry.Priority >= highPriority && q.Type == topology.Quorum && version.Major >= 4:
		f.distrust = "high-priority messages leave the queue out of turn"
	case !entry.Arrival && q.RefusesWhenFull() && q.Type != topology.Stream:
		f.distrust = "the queue may have refused arrivals while it was full"
	default:
		return
	}
	f.trustedFrom = max(f.trustedFrom, f.entries)
}

// trusted is how many of the newest entries line up with the queue.
func (f *feed) trusted() int {
	if f.distrustsUnread {
		return 0
	}
	return max(0, f.entries-f.trustedFrom)
}

// askReady lines the queue's depth up with its tap. With the statistics' older depth, the sample would
// lose as many of its oldest messages as have just arrived.
func (r *run) askReady(ctx context.Context, q *queue) {
	r.mu.Lock()
	f, described := q.feed, q.Queue
	wanted := f != nil && q.Type != topology.Stream && q.sampling.status.Code != status.OK && !q.depth.Down &&
		!f.mayNotCount && time.Since(f.entryAt) < statisticsLag
	r.mu.Unlock()
	if f == nil {
		return
	}
	var ready optional.Value[int64]
	var err error
	if wanted {
		ready, err = r.client.Ready(ctx, described) // on an error the statistics will do
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	f.ready, f.mayNotCount = q.credible(ready), f.mayNotCount || status.Of(err).Code == status.Forbidden
}

// credible drops a count of 0 that the statistics contradict: a quorum queue with no leader gives that too.
func (q *queue) credible(ready optional.Value[int64]) optional.Value[int64] {
	if ready.V == 0 && q.Type == topology.Quorum && q.depth.Messages != optional.Of[int64](0) {
		return optional.Value[int64]{}
	}
	return ready
}

// inferSample makes a sample from a stream's newest entries. For a tap it rests on first in, first out:
// a queue with D ready messages holds its last D arrivals.
func (q *queue) inferSample() {
	f := q.feed
	if f == nil || q.Role != topology.DeadLetter {
		return
	}
	if q.RefusesWhenFull() && q.depth.Full(q.Queue) {
		q.distrustTap("the queue is full, or was, and has refused arrivals")
	}
	wanted := q.rule.Sample.MaxMessages
	if q.Type != topology.Stream {
		wanted = int(f.ready.Or(q.depth.Ready).V) // unacknowledged ones may be settled in any order
	}
	covered := min(wanted, f.window.Len(), f.trusted())
	previous := f.sample
	f.sample, f.withheld = nil, ""
	switch {
	case f.status.Code != status.OK:
		return
	case q.Type == topology.Stream:
	case !f.ready.Or(q.depth.Ready).Known:
		f.withheld = "the queue's depth is unknown"
	case q.tap.gap != status.Status{}:
		f.withheld = "it misses some arrivals"
	case q.Prioritized():
		f.withheld = "a priority queue is not first in, first out"
	case covered == 0 && wanted > 0:
		f.withheld = f.distrust
	}
	if f.withheld != "" {
		q.trimWindow(wanted)
		return
	}

	f.sample = &Sample{Time: time.Now()}
	if previous != nil && f.sampled == covered && f.entriesAtSample == f.entries && f.sampledUnder == q.rule.MaxDeaths {
		f.sample.Distribution = previous.Distribution
	} else {
		f.sample.Distribution = death.Tally(f.window.Newest(covered), q.rule.MaxDeaths, q.exists)
	}
	f.sampled, f.entriesAtSample, f.sampledUnder = covered, f.entries, q.rule.MaxDeaths
	if q.Type != topology.Stream {
		f.sample.Coverage = coverage(covered, int64(wanted)+q.depth.Unacknowledged())
	} else if q.depth.Messages.Known {
		f.sample.Coverage = coverage(covered, q.depth.Messages.V)
	}
	q.trimWindow(wanted)
}

// trimWindow forgets entries that have surely left the queue.
func (q *queue) trimWindow(wanted int) {
	f := q.feed
	if time.Since(f.trimmedAt) >= trimInterval && (q.Type == topology.Stream || q.depth.Messages.Known) {
		f.window.Keep(wanted + int(q.depth.Unacknowledged()) + f.entries - f.entriesAtTrim)
		f.trimmedAt, f.entriesAtTrim = time.Now(), f.entries
	}
}
