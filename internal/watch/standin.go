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

// newest makes a sample from the newest records. For a tap it rests on first in, first out: a queue
// with D ready messages holds its last D arrivals.
type newest struct {
	// entries counts all that this follower has recorded, of which the last came at entryAt.
	entries int
	entryAt time.Time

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
		f.trustUnknown = true
		f.doubt = why
	}
}

func (n *newest) learnLag(lag optional.Value[int64]) {
	if n.trustUnknown && lag.Known {
		n.trustedFrom = n.entries + int(lag.V)
		n.trustUnknown = false
	}
}

// trusted is how many of the newest entries line up with the queue.
func (n *newest) trusted() int {
	if n.trustUnknown {
		return 0
	}
	return max(0, n.entries-n.trustedFrom)
}

func (m *Machine) record(entry follow.Entry) {
	// Only an arrival's time is that of the record.
	entry.Cause.Waited = entry.Cause.Waited || !entry.Arrival
	m.records.Add(m.now, entry.Letter)
	m.ask(Recorded{})

	f := m.feed
	// A stream is searched on the broker, so only its sample needs records.
	if history := int(f.order.History); history > 0 && m.records.View().Len() > 2*history {
		m.records.Keep(history)
	}
	f.entries++
	f.entryAt = m.now
	switch q := m.queue(); {
	case q.Type == topology.Quorum && m.about.Topology.Version.OutOfTurn(entry.Priority):
		f.doubt = explain.OutOfTurn
	case entry.Cause.Waited && q.RefusesWhenFull() && q.Type != topology.Stream:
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
		m.reads.status.Code != status.OK && m.now.Sub(m.feed.entryAt) < usualLag
}

// standIn makes the sample anew. counted is the queue's own count of ready messages, if it was asked.
func (m *Machine) standIn(counted optional.Value[int64]) {
	f := m.feed
	q := m.queue()
	if !m.counter.Followed() || !m.isDeadLetterQueue() {
		return
	}
	ready := counted.Or(m.gauge.Ready)
	wanted := m.about.Rule.Sample.MaxMessages
	if q.Type != topology.Stream {
		wanted = int(ready.V) // unacknowledged ones may be settled in any order
	}
	kept := m.records.View()
	now := basis{min(wanted, kept.Unbroken, f.trusted()), f.entries, m.about.Rule.MaxDeaths}
	previous := f.sample
	f.sample = nil
	f.withheld = ""
	f.depth = unknown
	if f.status.Code != status.OK {
		return
	}
	if q.Type != topology.Stream {
		f.withheld = m.whyNoStandIn(ready, now.covered)
		if f.withheld != "" {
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
		f.sample.Distribution = death.Tally(kept.Causes(now.covered), now.maxDeaths, m.about.Topology.Has)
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
