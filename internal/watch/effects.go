package watch

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Effect is work that a Machine asks for. It has at most one request of each kind under way.
type Effect interface{ effect() }

// Poll asks for the queue's statistics.
type Poll struct {
	Queue *topology.Queue
	// ConfirmEmpty asks for a second account if they say 0.
	ConfirmEmpty bool
}

// Count asks the queue itself how many messages it has.
type Count struct{ Queue *topology.Queue }

// Read asks for a sample. It still takes a topology.Permit, on facts fetched just before.
type Read struct {
	Queue    *topology.Queue
	Settings config.Settings
	Depth    Depth
	// Expected is the last known depth. With fewer messages somebody is taking them, and the read is to be refused.
	Expected optional.Value[int64]
}

// KeepTap asks that the queue's tap be made to mirror its bindings.
type KeepTap struct {
	Topology *topology.VHost
	Queue    *topology.Queue
	Limits   config.Tap
	// PolledAt is when the queue's last poll began. Bindings that were listed before that are too old.
	PolledAt time.Time
	// Gone means that the queue has been deleted.
	Gone bool
	// ReadOnly forbids any change on the broker.
	ReadOnly bool
	// Recheck means that nothing known from an earlier check can be relied on.
	Recheck bool
}

// Follow asks that a stream be followed until Unfollow. One with the Feed of the last goes on where that stopped.
type Follow struct {
	Feed  int
	Queue *topology.Queue
	// Stream is the queue itself, or its tap.
	Stream string
	// History is how many entries to read from before the start.
	History int64
	// Born means that the stream was declared while it was watched, so that all it holds are arrivals.
	Born     bool
	Reading  death.Reading
	ReadOnly bool
}

// Unfollow stops the follower.
type Unfollow struct{}

// Probe asks the follower for a CaughtUp, once that is true.
type Probe struct{}

// RefreshTopology asks that the vhost be loaded again at the next poll.
type RefreshTopology struct{}

// WakeAt asks for a Woken.
type WakeAt struct{ Time time.Time }

// Log asks for a line about the queue.
type Log struct {
	Warning bool
	Message string
	// Attributes are keys and values in turn.
	Attributes []string
}

// Failed asks that an error be counted.
type Failed struct{ Stage Stage }

// Stage is the part of the work in which an error occurred.
type Stage string

// The stages.
const (
	StageConnect  Stage = "connect"
	StageTopology Stage = "topology"
	StageDepth    Stage = "depth"
	StageSample   Stage = "sample"
	StageStream   Stage = "stream"
	StageTap      Stage = "tap"
)

func (Poll) effect()            {}
func (Count) effect()           {}
func (Read) effect()            {}
func (KeepTap) effect()         {}
func (Follow) effect()          {}
func (Unfollow) effect()        {}
func (Probe) effect()           {}
func (RefreshTopology) effect() {}
func (WakeAt) effect()          {}
func (Log) effect()             {}
func (Failed) effect()          {}
