package tap

import (
	"errors"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
)

// RelayPrefetch is how many messages a relay holds at most.
const RelayPrefetch = 128

// MaxUnconfirmed is how many of its publishes can be under way.
const MaxUnconfirmed = 32

const (
	maxBatch = 16
	// weighInterval is how often a busy relay asks how many messages wait.
	weighInterval = time.Second
)

// ErrNotRecorded ends a relay whose journal has refused a record, or was not there to take it.
var ErrNotRecorded = errors.New("the tap's journal did not take a record; it was deleted or unbound, or is unavailable")

// Relay is one run of moving messages from a tap's inbox to its journal, as records. It takes a message off
// the inbox only once the journal has its record, so a run that fails leaves repeats, and loses nothing.
type Relay struct {
	// ID tells it from other runs. Exchange is the one through which it writes, in frames of FrameSize.
	ID        uint32
	Exchange  string
	FrameSize int
	Reading   death.Reading
	Inbox     Capacity
	*Suspicion

	writes []Write
	// unconfirmed has the delivery tag that each publish under way will settle, or 0.
	unconfirmed []uint64
	batch       batch
	overflow    overflow
	weighedAt   time.Time
	// backlog is how many messages waited at the start.
	backlog uint64
}

// Write is a mandatory publish to the relay's exchange.
type Write struct {
	Key   string
	Lines []byte
}

// batch gathers records while the journal is busy with earlier ones. An entry costs the broker far more than a record.
type batch struct {
	lines   []byte
	records int
	// settles is the delivery tag of the last of their messages.
	settles uint64
}

// Start is told how many messages wait, and returns how many to take at a time.
func (r *Relay) Start(now time.Time, waiting int64) (prefetch int) {
	r.weighedAt, r.backlog = now, uint64(waiting)
	// With a TTL, messages may have expired while no relay ran.
	if full := r.overflow.weigh(r.Inbox, waiting); full || r.Inbox.Expiring || r.culprit && !r.Suspects() {
		r.recordGap(full)
	}
	if r.Suspects() {
		return 1
	}
	return RelayPrefetch
}

// Writes returns what is to be published since the last call. Each is to be answered by Confirmed, in turn.
func (r *Relay) Writes() (writes []Write) {
	writes, r.writes = r.writes, nil
	return writes
}

// Busy reports whether to wait for answers before anything else, since one message can lead to several publishes.
func (r *Relay) Busy() bool { return len(r.unconfirmed) > MaxUnconfirmed-8 }

// Probe sends a record through the inbox, behind all that waits there.
func (r *Relay) Probe(name string) {
	r.publish(ToInbox, Record{Kind: Probe, Probe: name}.line(r.FrameSize), 0)
}

// Pass records a delivery of the inbox. It reports whether it is time to Weigh.
func (r *Relay) Pass(m *death.Message, tag uint64, redelivered bool) (weigh bool) {
	if r.culprit {
		r.recordGap(false)
	}
	if own := RecordsIn(m, r.Exchange); own != nil {
		r.write(own[0], tag) // a gap or a probe, which travel alone
	} else {
		record := recordOf(m, r.Reading)
		// A dead letter can come with the flag set, but what an earlier run held comes first.
		record.Relay, record.Again = r.ID, redelivered && tag <= RelayPrefetch
		record.Waited = tag <= r.backlog
		r.write(record, tag)
	}
	if r.overflow.passed(m.Size) {
		r.recordGap(true)
		return false
	}
	return !r.overflow.weighing() && m.Received.Sub(r.weighedAt) >= weighInterval
}

// Weigh is told how many messages wait.
func (r *Relay) Weigh(now time.Time, waiting int64) {
	if r.weighedAt = now; r.overflow.weigh(r.Inbox, waiting) {
		r.recordGap(true)
	}
}

// Confirmed takes the broker's answer to the oldest write. A message that reached no queue is returned, and then confirmed.
// It returns the delivery tag up to which messages may now be taken off the inbox, or 0.
func (r *Relay) Confirmed(acknowledged, returned bool) (tag uint64, err error) {
	if !acknowledged || returned {
		return 0, ErrNotRecorded
	}
	tag, r.unconfirmed = r.unconfirmed[0], r.unconfirmed[1:]
	r.flush()
	return tag, nil
}

func (r *Relay) recordGap(overflow bool) {
	r.culprit = false
	r.write(Record{Kind: Gap, Overflow: overflow}, 0)
}

func (r *Relay) write(record Record, settles uint64) {
	line := record.line(r.FrameSize)
	if len(r.batch.lines)+len(line) > roomIn(r.FrameSize) {
		r.flush()
	}
	r.batch = batch{append(r.batch.lines, line...), r.batch.records + 1, max(r.batch.settles, settles)}
	if r.batch.records == maxBatch || len(r.unconfirmed) == 0 {
		r.flush()
	}
}

func (r *Relay) flush() {
	if r.batch.records > 0 {
		r.publish(ToJournal, r.batch.lines, r.batch.settles)
		r.batch = batch{}
	}
}

func (r *Relay) publish(key string, lines []byte, settles uint64) {
	r.writes, r.unconfirmed = append(r.writes, Write{key, lines}), append(r.unconfirmed, settles)
}
