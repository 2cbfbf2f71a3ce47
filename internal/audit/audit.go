// Package audit checks the dead-letter routes of a live broker or of a definitions file.
package audit

import (
	"fmt"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Result is the outcome of an audit.
type Result struct {
	Queues   []Queue            `json:"queues"`
	Problems []topology.Problem `json:"problems"`
	// Notes name what could not be checked.
	Notes []string `json:"notes"`
}

// Queue is one queue's role, its route and how it would be observed.
type Queue struct {
	VHost      string             `json:"vhost"`
	Name       string             `json:"name"`
	Type       topology.QueueType `json:"type"`
	Role       topology.Role      `json:"role"`
	RoleReason string             `json:"role_reason"`
	Route      *Route             `json:"route,omitempty"`
	// Unknown says why the queue's settings, and so its problems, cannot be told.
	Unknown  string        `json:"unknown,omitempty"`
	Sampling status.Status `json:"sampling,omitzero"`
	Tap      status.Status `json:"tap,omitzero"`
}

// Route is where a queue's dead letters go.
type Route struct {
	Exchange string                 `json:"exchange"`
	Key      optional.Value[string] `json:"routing_key,omitzero"`
	// Targets are the first maxTargets of them.
	Targets     []string `json:"targets"`
	MoreTargets int      `json:"more_targets,omitzero"`
	// Certain is false where the way depends on each message, or cannot be followed.
	Certain bool `json:"certain"`
}

const maxTargets = 50

// Loses reports whether any problem loses messages.
func (r Result) Loses() bool {
	return slices.ContainsFunc(r.Problems, func(p topology.Problem) bool { return p.Severity == topology.Loss })
}

// File audits the vhosts of a definitions file.
func File(specs []topology.Spec, cfg *config.Config) Result {
	result := newResult()
	for _, spec := range specs {
		if !cfg.VHosts.Selects(spec.VHost) {
			continue
		}
		v := topology.Build(spec, cfg.Roles(spec.VHost))
		bindings := map[string][]topology.Binding{}
		for _, b := range spec.Bindings {
			if b.ToQueue() {
				bindings[b.Destination] = append(bindings[b.Destination], b)
			}
		}
		for _, q := range v.Queues {
			rule, described := cfg.For(v.Name, q.Name), describe(q)
			if q.Role == topology.DeadLetter {
				described.Sampling = status.Of(screen(q, v.Version, rule))
			}
			if rule.WantsTap(q) {
				described.Tap = tapOutlook(v.PlanTap(q, bindings[q.Name]))
			}
			result.Queues = append(result.Queues, described)
		}
		result.Problems = append(result.Problems, v.Problems(nil)...)
	}
	return result.finished()
}

func newResult() Result {
	return Result{Queues: []Queue{}, Problems: []topology.Problem{}, Notes: []string{}}
}

func (r Result) finished() Result {
	slices.SortFunc(r.Problems, topology.CompareProblems)
	inDoubt := map[string]int{}
	var doubts []string
	for _, q := range r.Queues {
		if q.Unknown == "" {
			continue
		}
		if inDoubt[q.Unknown]++; inDoubt[q.Unknown] == 1 {
			doubts = append(doubts, q.Unknown)
		}
	}
	for _, doubt := range doubts {
		r.Notes = append(r.Notes, fmt.Sprintf("%s; queues with unknown settings as a result: %d", doubt, inDoubt[doubt]))
	}
	if len(r.Queues) == 0 {
		r.Notes = append(r.Notes, "there are no queues to check in the selected vhosts")
	}
	return r
}

func describe(q *topology.Queue) Queue {
	described := Queue{VHost: q.VHost, Name: q.Name, Type: q.Type, Role: q.Role, RoleReason: q.RoleReason, Unknown: q.Doubt}
	if q.Route == nil {
		return described
	}
	described.Route = &Route{
		Exchange: q.DeadLetterExchange.V, Key: q.DeadLetterKey, Targets: []string{},
		MoreTargets: max(0, len(q.Targets)-maxTargets),
		Certain:     !q.Route.Open && len(q.Route.Certain) == len(q.Route.Possible),
	}
	for _, target := range q.Targets[:min(len(q.Targets), maxTargets)] {
		described.Route.Targets = append(described.Route.Targets, target.Name)
	}
	return described
}

// screen returns what rules out observing a dead-letter queue directly, going by the topology alone.
func screen(q *topology.Queue, version topology.Version, rule config.Rule) error {
	if q.Type == topology.Stream {
		return topology.ScreenStream(version, rule.Sample.Consent())
	}
	return topology.Screen(q, version, rule.Sample.Consent(), optional.Value[int64]{})
}

func tapOutlook(plan topology.TapPlan) status.Status {
	if plan.Gap != (status.Status{}) {
		return plan.Gap
	}
	return status.Of(nil)
}
