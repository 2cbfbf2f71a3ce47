package tap

import (
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Step is one thing to do on the broker.
type Step interface{ step() }

// Look asks for the bindings that lead to some destinations. With Recent, they may be a few seconds old.
type Look struct {
	At     []Destination
	Recent bool
}

// Plumb declares those of a tap's inner parts that are missing, if there is Room. The exchanges come first,
// because they take all three permissions.
type Plumb struct {
	Exchanges []Exchange
	Queues    []Queue
	Bindings  []topology.Binding
}

// DeclareGuard declares the guard.
type DeclareGuard struct{ Exchange }

// Anchor binds the guard to the queue.
type Anchor struct{ topology.Binding }

// DeleteGuard deletes the guard, if it is there.
type DeleteGuard struct{ Name string }

// Bind binds one of the user's exchanges to a part.
type Bind struct{ topology.Binding }

// Unbind removes such a binding, if it is there.
type Unbind struct{ topology.Binding }

// CountInbox asks how many messages wait.
type CountInbox struct{ Name string }

// RecordGap sends a record through the inbox, so that it comes after all that is from before the gap.
type RecordGap struct {
	Exchange string
	Lines    []byte
}

func (Look) step()         {}
func (Plumb) step()        {}
func (DeclareGuard) step() {}
func (Anchor) step()       {}
func (DeleteGuard) step()  {}
func (Bind) step()         {}
func (Unbind) step()       {}
func (CountInbox) step()   {}
func (RecordGap) step()    {}

// Outcome is how a Step went.
type Outcome struct {
	// Err is a status.Status where the broker refused, and so will refuse again until a person acts.
	Err error
	// Found answers Look, NewJournal answers Plumb, and Waiting answers CountInbox.
	Found      Inbound
	NewJournal bool
	Waiting    optional.Value[int64]
}

func unbind(bindings []topology.Binding) (steps []Step) {
	for _, b := range bindings {
		steps = append(steps, Unbind{b})
	}
	return steps
}

// Prune plans for a tap that nobody here follows. It loses the bindings that its queue no longer has, which is right
// whoever does follow it, and a guard whose inbox has expired. queue is "" where that is gone. last means that there
// is nothing more to look after.
func Prune(queue string, parts topology.TapParts, found Inbound) (steps []Step, last bool) {
	w := found.wiring(queue, parts)
	steps = unbind(topology.Without(w.all(), w.queue))
	if !w.plumbed && (w.anchored || len(w.guard) > 0) {
		steps = append(steps, DeleteGuard{parts.Guard})
	}
	// One whose queue is unknown is left alone after one pass: the queue may have been declared since.
	return steps, len(w.all()) == 0 || queue == ""
}
