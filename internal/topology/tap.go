package topology

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// TapGrant is what the permissions for the queue's tap depend on.
func (q *Queue) TapGrant() explain.TapGrant {
	grant := explain.TapGrant{VHost: q.VHost, Queue: q.Name}
	for _, b := range q.bindings {
		grant.Exchanges = append(grant.Exchanges, b.Source)
	}
	return grant
}

// TapPlan says how a queue can be tapped.
type TapPlan struct {
	// Bindings are those that the tap must have. With none, it cannot be tapped at all.
	Bindings []Binding
	// Gap says why the tap would miss arrivals. It is zero for a tap that sees them all.
	Gap status.Status
	// Tolerated are those that the tap may keep if it has them.
	Tolerated []Binding
	// Remove means that its parts do harm even when nothing is bound to them.
	Remove bool
}

// PlanTap chooses among a queue's current bindings those that can be mirrored without changing what the queue receives.
func (v *VHost) PlanTap(q *Queue, bindings []Binding) TapPlan {
	if refusal := v.whoFederates(q); refusal != (status.Status{}) {
		return TapPlan{Gap: refusal, Remove: true}
	}
	plan := v.planBindings(q, bindings)
	if len(plan.Bindings) == 0 {
		return plan
	}
	if refusal := cmp.Or(v.whyNoParts(q), v.whyNoInbox(q)); refusal != (status.Status{}) {
		return TapPlan{Gap: refusal}
	}
	return plan
}

func (v *VHost) planBindings(q *Queue, bindings []Binding) TapPlan {
	switch {
	case v.lavinMQ:
		return TapPlan{Gap: explain.OnLavinMQ}
	case !v.Version.canFollowStreams():
		return TapPlan{Gap: explain.Status(status.OldBroker)}
	case q.feedsItself():
		return TapPlan{Gap: explain.Status(status.SelfLoop)}
	}
	var plan TapPlan
	for _, b := range bindings {
		switch x := v.exchanges[b.Source]; {
		case b.Source == "":
		case x == nil:
			plan.Gap = explain.NewExchange(b.Source)
			plan.Tolerated = append(plan.Tolerated, b)
		case !standardType(x.declaredType):
			plan.Gap = explain.ExchangeType(x.name, x.declaredType)
		case x.autoDelete:
			plan.Gap = explain.AutoDeleteExchange(x.name)
		case !b.shownAsItIs(x):
			plan.Gap = explain.OddBinding(x.name)
		default:
			plan.Bindings = append(plan.Bindings, b)
			plan.Tolerated = append(plan.Tolerated, b)
		}
	}
	for _, f := range q.inflows {
		if source := f.sources[0]; source.DeadLetterExchange.V == "" {
			plan.Gap = explain.ThroughDefaultExchange(source.Name)
		}
	}
	if len(plan.Bindings) == 0 && plan.Gap == (status.Status{}) {
		plan.Gap = explain.Status(status.DefaultExchange)
	}
	return plan
}

func (v *VHost) whyNoParts(q *Queue) status.Status {
	switch parts := PartsOf(q.TapName()); {
	case v.queues[parts.Inbox] != nil:
		return explain.NameTaken(parts.Inbox, string(Quorum))
	case !nameFits(v.Name, parts.Name):
		return explain.LongVHostName
	}
	return status.Status{}
}

// shownAsItIs reports whether a copy of the binding would select the same messages.
func (b Binding) shownAsItIs(x *exchange) bool {
	garbled := func(text string) bool {
		return strings.HasPrefix(text, "Not UTF-8") || strings.Contains(text, "\uFFFD")
	}
	if x.declaredType != "headers" {
		return x.declaredType == "fanout" || !garbled(b.RoutingKey)
	}
	for name, value := range b.Arguments {
		switch value := value.(type) {
		case bool, json.Number:
		case string:
			// A void value, which asks only that the header be there, is shown as this word.
			if value == "undefined" || garbled(value) {
				return false
			}
		default:
			return false
		}
		if garbled(name) {
			return false
		}
	}
	return true
}

// Without returns the bindings that have no counterpart among the others, whatever their destinations.
func Without(bindings, others []Binding) (rest []Binding) {
	for _, b := range bindings {
		if !slices.ContainsFunc(others, b.selectsSame) {
			rest = append(rest, b)
		}
	}
	return rest
}

func (b Binding) selectsSame(other Binding) bool {
	return b.Source == other.Source && b.RoutingKey == other.RoutingKey &&
		(len(b.Arguments)+len(other.Arguments) == 0 || reflect.DeepEqual(b.Arguments, other.Arguments))
}
