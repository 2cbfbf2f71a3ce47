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

// feed is the following of a stream: the queue itself, or its tap.
type feed struct {
	follower rabbit.Follower
	// run is the one under which the follower is running. After a reload it carries on under the next.
	run  *run
	stop context.CancelFunc

	status status.Status
	lag    optional.Value[int64]
	// ownsCounting means that the follower answers for all arrivals, also those of an interruption.
	ownsCounting bool

	window death.Window
	// entries counts all that were added to the window; the other two are its earlier values.
	entries, entriesAtTrim, entriesAtSample int
	trimmedAt                               time.Time
	// trustedFrom is the first entry that is known to line up with the queue, and distrust says why.
	trustedFrom int
	distrust    string
	// distrustsUnread means that trustedFrom is open until the follower has said how far behind it is.
	distrustsUnread bool

	// ready is the queue's own count, asked for while entries are too recent for the statistics.
	ready       optional.Value[int64]
	entryAt     time.Time
	mayNotCount bool

	sample *Sample
	// The sample covers this many entries, judged under this max_deaths.
	sampled, sampledUnder int
	withheld              string
}

// streamToFollow returns "" where there is none.
func (q *queue) streamToFollow(version topology.Version) string {
	switch {
	case q.gone:
	case q.Type == topology.Stream && q.Role == topology.DeadLetter:
		refusal := topology.ScreenStream(version, q.rule.Sample.Consent())
		if refusal == nil {
			return q.Name
		}
		q.sampling.status = status.Of(refusal)
	case !q.wantsTap() || !q.tap.bound:
	case q.tap.gap == status.Status{}:
		return topology.TapName(q.Name)
	// Samples see arrivals by every route, so a tap that sees only some is the second choice.
	case q.Role == topology.Delay || q.sampling.status.Code != "" && q.sampling.status.Code != status.OK:
		return topology.TapName(q.Name)
	}
	return ""
}

func (q *queue) newFeed(stream string) *feed {
	history := int64(q.rule.Sample.MaxMessages)
	switch {
	case q.Role == topology.Delay || q.tap.staleHistory:
		history = 0
	case q.Type != topology.Stream && q.depth.Messages.Known:
		history += q.depth.Messages.V
	case q.Type != topology.Stream:
		history = death.MaxWindow
	}
	follower := rabbit.Follower{VHost: q.VHost, Stream: stream, Queue: q.Name, History: min(history, death.MaxWindow)}
	return &feed{follower: follower, status: pending(), trimmedAt: time.Now()}
}

func (r *run) keepFeed(ctx context.Context, q *queue) {
	stream := q.streamToFollow(r.broker.Version())
	if stream == "" {
		q.stopFeed()
		if q.Type == topology.Stream && q.sampling.status.Code != "" {
			r.refuse(q, q.sampling.status)
		}
		return
	}
	if q.feed == nil {
		q.feed = q.newFeed(stream)
	}
	if f := q.feed; f.run != r {
		f.run = r
		ctx, f.stop = context.WithCancel(ctx)
		attemptsHeader := q.rule.AttemptsHeader
		r.jobs.Go(func() { f.follower.Run(ctx, r.client, attemptsHeader, sink{r, q, f}) })
	}
}

func (q *queue) stopFeed() {
	if q.feed != nil {
		q.feed.stop()
		if q.feed.ownsCounting {
			q.handOverCounting()
		}
		q.feed = nil
	}
}

// handOverCounting keeps a read from counting what the follower may have counted.
func (q *queue) handOverCounting() {
	q.sampling.epoch++
	q.sampling.baseline = false
	if q.feed.ownsCounting {
		q.sampling.outdated = true // so that a read sets the new baseline soon
	}
}

// sink applies what a follower reports, unless its feed has been stopped.
type sink struct {
	run   *run
	queue *queue
	feed  *feed
}

func (s sink) apply(change func(*queue, *feed)) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	if s.queue.feed == s.feed {
		change(s.queue, s.feed)
	}
}

func (s sink) Starting() {
	s.apply(func(q *queue, f *feed) {
		q.handOverCounting()
		q.startCounting()
		f.ownsCounting = true
		f.window.Keep(0)
	})
}

func (s sink) Entry(entry rabbit.Entry) {
	s.apply(func(q *queue, f *feed) {
		if entry.Arrival {
			q.count(entry.Cause)
		}
		if q.Role == topology.DeadLetter {
			f.window.Add(entry.Cause)
			f.entries, f.entryAt = f.entries+1, time.Now()
			q.weighEntry(entry, s.run.broker.Version())
		}
	})
}

func (s sink) Missed(entries int64) {
	s.apply(func(q *queue, f *feed) {
		q.missed += entries
		f.window.Keep(0)
	})
}

func (s sink) Following(lag optional.Value[int64]) {
	s.apply(func(q *queue, f *feed) {
		resumed := f.status.Code != status.OK
		f.status, f.lag = status.Of(nil), lag
		if f.distrustsUnread && lag.Known {
			f.trustedFrom, f.distrustsUnread = f.entries+int(lag.V), false
		}
		if resumed {
			s.run.noteError(q, StageStream, "", nil)
			q.inferSample()
		}
	})
}

func (s sink) Interrupted(err error) {
	s.apply(func(q *queue, f *feed) {
		f.status, f.lag, f.sample = status.Of(err), optional.Value[int64]{}, nil
		if f.status.Code == status.Forbidden && f.ownsCounting {
			q.handOverCounting()
			f.ownsCounting = false
		}
		q.tap.verified = false // it may have been deleted
		s.run.noteError(q, StageStream, "Cannot follow "+q.streamNoun(), err)
	})
}

func (q *queue) streamNoun() string {
	if q.Type == topology.Stream {
		return "a stream"
	}
	return "a queue's tap"
}
