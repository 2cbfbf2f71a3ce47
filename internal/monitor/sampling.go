package monitor

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// statisticsLag is how long the management API may take to show a change.
	statisticsLag = 15 * time.Second
	// minBackoff is the least wait after a read that harms something when repeated.
	minBackoff = 5 * time.Minute
)

// sampling is the state of reading one queue.
type sampling struct {
	status  status.Status
	sample  *Sample
	reading bool
	triedAt time.Time
	// outdated means that the sample was made under other settings.
	outdated bool

	// What the last read found, and what the statistics said then or once they had caught up.
	total       int64
	whole       bool
	statistics  rabbit.Depth
	caughtUp    bool
	doubleTaken bool // a read has already followed from these same statistics

	// baseline means that the last read saw everything, so the next can tell what is new.
	baseline bool
	known    fingerprints
	// epoch changes when something else has counted arrivals in the meantime.
	epoch int
}

func (r *run) scheduleRead(ctx context.Context, q *queue) {
	s := &q.sampling
	if q.Role != topology.DeadLetter || q.Type == topology.Stream || q.gone || s.reading {
		return
	}
	if refusal := r.client.Screen(q.Queue, q.rule.Settings, q.depth); refusal != nil {
		r.refuse(q, refusal)
		return
	}
	s.observe(q.depth)
	if q.depthErr != nil || !q.readIsDue(time.Now()) {
		return
	}
	s.reading = true
	r.jobs.Go(func() {
		select {
		case r.reads <- struct{}{}:
			r.read(ctx, q)
			<-r.reads
		case <-ctx.Done():
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		s.reading = false
	})
}

// observe takes in figures that the last read already accounts for.
func (s *sampling) observe(depth rabbit.Depth) {
	switch {
	case !depth.Messages.Known || depth.Taken > s.statistics.Taken:
	case s.sample == nil:
		// A queue that could not be read is tried again when it falls from its highest.
		s.statistics.Messages = optional.Of(max(s.statistics.Messages.V, depth.Messages.V))
	case s.total > int64(s.sample.Seen) && depth.Messages.V >= s.total:
		// A deep queue that only grew has the same head, which is now a smaller share of it.
		grown := *s.sample
		grown.Coverage = coverage(grown.Seen, depth.Messages.V)
		s.total, s.statistics, s.sample = depth.Messages.V, depth, &grown
	case depth.Messages.V == s.total && !s.caughtUp:
		s.statistics, s.caughtUp = depth, true
	case depth.Messages.V == s.total && s.statistics.Bytes.V == 0:
		// A new queue's size can reach the statistics after its depth.
		s.statistics.Bytes = depth.Bytes
	}
}

// readIsDue reports whether anything suggests that the head of the queue has changed.
func (q *queue) readIsDue(now time.Time) bool {
	s, depth, settings := &q.sampling, q.depth, q.rule.Sample
	since := now.Sub(s.triedAt)
	shrank := depth.Messages.Known && depth.Messages.V < s.statistics.Messages.V || depth.Taken > s.statistics.Taken
	emptied := depth.Messages == optional.Of[int64](0) && since >= statisticsLag
	switch code := s.status.Code; {
	case since < settings.Interval:
		return false
	case s.outdated:
		return true
	case code == status.MessageTTL:
		return emptied
	case code == status.Unreadable || code == status.TooLarge:
		return shrank || emptied || q.Type == topology.Classic && since >= max(minBackoff, settings.RefreshInterval)
	case code != status.OK || !s.whole && s.total == 0:
		return true
	}

	// Each read of a quorum queue counts against a later delivery limit, so none is made on spec.
	if q.Type == topology.Classic {
		churns := depth.Full(q.Queue) && !q.RefusesWhenFull() // its head gives way to each arrival
		if since >= settings.RefreshInterval || churns {
			return true
		}
	}
	switch {
	case !depth.Messages.Known:
		return q.Type == topology.Classic // nothing else would show a change
	case depth.Taken > s.statistics.Taken:
		return true
	case depth.Messages.V == s.total:
		return depth.Bytes != s.statistics.Bytes && s.statistics.Bytes.Known || depth.Published != s.statistics.Published
	}
	// The statistics differ from what was read. If they have not moved, they may just be late.
	return depth.Messages != s.statistics.Messages || since >= statisticsLag && !s.doubleTaken
}

func (r *run) read(ctx context.Context, q *queue) {
	r.mu.Lock()
	s := &q.sampling
	described, settings, depth, epoch := q.Queue, q.rule.Settings, q.depth, s.epoch
	unwanted := q.retired || ctx.Err() != nil
	r.mu.Unlock()
	if unwanted {
		return
	}
	start := time.Now()
	pass, err := r.client.Sample(ctx, described, settings, depth)

	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && ctx.Err() != nil || q.retired || q.Type != described.Type || q.Role != described.Role {
		return
	}
	s.doubleTaken = depth.Messages == s.statistics.Messages && pass.Total == s.total
	s.triedAt, s.statistics, s.outdated = start, depth, !reflect.DeepEqual(settings, q.rule.Settings)
	switch {
	case errors.Is(err, rabbit.ErrNotFound):
		q.setDepth(rabbit.Depth{}, err)
	case err != nil:
		r.refuse(q, err)
	default:
		r.noteError(q, StageSample, "", nil)
		q.record(pass, start)
		if epoch == s.epoch && (q.feed == nil || !q.feed.ownsCounting) {
			q.countArrivals(pass)
		}
	}
}

func (r *run) refuse(q *queue, err error) {
	s := &q.sampling
	s.status, s.sample = status.Of(err), nil
	if !isFailure(s.status) {
		s.baseline = false // what piles up unwatched is a backlog, not arrivals
	}
	if s.status.Code == status.Changed {
		q.vhost.loadedAt = time.Time{}
	}
	// Nothing is amiss where the user has chosen this, or a tap does the job.
	if s.status.Code != status.Disabled && (isFailure(s.status) || !q.wantsTap()) {
		r.noteError(q, StageSample, "A dead-letter queue is not sampled", err)
	}
}

func (q *queue) record(pass rabbit.Pass, at time.Time) {
	s := &q.sampling
	s.status, s.total, s.whole = status.Of(nil), pass.Total, pass.Whole
	s.caughtUp = s.statistics.Messages == optional.Of(pass.Total)
	causes := func(yield func(death.Cause) bool) {
		for _, message := range pass.Messages {
			if !yield(message.Cause) {
				return
			}
		}
	}
	s.sample = &Sample{Time: at, Distribution: death.Tally(causes, q.rule.MaxDeaths, q.exists)}
	total := pass.Total
	if s.statistics.Consumers.V > 0 {
		total += s.statistics.Unacknowledged()
	}
	if pass.Whole || total > 0 {
		s.sample.Coverage = coverage(len(pass.Messages), total)
	}
}

func coverage(seen int, total int64) optional.Value[float64] {
	if int64(seen) >= total {
		return optional.Of(1.0)
	}
	return optional.Of(float64(seen) / float64(total))
}
