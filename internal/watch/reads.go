package watch

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// secondLook is how long a OneLook waits to see whether a queue is still being drained.
const secondLook = 2 * time.Second

// reads is the state of sampling the queue.
type reads struct {
	status        status.Status
	sample        *snapshot.Sample
	request, wake request
	pending       pendingRead
	demand        demand
	last          lastRead
	// dueSince is when the next read became due, and dueAfterQuiet means that the queue had long been unchanged.
	dueSince      time.Time
	dueAfterQuiet bool
}

// pendingRead is what was true when the read under way was asked for.
type pendingRead struct {
	at         time.Time
	statistics Depth
	// void means that it is of a queue that has since been replaced.
	void, routine bool
}

// considerRead asks for a read if one is allowed and due.
func (m *Machine) considerRead() {
	r, q, settings := &m.reads, m.queue(), m.about.Rule.Settings
	if !m.isDeadLetterQueue() || q.Type == topology.Stream || m.gauge.answer == gone || m.outdated {
		return
	}
	if r.request == underWay {
		if r.pending.routine && m.changedSince(r.pending.statistics) {
			r.pending.routine = false
			m.ask(Hurry{})
		}
		return
	}
	refusal := Screen(q, m.about.Topology.Version, settings.Sample.Consent(), m.gauge.Depth)
	if refusal == nil && m.gauge.answer == answered {
		refusal = m.screenPublished()
	}
	if refusal != nil {
		m.refuse(refusal)
		return
	}
	r.last.observe(m.gauge.Depth, r.sample != nil)
	if m.gauge.answer != answered || !m.readIsDue() {
		r.dueSince = time.Time{}
		return
	}
	if r.dueSince.IsZero() {
		r.dueSince = m.now
		r.dueAfterQuiet = m.gauge.changedAt.Sub(m.gauge.changedBefore) > quietSpell
	}
	switch earliest := r.last.at.Add(settings.Sample.Interval); {
	case m.now.Sub(m.gauge.takenAt) < usualLag && !settings.Sample.WithConsumers:
		m.refuse(explain.Status(status.Draining))
	case m.now.Before(earliest) && r.demand != atOnce:
		m.wakeAt(earliest)
	case m.awaitsIdleQueue():
	case m.gauge.repeated:
		Tick{}.applyTo(m) // a consumer or a message may have come since
	default:
		m.askRead()
	}
}

func (m *Machine) askRead() {
	r := &m.reads
	routine := r.demand != atOnce && !m.changedSince(r.last.statistics)
	m.ask(Read{m.queue(), m.about.Rule.Settings, m.gauge.Depth, m.expectedDepth(), routine})
	r.request = underWay
	r.pending = pendingRead{at: m.now, statistics: m.gauge.Depth, routine: routine}
	r.demand = noDemand
	r.dueSince = time.Time{}
}

func (m *Machine) wakeAt(t time.Time) {
	if m.reads.wake == idle {
		m.reads.wake = underWay
		m.ask(WakeAt{t})
	}
}

func (Woken) applyTo(m *Machine) {
	m.reads.wake = idle
	if m.writesWhenIdle() && !m.gauge.Direct {
		m.gauge.repeated = true // only a new poll shows whether it is still idle
	}
	m.considerRead()
}

// expectedDepth is the depth below which the queue is being drained. The statistics show that too late.
func (m *Machine) expectedDepth() optional.Value[int64] {
	r := &m.reads
	switch {
	case m.about.Rule.Sample.WithConsumers:
	case r.status.Code == status.Draining && r.last.drained && m.queue().TTL.Known:
		// Expiry makes it fall too, and by now the statistics would have shown a consumer.
	case r.status.Code == status.Draining && r.last.drained:
		return optional.Of(r.last.ready)
	case r.sample != nil:
		return optional.Of(max(r.last.ready, m.gauge.Messages.V))
	default:
		return m.gauge.Messages
	}
	return unknown
}

func (e ReadEnded) applyTo(m *Machine) {
	r := &m.reads
	r.request = idle
	if r.pending.void {
		return
	}
	secondRefusal := r.last.drained
	r.last = r.last.next(r.pending, e.Pass, status.Is(e.Err, status.Draining))
	switch {
	case e.Gone:
		m.queueIsGone()
		return
	case e.Err != nil:
		m.refuse(e.Err)
	default:
		m.noteError(snapshot.StageSample, notSampled, nil)
		m.recordSample(e.Pass)
		m.countSample(e.Pass)
	}
	if m.mode == OneLook && r.last.drained && !secondRefusal {
		r.demand = atOnce
		m.wakeAt(m.now.Add(secondLook))
	}
	if r.demand == atOnce && r.wake == idle {
		m.considerRead()
	}
	m.keepFeed()
	m.settle()
}

func (m *Machine) refuse(err error) {
	r := &m.reads
	r.status, r.sample = status.Of(err), nil
	code := r.status.Code
	if passing := code.Failure() || code == status.Draining || code == status.Pending || code == status.UnknownSettings || code == status.LowMemory; !passing {
		m.counter.ReadsStop()
	}
	if code == status.Changed {
		m.ask(RefreshTopology{})
	}
	if code.Failure() {
		m.noteError(snapshot.StageSample, notSampled, err)
	}
}

func (m *Machine) recordSample(pass count.Pass) {
	causes := func(yield func(death.Cause) bool) {
		for _, message := range pass.Messages {
			if !yield(message.Cause) {
				return
			}
		}
	}
	m.reads.status = status.Of(nil)
	m.reads.sample = &snapshot.Sample{Time: m.now, Distribution: death.Tally(causes, m.about.Rule.MaxDeaths, m.about.Topology.Has)}
}

func (m *Machine) countSample(pass count.Pass) {
	m.logSample(pass)
	hadBaseline := m.counter.HasBaseline()
	for _, message := range m.counter.Read(m.now, pass) {
		m.remember(message.Letter, time.Time{}, true)
	}
	// A new tap has no history, and a deep queue shows no arrivals.
	nothingElse := len(m.recent.newest) == 0 && (pass.SawAll() || pass.End == count.AtTheBudget && !m.counter.Followed())
	backlog := nothingElse || !hadBaseline && m.counter.HasBaseline() && len(pass.Messages) > 0
	if backlog {
		m.rememberBacklog(pass)
	}
	m.index(pass, backlog)
}
