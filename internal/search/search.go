package search

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/follow"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// timeout ends a search, which then says where it did not get to.
const timeout = 25 * time.Second

var errTooSlow = errors.New("the search ran out of time; name one queue")

// Scan reads the streams of one vhost. broker.Client documents it.
type Scan func(ctx context.Context, orders []follow.Order, report func(order int, news follow.Report)) []error

// Result has the newest messages first.
type Result struct {
	Messages []Hit `json:"messages"`
	// More is how many further ones match.
	More     int     `json:"more,omitzero"`
	Searched []Place `json:"searched,omitzero"`
	// Notes name what could not be searched at all.
	Notes []string `json:"notes,omitempty"`
}

// Hit is a message, with the queue that it reached.
type Hit struct {
	VHost string `json:"vhost"`
	Queue string `json:"queue"`
	snapshot.Message
}

// Place says how far one dead-letter queue was searched.
type Place struct {
	VHost string `json:"vhost"`
	Queue string `json:"queue"`
	// Complete means that all which the queue holds was searched, or all that has arrived in the period asked for.
	Complete bool `json:"complete"`
	// From is how far back the search reached.
	From   time.Time `json:"from,omitzero"`
	Detail string    `json:"detail"`
}

// looking is the search of one queue.
type looking struct {
	Query
	queue   snapshot.Queue
	vhost   *topology.VHost
	details bool
	// found has the oldest first, and matches counts them all.
	found   []snapshot.Message
	matches int
	reach   explain.Reach
	from    time.Time
}

// Run searches the dead-letter queues of a snapshot. With a nil scan it goes by memory alone.
func Run(ctx context.Context, s *snapshot.Snapshot, query Query, scan Scan) (result Result) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errTooSlow)
	defer cancel()
	var all []*looking
	streams := map[string][]*looking{}
	for _, q := range s.Queues {
		if !q.Role.Watched() || query.VHost != "" && query.VHost != q.VHost || query.Queue != "" && query.Queue != q.Name || query.Queue == "" && q.Role == topology.Delay {
			continue
		}
		l := &looking{Query: query, queue: q, vhost: s.Topology[q.VHost], details: s.Rules.For(q.VHost, q.Name).Details.Enabled}
		l.reach.NoIDs = query.ID != "" && !l.details
		all = append(all, l)
		if scan != nil && q.Stream != "" && !l.reach.NoIDs {
			streams[q.VHost] = append(streams[q.VHost], l)
		}
	}
	for _, some := range streams {
		inStreams(ctx, s, some, scan)
	}
	result.Messages = []Hit{}
	if query.Narrows() {
		result.Searched = []Place{}
		result.Notes = s.Notes
	}
	for _, l := range all {
		if !l.reach.Scanned || l.reach.Failure != nil && l.matches == 0 {
			l.inMemory()
		}
		for _, m := range slices.Backward(l.found) {
			result.Messages = append(result.Messages, Hit{l.queue.VHost, l.queue.Name, m})
		}
		result.More += l.matches
		if query.Narrows() {
			result.Searched = append(result.Searched, Place{l.queue.VHost, l.queue.Name, l.complete(), l.from, l.reach.String()})
		}
	}
	if len(all) > 1 {
		slices.SortStableFunc(result.Messages, func(a, b Hit) int { return b.Time.Compare(a.Time) })
	}
	result.Messages = result.Messages[:min(len(result.Messages), query.Limit)]
	result.More -= len(result.Messages)
	return result
}

func inStreams(ctx context.Context, s *snapshot.Snapshot, all []*looking, scan Scan) {
	orders := make([]follow.Order, len(all))
	for i, l := range all {
		q := l.queue
		orders[i] = follow.Order{VHost: q.VHost, Stream: q.Stream, Reading: s.Rules.For(q.VHost, q.Name).Reading(q.Name)}
	}
	errs := scan(ctx, orders, func(i int, news follow.Report) {
		if entry, isEntry := news.(follow.Entry); isEntry {
			all[i].take(entry.Letter, time.Time{})
		}
	})
	for i, err := range errs {
		all[i].reach.Scanned = true
		all[i].reach.Failure = err
	}
}

