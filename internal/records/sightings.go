package records

// Sightings tells the messages that are shown again from new ones, by their fingerprints.
// Identical messages are told apart by their number. The zero Sightings is ready.
type Sightings struct {
	// newest has the fingerprints of those that were taken for new, the oldest first.
	newest []uint64
	// expected says how often each may come again.
	expected map[uint64]int
}

// Rewind says that each of the messages so far may be shown once more.
func (s *Sightings) Rewind() {
	s.expected = make(map[uint64]int, len(s.newest))
	for _, fingerprint := range s.newest {
		s.expected[fingerprint]++
	}
}

// Again reports whether a message is one of those that Rewind expects.
func (s *Sightings) Again(fingerprint uint64) bool {
	if s.expected[fingerprint] == 0 {
		return false
	}
	s.expected[fingerprint]--
	return true
}

// Add remembers a new message, and the newest before it up to a limit.
func (s *Sightings) Add(fingerprint uint64, limit int) {
	s.newest = append(s.newest[max(0, len(s.newest)+1-limit):], fingerprint)
}
