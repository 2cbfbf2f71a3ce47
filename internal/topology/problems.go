package topology

import (
	"cmp"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
)

// Severity says whether a problem loses messages.
type Severity string

// The severities.
const (
	Loss    Severity = "loss"
	Warning Severity = "warning"
)

// ProblemKinds are the values that a Problem's Kind can have.
var ProblemKinds = []string{
	"at_least_once_off", "cycle", "delay_expires", "dlq_drops", "dlq_limit_inherited", "dlx_not_durable", "drift", "duplicated", "error_queue_missing",
	"exchange_missing", "head_of_line", "key_not_routed", "limit_cycle", "limit_without_dlx", "no_binding", "not_persistent", "policy_not_applied",
	"policy_shadowed", "policy_tie", "self_loop", "source_expires", "target_full",
}

// Problem is a fault in a queue's dead-letter route. A queue has at most one of each kind.
type Problem struct {
	// Cluster is set where an audit covers several.
	Cluster  string   `json:"cluster,omitempty"`
	VHost    string   `json:"vhost"`
	Queue    string   `json:"queue"`
	Kind     string   `json:"problem"`
	Severity Severity `json:"severity"`
	// Detail says what happens to the messages, and how to fix it.
	Detail string `json:"detail"`
	// File and Line are where the queue is declared, in an audit of files.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitzero"`
	// Why is the user's reason for accepting the problem.
	Why string `json:"why,omitempty"`
}

// Problems lists the faults, losses first. full holds the names of the queues that are at their length
// limit, and transient names those that hold messages which were not published as persistent.
func (v *VHost) Problems(full map[string]bool, transient ...string) []Problem {
	if v.lavinMQ {
		return nil
	}
	problems := slices.Grow(slices.Clone(v.problems), len(transient))
	for _, name := range transient {
		if q := v.queues[name]; q != nil && q.Role == DeadLetter && q.Type == Classic && !q.notDurable {
			problems = append(problems, q.problem("not_persistent", Warning, explain.HoldsTransient))
		}
	}
	if len(full) > 0 {
		problems = append(problems, v.fullTargets(full)...)
	}
	slices.SortFunc(problems, CompareProblems)
	return problems
}

func (v *VHost) fullTargets(full map[string]bool) (problems []Problem) {
	refusing := func(waits bool) func(*Route) *Queue {
		return perRoute(func(route *Route) *Queue {
			if i := slices.IndexFunc(route.Certain, func(t *Queue) bool { return full[t.Name] && t.turnsAway(waits) }); i >= 0 {
				return route.Certain[i]
			}
			return nil
		})
	}
	refuser := map[bool]func(*Route) *Queue{false: refusing(false), true: refusing(true)}
	for _, q := range v.Queues {
		if q.Route == nil || q.Role == Ignore {
			continue
		}
		for _, route := range q.usualRoutes() {
			if target := refuser[q.AtLeastOnce()](route); target != nil {
				problems = append(problems, q.undeliverable("target_full", q.way().TargetFull(target.Name)))
				break
			}
		}
	}
	return problems
}

// Notes say what concerns the vhost as a whole.
func (v *VHost) Notes() (notes []string) {
	if len(v.undecided) > 0 {
		notes = append(notes, explain.WildcardsUndecided(slices.Compact(slices.Clone(v.undecided))))
	}
	if len(v.delayedTopics) > 0 {
		notes = append(notes, explain.DelayedTopics(v.delayedTopics))
	}
	if len(v.delayedTwice) > 0 {
		notes = append(notes, explain.DelayedTwice(v.delayedTwice))
	}
	if len(v.defaultLimited) > 0 {
		notes = append(notes, explain.DefaultLimited(defaultDeliveryLimit, v.defaultLimited))
	}
	if v.tooIntricate {
		notes = append(notes, explain.TooIntricate(freeSteps, maxSteps))
	}
	if v.lavinMQ {
		return []string{explain.LavinMQ}
	}
	if n := len(v.dangling); n > 0 {
		b := v.dangling[0]
		notes = append(notes, explain.BindingToNothing(b.Source, b.Destination, v.missingEnd(b), n))
	}
	return notes
}

// CompareProblems orders losses first, then by name.
func CompareProblems(a, b Problem) int {
	return cmp.Or(cmp.Compare(a.Severity, b.Severity), cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Kind, b.Kind))
}

// CanTurnAway reports whether the queue would refuse dead letters if it were full.
func (q *Queue) CanTurnAway() bool { return len(q.inflows) > 0 && q.RefusesWhenFull() }

// turnsAway reports whether q, once full, refuses dead letters and passes them to nobody.
func (q *Queue) turnsAway(atLeastOnce bool) bool {
	if q.Type == Quorum {
		// A quorum queue refuses only senders that wait for its answer.
		return q.Overflow == "reject-publish" && atLeastOnce
	}
	return q.Overflow == "reject-publish" || q.Overflow == "reject-publish-dlx" && !q.DeadLetterExchange.Known
}

func (q *Queue) problem(kind string, severity Severity, detail string) Problem {
	return Problem{VHost: q.VHost, Queue: q.Name, Kind: kind, Severity: severity, Detail: detail}
}

// undeliverable is a loss, except where the source keeps what it cannot deliver.
func (q *Queue) undeliverable(kind, detail string) Problem {
	if q.AtLeastOnce() {
		return q.problem(kind, Warning, detail)
	}
	return q.problem(kind, Loss, detail)
}

func (q *Queue) way() explain.Route {
	return explain.Route{Exchange: q.DeadLetterExchange.V, Holds: q.AtLeastOnce()}
}

// auditor finds the problems that the topology alone shows.
type auditor struct {
	vhost       *VHost
	policies    matcher
	router      *router
	certainDLQs func(*Route) []*Queue
	mostPatient map[*flow]*Queue
}

func (v *VHost) audit(policies matcher, routes *router) {
	a := &auditor{vhost: v, policies: policies, router: routes, mostPatient: map[*flow]*Queue{}}
	a.certainDLQs = perRoute(func(route *Route) []*Queue {
		return slices.DeleteFunc(slices.Clone(route.Certain), func(q *Queue) bool { return q.Role != DeadLetter })
	})
	a.findMostPatient()
	for _, q := range v.Queues {
		if q.Role == Ignore || q.Type == Stream {
			continue
		}
		if q.Route != nil {
			a.checkRoute(q)
		} else if !q.Incomplete {
			a.checkMissingRoute(q)
		}
		a.checkTie(q)
		switch q.Role {
		case DeadLetter:
			a.checkDeadLetterQueue(q)
		case Delay:
			a.checkDelayQueue(q)
		default:
			a.checkErrorExchanges(q)
			a.checkLifetime(q)
		}
	}
}

func (a *auditor) report(p Problem) { a.vhost.problems = append(a.vhost.problems, p) }

// Names gives those of the queues.
func Names(queues []*Queue) (names []string) {
	for _, q := range queues {
		names = append(names, q.Name)
	}
	return names
}
