package follow

import (
	"errors"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// While nothing arrives, only one in so many ticks looks at the stream's end. A relay says when there is something to look for.
const (
	looksOfAStream  = 15
	looksOfAJournal = 300
)

// On 3.13 a consumer hangs for good when retention deletes the segment that it was to read next.
var errHung = errors.New("the stream has newer entries, but delivers none")

// progress compares a follower's offset with the end of its stream.
type progress struct {
	next      int64
	lag       optional.Value[int64]
	idleTicks int
}

// announce says once that the history has been read. Only a single look knows its lag by then: it ends
// here, and has read all but what waits in the inbox.
func (f *Follower) announce() {
	if !f.announced && f.next.V >= f.arrivalsFrom {
		f.announced, f.crashes = true, 0
		f.report(Following{optional.Value[int64]{V: f.waiting, Known: f.order.ReadOnly}})
	}
}

// Waiting takes how many messages the inbox has.
func (f *Follower) Waiting(messages int64) { f.waiting = messages }

// Tick comes every few seconds. It says how far behind the follower is, or reports that the caller is first to look
// at the stream's end and the inbox, for Saw. relayed means that the relay has written since the last one.
func (f *Follower) Tick(relayed bool) (look bool, err error) {
	p, every := &f.progress, looksOfAStream
	if f.order.Relayed() {
		every = looksOfAJournal
	}
	if f.singly == 0 {
		if p.idleTicks++; f.next.V != p.next {
			p.next, p.idleTicks = f.next.V, 0
		}
		if p.idleTicks > 0 && p.lag.V > 0 {
			return false, errHung
		}
		look = relayed || f.Probing() || f.waiting > 0 || !p.lag.Known || p.idleTicks <= 1 || p.idleTicks%every == 0
	}
	if !look && f.announced {
		f.tellLag()
	}
	return look, nil
}

// Saw takes the offset of the stream's last chunk.
func (f *Follower) Saw(lastChunk optional.Value[int64]) {
	switch p := &f.progress; {
	case lastChunk.Known:
		p.lag = optional.Of(max(0, lastChunk.V+1-p.next))
	case p.next == 0:
		p.lag = optional.Of[int64](0) // the stream has never had an entry
	default:
		p.lag = optional.Value[int64]{}
	}
	if f.announced {
		f.tellLag()
	}
}

func (f *Follower) tellLag() {
	lag := f.progress.lag
	if lag.Known {
		lag.V += f.waiting
	}
	f.report(Following{lag})
	if !f.order.Relays() && lag == optional.Of[int64](0) {
		f.answer()
	}
}
