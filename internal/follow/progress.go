package follow

import (
	"errors"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// idleTicksPerLook spaces out the looks at a stream's end, or at an inbox, while nothing arrives.
const idleTicksPerLook = 15

// On 3.13 a consumer hangs for good when retention deletes the segment that it was to read next.
var errHung = errors.New("the stream has newer entries, but delivers none")

// progress compares a follower's offset with the end of its stream.
type progress struct {
	next      int64
	lag       optional.Value[int64]
	idleTicks int
}

// announce says once that the history has been read. Only a single look knows its lag by then, since it ends here.
func (f *Follower) announce() {
	if !f.announced && f.next.V >= f.arrivalsFrom {
		f.announced = true
		f.report(Following{optional.Value[int64]{Known: f.order.OneLook}})
	}
}

// Tick comes every few seconds. It says how far behind the follower is, or reports that the caller is first to look
// at the stream's end, for Saw.
func (f *Follower) Tick() (look bool, err error) {
	p := &f.progress
	if f.singly == 0 {
		p.idleTicks++
		if f.next.V != p.next {
			p.next = f.next.V
			p.idleTicks = 0
		}
		if p.idleTicks > 0 && p.lag.V > 0 {
			return false, errHung
		}
		look = !p.lag.Known || p.idleTicks <= 1 || p.idleTicks%idleTicksPerLook == 0
	}
	if !look && f.announced {
		f.report(Following{p.lag})
	}
	return look, nil
}

// Saw takes the offset of the stream's last chunk.
func (f *Follower) Saw(lastChunk optional.Value[int64]) {
	p := &f.progress
	switch {
	case lastChunk.Known:
		p.lag = optional.Of(max(0, lastChunk.V+1-p.next))
	case p.next == 0:
		p.lag = optional.Of[int64](0) // the stream has never had an entry
	default:
		p.lag = optional.Value[int64]{}
	}
	if f.announced {
		f.report(Following{p.lag})
	}
}
