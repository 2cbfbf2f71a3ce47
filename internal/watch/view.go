package watch

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const listedSources = 10

// View returns what is known as of the last event, and changes nothing.
func (m *Machine) View() snapshot.Queue { return m.ViewAfter(snapshot.Queue{}) }

// ViewAfter is View with those parts of an earlier one that are still right, so that the collector can keep its work on them.
func (m *Machine) ViewAfter(earlier snapshot.Queue) snapshot.Queue {
	q := m.queue()
	feeders, more := q.Feeders(listedSources)
	view := snapshot.Queue{
		VHost: q.VHost, Name: q.Name, Type: q.Type, Role: q.Role, RoleReason: q.RoleReason, Sources: topology.Names(feeders), MoreSources: more,
		Messages: m.gauge.Messages, Consumers: m.gauge.Consumers, MaxMessages: q.MaxLength,
		TTLSeconds: optional.Value[float64]{V: float64(q.TTL.V) / 1000, Known: q.TTL.Known},
		Queue:      q, MaxDeaths: m.about.Rule.MaxDeaths, Final: m.about.Rule.Final,
	}
	if m.gauge.Messages.Known {
		view.LastDrain = m.gauge.lastDrain
		view.NeverDrained = !m.gauge.drained
		view.DepthAt = m.gauge.answeredAt
	}
	// A queue that drops its head can keep its depth while it does.
	if q.Role == topology.DeadLetter && q.Type != topology.Stream && m.gauge.Messages.V > 0 && !q.TTL.Known && !m.gauge.Full(q) && m.gauge.heldSince.Before(m.gauge.polledAt) {
		view.HeldSince = m.gauge.heldSince
	}
	if q.Role == topology.DeadLetter {
		m.addSample(&view)
		if reflect.DeepEqual(earlier.Sample, view.Sample) {
			view.Sample = earlier.Sample
		}
		view.Recent = slices.Clip(m.recent.newest)
		view.Known = Know(m.situation())
		view.Earlier = m.recent.allEarlier()
		view.Index = m.recent.index
		view.Timeline = m.counter.Timeline()
		view.Records = m.records.View()
		if m.feed != nil && q.Type == topology.Stream {
			view.Stream = q.Name
		}
	}
	if m.wantsTap() && (m.mode == Continuous || m.reads.status.Code != status.OK) {
		view.Tap = m.tapStatus()
	}
	if m.mode == Continuous && (q.Role == topology.DeadLetter || m.wantsTap()) {
		view.Counting = m.method()
		view.Arrivals = m.counter.Totals(earlier.Arrivals)
		view.Arriving, view.LastArrival = m.counter.Arriving(m.now)
	}
	if m.counter.Followed() {
		view.Counting = m.method()
		view.Lag = m.feed.lag
		view.Missed = optional.Of(m.counter.Missed())
	}
	return view
}

// addSample prefers a read of the queue itself to an inference from its tap.
func (m *Machine) addSample(view *snapshot.Queue) {
	f := m.feed
	view.Status = m.samplingStatus()
	switch {
	case m.gauge.answer != answered:
	case m.queue().Type == topology.Stream:
		if f != nil {
			// A stream's length only lags, so what was read is there.
			view.Sample = withCoverage(f.sample, view.Messages, true)
		}
	case view.Status.Code == status.OK:
		view.Messages = m.depthWithRead()
		last := m.reads.last
		view.Sample = withCoverage(m.reads.sample, view.Messages.Or(optional.Of(last.ready+last.hidden)), false)
	case f != nil && f.sample != nil:
		view.Status = explain.Status(status.FromTap)
		view.Messages = f.depth.Or(view.Messages)
		view.Sample = withCoverage(f.sample, view.Messages, true)
	case f != nil && f.withheld != "":
		view.Status = explain.NoStandIn(view.Status, f.withheld)
	}
}

func (m *Machine) samplingStatus() status.Status {
	switch {
	case m.gauge.answer == failed:
		return status.Of(m.gauge.err)
	case m.gauge.answer == gone:
		return explain.Status(status.Unavailable)
	case m.gauge.answer != answered:
		return explain.Status(status.Pending)
	case m.queue().Type == topology.Stream && m.feed != nil:
		return m.feed.status
	}
	return cmp.Or(m.reads.status, explain.Status(status.Pending))
}

// depthWithRead returns what the last read found while the statistics are still on their way there.
func (m *Machine) depthWithRead() optional.Value[int64] {
	last := m.reads.last
	now := m.gauge.Messages
	found := last.ready + last.hidden
	then := last.statistics.Messages.V
	onTheWay := now.Known && !last.caughtUp && min(then, found) <= now.V && now.V <= max(then, found)
	if m.mode == OneLook || onTheWay && m.now.Sub(last.at) < usualLag {
		return optional.Of(found)
	}
	return now
}

// withCoverage relates a sample to the depth that is shown beside it. One with more messages than that is
// out of date, unless it is known to be the newer of the two.
func withCoverage(sample *snapshot.Sample, depth optional.Value[int64], newer bool) *snapshot.Sample {
	if sample == nil || !depth.Known {
		return sample
	}
	related := *sample
	seen := int64(sample.Seen)
	switch {
	case seen < depth.V:
		related.Coverage = optional.Of(float64(seen) / float64(depth.V))
	case seen == depth.V || newer:
		related.Coverage = optional.Of(1.0)
	case depth.V == 0:
		related.Coverage = optional.Of(1.0)
		related.Distribution = death.Distribution{Groups: []death.Group{}}
	}
	return &related
}

func (m *Machine) situation() Situation {
	s := Situation{
		Topology: m.about.Topology, Queue: m.queue(), Rule: m.about.Rule, Broker: m.about.Broker, Counters: m.about.Counters,
		Sampling: m.samplingStatus(), Deep: m.reads.sample != nil && m.reads.last.end == count.AtTheBudget,
	}
	if m.wantsTap() {
		s.Tap = m.tapStatus()
	}
	return s
}
