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
	// Inferred is set where some causes cannot be seen.
	Inferred string `json:"inferred,omitempty"`
	NextStep string `json:"next_step,omitempty"`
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
	DepthOnly:      {Arrivals: "a lower bound, from its depth and what consumers take; those that are rejected, or taken over AMQP 1.0 or by a local shovel, can be missed", Causes: notKnown},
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
	// Final says why every arrival is exhausted, if that is so.
	Final     string
	Inference Inference
}

// Know words an outlook.
func Know(o Outlook) Knowledge {
	k := sights[o.Sight]
	k.Exhaustion, k.NextStep = k.Causes, cmp.Or(k.NextStep, o.NextStep)
	if k.Causes != ofEveryOne {
		k.Inferred = o.Inference.String()
	}
	noLoop := fmt.Sprintf("no retry loop leads here that could reach max_deaths (%d)", o.OutOfReach)
	switch {
	case o.Final != "":
		k.Exhaustion = "every arrival, because " + o.Final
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

// StepToSamples is for a deep queue. Raising the limits would do too, but a larger sample hides messages for longer.
const StepToSamples = "Drain it until it is within sample.max_messages and sample.max_bytes."

// StepToTap is for a queue that has no tap. obstacle is zero where it could have one.
func StepToTap(obstacle status.Status, grant TapGrant) string {
	if obstacle.Code == "" || obstacle.Code == status.Pending {
		return "Set tap.enabled. " + TapForbidden(grant).Detail
	}
	return "It cannot have a tap as it is. " + obstacle.Detail + " Then set tap.enabled."
}

// InPlace describes a quorum queue that cannot be tapped, since the default exchange feeds it. Another route would
// mean declaring its source anew.
type InPlace struct {
	VHost, Queue     string
	CanPeek, Before4 bool
	// Limited means that it has a delivery limit, which comes from Origin.
	Limited bool
	Origin  Origin
}

// Step says how to see its messages all the same.
func (p InPlace) Step() string {
	const read = "set sample.unlimited_quorum. The risk is that each read still counts, so a limit that comes later deletes what was read more often than it allows."
	var step string
	if p.CanPeek {
		step = fmt.Sprintf("On a node, this shows the headers of its oldest message and counts no delivery: rabbitmq-queues peek -p %s %s '1' ", shellWord(p.VHost), shellWord(p.Queue))
	}
	switch {
	case !p.Limited:
		return step + "To have the queue read, " + read
	case p.Origin == FromArgument:
		return step + "No policy can lift its x-delivery-limit. To have the queue read, empty it and declare it again without that. Its sources can stay as they are."
	case p.Before4:
		return step + "To have the queue read, take delivery-limit out of its policy and operator policy, and " + read
	case p.Origin == FromPolicy:
		return step + "To have the queue read, make delivery-limit -1 in its policy and operator policy, and " + read
	}
	return step + "To have the queue read, add delivery-limit -1 to its policy, or to a new one if none applies, and " + read
}
