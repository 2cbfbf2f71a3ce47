package follow

import (
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// Report is news from a Follower.
type Report interface{ report() }

// Starting says that earlier entries are void, and that what arrives from now on will be reported.
type Starting struct{}

// Backlog follows Starting. It says how many of the coming arrivals were already waiting in the tap, at most.
type Backlog struct{ Entries int64 }

// Entry is one message of a stream or a tap.
type Entry struct {
	death.Letter
	// Arrival is false for history from before the start.
	Arrival  bool
	Priority uint8
	Size     int64
	// Fingerprint is the one that a sample gives the message.
	Fingerprint uint64
}

// Missed reports a gap in the entries. Entries is 0 where its size is unknown, or where it lies in the history.
type Missed struct{ Entries int64 }

// Overflowed says that the tap's inbox has dropped arrivals. It follows the Missed of that gap.
type Overflowed struct{}

// Following says that the history has been read, and how far behind the follower is. It is repeated.
type Following struct{ Lag optional.Value[int64] }

// CaughtUp answers a probe: all that the tap had taken before it has been reported.
type CaughtUp struct{}

// Interrupted says why the follower is not following. It will try again.
type Interrupted struct{ Err error }

func (Starting) report()    {}
func (Backlog) report()     {}
func (Entry) report()       {}
func (Missed) report()      {}
func (Overflowed) report()  {}
func (Following) report()   {}
func (CaughtUp) report()    {}
func (Interrupted) report() {}
