package count

import "time"

// balance holds a tap's count against the depth of a queue that nothing leaves. A tap sees what was routed,
// and the queue may not have taken all of that.
type balance struct {
	// base is the depth less the count, at a moment when the tap had passed on all that it had.
	base  int64
	based bool
	// counts are those of the last MaxLag, and settled the newest that is older, which any depth must show by now.
	counts       []countAt
	settled      int64
	depth, taken int64
}

type countAt struct {
	at    time.Time
	total int64
}

// Surplus takes the figures of a poll, and reports whether the follower has counted more than the queue got.
// closed means that no message is known to be able to leave the queue, and level that the follower is not behind.
func (c *Counter) Surplus(now time.Time, figures Figures, closed, level bool) bool {
	b := &c.balance
	if !c.followed || !closed || figures.Depth < b.depth || figures.Taken != b.taken {
		*b = balance{}
	}
	b.depth, b.taken = figures.Depth, figures.Taken
	if !b.based {
		if b.based = c.followed && closed && level && c.floor.started() && !c.claimed() && c.owed == 0; b.based {
			b.base, b.settled = figures.Depth-c.ledger.total, c.ledger.total
		}
		return false
	}
	for len(b.counts) > 0 && figures.AskedAt.Sub(b.counts[0].at) >= MaxLag {
		b.settled, b.counts = b.counts[0].total, b.counts[1:]
	}
	b.counts = append(b.counts, countAt{now, c.ledger.total})
	if figures.Depth >= b.base+b.settled {
		return false
	}
	*b = balance{}
	return true
}
