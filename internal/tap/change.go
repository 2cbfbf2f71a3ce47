package tap

import (
	"errors"
	"reflect"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// change makes a tap mirror its queue, as far as the broker allows. It tries each step once.
type change struct {
	*Check
	wanted topology.TapPlan
	due    upkeep
	tried  []Step
	// isNew means that the tap had no part, and guardDeclared that this change has declared the guard.
	isNew, guardDeclared bool
	// queueHeld is the queue's own count from before its inbox was discarded.
	queueHeld                    optional.Value[int64]
	queueCounted, inboxDiscarded bool
}

func (c *Check) beginChange(w wiring) *change {
	wanted := c.mirror(w)
	c.Memory.left = nil
	c.Memory.obstacle = status.Status{}
	mirrored := covers(w.received(), wanted.Bindings) && covers(wanted.Tolerated, w.received())
	if len(wanted.Bindings) > 0 && !mirrored {
		c.result.Rebound = true
	}
	work := c.upkeep(w, wanted)
	if work.renewInbox && !c.locked {
		work.renewInbox = false
		c.Memory.obstacle = explain.BeingRebuilt // until the next Recheck
	}
	return &change{Check: c, wanted: wanted, due: work, isNew: !w.present()}
}

// plan returns the first of these that has steps left. It removes what is too much before it adds anything,
// and binds the user's exchanges last.
func (c *change) plan() []Step {
	for _, stage := range []func() []Step{c.trim, c.discard, c.reopen, c.plumb, c.guard, c.bind, c.recount} {
		steps := slices.DeleteFunc(stage(), func(step Step) bool {
			return slices.ContainsFunc(c.tried, func(tried Step) bool { return reflect.DeepEqual(step, tried) })
		})
		if len(steps) > 0 {
			return steps
		}
	}
	return nil
}

func (c *change) trim() []Step {
	return unbind(slices.Concat(topology.Without(c.wiring.route(), c.wanted.Tolerated), c.wiring.leftovers))
}

func (c *change) plumb() []Step {
	if len(c.wanted.Bindings) == 0 || c.wiring.plumbed {
		return nil
	}
	return []Step{plumbing(c.parts, c.Limits)}
}

func (c *change) building() bool { return len(c.wanted.Bindings) > 0 && c.wiring.plumbed }

func (c *change) guard() []Step {
	unguarded := c.Memory.unguarded != status.Status{}
	switch {
	case c.wiring.anchored:
	case c.guardDeclared && (unguarded || !c.building()):
		return []Step{DeleteExchange{c.parts.Guard}} // nothing would delete a guard that has no anchor
	case c.guardDeclared:
		return []Step{Anchor{anchor(c.parts, c.Queue.Name)}}
	case c.building() && (!unguarded || len(c.wiring.guard) > 0):
		return []Step{DeclareGuard{guard(c.parts)}}
	}
	return nil
}

func (c *change) bind() []Step {
	w := c.wiring
	switch {
	case !c.building():
		return nil
	case !w.anchored:
		return bindTo(c.parts.Inbox, "queue", topology.Without(c.wanted.Bindings, w.inbox))
	case !covers(w.guard, c.wanted.Bindings):
		return bindTo(c.parts.Guard, "exchange", topology.Without(c.wanted.Bindings, w.guard))
	}
	return unbind(w.inbox) // a queue gets a message once, however many ways lead there
}

// did returns an error that ends the change. A refusal does not, and is noted as the obstacle.
func (c *change) did(step Step, outcome Outcome) error {
	c.tried = append(c.tried, step)
	answer := c.answerTo(outcome.Err)
	done := answer.Code == status.OK
	switch step := step.(type) {
	case Plumb:
		c.plumbed(answer)
	case DeclareGuard:
		c.guardDeclared = done
		if c.guardRefused(answer) {
			return nil
		}
	case Anchor:
		c.wiring.anchored = done
		if c.guardRefused(answer) {
			return nil
		}
		if answer.Code == status.Unavailable {
			c.wanted = topology.TapPlan{} // the queue has just been deleted
			return nil
		}
	case Count:
		c.counted(step, outcome.Messages)
		return nil
	}

	switch {
	case done:
		c.note(step)
		return nil
	case answer.Code.Failure():
		return outcome.Err
	case answer.Code == status.ClusterLimit:
		c.giveUp(answer)
	case answer.Code == status.Forbidden:
		answer = explain.TapForbidden(c.Queue.TapGrant())
	}
	c.Memory.obstacle = answer
	return nil
}

// note keeps the wiring in step with what has been done.
func (c *change) note(step Step) {
	w := c.wiring
	switch step := step.(type) {
	case Bind:
		list := w.leadingTo(step.Binding, c.parts)
		*list = append(slices.Clip(*list), step.Binding)
	case Unbind:
		list := w.leadingTo(step.Binding, c.parts)
		*list = topology.Without(*list, []topology.Binding{step.Binding})
	case DeleteExchange:
		c.deletedExchange(step.Name)
	case Discard:
		c.discarded()
	case Remove:
		*w = wiring{queue: w.queue, leftovers: w.leftovers}
		c.Memory.condition = condition{}
	}
}

func (c *change) plumbed(answer status.Status) {
	done := answer.Code == status.OK
	c.wiring.plumbed = done
	c.wiring.hasInbox = done
	c.result.Rebuilt = done
	c.result.Declared = done && c.isNew
	if answer.Code == status.Refused && c.isNew {
		c.giveUp(answer)
	}
}

func (c *change) deletedExchange(name string) {
	if name == c.parts.Guard {
		c.wiring.guard = nil
		c.wiring.anchored = false
		return
	}
	c.wiring.plumbed = false
	c.due.reopen = false
	c.Memory.condition.outdated.Exchanges = false
	c.Memory.reexamine = true
	c.tried = nil // the new guard may have to go too
}

func (c *change) answerTo(err error) status.Status {
	reason, given := errors.AsType[Refusal](err)
	if !given {
		return status.Of(err)
	}
	if crowding := reason.crowding(); crowding.Taps > 0 {
		c.result.Crowding = crowding
		return crowding.Why
	}
	return explain.BrokerRefused(string(reason))
}

// giveUp leaves no tap half built.
func (c *change) giveUp(why status.Status) {
	c.wanted = topology.TapPlan{Gap: why}
	c.due = upkeep{remove: true}
	c.guardDeclared = false
}

func (c *change) guardRefused(answer status.Status) bool {
	refused := answer.Code == status.Forbidden || answer.Code == status.Refused
	c.Memory.unguarded = status.Status{}
	if refused {
		c.Memory.unguarded = answer
	}
	return refused
}
