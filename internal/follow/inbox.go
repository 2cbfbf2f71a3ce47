package follow

import (
	"errors"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/oldtap"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/records"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// InboxPrefetch is how many copies an exporter holds at most.
const InboxPrefetch = 128

// looksBeforeStandby gives the broker time to forget this exporter's own consumer, after a lost connection.
const looksBeforeStandby = 3

// ErrShared ends a consumer that finds another on its inbox. Each would count only a part.
var ErrShared = errors.New("another consumer has joined the tap's inbox")

// Inbox reports each copy in a tap's inbox at most once, across connections. Exporters take turns: one consumes only
// where nobody else does. On each connection the caller goes through Attempt, Occupied until Vacant, Start, and then
// Take and Tick until the connection has Ended.
type Inbox struct {
	Suspicion
	// begun means that the start has been reported, and backlogOwed that the backlog has not.
	begun, backlogOwed bool
	// occupied is how many looks in a row have found another consumer.
	occupied int
	// taken has the last copies. The broker delivers again those whose acknowledgement it did not get.
	taken records.Sightings
	// answered is the number of the last probe that got its CaughtUp.
	answered int64
	consumption
}

// consumption is what lasts for one connection.
type consumption struct {
	order  Order
	parts  topology.TapParts
	report func(Report)
	// backlog is how many copies waited at the start, and waiting how many did at the last look.
	backlog, waiting int64
	// delivered counts the copies so far, and deliveredAtTick those up to the last tick.
	delivered, deliveredAtTick int64
	idleTicks                  int
	overflow                   overflow
	probe                      probe
}

// probe waits for all that the inbox had when it was asked for.
type probe struct {
	number int64
	// delivered is the count at which all that has surely come. foundEmpty means that it will have by the next look.
	delivered  int64
	foundEmpty bool
}

// Attempt begins a connection, whose news go to report.
func (b *Inbox) Attempt(order Order, report func(Report)) {
	b.consumption = consumption{order: order, parts: topology.PartsOf(order.Stream), report: report}
	b.taken.Rewind()
}

// Occupied says that the inbox has another consumer. It reports whether that seems to last.
func (b *Inbox) Occupied() (standby bool) {
	b.occupied++
	if b.occupied < looksBeforeStandby {
		return false
	}
	b.begun = false
	if b.occupied == looksBeforeStandby {
		b.report(Interrupted{explain.Status(status.Standby)})
	}
	return true
}

// Vacant says that it has none. Its copies are to be counted after this, since until then a sample may see them.
func (b *Inbox) Vacant() {
	b.occupied = 0
	if !b.begun {
		b.begun = true
		b.backlogOwed = true
		b.report(Starting{})
	}
}

// Prefetch is how many copies to ask for at a time.
func (b *Inbox) Prefetch() int {
	if b.Suspects() {
		return 1
	}
	return InboxPrefetch
}

// Start says that this exporter is the only consumer, and how many copies were waiting for it.
func (b *Inbox) Start(waiting int64) {
	b.backlog = waiting
	b.waiting = waiting
	if b.backlogOwed {
		b.backlogOwed = false
		b.report(Backlog{waiting})
	}
	full := b.overflow.weigh(b.order.Inbox.V, waiting)
	// With a TTL, copies may have expired while nobody took them.
	if full || b.order.Inbox.V.Expiring || b.culprit && !b.Suspects() {
		b.reportGap(full)
	}
	b.report(Following{optional.Of(waiting)})
}

// Take reports a copy, which may then be acknowledged.
func (b *Inbox) Take(m *death.Message, redelivered bool) {
	b.delivered++
	if b.culprit {
		b.reportGap(false)
	}
	fingerprint := m.Fingerprint()
	// A dead letter can come with the flag set, but what an earlier connection held comes first.
	repeated := redelivered && b.delivered <= InboxPrefetch && b.taken.Again(fingerprint)
	if !repeated && !oldtap.IsRecord(m, b.parts) {
		b.taken.Add(fingerprint, 2*InboxPrefetch)
		entry := entryOf(m, b.order.Reading, true)
		entry.Cause.Waited = b.delivered <= b.backlog
		b.report(entry)
	}
	if b.overflow.passed(m.Size) {
		b.reportGap(true)
	}
}

func (b *Inbox) reportGap(full bool) {
	b.culprit = false
	b.report(Missed{})
	if full {
		b.report(Overflowed{})
	}
}

// Tick comes every few seconds, with the number of probes so far. It says that nothing waits, or reports that
// the caller is first to look at the inbox, for Saw.
func (b *Inbox) Tick(probes int64) (look bool) {
	b.idleTicks++
	if b.delivered != b.deliveredAtTick {
		b.deliveredAtTick = b.delivered
		b.idleTicks = 0
	}
	if probes > b.answered && probes != b.probe.number {
		b.probe = probe{number: probes}
	}
	look = b.probe.number > b.answered || b.waiting > 0 || b.idleTicks%idleTicksPerLook == 0
	if !look {
		b.report(Following{optional.Of[int64](0)})
	}
	return look
}

// Saw takes how many copies are ready in the inbox, and how many consumers it has.
func (b *Inbox) Saw(waiting int64, consumers int) error {
	if consumers > 1 {
		return ErrShared
	}
	b.waiting = waiting
	if !b.overflow.weighing() && b.overflow.weigh(b.order.Inbox.V, waiting) {
		b.reportGap(true)
	}
	b.report(Following{optional.Of(waiting)})

	p := &b.probe
	switch {
	case p.number <= b.answered:
	case p.delivered == 0:
		p.delivered = b.delivered + waiting + InboxPrefetch
	case p.foundEmpty || b.delivered >= p.delivered:
		b.answered = p.number
		b.report(CaughtUp{})
	}
	p.foundEmpty = waiting == 0
	return nil
}

// Ended takes the error that ended an attempt.
func (b *Inbox) Ended(err error) {
	b.occupied = 0
	if status.Is(err, status.Forbidden) {
		b.begun = false // samples take over the counting
	}
}
