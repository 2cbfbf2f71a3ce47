package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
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
	"cycle", "delay_expires", "dlq_drops", "dlq_limit_inherited", "duplicated", "error_queue_missing", "exchange_missing", "head_of_line",
	"key_not_routed", "limit_cycle", "limit_without_dlx", "no_binding", "not_persistent", "policy_not_applied", "policy_shadowed",
	"self_loop", "target_full",
}

// Problem is a fault in a queue's dead-letter route. A queue has at most one of each kind.
type Problem struct {
	VHost    string   `json:"vhost"`
	Queue    string   `json:"queue"`
	Kind     string   `json:"problem"`
	Severity Severity `json:"severity"`
	// Detail says what happens to the messages, and how to fix it.
	Detail string `json:"detail"`
	// Why is the user's reason for accepting the problem.
	Why string `json:"why,omitempty"`
}

// Problems lists the faults, losses first. full holds the names of the queues that are at their length
// limit, and transient names those that hold messages which were not published as persistent.
func (v *VHost) Problems(full map[string]bool, transient ...string) []Problem {
	problems := slices.Clone(v.problems)
	for _, name := range transient {
		if q := v.queues[name]; q != nil && q.Role == DeadLetter && q.Type == Classic {
			problems = append(problems, q.problem("not_persistent", Warning,
				"This dead-letter queue holds messages that were published as transient, and a restart of the broker deletes them. Publish with delivery mode 2 (persistent), or use a quorum queue, which stores every message."))
		}
	}
	for _, q := range v.Queues {
		if len(full) == 0 || q.Route == nil || q.Role == Ignore {
			continue
		}
		for _, target := range q.Route.Certain {
			if full[target.Name] && target.turnsAway(q) {
				problems = append(problems, q.undeliverable("target_full",
					fmt.Sprintf("its target %q is at its length limit and refuses arrivals", target.Name),
					"Drain that queue or raise its limit."))
				break
			}
		}
	}
	slices.SortFunc(problems, CompareProblems)
	return problems
}

// CompareProblems orders losses first, then by name.
func CompareProblems(a, b Problem) int {
	return cmp.Or(cmp.Compare(a.Severity, b.Severity), cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Kind, b.Kind))
}

// CanTurnAway reports whether the queue would refuse dead letters if it were full.
func (q *Queue) CanTurnAway() bool { return len(q.inflows) > 0 && q.RefusesWhenFull() }

// turnsAway reports whether q, once full, refuses the dead letters of source and passes them to nobody.
func (q *Queue) turnsAway(source *Queue) bool {
	if q.Type == Quorum {
		// A quorum queue refuses only senders that wait for its answer.
		return q.Overflow == "reject-publish" && source.AtLeastOnce()
	}
	return q.Overflow == "reject-publish" || q.Overflow == "reject-publish-dlx" && !q.DeadLetterExchange.Known
}

func (q *Queue) problem(kind string, severity Severity, detail string) Problem {
	return Problem{VHost: q.VHost, Queue: q.Name, Kind: kind, Severity: severity, Detail: detail}
}

// undeliverable is a loss, except where the source keeps what it cannot deliver.
func (q *Queue) undeliverable(kind, cause, fix string) Problem {
	if q.AtLeastOnce() {
		return q.problem(kind, Warning, fmt.Sprintf("Dead letters pile up inside this at-least-once queue, because %s. %s", cause, fix))
	}
	return q.problem(kind, Loss, fmt.Sprintf("The broker drops this queue's dead letters, because %s. %s", cause, fix))
}

func (v *VHost) audit(policies matcher) {
	for _, q := range v.Queues {
		if q.Role == Ignore || q.Type == Stream {
			continue
		}
		if q.Route != nil {
			v.problems = append(v.problems, routeProblems(q)...)
		} else if !q.Incomplete {
			v.problems = append(v.problems, missingRouteProblems(q, policies)...)
		}
		if limit := dropsBy(q); limit != "" && q.Role == DeadLetter && !q.Incomplete {
			v.problems = append(v.problems, q.problem("dlq_drops", Warning, fmt.Sprintf(
				"This dead-letter queue discards messages through %s. Remove that setting, or accept the loss and watch the queue's depth and age.", limit)))
		}
		if q.Role == Delay && !q.TTL.Known && !q.Incomplete {
			v.problems = append(v.problems, q.problem("head_of_line", Warning,
				"This delay queue relies on per-message TTL, so a long delay at its head holds back the shorter ones behind it. Use one queue with x-message-ttl for each delay."))
		}
	}
}

