package tap

import (
	"errors"
	"reflect"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/rules"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// change makes a tap mirror its queue, as far as the broker allows. It tries each step once.
type change struct {
	*Check
	wanted topology.TapPlan
	due    upkeep
	before wiring
	tried  []Step
	// guardDeclared is by this change, and forbidden means that the user may not build a part or bind to it.
	guardDeclared, forbidden bool
	// queueHeld is the queue's own count from before its inbox was discarded.
	queueHeld                    optional.Value[int64]
	queueCounted, inboxDiscarded bool
}

func (c *Check) beginChange(w wiring) *change {
	wanted := c.mirror(w)
	c.Memory.left, c.Memory.obstacle = nil, status.Status{}
	// What a tap had before it was touched tells whether its history is whole.
	if had := slices.Concat(w.relayed(), w.journal); len(wanted.Bindings) > 0 && (!covers(had, wanted.Bindings) || !covers(wanted.Tolerated, had)) {
		c.noteGap()
	}
	work := c.upkeep(w, wanted)
	if work.renews() && !c.locked {
		work, c.Memory.obstacle = upkeep{reopen: work.reopen}, c.frailty() // until the next Recheck
	}
	return &change{Check: c, wanted: wanted, due: work, before: w}
}

func (c *Check) noteGap() { c.result.Rebound, c.Memory.gapOwed = true, !c.result.Declared }

// plan returns the first of these that has steps left. It removes what is too much before it adds anything,
// and binds the user's exchanges last.
func (c *change) plan() []Step {
	for _, stage := range []func() []Step{c.trim, c.discard, c.reopen, c.plumb, c.guard, c.bind, c.convert, c.renew} {
		steps := slices.DeleteFunc(stage(), func(step Step) bool {
			return slices.ContainsFunc(c.tried, func(tried Step) bool { return reflect.DeepEqual(step, tried) })
		})
		if len(steps) > 0 {
			return steps
		}
	}
	return nil
}

func (c *change) trim() []Step { return unbind(topology.Without(c.wiring.all(), c.wanted.Tolerated)) }

func (c *change) plumb() []Step {
	if len(c.wanted.Bindings) == 0 || c.wiring.plumbed {
		return nil
	}
	return []Step{plumbing(c.parts, c.Limits, c.wiring.hasJournal)}
}

func (c *change) building() bool { return len(c.wanted.Bindings) > 0 && c.wiring.plumbed }

func (c *change) guard() []Step {
	switch w, unguarded := c.wiring, c.Memory.unguarded != (status.Status{}); {
	case w.anchored:
	case c.guardDeclared && (unguarded || !c.building()):
		return []Step{DeleteExchange{c.parts.Guard}} // nothing would delete a guard that has no anchor
	case c.guardDeclared:
		return []Step{Anchor{anchor(c.parts, c.Queue.Name)}}
	case c.building() && (!unguarded || len(w.guard) > 0):
		return []Step{DeclareGuard{guard(c.parts)}}
	}
	return nil
}

func (c *change) bind() []Step {
	if !c.building() {
		return nil
	}
	entrance, kind, present := c.parts.Inbox, "queue", c.wiring.inbox
	if c.wiring.anchored {
		entrance, kind, present = c.parts.Guard, "exchange", c.wiring.guard
	}
	steps := bindTo(entrance, kind, topology.Without(c.wanted.Bindings, present))
	if len(steps) == 0 && c.wiring.anchored {
		return unbind(c.wiring.inbox) // a queue gets a message once, however many ways lead there
	}
	return steps
}

// convert takes away the bindings that lead straight to the journal, as those of format 1 did.
func (c *change) convert() []Step {
	w := c.wiring
	switch direct := topology.Without(w.journal, topology.Without(w.journal, c.wanted.Tolerated)); {
	case c.forbidden && !covers(w.relayed(), direct):
		return unbind(w.relayed()) // the stream stays as somebody bound it, and no message may reach it both ways
	case len(direct) > 0:
		return unbind(direct)
	case len(c.before.journal) > 0 && len(w.relayed()) > 0:
		return []Step{Count{c.inbox(), afterConversion}}
	}
	return nil
}

// did returns an error that ends the change. A refusal does not, and is noted as the obstacle.
func (c *change) did(step Step, outcome Outcome) error {
	c.tried = append(c.tried, step)
	w, m, answer := c.wiring, &c.Memory, c.answerTo(outcome.Err)
	done, refused := answer.Code == status.OK, answer.Code == status.Forbidden
	switch step := step.(type) {
	case Plumb:
		w.plumbed, w.hasInbox, c.forbidden = done, done, refused
		c.result.Rebuilt = done
		_, hasHistory := c.Topology.Parts[c.parts.Journal]
		isNew := !c.before.present() && !hasHistory
		if outcome.NewJournal || done && isNew && c.Limits.Journal == rules.NoJournal {
			c.result.Declared, m.gapOwed = true, false
		}
		if answer.Code == status.Refused && isNew {
			c.giveUp(answer)
		}
	case DeclareGuard:
		if c.guardDeclared = done; c.guardRefused(answer) {
			return nil
		}
	case Anchor:
		if w.anchored = done; answer.Code == status.Unavailable {
			c.wanted = topology.TapPlan{} // the queue has just been deleted
		}
		if c.guardRefused(answer) || answer.Code == status.Unavailable {
			return nil
		}
	case DeleteExchange:
		if done && step.Name == c.parts.Guard {
			w.guard, w.anchored = nil, false
		} else if done {
			w.plumbed, c.due.reopen, m.condition.internal, m.reexamine = false, false, false, true
			c.tried = nil // the new guard may have to go too
		}
	case Bind:
		if list := w.leadingTo(step.Binding, c.parts); done {
			*list = append(slices.Clip(*list), step.Binding)
		}
		c.forbidden = c.forbidden || refused
	case Unbind:
		if list := w.leadingTo(step.Binding, c.parts); done {
			*list = topology.Without(*list, []topology.Binding{step.Binding})
		}
	case Count:
		c.counted(step, outcome.Messages)
		return nil
	case Discard:
		if done {
			c.discarded(step.Name)
		}
	case Remove:
		if done {
			*w, m.condition = wiring{queue: w.queue}, condition{}
		}
	case RenewJournal:
		c.renewedJournal(outcome.Err)
		return nil
	}

	switch {
	case done || answer.Code.Failure():
		return outcome.Err
	case answer.Code == status.ClusterLimit:
		c.giveUp(answer)
	case refused:
		answer = explain.TapForbidden(c.Queue.TapGrant())
	}
	m.obstacle = answer
	return nil
}

func (c *change) answerTo(err error) status.Status {
	reason, given := errors.AsType[Refusal](err)
	if !given {
		return status.Of(err)
	}
	if crowding := reason.crowding(c.Limits); crowding.Taps > 0 {
		c.result.Crowding = crowding
		return crowding.Why
	}
	return explain.BrokerRefused(string(reason))
}

// giveUp leaves no tap half built.
func (c *change) giveUp(why status.Status) {
	c.wanted, c.due, c.guardDeclared = topology.TapPlan{Gap: why}, upkeep{remove: true}, false
}

func (c *change) guardRefused(answer status.Status) bool {
	refused := answer.Code == status.Forbidden || answer.Code == status.Refused
	if c.Memory.unguarded = (status.Status{}); refused {
		c.Memory.unguarded = answer
	}
	return refused
}
