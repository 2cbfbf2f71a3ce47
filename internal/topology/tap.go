package topology

import (
	"crypto/sha256"
	"encoding/hex"
	"reflect"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// TapPrefix starts the name of every tap.
const TapPrefix = "dlx-exporter.tap."

// maxNameBytes is AMQP's limit on a queue's name.
const maxNameBytes = 255

// TapName returns the name of a queue's tap. A name that would be too long is cut, and ends in a hash
// of the whole. Taps outlive the exporter, so this must never change.
func TapName(queue string) string {
	name := TapPrefix + queue
	if len(name) <= maxNameBytes {
		return name
	}
	sum := sha256.Sum256([]byte(queue))
	suffix := "~" + hex.EncodeToString(sum[:8])
	return strings.ToValidUTF8(name[:maxNameBytes-len(suffix)], "") + suffix
}

// IsTap reports whether a queue is one of the exporter's taps.
func IsTap(s QueueSpec) bool {
	return s.queueType() == Stream && strings.HasPrefix(s.Name, TapPrefix)
}

// TapName returns the name of the queue's tap.
func (q *Queue) TapName() string { return TapName(q.Name) }

// TapPermissions is the command that grants all that the queue's tap needs.
func (q *Queue) TapPermissions() string {
	return status.TapPermissions(q.VHost, q.Name, q.exchanges()...)
}

// TapForbidden is the queue's status where the user lacks some of its TapPermissions.
func (q *Queue) TapForbidden() status.Status {
	return status.TapForbidden(q.VHost, q.Name, q.exchanges()...)
}

func (q *Queue) exchanges() (names []string) {
	for _, b := range q.bindings {
		names = append(names, b.Source)
	}
	return names
}

// TapPlan says how a queue can be tapped.
type TapPlan struct {
	// Bindings are those that the tap must have. With none, it cannot be tapped at all.
	Bindings []Binding
	// Gap says why the tap would miss arrivals. It is zero for a tap that sees them all.
	Gap status.Status
}

// PlanTap chooses among a queue's current bindings those that can be mirrored without changing what the queue receives.
func (v *VHost) PlanTap(q *Queue, bindings []Binding) TapPlan {
	if !v.Version.canFollowStreams() {
		return TapPlan{Gap: status.OldBroker.Status()}
	}
	if v.queues[TapName(q.Name)] != nil {
		return TapPlan{Gap: status.NameTaken.Because("%q exists and is not a stream.", TapName(q.Name))}
	}
	var plan TapPlan
	for _, b := range bindings {
		switch x := v.exchanges[b.Source]; {
		case b.Source == "":
		case x == nil:
			plan.Gap = status.Pending.Because("The exchange %q is new. It is looked at with the next topology refresh.", b.Source)
		case !standardType(x.declaredType):
			plan.Gap = status.ExchangeType.Because(
				"It is bound to %q, of type %q, where a second binding could take messages away.", x.name, x.declaredType)
		default:
			plan.Bindings = append(plan.Bindings, b)
		}
	}
	for _, f := range q.inflows {
		if source := f.sources[0]; source.DeadLetterExchange.V == "" {
			plan.Gap = status.DefaultExchange.Because("%q reaches it through the default exchange, which cannot be bound.", source.Name)
		}
	}
	if len(plan.Bindings) == 0 && plan.Gap == (status.Status{}) {
		plan.Gap = status.DefaultExchange.Status()
	}
	return plan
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

// HasTap reports whether a queue had a tap when the vhost was loaded.
func (v *VHost) HasTap(q *Queue) bool { return slices.Contains(v.Taps, TapName(q.Name)) }

// TapOwners maps the name of each tap to that of its queue, or to "" where that is gone.
func (v *VHost) TapOwners() map[string]string {
	owners := map[string]string{}
	for _, name := range v.Taps {
		owners[name] = ""
	}
	for i := 0; len(owners) > 0 && i < len(v.Queues); i++ {
		name := v.Queues[i].Name
		if _, tapped := owners[TapName(name)]; tapped {
			owners[TapName(name)] = name
		}
	}
	return owners
}