func routeProblems(q *Queue) (problems []Problem) {
	dlx, route := q.DeadLetterExchange.V, q.Route
	switch {
	case route.ExchangeMissing:
		return []Problem{q.undeliverable("exchange_missing", fmt.Sprintf("the exchange %q does not exist", dlx),
			"Declare it and bind a queue to it, or correct the name.")}
	case route.Lost() && dlx == "":
		return []Problem{q.undeliverable("no_binding", fmt.Sprintf("the default exchange finds no queue named %q", q.DeadLetterKey.V),
			"Declare that queue, or correct the dead-letter routing key.")}
	case route.Lost() && q.DeadLetterKey.Known:
		return []Problem{q.undeliverable("no_binding", fmt.Sprintf("no binding leads from %q to a queue for the key %q", dlx, q.DeadLetterKey.V),
			"Bind a queue with that key, or correct the dead-letter routing key.")}
	case route.Lost():
		return []Problem{q.undeliverable("no_binding", fmt.Sprintf("no binding leads from %q to a queue", dlx), "Bind a queue to it.")}
	}

	if loop := loopFrom(q, expiresInto); loop != nil && (len(loop) > 1 || q.Role != DeadLetter) {
		problems = append(problems, q.undeliverable("cycle",
			fmt.Sprintf("they expire in a circle (%q -> %s) with no rejection on the way", q.Name, joinNames(loop, " -> ")),
			"Remove one TTL, or lead one of these queues to a dead-letter queue."))
	}
	if includes(route.Certain, q) && !route.delayed {
		problems = append(problems, q.problem("self_loop", Warning,
			"This queue dead-letters into itself: a rejected message comes straight back, and any other dead letter is dropped. Exclude the queue from the policy, or give it another target."))
	}
	if dlqs := deadLetterQueues(route.Certain, q); len(dlqs) > 1 {
		problems = append(problems, q.problem("duplicated", Warning, fmt.Sprintf(
			"Each death is copied into %d dead-letter queues (%s), so it is counted, and may be replayed, more than once. Narrow the bindings unless that is intended.",
			len(dlqs), joinNames(dlqs, ", "))))
	}
	return problems
}

// expiresInto returns where messages go by expiring alone, unless a dead-letter queue keeps a copy.
func expiresInto(q *Queue) []*Queue {
	keeps := func(t *Queue) bool { return t != q && t.Role == DeadLetter && !t.TTL.Known }
	if !q.TTL.Known || q.Route == nil || slices.ContainsFunc(q.Route.Possible, keeps) {
		return nil
	}
	return q.Route.Certain
}

func missingRouteProblems(q *Queue, policies matcher) (problems []Problem) {
	// A dead-letter queue is better off without the catch-all policy that it escaped.
	if policy, key, winner := policies.missedPolicy(q.Name, q.Type); q.Role != DeadLetter {
		switch {
		case key != "":
			problems = append(problems, q.problem("policy_not_applied", Loss, fmt.Sprintf(
				"The broker drops this queue's dead letters: it skips the whole of policy %q, because %s queues do not support its key %q. Split the policy by queue type with apply-to.",
				policy, q.Type, key)))
		case winner != "":
			problems = append(problems, q.problem("policy_shadowed", Warning, fmt.Sprintf(
				"This queue has no dead-letter exchange, so its dead letters are dropped: only one policy applies, and %q outranks %q. Unless that is intended, add dead-letter-exchange to %[1]q.",
				winner, policy)))
		}
	}
	if limit := q.DeliveryLimit; q.Type == Quorum && limit.Known && (limit.V >= 0 || policies.version.Major == 3) {
		problems = append(problems, q.problem("limit_without_dlx", Warning, fmt.Sprintf(
			"A message that is returned more than %d times is dropped, because the queue has a delivery limit and no dead-letter exchange. Give it one.", max(limit.V, 0))))
	}
	return problems
}

// dropsBy names the setting through which a queue discards messages for good.
func dropsBy(q *Queue) string {
	switch {
	case q.Expires.Known:
		return "its expiry (x-expires), which deletes the whole queue"
	case q.LeadsOn():
		return ""
	case q.TTL.Known:
		return "its message TTL"
	case q.Limited():
		return "its length limit"
	}
	return ""
}

func deadLetterQueues(queues []*Queue, except *Queue) (dlqs []*Queue) {
	for _, q := range queues {
		if q.Role == DeadLetter && q != except {
			dlqs = append(dlqs, q)
		}
	}
	return dlqs
}

func joinNames(queues []*Queue, separator string) string {
	const shown = 6
	var names []string
	for _, q := range queues[:min(len(queues), shown)] {
		names = append(names, strconv.Quote(q.Name))
	}
	if len(queues) > shown {
		names = append(names, "...")
	}
	return strings.Join(names, separator)
}
