package tap

import (
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// maxWaits is how many checks may put off the renewal of an inbox that has messages, and too few replicas.
	maxWaits = 4
	// restGrowth spaces out renewals that do not help. A node that is still booting gets no replica, and nor does any
	// where the broker is set to make fewer.
	restGrowth = 4
)

// upkeep is the work on a tap that its bindings do not show the need for.
type upkeep struct{ remove, dropInbox, renewInbox, reopen bool }

func (c *Check) upkeep(w wiring, wanted topology.TapPlan) upkeep {
	found := c.Memory.condition
	switch {
	case wanted.Remove:
		return upkeep{remove: w.present()}
	case c.heavy:
		return upkeep{dropInbox: w.hasInbox}
	case c.Cluster.Alarm || c.Cluster.Recovering:
		return upkeep{}
	case len(wanted.Bindings) > 0:
		return upkeep{reopen: found.outdated.Exchanges, renewInbox: found.needsNewInbox() && c.Memory.rest == 0}
	case c.Gone || c.Down || wanted.Gap == explain.NoMajority:
		return upkeep{dropInbox: w.hasInbox && found.tooFew}
	}
	// A tap that receives nothing is not worth renewing, and must not stand in the way of a backup or an upgrade.
	return upkeep{reopen: found.outdated.Exchanges, dropInbox: w.hasInbox && found.tooFew}
}

// discard deletes what is to go. An inbox that is to be renewed first gets time to be emptied, and the queue
// is counted before and after, to tell whether the tap has missed anything.
func (c *change) discard() []Step {
	switch {
	case c.due.remove:
		return []Step{Remove{current(c.Queue.VHost, c.parts)}}
	case c.due.renewInbox && !c.queueCounted:
		return []Step{Count{Queue: c.Queue}, Count{Queue: c.inbox()}}
	case c.due.dropInbox || c.due.renewInbox:
		return []Step{Discard{c.parts.Inbox}}
	}
	return nil
}

// reopen deletes exchanges that are outdated, so that they are declared anew. Meanwhile the user's exchanges
// lead straight to the inbox, which gets each message once however many ways lead there.
func (c *change) reopen() []Step {
	if !c.due.reopen {
		return nil
	}
	if missing := topology.Without(c.wanted.Bindings, c.wiring.inbox); c.wiring.hasInbox && len(missing) > 0 {
		return bindTo(c.parts.Inbox, "queue", missing)
	}
	return []Step{DeleteExchange{c.parts.Guard}, DeleteExchange{c.parts.Out}}
}

// recount comes last, when the tap receives again.
func (c *change) recount() []Step {
	if !c.due.renewInbox || !c.inboxDiscarded {
		return nil
	}
	c.due.renewInbox = false
	return []Step{Count{Queue: c.Queue, afterRenewal: true}}
}

func (c *change) counted(step Count, messages optional.Value[int64]) {
	m := &c.Memory
	switch {
	case step.afterRenewal:
		c.result.Rebound = c.result.Rebound || !messages.Known || messages != c.queueHeld
	case step.Queue == c.Queue:
		c.queueCounted = true
		c.queueHeld = messages
	case messages == optional.Of[int64](0):
		m.waited = 0
	case !m.condition.tooFew:
		c.due.renewInbox = false // one that is merely outdated is not worth a copy
	case m.waited < maxWaits:
		m.waited++
		c.due.renewInbox = false
	default:
		m.waited = 0
		c.result.Rebound = true
	}
}

func (c *change) discarded() {
	w := c.wiring
	w.plumbed = false
	w.hasInbox = false
	w.inbox = nil
	c.inboxDiscarded = true

	m := &c.Memory
	m.reexamine = true
	m.condition.replicas = replicas{}
	m.condition.outdated.Inbox = false
	if c.due.renewInbox {
		m.lastRest = max(1, m.lastRest) * restGrowth
		m.rest = m.lastRest
		return
	}
	c.wanted = c.mirror(*w) // a new one may do better
	c.result.Rebound = true
}
