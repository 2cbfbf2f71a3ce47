// Package snapshot is all that is known of a broker at one moment, as plain data.
package snapshot

import (
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/estimate"
	"github.com/dlx-exporter/dlx-exporter/internal/incident"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Snapshot is everything known at one moment. Nothing changes it afterwards.
type Snapshot struct {
	// Name is that of the broker's entry in brokers, and "" without that list.
	Name string    `json:"rabbitmq_cluster,omitempty"`
	Time time.Time `json:"time"`
	Up   bool      `json:"up"`
	// Failure says why Up is false. Everything about vhosts and queues is then left out.
	Failure string `json:"failure,omitempty"`
	Broker  Broker `json:"broker"`
	// Incidents has the open ones, the gravest first, and then those of the last 24 hours. They stay while Up is false.
	Incidents []incident.Incident `json:"incidents"`
	// Notes name what cannot be seen, and why.
	Notes    []string           `json:"notes"`
	Problems []topology.Problem `json:"problems"`
	Queues   []Queue            `json:"queues"`
	// Accepted are the problems that the configuration accepts. They are not among Problems.
	Accepted []topology.Problem `json:"accepted,omitempty"`
	Pending  []Count            `json:"pending_dead_letters"`
	Delayed  []Count            `json:"delayed_exchanges"`
	// Retrying are the quorum queues with a delayed retry of their own, and how many messages wait for it.
	Retrying []Count `json:"delayed_retries"`
	estimate.View

	// Started is since when the broker has been watched.
	Started time.Time `json:"-"`
	// Rules are those in force.
	Rules                 *config.Set   `json:"-"`
	PollInterval, Timeout time.Duration `json:"-"`
	ManagementURL         string        `json:"-"`
	// Idle names the parts of the configuration that have no effect.
	Idle []string `json:"-"`
	// Topology has each visible vhost.
	Topology     map[string]*topology.VHost `json:"-"`
	Visible      map[string]bool            `json:"-"`
	Selected     optional.Value[int]        `json:"-"`
	LastSuccess  time.Time                  `json:"-"`
	PollDuration time.Duration              `json:"-"`
	Errors       map[Stage]uint64           `json:"-"`
	Exceeded     map[Limit]bool             `json:"-"`
	// ListedAt is when each topology was loaded.
	ListedAt map[string]time.Time `json:"-"`
	// LastUp is the last snapshot that was Up, where this one is not.
	LastUp *Snapshot `json:"-"`
	// Loading means that the first poll is under way, so that queues and figures are missing.
	Loading bool `json:"loading,omitzero"`
	// Polled means that the first poll has ended, however it went.
	Polled bool `json:"-"`
}

// NarrowTo leaves out the findings that concern neither a queue of that name nor any of its sources,
// and lists all of those sources. It is for a snapshot that nobody else holds.
func (s *Snapshot) NarrowTo(name string) {
	sources := map[topology.Ref]bool{}
	for i := range s.Queues {
		q := &s.Queues[i]
		v := s.Topology[q.VHost]
		feeders, _ := q.Queue.Feeders(len(v.Queues))
		q.Sources = topology.Names(feeders)
		q.MoreSources = 0
		for _, source := range v.Sources(q.Queue, len(v.Queues)) {
			sources[source.Ref()] = true
		}
	}
	unrelated := func(p topology.Problem) bool { return p.Queue != name && !sources[topology.RefTo(p.VHost, p.Queue)] }
	s.Problems = slices.DeleteFunc(s.Problems, unrelated)
	s.Accepted = slices.DeleteFunc(s.Accepted, unrelated)
	named := func(_, queue string) bool { return queue == name }
	s.Incidents = slices.DeleteFunc(s.Incidents, func(i incident.Incident) bool { return !i.Concerns(named) })
	elsewhere := func(b estimate.Burst) bool { return b.Queue != name && b.Source != name }
	s.Inferred = slices.DeleteFunc(s.Inferred, elsewhere)
	s.Lost = slices.DeleteFunc(s.Lost, elsewhere)
}

// Broker is what the management API says about itself.
type Broker = rabbit.Broker

// Count is a number of messages in a queue or an exchange.
type Count struct {
	VHost    string `json:"vhost"`
	Name     string `json:"name"`
	Messages int64  `json:"messages"`
}

// Stage is the part of the work in which an error occurred.
type Stage string

// The stages.
const (
	StageConnect   Stage = "connect"
	StageTopology  Stage = "topology"
	StageDepth     Stage = "depth"
	StageSample    Stage = "sample"
	StageStream    Stage = "stream"
	StageTap       Stage = "tap"
	StageInference Stage = "inference"
)

// Stages lists them all.
var Stages = []Stage{StageConnect, StageTopology, StageDepth, StageSample, StageStream, StageTap, StageInference}

// Limit names a bound that keeps memory or series in check.
type Limit string

// The limits.
const (
	QueuesLimit   Limit = "queues"
	SourcesLimit  Limit = "sources"
	ResponseLimit Limit = "response_size"
)
