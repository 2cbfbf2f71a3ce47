package tap

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/rules"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Want asks for a tap that mirrors a queue's bindings.
type Want struct {
	Topology *topology.VHost
	Queue    *topology.Queue
	Limits   rules.Tap
	// Gone means that the queue has been deleted.
	Gone bool
	// ReadOnly forbids any change on the broker.
	ReadOnly bool
	// Recheck means that what stood in the way of an earlier check may be gone, and Reloaded that the user may have new permissions.
	Recheck, Reloaded bool
	// Memory is that of the last Result.
	Memory Memory
}

// Memory is what one check of a tap hands on to the next.
type Memory struct {
	// left is the wiring that the last attempt to change it left, and obstacle why that went no further.
	left     *wiring
	obstacle status.Status
	// unguarded means that the user may not bind the guard.
	unguarded bool
	// gapOwed means that the journal has yet to be told of a gap.
	gapOwed      bool
	staleHistory bool
}

// Result is what a check found and did. With Err, only Declared, Rebound and Memory hold.
type Result struct {
	// Bound means that the tap receives at least some arrivals, and Gap says why not all.
	Bound bool
	Gap   status.Status
	Shape Shape
	// Warning names a risk of a tap that works.
	Warning string
	// Declared means that this check made the journal, and Rebound that it changed what the tap receives.
	Declared, Rebound bool
	// StaleHistory means that the journal's older entries do not line up with the queue's messages.
	StaleHistory bool
	Memory       Memory
	Err          error
}

// Check brings one tap in step with its queue. The caller carries out each Plan, and tells Did of every step,
// until the plan is empty. While all is as it should be, that is one look at the bindings.
type Check struct {
	Want
	parts topology.TapParts
	// wiring is as last seen, with the steps since. It is nil before the first look.
	wiring *wiring
	// change is the one under way. mayChange is false once one has been made, or found needless.
	change    *change
	mayChange bool
	result    Result
}

// NewCheck starts a check.
func NewCheck(want Want) *Check {
	if want.Reloaded {
		want.Memory.unguarded = false
	}
	return &Check{Want: want, parts: topology.PartsOf(want.Queue.TapName()), mayChange: !want.ReadOnly}
}

// Plan returns what to do next.
func (c *Check) Plan() []Step {
	look := Look{At: Destinations(c.Queue.Name, c.parts), Recent: c.wiring == nil}
	switch {
	case c.result.Err != nil:
	case c.change != nil:
		if steps := c.change.plan(); len(steps) > 0 {
			return steps
		}
		return []Step{look}
	case c.wiring == nil || c.mayChange:
		return []Step{look}
	case c.Memory.gapOwed && c.result.Bound && c.result.Shape.Relayed:
		return []Step{RecordGap{c.parts.Relay, Record{Kind: Gap}.line(minFrameSize)}}
	}
	return nil
}

// Did takes the outcome of a step.
func (c *Check) Did(step Step, outcome Outcome) {
	err := outcome.Err
	switch step := step.(type) {
	case Look:
		if err == nil {
			c.found(outcome.Found.wiring(c.Queue.Name, c.parts), !step.Recent)
		}
	case RecordGap:
		if status.Is(err, status.Forbidden) {
			err = nil // and so is the relay, which says it
		}
		c.Memory.gapOwed = err != nil
	default:
		err = c.change.did(step, outcome)
	}
	c.result.Err = errors.Join(c.result.Err, err)
}

func (c *Check) found(w wiring, fresh bool) {
	c.wiring = &w
	switch {
	case c.change != nil:
		c.Memory.left, c.change = c.wiring, nil
	case !c.mayChange || c.settled(w):
		c.mayChange = false
	case fresh:
		c.change, c.mayChange = c.beginChange(w), false
	}
	c.judge(w)
}

func (c *Check) mirror(w wiring) topology.TapPlan {
	if c.Gone {
		w.queue = nil
	}
	return c.Topology.PlanTap(c.Queue, w.queue)
}

// settled reports whether there is nothing to change, or nothing new to try.
func (c *Check) settled(w wiring) bool {
	mirror, m := c.mirror(w), &c.Memory
	if len(w.journal) == 0 && covers(mirror.Tolerated, w.route()) && covers(w.relayed(), mirror.Bindings) &&
		(len(mirror.Bindings) == 0 || m.unguarded && len(w.guard) == 0 || w.anchored && len(w.inbox) == 0) {
		m.left, m.obstacle = nil, status.Status{}
		return true
	}
	return !c.Recheck && m.left != nil && m.left.sameAs(w) && m.obstacle != status.Status{}
}

// judge says what the tap receives.
func (c *Check) judge(w wiring) {
	v, q, result := c.Topology, c.Queue, &c.result
	mirror, received := c.mirror(w), w.relayed()
	boundStream := len(received) == 0 && len(w.journal) > 0 && !c.Gone
	if boundStream {
		mirror, received = v.PlanBoundStream(q, w.queue), w.journal
	}
	missing := topology.Without(mirror.Bindings, received)
	// A tap with a binding of its own would count what the queue never got.
	tooWide := !covers(w.queue, w.all())
	result.Bound, result.Gap = !tooWide && len(missing) < len(mirror.Bindings), mirror.Gap
	switch {
	case tooWide:
		result.Gap = explain.Status(status.StaleBinding)
	case len(missing) > 0:
		result.Gap = cmp.Or(c.Memory.obstacle, explain.Status(status.MissingBinding))
	}
	result.Rebound = result.Rebound || c.ReadOnly && (tooWide || len(missing) > 0)
	result.Shape = Shape{!boundStream, capacity(c.Limits, v.InboxPolicy(q))}

	if result.Warning = ""; !result.Bound {
		return
	}
	warnings := []string{v.JournalWarning(q, maxBytes(c.Limits))}
	switch {
	case boundStream:
		warnings = append(warnings, explain.BoundStream(q.TapGrant()))
	case len(w.inbox) > 0:
		warnings = append(warnings, explain.Unguarded(q.TapGrant(), c.Limits.Expires))
	}
	result.Warning = strings.Join(slices.DeleteFunc(warnings, func(text string) bool { return text == "" }), " ")
}

// Result is for when the plan is empty.
func (c *Check) Result() Result {
	result := c.result
	c.Memory.staleHistory = !result.Declared && (c.Memory.staleHistory || result.Rebound)
	if result.StaleHistory = c.Memory.staleHistory; !c.Gone || result.Err != nil {
		result.Memory = c.Memory
	}
	return result
}
