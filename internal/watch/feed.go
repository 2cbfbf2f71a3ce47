package watch

import (
	"reflect"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/follow"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// feed is the following of a stream: the queue itself, or its tap.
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
	q, checked := m.queue(), m.tap.state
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
		return
	}
	if m.feed == nil {
		m.feeds++
		order := follow.Order{VHost: q.VHost, Stream: stream, ReadOnly: m.mode == OneLook}
		if counts {
			order.History, order.Born = m.history(), m.about.Born && m.feeds == 1 && stream == q.Name
		}
		m.feed = &feed{order: Follow{m.feeds, order}, counts: counts, status: explain.Status(status.Pending), newest: newest{trimmedAt: m.now}}
	}
	f, order := m.feed, m.feed.order
	if order.Reading = m.about.Rule.Reading(q.Name); stream != q.Name {
		order.Tap = optional.Of(m.tap.state.Shape)
	}
	if f.request == idle || !reflect.DeepEqual(order, f.order) {
		f.request, f.order = underWay, order
		m.ask(order)
	}
}

// recalledEntries is how much of a journal is read at the start, for the timeline.
const recalledEntries = 20_000

// history is how many old entries it takes to cover the queue.
func (m *Machine) history() int64 {
	q, history := m.queue(), int64(max(m.about.Rule.Sample.MaxMessages, snapshot.MaxRecent))
	switch {
	case q.Type == topology.Stream:
	case q.Role == topology.Delay || m.tap.state.StaleHistory:
		return 0
	case m.gauge.Messages.Known:
		if history += m.gauge.Messages.V; m.mode == Continuous && !m.recallUntil.IsZero() {
			history = max(history, recalledEntries)
		}
	default:
		return death.MaxWindow
	}
	return min(history, death.MaxWindow)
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
	switch r := e.Report.(type) {
	case follow.Starting:
		if f.counts {
			m.counter.FollowerStarts(m.now)
			m.tap.startedAt = m.now
			m.recent.replaceWithHistory = true
			f.window.Keep(0)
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

// witnessed takes the reports of a follower that counts.
func (m *Machine) witnessed(report follow.Report) {
	switch r := report.(type) {
	case follow.Backlog:
		m.counter.FollowerFinds(r.Entries)
		m.settle()
	case follow.Missed:
		m.counter.FollowerMissed(r.Entries)
		m.feed.window.Keep(0)
	case follow.CaughtUp:
		if m.counter.CaughtUp(m.now) {
			m.tapMissed()
			m.standIn(unknown)
		}
	case follow.Overflowed:
		m.tap.troubledAt = m.now
		m.tap.disagree(m.now, explain.InboxWasFull, passingFlaw)
	case follow.Entry:
		counted := r.Arrival && m.counter.Arrived(m.now, r.Cause)
		if !m.isDeadLetterQueue() {
			return
		}
		if r.Arrival && r.Relayed.IsZero() {
			r.Relayed = m.now
		}
		m.recent.makeRoomForEntry(r.Arrival)
		message := m.message(r.Letter, r.Relayed, counted)
		if m.recent.add(message); !r.Arrival && !r.Cause.PutBack && message.Time.Before(m.recallUntil) {
			m.counter.Recall(m.now, message.Time, death.Origin{Source: message.Source, Reason: message.Reason})
		}
		m.addToWindow(m.feed, r)
	}
}

func (m *Machine) followingAt(lag optional.Value[int64]) {
	f := m.feed
	resumed := f.status.Code != status.OK
	if resumed && f.status.Code != status.Pending {
		m.tap.troubledAt = m.now
	}
	if f.status, f.lag = status.Of(nil), lag; f.counts {
		m.recallUntil = time.Time{}
	}
	if f.learnLag(lag); !resumed {
		return
	}
	if m.noteFeedError(nil); m.mode == OneLook {
		m.askCount()
	}
	m.standIn(unknown)
}

func (m *Machine) interrupted(err error) {
	f := m.feed
	f.status, f.lag, f.sample = status.Of(err), unknown, nil
	m.tap.recheck = true // it may have been deleted
	m.counter.ProbeLost()
	if m.noteFeedError(err); f.status.Code == status.Forbidden || f.status.Code == status.Standby {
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
