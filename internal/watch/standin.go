package watch

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/follow"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// trimInterval is well above the lag of the depth that decides what to trim.
const trimInterval = time.Minute

// newest makes a sample from a stream's newest entries. For a tap it rests on first in, first out: a queue
// with D ready messages holds its last D arrivals.
type newest struct {
	window death.Window
	// entries counts all that were added to the window.
	entries, entriesAtTrim int
	entryAt, trimmedAt     time.Time

	// trustedFrom is the first entry that is known to line up with the queue. It is unknown until the
	// follower has said how far behind it is. doubt says why the earlier ones are not trusted.
	trustedFrom  int
	trustUnknown bool
	doubt        explain.Doubt

	sample *snapshot.Sample
	basis  basis
	// depth is the queue's own count, where the sample rests on that.
	depth    optional.Value[int64]
	withheld explain.Doubt
}

// basis is what a sample was made from.
type basis struct{ covered, entries, maxDeaths int }

// distrust stops all that a tap holds by now from standing in for its queue, read or not.
func (f *feed) distrust(why explain.Doubt) {
	if f != nil {
		f.trustUnknown, f.doubt = true, why
	}
}

func (n *newest) learnLag(lag optional.Value[int64]) {
	if n.trustUnknown && lag.Known {
		n.trustedFrom, n.trustUnknown = n.entries+int(lag.V), false
	}
}

// trusted is how many of the newest entries line up with the queue.
func (n *newest) trusted() int {
	if n.trustUnknown {
		return 0
	}
	return max(0, n.entries-n.trustedFrom)
}

func (m *Machine) addToWindow(f *feed, entry follow.Entry) {
	f.window.Add(entry.Cause)
	f.entries, f.entryAt = f.entries+1, m.now
	switch q := m.queue(); {
	case q.Type == topology.Quorum && m.about.Topology.Version.OutOfTurn(entry.Priority):
		f.doubt = explain.OutOfTurn
	case !entry.Arrival && q.RefusesWhenFull() && q.Type != topology.Stream:
		f.doubt = explain.MayHaveRefused
	default:
		return
	}
	f.trustedFrom = max(f.trustedFrom, f.entries)
}

// standInWantsCount is true while entries are too recent for the statistics. With their older depth, the
// sample would lose as many of its oldest messages as have just arrived.
func (m *Machine) standInWantsCount() bool {
	return m.counter.Followed() && m.isDeadLetterQueue() && m.queue().Type != topology.Stream &&
		m.reads.status.Code != status.OK && (m.mode == OneLook || m.now.Sub(m.feed.entryAt) < usualLag)
}

// standIn makes the sample anew. counted is the queue's own count of ready messages, if it was asked.
func (m *Machine) standIn(counted optional.Value[int64]) {
	f, q := m.feed, m.queue()
	if !m.counter.Followed() || !m.isDeadLetterQueue() {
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
		if f.withheld = m.whyNoStandIn(ready, now.covered); f.withheld != "" {
			return
		}
		if m.gauge.Unacknowledged == 0 {
			f.depth = counted
		}
	}
	f.sample = &snapshot.Sample{Time: m.now}
	if previous != nil && f.basis == now {
		f.sample.Distribution = previous.Distribution
	} else {
		f.sample.Distribution = death.Tally(f.window.Newest(now.covered), now.maxDeaths, m.about.Topology.Has)
	}
	f.basis = now
}

func (m *Machine) whyNoStandIn(ready optional.Value[int64], covered int) explain.Doubt {
	switch {
	case !ready.Known:
		return explain.DepthUnknown
	case m.tap.state == nil || m.tap.state.Gap != status.Status{}:
		return explain.MissesArrivals
	case m.queue().Prioritized() || m.gauge.Prioritized:
		return explain.Prioritized
	case m.gauge.Delayed > 0:
		return explain.RetriesDelayed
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
