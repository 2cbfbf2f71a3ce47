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

// Plumb declares the inbox and the exchange before it, if there is room. The exchange comes first,
// because it takes all three permissions.
type Plumb struct {
	Out     Exchange
	Inbox   Queue
	Binding topology.Binding
}

// DeclareGuard declares the guard.
type DeclareGuard struct{ Exchange }

// Anchor binds the guard to the queue.
type Anchor struct{ topology.Binding }

// DeleteExchange deletes one of a tap's exchanges, if it is there.
type DeleteExchange struct{ Name string }

// Discard deletes the inbox, with all that it holds.
type Discard struct{ Name string }

// Remove deletes every part that is there.
type Remove struct{ Tap }

// Lock declares an exclusive queue, which lasts until the check ends, and tells other exporters to leave the tap alone.
type Lock struct{ Name string }

// Examine asks for a description of each part that is there, and of the lock.
type Examine struct{ topology.TapParts }

// Weigh asks the statistics what a queue holds, also unacknowledged.
type Weigh struct{ *topology.Queue }

// Bind binds one of the user's exchanges to a part.
type Bind struct{ topology.Binding }

// Unbind removes such a binding, if it is there.
type Unbind struct{ topology.Binding }

// Count asks a queue itself how many messages are ready.
type Count struct {
	Queue        *topology.Queue
	afterRenewal bool
}

func (Look) step()           {}
func (Plumb) step()          {}
func (DeclareGuard) step()   {}
func (Anchor) step()         {}
func (DeleteExchange) step() {}
func (Discard) step()        {}
func (Remove) step()         {}
func (Lock) step()           {}
func (Examine) step()        {}
func (Weigh) step()          {}
func (Bind) step()           {}
func (Unbind) step()         {}
func (Count) step()          {}

// Outcome is how a Step went.
type Outcome struct {
	// Err is a status.Status or a Refusal where the broker refused, and so will refuse again until a person acts.
	Err error
	// Found answers Look, and Described answers Examine.
	Found     Inbound
	Described map[string]topology.Part
	// Messages answers Count, and with Bytes, Weigh.
	Messages, Bytes optional.Value[int64]
}

// Refusal is the broker's own reason for not doing a step.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func bindTo(destination, kind string, bindings []topology.Binding) (steps []Step) {
	for _, b := range bindings {
		b.Destination = destination
		b.DestinationType = kind
		steps = append(steps, Bind{b})
	}
	return steps
}

func unbind(bindings []topology.Binding) (steps []Step) {
	for _, b := range bindings {
		steps = append(steps, Unbind{b})
	}
	return steps
}
