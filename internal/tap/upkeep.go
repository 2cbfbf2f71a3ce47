package tap

import (
	"errors"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/rules"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// maxWaits is how many checks may put off the renewal of an inbox that has messages.
	maxWaits = 4
	// restGrowth spaces out renewals that do not help. A node that is still booting gets no replica, and nor does any
	// where the broker is set to make fewer.
	restGrowth = 4
	// maxUnread is how often a journal may prove unreadable before its history is given up. Only a node with
	// a replica serves it, and a load balancer may pick another each time.
	maxUnread = 10
)

// ErrUnread means that the renewal of a journal has changed nothing, because that could not be read.
var ErrUnread = errors.New("the journal could not be read")

// upkeep is the work on a tap that its bindings do not show the need for.
type upkeep struct {
	remove, dropInbox, dropJournal bool
	renewInbox, renewJournal       bool
	reopen                         bool
}

func (u upkeep) renews() bool { return u.renewInbox || u.renewJournal || u.dropJournal }

func (c *Check) upkeep(w wiring, wanted topology.TapPlan) (u upkeep) {
	found, rested := c.Memory.condition, c.Memory.rest == 0
	building := len(wanted.Bindings) > 0
	switch {
	case wanted.Remove:
		u.remove = w.present()
	case c.heavy:
		u.dropInbox = w.hasInbox
	case c.Cluster.Alarm || c.Cluster.Recovering:
	case building:
		u.reopen = found.internal
		u.renewInbox = found.inbox.tooFew && rested
		renew := found.journal.tooFew && !found.journal.minority && rested && c.Limits.Journal != rules.NoJournal
		u.dropJournal = found.journal.orphaned || renew && c.Memory.unread >= maxUnread
		u.renewJournal = renew && !u.dropJournal
	case c.Gone || c.Down || wanted.Gap == explain.NoMajority:
		u.dropInbox = w.hasInbox && found.inbox.tooFew
	default:
		// A tap that receives nothing is not worth renewing, and must not stand in the way of a backup or an upgrade.
		u.reopen, u.dropInbox, u.remove = found.internal, w.hasInbox && found.inbox.tooFew, w.hasJournal && found.journal.tooFew
	}
	return u
}

// discard deletes what is to go. An inbox that is to be renewed first gets some time to be emptied, and the queue
// is counted before and after, to tell whether the tap has missed anything.
func (c *change) discard() []Step {
	switch u := c.due; {
	case u.remove:
		return []Step{Remove{whole(c.Queue.VHost, c.parts)}}
	case u.dropJournal:
		return []Step{Discard{c.parts.Journal}}
	case u.renewInbox && !c.queueCounted:
		return []Step{Count{c.Queue, beforeRenewal}, Count{c.inbox(), beforeRenewal}}
	case u.dropInbox || u.renewInbox:
		return []Step{Discard{c.parts.Inbox}}
	}
	return nil
}

// reopen deletes exchanges that are internal, so that they are declared anew. Meanwhile the user's exchanges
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

// renew comes last, when the tap receives again.
func (c *change) renew() []Step {
	switch {
	case c.due.renewInbox && c.inboxDiscarded:
		c.due.renewInbox = false
		return []Step{Count{c.Queue, afterRenewal}}
	case c.due.renewJournal && c.wiring.plumbed && len(c.wiring.journal) == 0:
		return []Step{RenewJournal{Parts: c.parts, Journal: journal(c.parts, c.Limits), Reading: c.Reading}}
	}
	return nil
}

func (c *change) counted(step Count, messages optional.Value[int64]) {
	m := &c.Memory
	switch {
	case step.moment == afterConversion:
		// What came while both ways were open is in the journal twice.
		if len(c.before.relayed()) > 0 || messages != optional.Of[int64](0) {
			c.noteGap()
		}
	case step.moment == afterRenewal:
		if !messages.Known || messages != c.queueHeld {
			c.noteGap()
		}
	case step.Queue == c.Queue:
		c.queueCounted, c.queueHeld = true, messages
	case messages == optional.Of[int64](0):
		m.waited = 0
	case m.waited < maxWaits:
		m.waited, c.due.renewInbox = m.waited+1, false
	default:
		m.waited, c.queueHeld = 0, optional.Value[int64]{}
	}
}

func (c *change) discarded(name string) {
	w, m := c.wiring, &c.Memory
	w.plumbed, m.reexamine = false, true
	if c.due.renews() {
		m.beginRest()
	}
	if name == c.parts.Journal {
		w.hasJournal, w.journal, m.condition.journal, c.due.dropJournal = false, nil, replicas{}, false
		m.unread = 0
		return
	}
	w.hasInbox, w.inbox, c.inboxDiscarded = false, nil, true
	m.condition.inbox = replicas{}
	if !c.due.renewInbox {
		c.wanted = c.mirror(*w) // a new one may do better
		c.noteGap()
	}
}

func (c *change) renewedJournal(err error) {
	m := &c.Memory
	m.reexamine, c.due.renewJournal = true, false
	if errors.Is(err, ErrUnread) {
		m.unread++
		return
	}
	m.beginRest()
	if m.unread = 0; err == nil {
		c.result.Rebuilt, m.condition.journal = true, replicas{}
		return
	}
	// It may have been left unbound, or with a part of its history.
	c.wiring.plumbed, c.result.Setback = false, err
	c.tried = nil
	c.noteGap()
}

func (m *Memory) beginRest() {
	if m.rest == 0 {
		m.lastRest = max(1, m.lastRest) * restGrowth
		m.rest = m.lastRest
	}
}
