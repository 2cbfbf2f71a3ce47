package watch

import (
	"reflect"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/follow"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/records"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// feed is the following of the queue's tap, or of the stream that it is.
type feed struct {
	order   Follow
	request request
	// counts is false where it only keeps a partial tap flowing, while samples, which see every route, do the counting.
	counts bool
	status status.Status
	lag    optional.Value[int64]
	newest
}

// chooseStream returns "" where there is nothing to follow.
func (m *Machine) chooseStream() (stream string, counts bool) {
	q := m.queue()
	checked := m.tap.state
	switch {
	case q.Type == topology.Stream && m.isDeadLetterQueue():
		// Also while it is gone: only a follower that knew the old stream can count its successor from the start.
		refusal := topology.ScreenStream(m.about.Topology.Version, m.about.Rule.Sample.Consent())
		if refusal == nil {
			return q.Name, true
		}
		m.refuse(refusal)
	case m.wantsTap() && checked != nil && checked.Bound && m.gauge.answer != gone:
		code := m.reads.status.Code
		samplesSeeAll := code == "" || code == status.Draining && m.counter.HasBaseline() || code == status.OK && m.reads.last.end != count.AtTheBudget
		return q.TapName(), checked.Gap == status.Status{} || q.Role == topology.Delay || !samplesSeeAll
	}
	return "", false
}

// keepFeed starts, resumes or stops the follower. One that begins or ceases to count starts anew, so that it counts
// nothing that was on its way.
func (m *Machine) keepFeed() {
	q := m.queue()
	stream, counts := m.chooseStream()
	if m.feed != nil && (stream == "" || counts != m.feed.counts) {
		m.stopFeed()
	}
	if stream == "" {
		if !m.wantsTap() {
			m.records = records.List{}
		}
		return
	}
	if m.feed == nil {
		m.feeds++
		order := follow.Order{VHost: q.VHost, Stream: stream, OneLook: m.mode == OneLook}
		if q.Type == topology.Stream {
			order.History = int64(min(max(m.about.Rule.Sample.MaxMessages, snapshot.MaxRecent), records.Guaranteed))
			order.Born = m.about.Born && m.feeds == 1
		}
		m.feed = &feed{order: Follow{m.feeds, order}, counts: counts, status: explain.Status(status.Pending)}
	}
	f := m.feed
	order := f.order
	order.Reading = m.about.Rule.Reading(q.Name)
	if q.Type != topology.Stream {
		order.Inbox = optional.Of(m.tap.state.Inbox)
	}
	if f.request == idle || !reflect.DeepEqual(order, f.order) {
		f.request = underWay
		f.order = order
		m.ask(order)
	}
}

func (m *Machine) stopFeed() {
	if m.feed == nil {
		return
	}
	m.handBack()
	m.feed = nil
	m.ask(Unfollow{})
}

func (m *Machine) handBack() {
	if m.counter.Followed() {
		m.counter.FollowerStops(m.now)
		m.reads.demand = atOnce
	}
}

func (e FromFeed) applyTo(m *Machine) {
	f := m.feed
	if f == nil || f.order.Feed != e.Feed {
		return
	}
	if entry, isEntry := e.Report.(follow.Entry); isEntry {
		m.tap.passed += tap.Weight(1, entry.Size)
	}
	switch r := e.Report.(type) {
	case follow.Starting:
		if f.counts {
			m.followerStarts()
		}
	case follow.Following:
		m.followingAt(r.Lag)
	case follow.Interrupted:
		m.interrupted(r.Err)
	default:
		if m.counter.Followed() {
			m.witnessed(r)
		}
	}
}

func (m *Machine) followerStarts() {
	m.counter.FollowerStarts(m.now)
	m.tap.startedAt = m.now
	m.logged.Rewind()
	if m.queue().Type == topology.Stream {
		// Its history is read again.
		m.recent.replaceWithHistory = true
		m.records = records.List{}
	}
	m.records.Begin(m.now)
}

// witnessed takes the reports of a follower that counts.
func (m *Machine) witnessed(report follow.Report) {
	switch r := report.(type) {
	case follow.Backlog:
		m.counter.FollowerFinds(r.Entries)
		m.settle()
	case follow.Missed:
		m.counter.FollowerMissed(r.Entries)
		m.records.Gap(m.now)
	case follow.CaughtUp:
		if m.counter.CaughtUp(m.now) {
			m.tapMissed()
			m.standIn(unknown)
		}
	case follow.Overflowed:
		m.tap.troubledAt = m.now
		m.tap.disagree(m.now, explain.InboxWasFull, passingFlaw)
	case follow.Entry:
		m.sawEntry(r)
	}
}

func (m *Machine) sawEntry(entry follow.Entry) {
	counted := entry.Arrival && m.counter.Arrived(m.now, entry.Cause)
	m.logEntry(entry)
	if !m.isDeadLetterQueue() {
		return
	}
	message := m.message(entry.Letter, m.seenAt(entry), counted)
	m.recent.makeRoomForEntry(entry.Arrival)
	m.recent.add(message)
	if !entry.Arrival && !entry.Cause.PutBack && message.Time.Before(m.recallUntil) {
		m.counter.Recall(m.now, message.Time, death.Origin{Source: message.Source, Reason: message.Reason})
	}
	m.record(entry)
}

// seenAt is zero for a stream's history.
func (m *Machine) seenAt(entry follow.Entry) time.Time {
	if entry.Arrival {
		return m.now
	}
	return time.Time{}
}

func (m *Machine) followingAt(lag optional.Value[int64]) {
	f := m.feed
	resumed := f.status.Code != status.OK
	if resumed && f.status.Code != status.Pending {
		m.tap.troubledAt = m.now
	}
	f.status = status.Of(nil)
	f.lag = lag
	if f.counts {
		m.recallUntil = time.Time{}
	}
	f.learnLag(lag)
	if !resumed {
		return
	}
	m.noteFeedError(nil)
	m.standIn(unknown)
}

func (m *Machine) interrupted(err error) {
	f := m.feed
	f.status = status.Of(err)
	f.lag = unknown
	f.sample = nil
	m.tap.recheck = true // it may have been deleted
	m.counter.ProbeLost()
	m.noteFeedError(err)
	if f.status.Code == status.Forbidden || f.status.Code == status.Standby {
		m.handBack()
		m.considerRead()
	}
}

func (m *Machine) noteFeedError(err error) {
	if m.queue().Type == topology.Stream {
		m.noteError(snapshot.StageStream, "Cannot follow a stream", err)
	} else {
		m.noteError(snapshot.StageStream, "Cannot follow a queue's tap", err)
	}
}
