package broker

import (
	"context"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/tap"
)

// handed is the records of one entry, on their way from a relay to the follower of a tap that has no journal.
type handed struct {
	lines []byte
	taken chan struct{}
}

func (h handed) Done() <-chan struct{} { return h.taken }

func (handed) Acked() bool { return true }

// followRelay is position and follow for such a tap.
func (s *session) followRelay() error {
	entries := make(chan handed, tap.MaxUnconfirmed)
	err := s.openRelay()
	if err == nil {
		err = s.countInbox()
	}
	if err != nil {
		return err
	}
	s.relay.handOver = func(lines []byte) confirmation {
		entry := handed{lines, make(chan struct{})}
		entries <- entry
		return entry
	}
	s.sendProbe()
	ticker := time.NewTicker(lagInterval)
	defer ticker.Stop()
	for err = s.startRelay(); err == nil; {
		select {
		case <-s.stream.ctx.Done():
			err = context.Cause(s.stream.ctx)
		case entry := <-entries:
			if s.place.Asked(s.asked.Load()); s.place.Handed(string(entry.lines)) {
				s.sendProbe()
			}
			close(entry.taken)
		case <-ticker.C:
			if s.relayIsStalled() {
				continue
			}
			if s.relay.wrote.Swap(false) || s.waiting > 0 {
				err = s.countInbox()
			}
			if err == nil && s.place.Quiet() {
				s.sendProbe()
			}
		}
	}
	return err
}
