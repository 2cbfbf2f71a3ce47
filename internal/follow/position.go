package follow

import (
	"errors"
	"math"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// replicaCatchUp is how long a stream may look shorter before it counts as declared anew.
const replicaCatchUp = 10 * time.Second

var errShorter = errors.New("the stream is shorter than before: a replica is catching up, or it was declared anew")

// place is how far a Follower has read.
type place struct {
	next         optional.Value[int64] // offset of the next entry
	arrivalsFrom int64
	// first and last are entries that it has read, by which it knows the stream again.
	first, last Stored
	wasEmpty    bool
	// begun means that the start has been reported.
	begun bool
	// singly is how many entries to take one by one, because the broker cannot hand over one of them.
	singly int
	// shrunk is the end of a stream that is shorter than what has been read from it, since shrunkAt.
	shrunk   int64
	shrunkAt time.Time
}

// Search is a way to find the end of a stream.
type Search int

// The searches. All but the first keep clear of an entry that crashes the connection.
const (
	FromLastChunk Search = iota
	FromNextEntry
	// NoSearch goes on from where the last attempt stopped.
	NoSearch
)

// Search says how this attempt is to find the end that Position needs.
func (f *Follower) Search() Search {
	switch {
	case f.skipping:
		return NoSearch
	case f.singly > 0:
		return FromNextEntry
	}
	return FromLastChunk
}

// Empty says that the search has met no entry so far. It is repeated.
func (f *Follower) Empty() {
	f.wasEmpty = f.singly == 0
	f.progress.lag = optional.Of[int64](0)
	f.report(Following{f.progress.lag})
}

func (f *Follower) sawEmpty(order Order) bool { return f.wasEmpty || order.Born && !f.refused }

// Landmarks are the offsets whose entries Position needs, to tell whether the stream is still the same.
func (f *Follower) Landmarks(end int64) (offsets []int64) {
	for _, known := range []Stored{f.last, f.first} {
		if known.Message != nil && known.Offset <= end && !f.skipping {
			offsets = append(offsets, known.Offset)
		}
	}
	return offsets
}

// Position settles where to read from, and where the arrivals begin. found has what the stream gave for the Landmarks.
func (f *Follower) Position(now time.Time, end int64, found []Stored) error {
	switch {
	case f.skipping:
	case !f.next.Known && f.fromEmpty:
		f.startAt(0)
	case !f.next.Known:
		f.startAt(end)
	case f.replaced(found):
		f.report(Starting{})
		f.startAt(0) // all that it holds came after the last entry of the old one
	case end >= f.next.V:
		f.shrunkAt = time.Time{}
	case f.shrunkAt.IsZero():
		f.shrunk = end
		f.shrunkAt = now
		return errShorter
	case now.Sub(f.shrunkAt) < replicaCatchUp:
		return errShorter
	default:
		f.report(Starting{})
		f.startAt(min(end, f.shrunk))
	}
	f.announce()
	return nil
}

// Reader returns a Follower that takes every entry for history.
func Reader(order Order, report func(Report)) *Follower {
	f := &Follower{}
	f.Attempt(order, report)
	f.place = place{next: optional.Of[int64](0), arrivalsFrom: math.MaxInt64, begun: true}
	return f
}

func (f *Follower) startAt(end int64) {
	history := f.order.History
	if f.singly > 0 {
		history = 0
	}
	f.place = place{next: optional.Of(max(0, end-history)), arrivalsFrom: end, begun: true}
}

// replaced reports whether the stream has another entry where it had a known one.
func (f *Follower) replaced(found []Stored) bool {
	for _, entry := range found {
		for _, known := range []Stored{f.last, f.first} {
			if entry.Offset == known.Offset {
				return entry.Fingerprint() != known.Fingerprint() || entry.Type != known.Type
			}
		}
	}
	return false
}

// Ended takes the error that ended an attempt. crashed means that the broker gave up on the connection for no reason
// that it names, as it does at an entry that it cannot hand over. That one is narrowed down, and then skipped.
func (f *Follower) Ended(err error, crashed bool) {
	if status.Is(err, status.Forbidden) {
		f.place = place{} // samples take over the counting, so there is no going back to this offset
		f.refused = true
	}
	if !crashed {
		return
	}
	switch {
	case !f.skipping || f.singly == 0:
	case f.next.V < f.arrivalsFrom:
		f.next.V++
		f.report(Missed{})
	default:
		f.next.V++
		f.report(Missed{1})
	}
	if !f.next.Known && f.sawEmpty(f.order) {
		f.next = optional.Of[int64](0) // to wait for an arrival instead would pass over all that came
	}
	f.singly = FullPrefetch
}
