// Package scene makes up seeded incidents among noisy neighbours, and scores what was inferred of them.
package scene

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// Scene is some quorum queues with noisy consumers, and up to two incidents among them. A model plays it, and so does a real broker.
type Scene struct {
	Sources []Source
	DLQs    []string
	// PurgeAt is when the first dead-letter queue is purged, or 0.
	PurgeAt time.Duration
}

// Length leaves a minute after the last incident.
const Length = 150 * time.Second

// The routes of a Source that lead to no queue.
const (
	NoExchange      = ""
	MissingExchange = "missing"
	UnboundExchange = "unbound"
)

// Source is a work queue with its traffic.
type Source struct {
	// DLQ is one of the scene's, or a route that leads to none.
	Name, DLQ       string
	Limit, Prefetch int
	// Rate is its messages a second, and Work how long its consumer takes for one.
	Rate float64
	Work time.Duration
	// Flaky is the share that is requeued Requeues times and then acknowledged, and Strict the share that is rejected.
	Flaky, Strict float64
	Requeues      int
	// RestartAt is when its consumer goes away for Downtime, and PurgeAt when it is purged. Either may be 0.
	RestartAt, Downtime, PurgeAt time.Duration
	Incident                     Incident
}

// Incident is some messages that are published evenly over a time. They are requeued for ever, or else rejected.
type Incident struct {
	Messages   int
	Rejected   bool
	At, Spread time.Duration
	// Work is how long the consumer takes to fail once.
	Work time.Duration
}

// Due is how many of its messages have been published by then.
func (i Incident) Due(now time.Duration) int {
	switch {
	case now < i.At:
		return 0
	case now >= i.At+i.Spread:
		return i.Messages
	}
	return 1 + int(time.Duration(i.Messages)*(now-i.At)/i.Spread)
}

// Toll says where a death in the queue counts, and whether it is worth a page. One that was not rejected passed the limit.
func (s Source) Toll(rejected bool) (toll Toll, pages bool) {
	if s.Loses() {
		return Toll{Source: s.Name, Lost: true}, !rejected || s.DLQ != NoExchange
	}
	return Toll{Source: s.Name, DLQ: s.DLQ}, !rejected
}

// Loses reports whether its dead letters reach no queue.
func (s Source) Loses() bool {
	return s.DLQ == NoExchange || s.DLQ == MissingExchange || s.DLQ == UnboundExchange
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// New makes one. Every sixth has no incident.
func New(seed uint64) (made Scene) {
	random := rand.New(rand.NewPCG(seed, 0))
	seconds := func(from, to int) time.Duration {
		return time.Duration(from*1000+random.IntN((to-from)*1000)) * time.Millisecond
	}
	for i := range 1 + random.IntN(3) {
		made.DLQs = append(made.DLQs, fmt.Sprint("dlq", i))
	}
	incidents, at := oneOf(random, 1, 1, 2), seconds(30, 50)
	if seed%6 == 0 {
		incidents = 0
	}
	for i := range 5 + random.IntN(3) {
		s := Source{
			Name: fmt.Sprint("work", i), DLQ: oneOf(random, made.DLQs...), Limit: oneOf(random, 20, 20, 20, 10, 5, 3), Prefetch: oneOf(random, 1, 10, 50),
			Rate: oneOf(random, 0, 0.2, 1, 4), Work: oneOf(random, 10*time.Millisecond, 100*time.Millisecond, 500*time.Millisecond),
		}
		// Those with an incident are mostly sound otherwise, and their neighbours mostly not.
		habit := oneOf(random, "sound", "flaky", "strict", "mixed", "broken")
		if i < incidents {
			habit = oneOf(random, "sound", "sound", "sound", "sound", "flaky", "flaky", "strict", "mixed", "broken", "broken")
			s.Incident = Incident{
				Messages: oneOf(random, 1, 3, 7, 12, 40), At: at + seconds(0, 5), Spread: oneOf(random, 0, 0, 10*time.Second, 20*time.Second),
				Work: oneOf(random, 5*time.Millisecond, 5*time.Millisecond, 50*time.Millisecond, time.Second),
			}
			if s.Incident.Work == time.Second || s.Incident.Messages > 12 {
				s.Prefetch = 50 // or it would not end in time
			}
		}
		if habit == "flaky" || habit == "mixed" {
			s.Flaky, s.Requeues = oneOf(random, 0.05, 0.3, 1), 1+random.IntN(min(5, s.Limit-2))
		}
		if habit == "strict" || habit == "mixed" {
			s.Strict = oneOf(random, 0.02, 0.1, 0.4)
		}
		if habit == "broken" {
			s.DLQ = oneOf(random, NoExchange, MissingExchange, UnboundExchange)
			s.Incident.Rejected = s.DLQ != NoExchange && random.IntN(2) == 0
		}
		if s.Prefetch == 1 {
			s.Work = 10 * time.Millisecond // or it would only fall behind
		}
		if random.IntN(4) == 0 {
			s.RestartAt, s.Downtime = seconds(20, 70), seconds(1, 15)
			s.PurgeAt = oneOf(random, 0, 0, s.RestartAt+s.Downtime/2)
		}
		made.Sources = append(made.Sources, s)
	}
	made.PurgeAt = oneOf(random, 0, 0, seconds(30, 80))
	return made
}

// Toll is what has died, or is said to have, in one queue. Source and DLQ are empty where they are not named.
type Toll struct {
	Source, DLQ string
	Lost        bool
}

// Score compares what would page with what happened.
type Score struct {
	Incidents, Paged, Named, Wrong int
	// QuietScenes had no incident, and FalsePages is how many of them paged all the same.
	QuietScenes, FalsePages int
}

// Add takes the count-maxed and lost messages of one scene.
func (s *Score) Add(truth, said map[Toll]int) {
	fits := func(claim, fact Toll) bool {
		return claim.Lost == fact.Lost && (claim.Source == "" || claim.Source == fact.Source) && (claim.DLQ == "" || claim.DLQ == fact.DLQ)
	}
	borneOut := map[Toll]bool{}
	for fact := range truth {
		paged, named := 0, 0
		for claim := range said {
			if fits(claim, fact) {
				paged, borneOut[claim] = 1, true
			}
			if fits(claim, fact) && claim.Source != "" {
				named = 1
			}
		}
		s.Incidents, s.Paged, s.Named = s.Incidents+1, s.Paged+paged, s.Named+named
	}
	s.Wrong += len(said) - len(borneOut)
	if len(truth) == 0 {
		s.QuietScenes, s.FalsePages = s.QuietScenes+1, s.FalsePages+min(1, len(said))
	}
}
