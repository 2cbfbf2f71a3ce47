package rabbit

import (
	"errors"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// progress compares a follower's offset with the end of its stream.
type progress struct {
	next      int64
	lag       optional.Value[int64]
	idleTicks int
	// idleLookEvery spares the broker a look at every tick while nothing arrives.
	idleLookEvery int
}

// The values of idleLookEvery. A relay says when there is something to look for.
const (
	looksOfAStream  = 15
	looksOfAJournal = 300
)

// due is called at each tick, and reports whether to look at the stream's end. expecting means that
// there is a reason to.
func (p *progress) due(next int64, expecting bool) (bool, error) {
	if p.idleTicks++; next != p.next {
		p.next, p.idleTicks = next, 0
	}
	if p.idleTicks > 0 && p.lag.V > 0 {
		// On 3.13 a consumer hangs for good when retention deletes the segment that it was to read next.
		return false, errors.New("the stream has newer entries, but delivers none")
	}
	return expecting || !p.lag.Known || p.idleTicks <= 1 || p.idleTicks%p.idleLookEvery == 0, nil
}

// saw takes the offset of the stream's last chunk.
func (p *progress) saw(lastChunk optional.Value[int64]) {
	switch {
	case lastChunk.Known:
		p.lag = optional.Of(max(0, lastChunk.V+1-p.next))
	case p.next == 0:
		p.lag = optional.Of[int64](0) // the stream has never had an entry
	default:
		p.lag = optional.Value[int64]{}
	}
}
