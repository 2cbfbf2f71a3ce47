package watch

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// secondLook is how long a OneLook waits to see whether a queue is still being drained.
const secondLook = 2 * time.Second

// reads is the state of sampling the queue.
type reads struct {
	status        status.Status
	sample        *Sample
	request, wake request
	pending       pendingRead
	demand        demand
	last          lastRead
}

// pendingRead is what was true when the read under way was asked for.
type pendingRead struct {
	at         time.Time
	statistics Depth
	// void means that it is of a queue that has since been replaced. handedOver means that a follower has
	// counted meanwhile.
	void, handedOver bool
}

// considerRead asks for a read if one is allowed and due.
func (m *Machine) considerRead() {
	r, q, settings := &m.reads, m.queue(), m.about.Rule.Settings
	if !m.isDeadLetterQueue() || q.Type == topology.Stream || m.gauge.answer == gone || r.request == underWay {
		return
	}
	if refusal := Screen(q, m.about.Topology.Version, settings.Sample.Consent(), m.gauge.Depth); refusal != nil {
		m.refuse(refusal)
		return
	}
	r.last.observe(m.gauge.Depth, r.sample != nil)
	if m.gauge.answer != answered || !m.readIsDue() {
		return
	}
	switch earliest := r.last.at.Add(settings.Sample.Interval); {
	case m.now.Sub(m.gauge.takenAt) < StatisticsLag && !settings.Sample.WithConsumers:
		m.refuse(status.Draining.Status())
	case m.now.Before(earliest) && r.demand != atOnce:
		m.wakeAt(earliest)
	default:
		m.ask(Read{q, settings, m.gauge.Depth, m.expectedDepth()})
		r.request, r.pending, r.demand = underWay, pendingRead{at: m.now, statistics: m.gauge.Depth}, noDemand
	}
}

func (m *Machine) wakeAt(t time.Time) {
	if m.reads.wake == idle {
		m.reads.wake = underWay
		m.ask(WakeAt{t})
	}
}

func (Woken) applyTo(m *Machine) {
	m.reads.wake = idle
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
		m.noteError(StageSample, "", nil)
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
	m.settleClaim()
}

func (m *Machine) refuse(err error) {
	r := &m.reads
	r.status, r.sample = status.Of(err), nil
	code := r.status.Code
	if passing := code.Failure() || code == status.Draining || code == status.Pending || code == status.UnknownSettings; !passing {
		m.novelty = novelty{} // depth counts what piles up unread
	}
	if code == status.Changed {
		m.ask(RefreshTopology{})
	}
	if code.Failure() {
		m.noteError(StageSample, "A dead-letter queue is not sampled", err)
	}
}

func (m *Machine) recordSample(pass Pass) {
	causes := func(yield func(death.Cause) bool) {
		for _, message := range pass.Messages {
			if !yield(message.Cause) {
				return
			}
		}
	}
	m.reads.status = status.OK.Status()
	m.reads.sample = &Sample{Time: m.now, Distribution: death.Tally(causes, m.about.Rule.MaxDeaths, m.exists)}
}

func (m *Machine) countSample(pass Pass) {
	if m.reads.pending.handedOver || m.feed.ownsCounting() {
		if pass.sawAll() && len(m.recent.list()) == 0 {
			m.rememberBacklog(pass) // a new tap has no history
		}
		return
	}
	hadBaseline := m.novelty.hasBaseline
	for _, message := range m.novelty.learn(pass, 4*m.about.Rule.Sample.MaxMessages) {
		m.ledger.sampled(m.now, message.Cause)
		m.remember(message.Letter, time.Time{}, true)
	}
	if pass.End == AtTheBudget && len(m.recent.list()) == 0 {
		m.rememberBacklog(pass)
	}
	if !pass.sawAll() {
		return
	}
	m.ledger.open(true)
	switch {
	case !hadBaseline && len(pass.Messages) > 0:
		m.rememberBacklog(pass)
	case hadBaseline && m.claim != nil && !m.reads.pending.at.Before(m.claim.at):
		m.countUnseen(m.claim.proved) // they came and went between two reads
	}
}

// dropBaseline keeps the next read from counting what something else may have counted.
func (m *Machine) dropBaseline(next demand) {
	m.novelty, m.reads.pending.handedOver = novelty{}, true
	m.reads.demand = max(m.reads.demand, next)
}
