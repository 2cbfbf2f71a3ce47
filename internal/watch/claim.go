package watch

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// How long proven arrivals wait for a witness that is not working, before they count as unknown.
const (
	samplePatience = 45 * time.Second // on top of sample.interval
	feedPatience   = 2 * time.Minute
)

// claim says that by a certain time the floor had proved more arrivals than were counted. A sample or a tap
// gets its chance to see them first, because it also tells their causes.
type claim struct {
	at     time.Time
	proved int64
}

// countsByDepth leaves out streams, whose length includes the broker's own bookkeeping.
func (m *Machine) countsByDepth() bool {
	return m.mode == Continuous && m.isDeadLetterQueue() && m.queue().Type != topology.Stream
}

func (m *Machine) observeFloor() {
	if m.countsByDepth() {
		m.floor.observe(m.now, m.gauge.Depth, m.ledger.total)
		if m.gauge.mayNotCount {
			m.floor.start(m.now, unknown)
		}
		m.openDepthCounter()
		m.renewClaim()
	}
}

func (m *Machine) openDepthCounter() {
	if m.floor.started() {
		m.ledger.open(false)
	}
}

func (m *Machine) renewClaim() {
	if m.claim != nil && m.claim.proved <= m.ledger.total {
		m.claim = nil
	}
	if m.claim == nil && m.floor.proved > m.ledger.total {
		m.claim = &claim{m.now, m.floor.proved}
	}
}

// settleClaim counts what no witness is going to see, and otherwise prompts the witness.
func (m *Machine) settleClaim() {
	if m.renewClaim(); m.claim == nil {
		return
	}
	waited := m.now.Sub(m.claim.at)
	switch f := m.feed; {
	case f.ownsCounting() && waited >= feedPatience:
		// The tap may still deliver them, so as many of its next arrivals are not counted again.
		m.ledger.owed += m.countUnseen(m.claim.proved)
	case f.ownsCounting():
		if waited >= StatisticsLag && f.status.Code == status.OK && f.probe == idle {
			f.probe, f.probed = underWay, m.claim.proved
			m.ask(Probe{})
		}
	case !m.novelty.hasBaseline:
		m.countUnseen(m.floor.proved)
	case waited >= m.about.Rule.Sample.Interval+samplePatience:
		m.dropBaseline(soon)
		m.countUnseen(m.floor.proved)
	}
}

func (m *Machine) countUnseen(proved int64) int64 {
	n := m.ledger.raiseTo(m.now, proved, m.gauge.last.Published > 0)
	m.renewClaim()
	return n
}

// counting names what feeds the counters.
func (m *Machine) counting() Counting {
	following := m.feed.ownsCounting() && m.feed.status.Code == status.OK
	switch code := m.reads.status.Code; {
	case following && m.queue().Type == topology.Stream:
		return ByStream
	case following && m.tapStatus().Code == status.OK:
		return ByTap
	case following:
		return ByPartialTap
	case m.gauge.answer == answered && m.novelty.hasBaseline && (code == status.OK || code == status.Draining):
		return BySample
	case m.gauge.Messages.Known && m.floor.started():
		return ByDepth
	}
	return NotCounting
}
