package tap

import (
	"cmp"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/rules"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Result is what a check found and did. With Err, only Declared, Rebuilt, Rebound, Crowding and Memory hold.
type Result struct {
	// Bound means that the tap receives at least some arrivals, and Gap says why not all.
	Bound bool
	Gap   status.Status
	Shape Shape
	// Frail says that a part of it has too few replicas, and Warning names any other risk of a tap that works.
	Frail   status.Status
	Warning string
	// Declared means that this check made a tap with no history, Rebuilt that it made any queue, and Rebound
	// that it changed what the tap receives.
	Declared, Rebuilt, Rebound bool
	// StaleHistory means that the journal's older entries do not line up with the queue's messages.
	StaleHistory bool
	// Crowding is set where the check ran into a limit of the cluster.
	Crowding Crowding
	// Setback is why a part could not be examined or renewed. The check went on.
	Setback error
	Memory  Memory
	Err     error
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
	case len(missing) > 0 && c.lockedOut:
		result.Gap = explain.BeingRebuilt
	case len(missing) > 0:
		result.Gap = cmp.Or(c.Memory.obstacle, explain.Status(status.MissingBinding))
	}
	result.Rebound = result.Rebound || c.ReadOnly && (tooWide || len(missing) > 0)
	result.Shape = Shape{Relayed: !boundStream, Unrecorded: !w.hasJournal, Inbox: capacity(c.Limits, v.InboxPolicy(q))}
	if c.ReadOnly && result.Bound && result.Shape.Unrecorded {
		result.Bound, result.Gap = false, explain.Status(status.Standby)
	}
	if result.Frail, result.Warning = (status.Status{}), ""; result.Bound {
		result.Frail, result.Warning = c.frailty(), c.warning(w, boundStream)
	}
}

func (c *Check) frailty() status.Status {
	switch found := c.Memory.condition; {
	case found.inbox.tooFew && found.inbox.hollow:
		return explain.HollowInbox
	case found.inbox.tooFew:
		return explain.TooFewReplicas(c.Queue.VHost, c.parts.Inbox, false)
	case found.journal.tooFew:
		return explain.TooFewReplicas(c.Queue.VHost, c.parts.Journal, true)
	}
	return status.Status{}
}

func (c *Check) warning(w wiring, boundStream bool) string {
	var warnings []string
	switch {
	case !w.hasJournal:
	case c.Limits.Journal == rules.NoJournal:
		warnings = append(warnings, explain.UnwantedJournal)
	default:
		warnings = append(warnings, c.Topology.JournalWarning(c.Queue, maxBytes(c.Limits)))
	}
	switch {
	case boundStream:
		warnings = append(warnings, explain.BoundStream(c.Queue.TapGrant()))
	case c.Memory.condition.internal:
		warnings = append(warnings, explain.InternalExchanges(c.Queue.TapGrant()))
	case len(w.inbox) > 0:
		warnings = append(warnings, explain.Unguarded(c.Memory.unguarded, c.Queue.TapGrant(), c.Limits.Expires))
	}
	return strings.TrimSpace(strings.Join(warnings, " "))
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
