package explain

import (
	"cmp"
	"fmt"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// Knowledge says in plain words what can be told about a queue's dead letters, and the one step that would tell more.
type Knowledge struct {
	Arrivals   string `json:"arrivals"`
	Causes     string `json:"causes"`
	Exhaustion string `json:"exhaustion"`
	NextStep   string `json:"next_step,omitempty"`
}

// Sight is how much of a queue's arrivals can be seen.
type Sight int

// The sights.
const (
	Blind Sight = iota
	DepthOnly
	Samples
	// TapOfFullQueue sees more than the queue takes, and BypassedTap less.
	TapOfFullQueue
	BypassedTap
	WholeTap
	WholeStream
	StreamWithoutCauses
)

const (
	notKnown   = "unknown"
	everyOne   = "every one is counted"
	ofEveryOne = "known for every arrival"
)

var sights = map[Sight]Knowledge{
	Blind:          {Arrivals: "not counted", Causes: notKnown},
	DepthOnly:      {Arrivals: "a lower bound, from its depth and what consumers take", Causes: notKnown},
	Samples:        {Arrivals: "those that stay until it is next read, and a lower bound of the rest", Causes: "known for those that stay until it is next read"},
	TapOfFullQueue: {Arrivals: "its tap counts all that are sent to it, also those that it refuses", Causes: ofEveryOne},
	BypassedTap:    {Arrivals: "all that pass its tap, and a lower bound of the rest", Causes: "known for those that pass its tap"},
	WholeTap:       {Arrivals: everyOne + ", through its tap", Causes: ofEveryOne},
	WholeStream:    {Arrivals: everyOne, Causes: ofEveryOne},
	StreamWithoutCauses: {Arrivals: everyOne, Causes: notKnown,
		NextStep: "Upgrade the broker to 3.13.3 or later. This release leaves the record of deaths out when a stream is read."},
}

// Outlook is what Knowledge puts into words.
type Outlook struct {
	Sight    Sight
	NextStep string
	// OutOfReach is the value of max_deaths where no message can die that often, and else 0.
	OutOfReach int
}

// Know words an outlook.
func Know(o Outlook) Knowledge {
	k := sights[o.Sight]
	k.Exhaustion, k.NextStep = k.Causes, cmp.Or(k.NextStep, o.NextStep)
	noLoop := fmt.Sprintf("no retry loop leads here that could reach max_deaths (%d)", o.OutOfReach)
	switch {
	case o.OutOfReach == 0:
	case k.Causes == notKnown:
		k.Exhaustion = "unknown, and " + noLoop
	default:
		k.Exhaustion = "only where the application records its attempts: " + noLoop
		if o.Sight != BypassedTap {
			k.NextStep = "If consumers retry by themselves and then reject once, set max_deaths: 1 for this queue."
		}
	}
	return k
}

// StepToSamples is for a deep queue. Raising the budget would do too, but a large sample keeps a queue busy on RabbitMQ 4.3.
const StepToSamples = "Drain it until it is within sample.max_messages and sample.max_bytes."

// StepToTap is for a queue that has no tap. obstacle is zero where it could have one.
func StepToTap(obstacle status.Status, grant TapGrant) string {
	if obstacle.Code == "" || obstacle.Code == status.Pending {
		return "Set tap.enabled. " + TapForbidden(grant).Detail
	}
	return "It cannot have a tap as it is. " + obstacle.Detail + " Then set tap.enabled."
}
