package count

// novelty tells new messages from those that an earlier read saw. The redelivered flag cannot: other readers
// set it, and from RabbitMQ 4.3 a dead letter can arrive with it set.
type novelty struct {
	// hasBaseline means that every message in the queue is either in known or has arrived since.
	hasBaseline bool
	// known has a fingerprint once for each of the identical messages.
	known []uint64
}

// learn returns the messages of a pass that are provably new.
func (n *novelty) learn(pass Pass, limit int) (fresh []Sampled) {
	present := make([]uint64, len(pass.Messages))
	copies := make(map[uint64]int, len(n.known))
	for _, fingerprint := range n.known {
		copies[fingerprint]++
	}
	for i, message := range pass.Messages {
		present[i] = message.Fingerprint
		if copies[message.Fingerprint]--; copies[message.Fingerprint] < 0 && n.hasBaseline {
			fresh = append(fresh, message)
			n.known = append(n.known, message.Fingerprint)
		}
	}
	switch {
	case pass.SawAll() && (!pass.HiddenIsStale || len(fresh) == 0):
		n.hasBaseline, n.known = true, present
	case pass.End == AtTheBudget || len(n.known) > limit:
		*n = novelty{} // what lies beyond the sample is counted by depth, and must not count again when it comes into view
	}
	// Otherwise somebody held messages, which stay known for when they come back.
	return fresh
}
