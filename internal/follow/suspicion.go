package follow

// Suspicion outlasts a connection. The broker crashes a connection to which it cannot hand a message, as with
// some that were sent over AMQP 1.0.
type Suspicion struct {
	// suspects is how many messages to take singly, so that the inbox's delivery limit drops such a one alone.
	suspects int64
	// culprit means that one was met, and so is a gap.
	culprit bool
}

// Suspects reports whether messages are to be taken singly, and on a connection that other taps do not need.
func (s *Suspicion) Suspects() bool { return s.suspects > 0 }

// Crashed says that the broker crashed the connection. alone means that nothing else could have caused that.
func (s *Suspicion) Crashed(alone bool) {
	s.suspects = InboxPrefetch
	s.culprit = s.culprit || alone
}

// Cleared says how many suspects have passed, and how many messages wait. The culprit never passes, so the
// first alone may not end the suspicion.
func (s *Suspicion) Cleared(passed, waiting int64) { s.suspects = min(s.suspects-passed, waiting) }