func (l *looking) take(letter death.Letter, seen time.Time) {
	// A replay has put it back, so it has been seen before.
	if !letter.Cause.PutBack || l.matches == 0 {
		l.see(snapshot.MessageOf(letter, seen, l.queue.MaxDeaths, l.vhost))
	}
}

func (l *looking) see(m snapshot.Message) {
	if l.from.IsZero() || !m.Time.IsZero() && m.Time.Before(l.from) {
		l.from = m.Time
	}
	if !l.details {
		m = m.WithoutDetails()
	}
	if l.Matches(m) {
		l.found = append(l.found[max(0, len(l.found)+1-l.Limit):], m)
		l.matches++
	}
}

func (l *looking) inMemory() {
	q := l.queue
	l.reach.Elsewhere = q.Tap.Code == status.Standby
	// A plain list has no use for records that the newest messages include.
	if !q.Records.GapAt.IsZero() && (l.Narrows() || q.Records.Len() > len(q.Recent)) {
		l.inRecords()
	}
	if l.matches == 0 {
		l.inSample() // which may have what came before the tap
	}
}

func (l *looking) inRecords() {
	q := l.queue
	kept := q.Records
	var ids []string
	if l.ID != "" {
		ids = []string{l.ID, l.trace()}
	}
	if !l.reach.Scanned {
		l.from = kept.Began
	}
	for seen, letter := range kept.Letters(ids...) {
		l.take(letter, seen)
	}

	r := &l.reach
	r.Tapped = q.Type != topology.Stream
	r.Forgotten = kept.Began.IsZero()
	r.Gaps = kept.Unbroken < kept.Len()
	r.Bypassed = !q.Counting.Exact()
	r.Behind = q.Lag.V > 0
	coversQueue := q.Messages.Known && int64(kept.Unbroken) >= q.Messages.V
	coversPeriod := !l.Since.Before(kept.GapAt) && !l.Since.Before(l.from)
	r.Backlog = !coversQueue && !coversPeriod
}

func (l *looking) inSample() {
	q := l.queue
	for _, m := range slices.Backward(slices.Concat(q.Recent, q.Earlier)) {
		l.see(m)
	}
	l.inIndex()
	r := &l.reach
	r.Sampled = q.Sample != nil && q.Status.Code == status.OK && q.Type != topology.Stream
	r.Kept = len(q.Recent) > 0
	// The index has only ids, so any other search reaches no further than the list.
	r.Sampled = r.Sampled && (l.ID != "" || q.Sample.Seen <= len(q.Recent))
	r.Partial = !r.Sampled || !q.Messages.Known || int64(q.Sample.Seen) < q.Messages.V
	r.Empty = q.Messages == optional.Of[int64](0)
}

// inIndex adds the messages of the last sample that are not kept whole.
func (l *looking) inIndex() {
	if l.ID == "" || !l.details {
		return
	}
	known := l.matches
	var older []snapshot.Message
	for _, entry := range slices.Backward(l.queue.Index) {
		m, has := entry.Has(l.ID)
		if !has && l.trace() != l.ID {
			m, has = entry.Has(l.trace())
		}
		if !has || !l.Matches(m) {
			continue
		}
		// The newest of them are those that have been found already.
		known--
		if known < 0 {
			older = append(older, m)
			l.matches++
		}
	}
	slices.Reverse(older)
	l.found = append(older, l.found...)
	if sample := l.queue.Sample; sample != nil && !sample.Oldest.IsZero() && !l.reach.Scanned && (l.from.IsZero() || sample.Oldest.Before(l.from)) {
		l.from = sample.Oldest
	}
}

func (l *looking) complete() bool {
	r := l.reach
	switch {
	case r.NoIDs:
		return false
	case r.Scanned:
		return r.Failure == nil
	}
	return r.Tapped && !r.Bypassed && !r.Behind && !r.Backlog || r.Sampled && !r.Partial
}
