package watch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Knowledge says in plain words what can be told about a queue's dead letters, and the one step that would tell more.
type Knowledge struct {
	Arrivals   string `json:"arrivals"`
	Causes     string `json:"causes"`
	Exhaustion string `json:"exhaustion"`
	NextStep   string `json:"next_step,omitempty"`
}

// Situation is how one dead-letter queue is observed, or would be.
type Situation struct {
	Topology *topology.VHost
	Queue    *topology.Queue
	Rule     config.Rule
	// Release is the broker's full version, where it is known.
	Release  string
	Sampling status.Status
	// Tap is zero where no tap is wanted, or none has been tried.
	Tap status.Status
	// Deep means that the queue holds more than a sample takes.
	Deep bool
}

const (
	notKnown    = "unknown"
	everyOne    = "every one is counted"
	ofEveryOne  = "known for every arrival"
	atLeastSome = "a lower bound, from its depth and what consumers take"
)

// streamsLoseDeaths lists the releases that leave x-death out of a message that is read from a stream.
var streamsLoseDeaths = []string{"3.13.0", "3.13.1", "3.13.2"}

// Know puts a situation into words.
func Know(s Situation) Knowledge {
	var k Knowledge
	if s.Queue.Type == topology.Stream {
		k = s.ofStream()
	} else {
		k = s.ofQueue()
	}
	countsDeaths := s.Rule.MaxDeaths == 1 || s.Rule.AttemptsHeader != "" || s.Topology.CanReachDeaths(s.Queue)
	switch {
	case countsDeaths:
		k.Exhaustion = k.Causes
	case k.Causes == notKnown:
		k.Exhaustion = fmt.Sprintf("unknown, and no retry loop leads here that could reach max_deaths (%d)", s.Rule.MaxDeaths)
	default:
		k.Exhaustion = fmt.Sprintf("only where the application records its attempts: no retry loop leads here that could reach max_deaths (%d)", s.Rule.MaxDeaths)
		if k.Causes == ofEveryOne || s.sampledWhole() {
			k.NextStep = "If consumers retry by themselves and then reject once, set max_deaths: 1 for this queue."
		}
	}
	return k
}

func (s Situation) ofStream() Knowledge {
	switch code := s.Sampling.Code; {
	case code != status.OK && code != status.Pending:
		return Knowledge{Arrivals: "not counted", Causes: notKnown, NextStep: s.Sampling.Detail}
	case slices.Contains(streamsLoseDeaths, s.Release):
		return Knowledge{Arrivals: everyOne, Causes: notKnown,
			NextStep: "Upgrade the broker to 3.13.3 or later. This release leaves the record of deaths out when a stream is read."}
	}
	return Knowledge{Arrivals: everyOne, Causes: ofEveryOne}
}

func (s Situation) ofQueue() Knowledge {
	gap := s.Topology.PlanTap(s.Queue, s.Queue.Bindings()).Gap
	tap := s.Tap
	if s.Rule.WantsTap(s.Queue) && (tap.Code == "" || tap.Code == status.Pending) {
		tap = cmp.Or(gap, status.OK.Status())
	}
	switch {
	case tap.Code == status.OK:
		return Knowledge{Arrivals: everyOne + ", through its tap", Causes: ofEveryOne}
	case tap.Code == status.QueueFull:
		return Knowledge{Arrivals: "its tap counts all that are sent to it, also those that it refuses", Causes: ofEveryOne, NextStep: tap.Detail}
	case tap.Code == status.DirectPublishes:
		return Knowledge{Arrivals: "all that pass its tap, and a lower bound of the rest", Causes: "known for those that pass its tap", NextStep: tap.Detail}
	case s.sampledWhole():
		k := Knowledge{Arrivals: "those that stay until it is next read, and a lower bound of the rest", Causes: "known for those that stay until it is next read"}
		k.NextStep = cmp.Or(tap.Detail, s.stepToTap(gap))
		return k
	}
	return Knowledge{Arrivals: atLeastSome, Causes: notKnown, NextStep: s.stepToCauses(tap, gap)}
}

func (s Situation) sampledWhole() bool {
	code := s.Sampling.Code
	return s.Queue.Type != topology.Stream && !s.Deep && (code == status.OK || code == status.Pending || code == status.Draining)
}

// stepToCauses prefers a tap, which sees more than any sample. Where the queue cannot have one, a step that
// lets it be read comes before a change to its route.
func (s Situation) stepToCauses(tap, gap status.Status) string {
	switch code := s.Sampling.Code; {
	case gap.Code == "":
	case s.Deep:
		// Raising the budget instead would do, but a large sample keeps the queue busy on RabbitMQ 4.3.
		return "Drain it until it is within sample.max_messages and sample.max_bytes."
	case code == status.Forbidden:
		return s.Sampling.Detail
	case code == status.Disabled && s.readableIfEnabled():
		return s.Sampling.Detail
	}
	return cmp.Or(tap.Detail, s.stepToTap(gap))
}

func (s Situation) readableIfEnabled() bool {
	consent := s.Rule.Sample.Consent()
	consent.Enabled = true
	return topology.Screen(s.Queue, s.Topology.Version, consent, unknown) == nil
}

func (s Situation) stepToTap(gap status.Status) string {
	if gap.Code == "" || gap.Code == status.Pending {
		return "Set tap.enabled. " + s.Queue.TapForbidden().Detail
	}
	return "It cannot have a tap as it is. " + gap.Detail + " Then set tap.enabled."
}
