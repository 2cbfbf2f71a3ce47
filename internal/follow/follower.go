// Package follow decides how a stream or a tap's inbox is read, which of its messages are arrivals, and how far behind the reading is.
package follow

import (
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
)

// How many entries the broker may send ahead. It holds them in memory, so large ones get the lower figure.
const (
	FullPrefetch  = 500
	FirstPrefetch = 8
	// largeBody is the size from which FullPrefetch bodies would take 64 MiB.
	largeBody = 128 << 10
	// smallRun is how many smaller ones it takes to go up to FullPrefetch.
	smallRun = 64
)

// Order says what to follow.
type Order struct {
	// Stream names a stream or, where Inbox is known, a tap.
	VHost, Stream string
	Inbox         optional.Value[tap.Capacity]
	// History is how many entries of a stream to read from before the start.
	History int64
	// Born means that the stream was declared while it was watched, so that all it holds are arrivals.
	Born    bool
	Reading death.Reading
	// OneLook means that the reading ends with the history.
	OneLook bool
}

// Stored is an entry of a stream.
type Stored struct {
	Offset int64
	*death.Message
}

// Follower reports each entry of a stream at most once, across connections. On each of them the caller goes through
// Attempt, Permitted, Position, and then Take and Tick until the connection has Ended. The zero Follower has read nothing.
type Follower struct {
	place
	// refused means that it has lost its place for want of permission.
	refused bool
	attempt
}

// attempt is what lasts for one connection.
type attempt struct {
	order    Order
	report   func(Report)
	progress progress
	// smallEntries is how many in a row had no large body.
	smallEntries int
	// announced means that the history has been read, skipping that it began by taking entries singly, and
	// fromEmpty that the stream has been watched since before its first entry.
	announced, skipping, fromEmpty bool
}

// Attempt begins a connection, whose news go to report.
func (f *Follower) Attempt(order Order, report func(Report)) {
	f.attempt = attempt{order: order, report: report, skipping: f.singly > 0 && f.next.Known, fromEmpty: f.sawEmpty(order)}
}

// Permitted says that the stream has proved readable.
func (f *Follower) Permitted() {
	if !f.begun {
		f.begun = true
		f.report(Starting{})
	}
}

// Next is the offset to read from.
func (f *Follower) Next() int64 { return f.next.V }

// Prefetch is how many entries to ask for at a time.
func (f *Follower) Prefetch() int {
	switch {
	case f.singly > 0:
		return 1
	case f.smallEntries >= smallRun:
		return FullPrefetch
	}
	return FirstPrefetch
}

// Skips reports whether arrivals are missing before an offset. Take then needs the stream's oldest one.
func (f *Follower) Skips(offset int64) bool { return offset > max(f.next.V, f.arrivalsFrom) }

// Take reports an entry.
func (f *Follower) Take(entry Stored, oldest optional.Value[int64]) {
	// The broker's own bookkeeping also uses up offsets, so a gap is a loss only below the oldest entry.
	if missed := min(oldest.Or(optional.Of(entry.Offset)).V, entry.Offset) - max(f.next.V, f.arrivalsFrom); missed > 0 {
		f.report(Missed{missed})
	}
	if entry.Offset >= f.next.V {
		f.next.V = entry.Offset + 1
		f.last = entry
		if f.first.Message == nil {
			f.first = entry
		}
		f.report(entryOf(entry.Message, f.order.Reading, entry.Offset >= f.arrivalsFrom))
	}
	f.singly = max(0, f.singly-1)
	f.smallEntries++
	if entry.Size >= largeBody {
		f.smallEntries = 0
	}
	f.announce()
}

func entryOf(m *death.Message, reading death.Reading, arrival bool) Entry {
	return Entry{Letter: reading.Read(m), Arrival: arrival, Priority: m.Priority, Size: m.Size, Fingerprint: m.Fingerprint()}
}
