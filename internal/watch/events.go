package watch

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Event is a fact that a Machine is told.
type Event interface{ applyTo(*Machine) }

// Described gives the queue's place in a newly loaded topology. It is a Machine's first event.
type Described struct {
	Topology *topology.VHost
	Queue    *topology.Queue
	Rule     config.Rule
	// Release is the broker's full version.
	Release string
	// Watched is false for a queue that is polled only for problems and pending dead letters.
	Watched bool
	// ZeroSeries is how many counters may be created at zero.
	ZeroSeries int
	// Born means that the queue was declared while its vhost was watched, and so started empty.
	Born bool
}

// Tick says that it is time to poll.
type Tick struct{}

// Woken answers WakeAt.
type Woken struct{}

// ContactLost says that the broker does not answer, so that the figures are stale.
type ContactLost struct{}

// Restarted says that every request under way was cancelled for a new configuration, and will get no answer.
type Restarted struct {
	OtherBroker bool
}

// Polled answers Poll.
type Polled struct {
	Depth Depth
	// Gone means that the broker has no such queue.
	Gone bool
	Err  error
}

// Counted answers Count with the queue's own figures, which have no lag. A quorum queue tells only Ready.
type Counted struct {
	Messages, Ready optional.Value[int64]
	Err             error
}

// ReadEnded answers Read.
type ReadEnded struct {
	Pass Pass
	Gone bool
	Err  error
}

// Pass is the result of one read.
type Pass struct {
	Messages []Sampled
	// Ready is how many messages the read could have had, and Hidden how many more somebody else held.
	Ready, Hidden int64
	// HiddenIsStale means that it comes from the statistics, so that recent arrivals can make it too low.
	HiddenIsStale bool
	End           End
}

// End says why a read stopped.
type End int

// The ends of a read.
const (
	// AtTheEnd means that it saw every ready message.
	AtTheEnd End = iota
	// AtTheBudget means that the queue is deeper than a sample.
	AtTheBudget
	// Disturbed means that somebody else took messages meanwhile, or that the queue's answer is in doubt.
	Disturbed
)

// Sampled is one message of a read.
type Sampled struct {
	death.Letter
	// Fingerprint is the same at each read.
	Fingerprint uint64
}

// TapChecked answers KeepTap.
type TapChecked struct {
	// Bound means that the tap receives at least some arrivals, and Gap says why not all.
	Bound bool
	Gap   status.Status
	// Warning names a risk of a tap that works.
	Warning string
	// Declared means that this check made the tap's stream, and Rebound that it changed what the tap receives.
	Declared, Rebound bool
	// StaleHistory means that the stream's older entries do not line up with the queue's messages.
	StaleHistory bool
	Err          error
}

// FromFeed wraps what a follower reports. Feed is the one that its Follow named.
type FromFeed struct {
	Feed   int
	Report Report
}

// Report is news from a follower.
type Report interface{ applyToFeed(*Machine, *feed) }

// Starting says that earlier entries are void, and that what arrives from now on will be reported.
type Starting struct{}

// Backlog follows Starting. It says how many of the coming arrivals were already waiting in the tap, at most.
type Backlog struct{ Entries int64 }

// Entry is one message of a stream.
type Entry struct {
	death.Letter
	// Arrival is false for history from before the start.
	Arrival  bool
	Priority uint8
	// Relayed is when the tap passed it on, where that is known.
	Relayed time.Time
}

// Missed reports a gap in the entries. Entries is 0 where its size is unknown, or where it lies in the history.
type Missed struct{ Entries int64 }

// Following says that the history has been read, and how far behind the follower is. It is repeated.
type Following struct{ Lag optional.Value[int64] }

// CaughtUp answers Probe: all that the tap had taken by StatisticsLag before the probe has been reported.
type CaughtUp struct{}

// Interrupted says why the follower is not following. It will try again.
type Interrupted struct{ Err error }
