package tap

// RepeatMemory is how many letters back a repeat can reach. A relay holds no more than its prefetch.
const RepeatMemory = 2 * RelayPrefetch

// Repeats tells the records that a relay has written for the second time. In doubt it takes a record for one.
type Repeats struct {
	seen []seenRecord
	// oldest is the next place to fill, and doubtful how many of those seen have again set.
	oldest, doubtful int
}

type seenRecord struct {
	fingerprint uint64
	relay       uint32
	again       bool
}

// Repeated reports whether a record repeats an earlier one, and remembers it if not. The first of a pair
// can be the later to arrive, from a relay that was cut off.
func (p *Repeats) Repeated(r Record) bool {
	for i := 0; (r.Again || p.doubtful > 0) && i < len(p.seen); i++ {
		if s := p.seen[i]; s.fingerprint == r.Fingerprint && s.relay != r.Relay && (s.again || r.Again) {
			return true
		}
	}
	if len(p.seen) < RepeatMemory {
		p.seen = append(p.seen, seenRecord{})
	}
	if p.seen[p.oldest].again {
		p.doubtful--
	}
	if r.Again {
		p.doubtful++
	}
	p.seen[p.oldest], p.oldest = seenRecord{r.Fingerprint, r.Relay, r.Again}, (p.oldest+1)%RepeatMemory
	return false
}
