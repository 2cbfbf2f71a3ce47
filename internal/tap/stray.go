package tap

import (
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Stray is a tap that nobody here follows.
type Stray struct {
	// Tap has the parts that were last listed. Its Queue is "" where that is gone.
	Tap
	// Orphaned means that its queue is surely gone, and Expired that it has been for tap.expires.
	Orphaned, Expired bool
}

// QueueName is that of its queue, unless the tap's name has been cut.
func (s Stray) QueueName() string { return strings.TrimPrefix(s.Name, topology.TapPrefix) }

// Obsolete reports whether the tap is to be removed, once it has been measured. A count that is unknown is not 0.
func (s Stray) Obsolete() bool {
	holds := func(part Part) bool {
		none := optional.Of[int64](0)
		return part.Type == topology.Stream && s.Entries != none || part.Type == topology.Quorum && s.Waiting != none
	}
	return s.Orphaned && (s.Expired || !slices.ContainsFunc(s.Parts, holds))
}

// Prune plans for a stray tap that stays. It loses the bindings that its queue no longer has, which is right
// whoever does follow it, and a guard whose inbox has expired. queue is "" where that is gone. last means that there
// is nothing more to look after.
func Prune(queue string, parts topology.TapParts, found Inbound) (steps []Step, last bool) {
	w := found.wiring(queue, parts, false)
	steps = unbind(topology.Without(w.all(), w.queue))
	if !w.plumbed && (w.anchored || len(w.guard) > 0) {
		steps = append(steps, DeleteExchange{parts.Guard})
	}
	// One whose queue is unknown is left alone after one pass: the queue may have been declared since.
	return steps, len(w.all()) == 0 || queue == ""
}
