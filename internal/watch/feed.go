package watch

import (
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// duty is a follower's part in the counting.
type duty int

const (
	// standingBy keeps a partial tap flowing while samples, which see every route, do the counting.
	standingBy duty = iota
	// takingOver counts as soon as the stream has proved readable.
	takingOver
	// counting answers for all arrivals, also those of an interruption.
	counting
)

// feed is the following of a stream: the queue itself, or its tap.
type feed struct {
	order          Follow
	request, probe request
	// probed is the claim that the probe under way will settle.
	probed int64
	duty   duty
	status status.Status
	lag    optional.Value[int64]
	inference
}

func (f *feed) ownsCounting() bool { return f != nil && f.duty == counting }

// chooseStream returns "" where there is nothing to follow.
func (m *Machine) chooseStream() (stream string, counts bool) {
	q, tap := m.queue(), m.tap.state
	switch {
	case q.Type == topology.Stream && m.isDeadLetterQueue():
		// Also while it is gone: only a follower that knew the old stream can count its successor from the start.
		refusal := topology.ScreenStream(m.about.Topology.Version, m.about.Rule.Sample.Consent())
		if refusal == nil {
			return q.Name, true
		}
		m.refuse(refusal)
	case m.wantsTap() && tap != nil && tap.Bound && m.gauge.answer != gone:
		code := m.reads.status.Code
		samplesSeeAll := code == "" || code == status.Draining && m.novelty.hasBaseline || code == status.OK && m.reads.last.end != AtTheBudget
		return q.TapName(), tap.Gap == status.Status{} || q.Role == topology.Delay || !samplesSeeAll
	}
	return "", false
}

// keepFeed starts, resumes or stops the follower. One that changes its duty starts anew, so that it counts
// nothing that was on its way.
func (m *Machine) keepFeed() {
	stream, counts := m.chooseStream()
	if f := m.feed; f != nil && (stream == "" || counts != (f.duty != standingBy)) {
		m.stopFeed()
	}
	if stream == "" {
		return
	}
	if m.feed == nil {
		m.feeds++
		m.feed = &feed{order: Follow{Feed: m.feeds, Stream: stream, ReadOnly: m.mode == OneLook}, status: status.Pending.Status()}
		m.feed.trimmedAt = m.now
		if counts {
			m.feed.duty, m.feed.order.History = takingOver, m.history()
			m.feed.order.Born = m.about.Born && m.feeds == 1 && stream == m.queue().Name
		}
	}
	if f := m.feed; f.request == idle {
		f.request, f.order.Queue, f.order.Reading = underWay, m.queue(), m.about.Rule.Reading(m.queue().Name)
		m.ask(f.order)
	}
}

// history is how many old entries it takes to cover the queue.
func (m *Machine) history() int64 {
	q, history := m.queue(), int64(max(m.about.Rule.Sample.MaxMessages, MaxRecent))
	switch {
	case q.Type == topology.Stream:
	case q.Role == topology.Delay || m.tap.state.StaleHistory:
		return 0
	case m.gauge.Messages.Known:
		history += m.gauge.Messages.V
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
	if m.feed.ownsCounting() {
		m.feed.duty, m.ledger.owed = takingOver, 0
		m.dropBaseline(atOnce)
	}
}

func (e FromFeed) applyTo(m *Machine) {
	if f := m.feed; f != nil && f.order.Feed == e.Feed {
		e.Report.applyToFeed(m, f)
	}
}

func (Starting) applyToFeed(m *Machine, f *feed) {
	if f.duty != standingBy {
		f.duty = counting
		m.dropBaseline(noDemand)
		m.ledger.open(true)
		m.recent.replaceWithHistory = true
		f.window.Keep(0)
	}
}

func (r Backlog) applyToFeed(m *Machine, f *feed) {
	if f.ownsCounting() {
		m.ledger.takeOver(r.Entries)
	}
}

func (r Entry) applyToFeed(m *Machine, f *feed) {
	if !f.ownsCounting() {
		return
	}
	counted := r.Arrival && m.mode == Continuous && m.ledger.followed(m.now, r.Cause)
	if m.isDeadLetterQueue() {
		if r.Arrival && r.Relayed.IsZero() {
			r.Relayed = m.now
		}
		m.recent.makeRoomForEntry(r.Arrival)
		m.remember(r.Letter, r.Relayed, counted)
		m.addToWindow(f, r)
	}
}

func (r Missed) applyToFeed(m *Machine, f *feed) {
	if f.ownsCounting() {
		m.ledger.missed += r.Entries
		f.window.Keep(0)
	}
}

func (r Following) applyToFeed(m *Machine, f *feed) {
	resumed := f.status.Code != status.OK
	f.status, f.lag = status.OK.Status(), r.Lag
	f.learnLag(r.Lag)
	if !resumed {
		return
	}
	m.noteError(StageStream, "", nil)
	if m.mode == OneLook && m.wantsCount() {
		m.gauge.count = underWay
		m.ask(Count{m.queue()})
	}
	m.infer(unknown)
}

func (CaughtUp) applyToFeed(m *Machine, f *feed) {
	if f.probe == idle || !f.ownsCounting() {
		return
	}
	f.probe = idle
	if m.countUnseen(f.probed) > 0 {
		m.tap.missedAt = m.now
		m.weighTap()
		f.distrust("it has missed arrivals")
		m.infer(unknown)
	}
}

func (r Interrupted) applyToFeed(m *Machine, f *feed) {
	f.status, f.lag, f.sample, f.probe = status.Of(r.Err), unknown, nil, idle
	m.tap.recheck = true // it may have been deleted
	if m.queue().Type == topology.Stream {
		m.noteError(StageStream, "Cannot follow a stream", r.Err)
	} else {
		m.noteError(StageStream, "Cannot follow a queue's tap", r.Err)
	}
	if f.status.Code == status.Forbidden {
		m.handBack()
		m.considerRead()
	}
}
