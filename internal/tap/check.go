package tap

import (
	"errors"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/rules"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// heavyInbox is how many bytes an inbox may keep during an alarm, where each message costs messageOverhead more.
const (
	heavyInbox      = 1 << 20
	messageOverhead = 1 << 10
)

// Want asks for a tap that mirrors a queue's bindings.
type Want struct {
	Topology *topology.VHost
	Queue    *topology.Queue
	Limits   rules.Tap
	Cluster  Cluster
	// Reading is for the messages in a journal of format 1, should that be renewed.
	Reading death.Reading
	// Gone means that the queue has been deleted, and Down that it is unavailable.
	Gone, Down bool
	// MakeRoom means that the tap is to go, because the cluster is full.
	MakeRoom bool
	// ReadOnly forbids any change on the broker.
	ReadOnly bool
	// Recheck means that the topology or the cluster may have changed, and Reloaded that the user may have new permissions.
	Recheck, Reloaded bool
	// Memory is that of the last Result.
	Memory Memory
}

// Memory is what one check of a tap hands on to the next.
type Memory struct {
	// left is the wiring that the last attempt to change it left, and obstacle why that went no further.
	left     *wiring
	obstacle status.Status
	// unguarded says why the guard may not be bound.
	unguarded status.Status
	// gapOwed means that the journal has yet to be told of a gap.
	gapOwed      bool
	staleHistory bool

	// condition holds until the next Recheck, or with reexamine until the next check.
	condition condition
	reexamine bool
	// rest is how many checks must pass before a part is renewed again, and lastRest what that began at.
	rest, lastRest int
	// waited is how many checks have found the inbox too busy for that, and unread how many the journal unreadable.
	waited, unread int
	// leaving lasts from MakeRoom until the tap is gone.
	leaving bool
}

// Check brings one tap in step with its queue. The caller carries out each Plan, and tells Did of every step,
// until the plan is empty. While all is as it should be, that is one look at the bindings.
type Check struct {
	Want
	parts                          topology.TapParts
	examination, weighing, locking errand
	// heavy is what the weighing has found. locked means that this check holds the lock, and lockedOut that another does.
	heavy, locked, lockedOut bool
	// wiring is as last seen, with the steps since. It is nil before the first look.
	wiring *wiring
	// change is the one under way. mayChange is false once one has been made, or found needless.
	change    *change
	mayChange bool
	result    Result
}

// errand is the state of a step that comes before any change.
type errand int

const (
	needless errand = iota
	due
	over
)

// NewCheck starts a check.
func NewCheck(want Want) *Check {
	c := &Check{Want: want, parts: topology.PartsOf(want.Queue.TapName()), mayChange: !want.ReadOnly}
	m := &c.Memory
	if want.Reloaded {
		m.unguarded, m.rest = status.Status{}, 0
	}
	m.rest = max(0, m.rest-1)
	m.leaving = (m.leaving || want.MakeRoom) && want.Cluster.Full != status.Status{}
	// The topology may be a minute old, so what it shows is only a reason to look.
	if m.reexamine || want.Recheck && (m.condition != condition{} || c.conditionOf(want.Topology.Parts) != condition{}) {
		c.examination = due
	}
	if want.Cluster.Alarm && c.mayChange {
		c.weighing = due
	}
	return c
}

func (c *Check) conditionOf(described map[string]topology.Part) condition {
	return c.Cluster.conditionOf(c.parts, described, c.Topology.NodesSeen)
}

// Plan returns what to do next.
func (c *Check) Plan() []Step {
	look := Look{At: Destinations(c.Queue.Name, c.parts), Recent: c.wiring == nil}
	switch {
	case c.result.Err != nil:
	case c.locking == due:
		return []Step{Lock{c.parts.Lock}}
	case c.examination == due:
		return []Step{Examine{c.parts}}
	case c.weighing == due:
		return []Step{Weigh{c.inbox()}}
	case c.change != nil:
		if steps := c.change.plan(); len(steps) > 0 {
			return steps
		}
		return []Step{look}
	case c.wiring == nil || c.mayChange:
		return []Step{look}
	case c.Memory.gapOwed && c.result.Bound && c.result.Shape.Relayed && !c.Cluster.Alarm:
		return []Step{RecordGap{c.parts.Relay, Record{Kind: Gap}.line(minFrameSize)}}
	}
	return nil
}

func (c *Check) inbox() *topology.Queue {
	return topology.Plain(c.Queue.VHost, c.parts.Inbox, topology.Quorum)
}

// Did takes the outcome of a step.
func (c *Check) Did(step Step, outcome Outcome) {
	err := outcome.Err
	switch step := step.(type) {
	case Lock:
		// Another exporter may have done the work since the last examination, or be at it.
		c.locking, c.examination, c.locked, err = over, due, err == nil, nil
	case Examine:
		if c.examination, c.Memory.reexamine = over, true; err == nil {
			c.examined(outcome.Described)
			break
		}
		// Nothing is rebuilt on an old word, but the tap must still be unbound where it is in the way.
		c.Memory.condition = condition{inbox: replicas{minority: c.conditionOf(c.Topology.Parts).inbox.minority}}
		c.result.Setback, err = err, nil
	case Weigh:
		c.weighing, err = over, nil
		c.heavy = outcome.Messages.V > 0 && (!outcome.Bytes.Known || outcome.Bytes.V+outcome.Messages.V*messageOverhead >= heavyInbox)
	case Look:
		if err == nil {
			c.found(outcome.Found.wiring(c.Queue.Name, c.parts, c.Limits.Journal != rules.NoJournal), !step.Recent)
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

func (c *Check) examined(described map[string]topology.Part) {
	m := &c.Memory
	if _, held := described[c.parts.Lock]; held && !c.locked {
		if c.mayChange, c.lockedOut = false, true; c.wiring != nil {
			c.judge(*c.wiring)
		}
		return
	}
	m.condition, m.reexamine = c.conditionOf(described), false
	if !m.condition.inbox.tooFew && !m.condition.journal.tooFew {
		m.rest, m.lastRest = 0, 0
	}
}

func (c *Check) found(w wiring, fresh bool) {
	c.wiring, c.Memory.leaving = &w, c.Memory.leaving && w.present()
	switch {
	case c.change != nil:
		c.Memory.left, c.change = c.wiring, nil
	case !c.mayChange || c.settled(w):
		c.mayChange = false
	case c.locking == needless && c.upkeep(w, c.mirror(w)).renews():
		c.locking = due
	case c.examination == needless && w.present() && !w.plumbed:
		c.examination = due // it may be in the midst of a renewal
	case fresh:
		c.change, c.mayChange = c.beginChange(w), false
	}
	c.judge(w)
}

// mirror says what the tap is to be bound to. It gives way wherever it could hold up the broker, or count what does not arrive.
func (c *Check) mirror(w wiring) topology.TapPlan {
	if c.Gone {
		w.queue = nil
	}
	plan, cluster := c.Topology.PlanTap(c.Queue, w.queue), c.Cluster
	switch {
	case len(plan.Bindings) == 0:
	case c.Memory.leaving || cluster.Full != status.Status{} && !w.present():
		return topology.TapPlan{Gap: cluster.Full, Remove: true}
	case c.heavy || (cluster.Alarm || cluster.Recovering) && !w.plumbed:
		return topology.TapPlan{Gap: explain.DuringAlarm}
	case w.hasInbox && c.Memory.condition.inbox.minority:
		return topology.TapPlan{Gap: explain.NoMajority}
	case c.Down && c.Queue.Type == topology.Classic: // the other types get it all once they are back
		return topology.TapPlan{Gap: explain.QueueDown}
	}
	return plan
}

// settled reports whether there is nothing to change, or nothing new to try.
func (c *Check) settled(w wiring) bool {
	mirror, m := c.mirror(w), &c.Memory
	mirrored := len(w.journal) == 0 && covers(mirror.Tolerated, w.route()) && covers(w.relayed(), mirror.Bindings) &&
		(len(mirror.Bindings) == 0 || m.unguarded != status.Status{} && len(w.guard) == 0 || w.anchored && len(w.inbox) == 0)
	if mirrored && c.upkeep(w, mirror) == (upkeep{}) {
		m.left, m.obstacle = nil, status.Status{}
		return true
	}
	return !c.Recheck && !c.heavy && m.left != nil && m.left.sameAs(w) && m.obstacle != status.Status{}
}
