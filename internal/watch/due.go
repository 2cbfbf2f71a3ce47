package watch

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/schedule"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// minBackoff is the least wait after a read that harms something when repeated.
const minBackoff = 5 * time.Minute

var (
	unknown = optional.Value[int64]{}
	empty   = optional.Of[int64](0)
)

// demand is a reason for a read that the statistics do not show. A read that starts meets it, not one that ends.
type demand int

const (
	noDemand demand = iota
	// soon keeps to sample.interval, and atOnce does not.
	soon
	atOnce
)

// lastRead is what the last attempt found, and what the statistics said then or once they had caught up.
type lastRead struct {
	at            time.Time
	ready, hidden int64
	end           count.End
	// drained means that it was refused, because the queue had fewer messages than expected.
	drained bool

	statistics Depth
	// caughtUp means that the statistics have agreed with it, and repeated that it found what the read
	// before had found, under the same statistics.
	caughtUp, repeated bool
}

func (l lastRead) next(asked pendingRead, pass count.Pass, drained bool) lastRead {
	return lastRead{
		at: asked.at, ready: pass.Ready, hidden: pass.Hidden, end: pass.End, drained: drained, statistics: asked.statistics,
		caughtUp: asked.statistics.Messages == optional.Of(pass.Ready),
		repeated: asked.statistics.Messages == l.statistics.Messages && pass.Ready == l.ready,
	}
}

// observe takes in statistics that the last read already accounts for.
func (l *lastRead) observe(depth Depth, sampled bool) {
	switch {
	case !depth.Messages.Known || depth.Taken > l.statistics.Taken:
	case !sampled:
		// A queue that could not be read is tried again when it falls from its highest.
		l.statistics.Messages = optional.Of(max(l.statistics.Messages.V, depth.Messages.V))
	case l.end == count.AtTheBudget && depth.Messages.V >= l.ready:
		// A deep queue that only grew has the same head.
		l.ready, l.hidden, l.statistics, l.caughtUp = depth.Messages.V, 0, depth, true
	case depth.Messages.V == l.ready && !l.caughtUp:
		l.statistics, l.caughtUp = depth, true
	case depth.Messages.V == l.ready && l.statistics.Bytes.V == 0:
		// A new queue's size can reach the statistics after its depth.
		l.statistics.Bytes = depth.Bytes
	}
}

// readIsDue reports whether anything suggests that the head of the queue has changed, or its turn for a refresh has come.
func (m *Machine) readIsDue() bool {
	q, last, depth, settings := m.queue(), m.reads.last, m.gauge.Depth, m.about.Rule.Sample
	since := m.now.Sub(last.at)
	taken := depth.Taken > last.statistics.Taken
	shrank := depth.Messages.Known && depth.Messages.V < last.statistics.Messages.V || taken
	emptied := depth.Messages == empty && since >= usualLag
	switch code := m.reads.status.Code; {
	case m.reads.demand != noDemand:
		return true
	case code == status.MessageTTL:
		return emptied
	case code == status.Unreadable || code == status.TooLarge:
		return shrank || emptied || q.Type == topology.Classic && since >= max(minBackoff, settings.RefreshInterval)
	case code != status.OK || last.end == count.Disturbed:
		return true
	case m.counter.WantsRead():
		return true
	}

	// Each read of a quorum queue counts against a later delivery limit, so none is made on spec.
	if q.Type == topology.Classic {
		refresh := schedule.Turn(q.VHost+"/"+q.Name, settings.RefreshInterval, last.at)
		returned := last.hidden > 0 && depth.Unacknowledged == 0 && since >= usualLag
		if !m.now.Before(refresh) || m.churns() || returned {
			return true
		}
	}
	switch {
	case !depth.Messages.Known:
		return q.Type == topology.Classic // nothing else would show a change
	case taken:
		return true
	case depth.Messages.V == last.ready && last.hidden == 0:
		return depth.Bytes != last.statistics.Bytes && last.statistics.Bytes.Known || depth.Published != last.statistics.Published
	}
	// The statistics differ from what was read. If they have not moved, they may just be late.
	moved := depth.Messages != last.statistics.Messages || depth.Unacknowledged < last.statistics.Unacknowledged
	return moved || since >= usualLag && !last.repeated
}

// churns reports whether the queue's head gives way to each arrival, which leaves its depth as it is.
func (m *Machine) churns() bool { return m.gauge.Full(m.queue()) && !m.queue().RefusesWhenFull() }

// changedSince reports whether a read may find arrivals that a wait would lose.
func (m *Machine) changedSince(then Depth) bool {
	return then.Messages.Known && m.gauge.differsFrom(then) || m.churns() || m.counter.WantsRead()
}
