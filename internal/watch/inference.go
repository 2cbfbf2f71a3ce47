package watch

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// trimInterval is well above the lag of the depth that decides what to trim.
const trimInterval = time.Minute

// inference makes a sample from a stream's newest entries. For a tap it rests on first in, first out: a queue
// with D ready messages holds its last D arrivals.
type inference struct {
	window death.Window
	// entries counts all that were added to the window.
	entries, entriesAtTrim int
	entryAt, trimmedAt     time.Time

	// trustedFrom is the first entry that is known to line up with the queue. It is unknown until the
	// follower has said how far behind it is. doubt says why the earlier ones are not trusted.
	trustedFrom  int
	trustUnknown bool
	doubt        string

	sample *Sample
	basis  basis
	// depth is the queue's own count, where the sample rests on that.
	depth    optional.Value[int64]
	withheld string
}

// basis is what a sample was made from.
type basis struct{ covered, entries, maxDeaths int }

// distrust stops all that a tap holds by now from standing in for its queue, read or not.
func (f *feed) distrust(why string) {
	if f != nil {
		f.trustUnknown, f.doubt = true, why
	}
}

func (i *inference) learnLag(lag optional.Value[int64]) {
	if i.trustUnknown && lag.Known {
		i.trustedFrom, i.trustUnknown = i.entries+int(lag.V), false
	}
}

// trusted is how many of the newest entries line up with the queue.
func (i *inference) trusted() int {
	if i.trustUnknown {
		return 0
	}
	return max(0, i.entries-i.trustedFrom)
}

func (m *Machine) addToWindow(f *feed, entry Entry) {
	f.window.Add(entry.Cause)
	f.entries, f.entryAt = f.entries+1, m.now
	switch q := m.queue(); {
	case q.Type == topology.Quorum && m.about.Topology.Version.OutOfTurn(entry.Priority):
		f.doubt = "messages with a priority leave the queue out of turn"
	case !entry.Arrival && q.RefusesWhenFull() && q.Type != topology.Stream:
		f.doubt = "the queue may have refused arrivals while it was full"
	default:
		return
	}
	f.trustedFrom = max(f.trustedFrom, f.entries)
}

// inferenceWantsCount is true while entries are too recent for the statistics. With their older depth, the
// sample would lose as many of its oldest messages as have just arrived.
func (m *Machine) inferenceWantsCount() bool {
	return m.feed.ownsCounting() && m.isDeadLetterQueue() && m.queue().Type != topology.Stream &&
		m.reads.status.Code != status.OK && (m.mode == OneLook || m.now.Sub(m.feed.entryAt) < StatisticsLag)
}

// infer makes the sample anew. counted is the queue's own count of ready messages, if it was asked.
func (m *Machine) infer(counted optional.Value[int64]) {
	f, q := m.feed, m.queue()
	if !f.ownsCounting() || !m.isDeadLetterQueue() {
		return
	}
	wanted, ready := m.about.Rule.Sample.MaxMessages, counted.Or(m.gauge.Ready)
	if q.Type != topology.Stream {
		wanted = int(ready.V) // unacknowledged ones may be settled in any order
	}
	if q.Type != topology.Stream && m.mode == OneLook {
		wanted = max(0, wanted-int(f.lag.V)) // the newest wait in the tap's inbox, which a single look leaves alone
	}
	defer m.trimWindow(wanted)
	now := basis{min(wanted, f.window.Len(), f.trusted()), f.entries, m.about.Rule.MaxDeaths}
	previous := f.sample
	f.sample, f.withheld, f.depth = nil, "", unknown
	if f.status.Code != status.OK {
		return
	}
	if q.Type != topology.Stream {
		if f.withheld = m.whyNoInference(ready, now.covered); f.withheld != "" {
			return
		}
		if m.gauge.Unacknowledged == 0 {
			f.depth = counted
		}
	}
	f.sample = &Sample{Time: m.now}
	if previous != nil && f.basis == now {
		f.sample.Distribution = previous.Distribution
	} else {
		f.sample.Distribution = death.Tally(f.window.Newest(now.covered), now.maxDeaths, m.exists)
	}
	f.basis = now
}

func (m *Machine) whyNoInference(ready optional.Value[int64], covered int) string {
	switch {
	case !ready.Known:
		return "the queue's depth is unknown"
	case m.tap.state == nil || m.tap.state.Gap != status.Status{}:
		return "it misses some arrivals"
	case m.queue().Prioritized() || m.gauge.Prioritized:
		return "a queue with priorities is not first in, first out"
	case m.gauge.Delayed > 0:
		return "messages that wait for a delayed retry leave the queue out of turn"
	case covered == 0 && ready.V > 0:
		return m.feed.doubt
	}
	return ""
}

// trimWindow forgets entries that have surely left the queue.
func (m *Machine) trimWindow(wanted int) {
	f := m.feed
	if m.now.Sub(f.trimmedAt) >= trimInterval && (m.queue().Type == topology.Stream || m.gauge.Messages.Known) {
		f.window.Keep(wanted + int(m.gauge.Unacknowledged+m.gauge.Delayed) + f.entries - f.entriesAtTrim)
		f.trimmedAt, f.entriesAtTrim = m.now, f.entries
	}
}
