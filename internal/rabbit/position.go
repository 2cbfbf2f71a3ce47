package rabbit

import (
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// replicaCatchUp is how long a stream may look shorter before it counts as declared anew.
const replicaCatchUp = 10 * time.Second

// ownFaultAfter is how many crashes in a row make the follower of a journal look for the cause in its own entries.
const ownFaultAfter = 3

// landmark is an entry that has been read. The zero landmark is none.
type landmark struct {
	offset int64
	entry  *amqp.Delivery
}

// position settles where to read from, and where the arrivals begin. It starts the relay once all that
// this writes is sure to count as an arrival.
func (s *session) position() error {
	if s.singly > 0 && s.next.Known {
		// A look at the end could run into the entry that crashes the connection.
		s.skipping = true
		if err := s.begin(); err != nil {
			return err
		}
		return s.startRelay()
	}
	allAreArrivals := s.allAreArrivals()
	end, err := s.stream.end(endSearch{
		skipLastChunk: s.singly > 0,
		permitted:     s.begin,
		attached:      s.startRelay,
		empty: func() error {
			s.wasEmpty, s.progress.lag = s.singly == 0, optional.Of[int64](0)
			return s.tick(false)
		},
	})
	switch {
	case err != nil:
		return err
	case s.next.Known:
		return s.resume(end)
	case allAreArrivals:
		end = 0
	}
	s.startAt(end)
	return nil
}

// allAreArrivals reports whether the stream has been watched since before its first entry.
func (s *session) allAreArrivals() bool { return s.wasEmpty || s.order.Born && !s.refused }

func (s *session) startAt(end int64) {
	history := s.order.History
	read := history
	switch {
	case s.singly > 0:
		history, read = 0, 0
	case s.tap.relayed:
		read = max(history, repeatMemory)
	}
	s.place = place{historyFrom: end - history, arrivalsFrom: end, begun: true, pastMessages: end == 0}
	s.next = optional.Of(max(0, end-read))
}

// resume goes on where the last session stopped, unless the stream is another one by now.
func (s *session) resume(end int64) error {
	replaced, err := s.replaced(end)
	switch {
	case err != nil:
		return err
	case replaced:
		end = 0 // all that it holds came after the last entry of the old one
	case end >= s.next.V:
		s.shrunkAt = time.Time{}
		return nil
	case s.shrunkAt.IsZero():
		s.shrunk, s.shrunkAt = end, time.Now()
		fallthrough
	case time.Since(s.shrunkAt) < replicaCatchUp:
		return errors.New("the stream is shorter than before: a replica is catching up, or it was declared anew")
	default:
		end = min(end, s.shrunk)
	}
	s.report(watch.Starting{})
	s.startAt(end)
	return nil
}

// learnFromCrash narrows down which entry the broker cannot hand over, and then skips it.
func (s *session) learnFromCrash(err error) {
	if !brokerCrashed(err) {
		s.crashes = 0
		return
	}
	if s.relay != nil {
		s.suspicion = suspicion{suspects: RelayPrefetch, culprit: s.suspicion.culprit}
	}
	// On a shared connection the cause is mostly another tap's. Only the history of a converted one can hold such an entry.
	if s.crashes++; s.tap.relayed && (s.wasEmpty || s.pastMessages || s.announced || s.crashes < ownFaultAfter) {
		return
	}
	if s.skipping && s.singly > 0 {
		var missed watch.Missed
		if s.next.V >= s.arrivalsFrom && !s.tap.relayed {
			missed.Entries = 1
		}
		if s.next.V < s.arrivalsFrom || !s.tap.relayed {
			s.next.V++
			s.report(missed)
		}
	}
	if !s.next.Known && s.allAreArrivals() {
		s.next = optional.Of[int64](0) // to wait for an arrival instead would pass over all that came
	}
	s.singly = StreamPrefetch
}

// replaced reports whether the stream has another entry where it had a known one.
func (s *session) replaced(end int64) (bool, error) {
	for _, known := range []landmark{s.last, s.first} {
		if known.entry == nil || known.offset > end {
			continue
		}
		found, err := s.stream.entryAt(known.offset)
		if err != nil {
			return false, err
		}
		if found == nil {
			continue
		}
		if offset, _ := offsetOf(found); offset == known.offset {
			return identity(found) != identity(known.entry), nil
		}
	}
	return false, nil
}
