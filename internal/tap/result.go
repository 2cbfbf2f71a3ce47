package tap

import (
	"cmp"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Result is what a check found and did. With Err, only Declared, Rebuilt, Rebound, Crowding and Memory hold.
type Result struct {
	// Bound means that the tap receives at least some arrivals, and Gap says why not all.
	Bound bool
	Gap   status.Status
	Inbox Capacity
	// Frail says that its inbox has too few replicas, and Warning names any other risk of a tap that works.
	Frail   status.Status
	Warning string
	// Declared means that this check made a tap where there was none, and Rebuilt that it made an inbox.
	// Rebound means that what the tap has received may differ from what its queue has.
	Declared, Rebuilt, Rebound bool
	// Crowding is set where the check ran into a limit of the cluster.
	Crowding Crowding
	// Setback is why the parts could not be examined. The check went on.
	Setback error
	Memory  Memory
	Err     error
}

// judge says what the tap receives.
func (c *Check) judge(w wiring) {
	result := &c.result
	mirror := c.mirror(w)
	missing := topology.Without(mirror.Bindings, w.received())
	// A tap with a binding of its own would count what the queue never got.
	tooWide := !covers(w.queue, w.route())
	result.Bound = !tooWide && len(missing) < len(mirror.Bindings)
	switch {
	case tooWide:
		result.Gap = explain.Status(status.StaleBinding)
	case len(missing) > 0 && c.lockedOut:
		result.Gap = explain.BeingRebuilt
	case len(missing) > 0:
		result.Gap = cmp.Or(c.Memory.obstacle, explain.Status(status.MissingBinding))
	default:
		result.Gap = mirror.Gap
	}
	result.Inbox = capacity(c.Limits, c.Topology.InboxPolicy(c.Queue))
	result.Frail = status.Status{}
	result.Warning = ""
	if result.Bound {
		result.Frail = c.frailty()
		result.Warning = c.warning(w)
	}
}

func (c *Check) frailty() status.Status {
	switch found := c.Memory.condition; {
	case found.tooFew && found.hollow:
		return explain.HollowInbox
	case found.tooFew:
		return explain.TooFewReplicas(c.Queue.VHost, c.parts.Inbox)
	case c.locked && c.result.Rebuilt && max(len(c.Cluster.Nodes), c.Topology.NodesSeen) > 1:
		return explain.JustRebuilt
	}
	return status.Status{}
}

func (c *Check) warning(w wiring) string {
	var warnings []string
	if c.hasJournal {
		warnings = append(warnings, explain.OldJournal(c.Queue.Name))
	}
	switch {
	case len(w.leftovers) > 0 || c.Memory.condition.outdated.Exchanges:
		warnings = append(warnings, explain.Unconverted(c.Queue.TapGrant()))
	case len(w.inbox) > 0:
		warnings = append(warnings, explain.Unguarded(c.Memory.unguarded, c.Queue.TapGrant(), c.Limits.Expires))
	}
	return strings.Join(warnings, " ")
}

// Result is for when the plan is empty.
func (c *Check) Result() Result {
	result := c.result
	if !c.Gone || result.Err != nil {
		result.Memory = c.Memory
	}
	return result
}
