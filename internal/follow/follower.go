// Package follow decides where a stream is read, which of its entries are arrivals, and how far behind the reading is.
package follow

import (
	"fmt"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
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

// Order says which stream to follow.
type Order struct {
	VHost, Stream string
	// Tap is unknown for a dead-letter queue that is itself a stream.
	Tap optional.Value[tap.Shape]
	// History is how many entries to read from before the start.
	History int64
	// Born means that the stream was declared while it was watched, so that all it holds are arrivals.
	Born     bool
	Reading  death.Reading
	ReadOnly bool
}

// Relayed reports whether the stream is a journal with an inbox before it.
func (o Order) Relayed() bool { return o.Tap.V.Relayed }

// Unrecorded reports whether there is no stream, but only an inbox.
func (o Order) Unrecorded() bool { return o.Tap.V.Unrecorded }

// Relays reports whether the follower also runs that tap's relay.
func (o Order) Relays() bool { return o.Relayed() && !o.ReadOnly }

// Stored is an entry of a stream.
type Stored struct {
	Offset int64
	*death.Message
}

// Follower reports each entry of a stream at most once, across connections. On each of them the caller goes through
// Attempt, Permitted, Position, and then Take and Tick until the connection has Ended.
type Follower struct {
	id uint32
	place
	// asked is the number of the last probe, and answered that of the last which got its CaughtUp.
	asked, answered int64
	// refused means that it has lost its place for want of permission.
	refused bool
	attempt
}

// attempt is what lasts for one connection.
type attempt struct {
	order  Order
	report func(Report)
	// records is the exchange through which a tap's records come.
	records  string
	progress progress
	// waiting is how many messages the inbox had at the last look.
	waiting int64
	// quietTicks is how many have passed on a tap with no journal, before this follower's turn has come.
	quietTicks int
	// smallEntries is how many in a row had no large body.
	smallEntries int
	// announced means that the history has been read, skipping that it began by taking entries singly, and
	// fromEmpty that the stream has been watched since before its first entry.
	announced, skipping, fromEmpty bool
}

// New returns a Follower that has read nothing. id tells its probes from those of others.
func New(id uint32) *Follower { return &Follower{id: id} }

// Attempt begins a connection, whose news go to report.
func (f *Follower) Attempt(order Order, report func(Report)) {
	f.attempt = attempt{order: order, report: report, skipping: f.singly > 0 && f.next.Known, fromEmpty: f.sawEmpty(order)}
	if order.Tap.Known {
		f.records = topology.PartsOf(order.Stream).Relay
	}
}

// Permitted says that the stream has proved readable. It reports whether Backlog is to come next.
func (f *Follower) Permitted() (backlog bool) {
	if f.begun {
		return false
	}
	f.report(Starting{})
	f.begun = !f.order.Relays()
	return !f.begun
}

// Backlog takes how many messages wait in the inbox. They are counted after Starting, since until then a sample may see them.
func (f *Follower) Backlog(waiting int64) {
	f.begun = true
	f.report(Backlog{waiting})
}

// Next is the offset to read from.
func (f *Follower) Next() int64 { return f.next.V }

// Prefetch is how many entries to ask for at a time.
func (f *Follower) Prefetch() int {
	switch {
	case f.singly > 0:
		return 1
	case f.order.Relayed() || f.smallEntries >= smallRun:
		return FullPrefetch
	}
	return FirstPrefetch
}

// Skips reports whether arrivals are missing before an offset. Take then needs the stream's oldest one.
func (f *Follower) Skips(offset int64) bool { return offset > max(f.next.V, f.arrivalsFrom) }

// Take reports what an entry holds. It returns whether the probe under way may have been lost, and is to be sent again.
func (f *Follower) Take(entry Stored, oldest optional.Value[int64]) (probeAgain bool) {
	// The broker's own bookkeeping also uses up offsets, so a gap is a loss only below the oldest entry.
	if missed := min(oldest.Or(optional.Of(entry.Offset)).V, entry.Offset) - max(f.next.V, f.arrivalsFrom); missed > 0 {
		f.report(Missed{missed})
	}
	if entry.Offset >= f.next.V {
		f.next.V, f.last = entry.Offset+1, entry
		if f.first.Message == nil {
			f.first = entry
		}
		probeAgain = f.read(entry)
	}
	if f.singly = max(0, f.singly-1); f.order.Relayed() && f.next.V >= f.arrivalsFrom {
		f.singly = 0
	}
	if f.smallEntries++; entry.Size >= largeBody {
		f.smallEntries = 0
	}
	f.announce()
	return probeAgain
}

func (f *Follower) read(entry Stored) (probeAgain bool) {
	arrival, wanted := entry.Offset >= f.arrivalsFrom, entry.Offset >= f.historyFrom
	records := tap.RecordsIn(entry.Message, f.records)
	f.pastMessages = records != nil
	// Where an older release binds the journal again, the same message also comes through the inbox.
	if records == nil && wanted && (!arrival || !f.order.Relayed()) {
		f.report(Entry{Letter: f.order.Reading.Read(entry.Message), Arrival: arrival, Priority: entry.Priority})
	}
	if records != nil && entry.Type == tap.Copied {
		// One that comes after newer records is out of place.
		arrival, wanted = false, wanted && !f.pastCopies
	} else {
		f.pastCopies = true
	}
	return f.readRecords(records, arrival, wanted)
}

func (f *Follower) readRecords(records []tap.Record, arrival, wanted bool) (probeAgain bool) {
	for _, r := range records {
		switch r.Kind {
		case tap.Letter:
			if !f.repeats.Repeated(r) && wanted {
				f.report(Entry{Letter: r.Letter(f.order.Reading), Arrival: arrival, Priority: r.Priority, Relayed: r.Relayed})
			}
		case tap.Probe:
			if r.Probe == f.ProbeName(f.asked) {
				f.answer()
			}
		default:
			if f.report(Missed{}); r.Overflow && arrival {
				f.report(Overflowed{})
			}
			probeAgain = true
		}
	}
	return probeAgain && f.Probing()
}

// Asked takes the number of probes so far.
func (f *Follower) Asked(probes int64) { f.asked = probes }

// Probing reports whether one waits for its CaughtUp.
func (f *Follower) Probing() bool { return f.asked > f.answered }

// ProbeName is what the record of a probe holds. It depends on nothing that changes.
func (f *Follower) ProbeName(number int64) string { return fmt.Sprintf("%x-%d", f.id, number) }

func (f *Follower) answer() {
	if f.Probing() {
		f.answered = f.asked
		f.report(CaughtUp{})
	}
}
