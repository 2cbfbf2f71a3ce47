package tap

import (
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
	before wiring
	tried  []Step
	// guardDeclared is by this change, and forbidden means that the user may not build a part or bind to it.
	guardDeclared, forbidden bool
}

func (c *Check) beginChange(w wiring) *change {
	wanted := c.mirror(w)
	c.Memory.left, c.Memory.obstacle = nil, status.Status{}
	// What a tap had before it was touched tells whether its history is whole.
	if had := slices.Concat(w.relayed(), w.journal); len(wanted.Bindings) > 0 && (!covers(had, wanted.Bindings) || !covers(wanted.Tolerated, had)) {
		c.noteGap()
	}
	return &change{Check: c, wanted: wanted, before: w}
}

func (c *Check) noteGap() { c.result.Rebound, c.Memory.gapOwed = true, !c.result.Declared }

// plan returns the first of these that has steps left. It removes what is too much before it adds anything,
// and binds the user's exchanges last.
func (c *change) plan() []Step {
	for _, stage := range []func() []Step{c.trim, c.plumb, c.guard, c.bind, c.convert} {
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
	return []Step{plumbing(c.parts, c.Limits)}
}

func (c *change) building() bool { return len(c.wanted.Bindings) > 0 && c.wiring.plumbed }

func (c *change) guard() []Step {
	switch w := c.wiring; {
	case w.anchored:
	case c.guardDeclared && (c.Memory.unguarded || !c.building()):
		return []Step{DeleteGuard{c.parts.Guard}} // nothing would delete a guard that has no anchor
	case c.guardDeclared:
		return []Step{Anchor{anchor(c.parts, c.Queue.Name)}}
	case c.building() && (!c.Memory.unguarded || len(w.guard) > 0):
		return []Step{DeclareGuard{guard(c.parts)}}
	}
	return nil
}

func (c *change) bind() (steps []Step) {
	if !c.building() {
		return nil
	}
	entrance, kind, present := c.parts.Inbox, "queue", c.wiring.inbox
	if c.wiring.anchored {
		entrance, kind, present = c.parts.Guard, "exchange", c.wiring.guard
	}
	for _, b := range topology.Without(c.wanted.Bindings, present) {
		b.Destination, b.DestinationType = entrance, kind
		steps = append(steps, Bind{b})
	}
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
		return []Step{CountInbox{c.parts.Inbox}}
	}
	return nil
}

// did returns an error that ends the change. A refusal does not, and is noted as the obstacle.
func (c *change) did(step Step, outcome Outcome) error {
	c.tried = append(c.tried, step)
	w, answer := c.wiring, status.Of(outcome.Err)
	done, refused := answer.Code == status.OK, answer.Code == status.Forbidden
	switch step := step.(type) {
	case Plumb:
		w.plumbed, c.forbidden = done, refused
		if outcome.NewJournal {
			c.result.Declared, c.Memory.gapOwed = true, false
		}
	case DeclareGuard:
		if c.guardDeclared, c.Memory.unguarded = done, refused; refused {
			return nil
		}
	case Anchor:
		if w.anchored, c.Memory.unguarded = done, refused; answer.Code == status.Unavailable {
			c.wanted = topology.TapPlan{} // the queue has just been deleted
		}
		if refused || answer.Code == status.Unavailable {
			return nil
		}
	case DeleteGuard:
		if done {
			w.guard = nil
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
	case CountInbox:
		// What came while both ways were open is in the journal twice.
		if len(c.before.relayed()) > 0 || outcome.Waiting != optional.Of[int64](0) {
			c.noteGap()
		}
		return nil
	}

	switch {
	case done || answer.Code.Failure():
		return outcome.Err
	case refused:
		answer = explain.TapForbidden(c.Queue.TapGrant())
	}
	c.Memory.obstacle = answer
	return nil
}
