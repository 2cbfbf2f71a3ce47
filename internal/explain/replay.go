package explain

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// ReplayPrefix begins the names of a replay's exchanges, shovel and policy.
const ReplayPrefix = "dlx-exporter.replay."

// Replay is the moving of one source's messages from a dead-letter queue back to it.
type Replay struct {
	VHost, DLQ, Source string
	// Obstacle is why there are no steps. The other fields are set only where there is none.
	Obstacle ReplayObstacle
	// LiftsLimit means that the DLQ has a delivery limit unless a policy says otherwise.
	LiftsLimit bool
	// Hops are the way from the source back to the DLQ, for a message that fails again.
	Hops []ReplayHop
	// Deaths are the kinds of message that are moved.
	Deaths []Deaths
}

// ReplayHop is one queue's dead-letter route to the next.
type ReplayHop struct {
	From     string                 `json:"-"`
	To       string                 `json:"-"`
	Exchange string                 `json:"exchange"`
	Key      optional.Value[string] `json:"key,omitzero"`
	// Bindings have the properties_key of each that leads from the exchange to the next queue.
	Bindings []string `json:"bindings,omitempty"`
}

// Deaths picks messages by the broker's headers. An empty field matches all.
type Deaths struct {
	LastQueue   string `json:"x-last-death-queue,omitempty"`
	LastReason  string `json:"x-last-death-reason,omitempty"`
	FirstQueue  string `json:"x-first-death-queue,omitempty"`
	FirstReason string `json:"x-first-death-reason,omitempty"`
}

// ReplayObstacle is what makes a replay unsafe.
type ReplayObstacle int

// The obstacles.
const (
	NoObstacle ReplayObstacle = iota
	DLQIsStream
	BrokerUnsuited
	ShortLivedQueue
	LimitByArgument
	LimitByPolicy
	NoPolicyFree
	NoWayBack
	WayUnchecked
	KeyChanged
)

const (
	limitDeletes    = " A shovel gives messages back, and at the limit the broker deletes them."
	useYourOwnTool  = " Use a program that acknowledges each message only after its copy was confirmed, and gives none back."
	lostIfItFails   = "a message that fails again would be lost."
	onlyForThisOne  = " If other queues share that policy, give this one a copy of its own."
	unlimitedOnBoth = "set delivery-limit to -1 there, or on RabbitMQ 3 remove it."
)

var replayObstacles = map[ReplayObstacle]string{
	DLQIsStream:     "A stream keeps its messages, so a shovel cannot move them. Have a consumer read it from the offset that you need.",
	BrokerUnsuited:  "The steps go by the header x-last-death-queue, and need RabbitMQ 3.13 or later.",
	ShortLivedQueue: "This queue, the source or one between them is exclusive, auto-delete or expires, so the broker could delete it with the messages.",
	LimitByArgument: "This queue's delivery limit cannot be lifted, since the argument x-delivery-limit sets it." + limitDeletes + useYourOwnTool,
	LimitByPolicy: "This queue's delivery limit cannot be lifted from here, since a policy or an operator policy sets it." + limitDeletes +
		" To get the steps, " + unlimitedOnBoth + onlyForThisOne,
	NoPolicyFree: "This queue's delivery limit cannot be lifted without displacing its policy or its operator policy." + limitDeletes +
		" To get the steps, add delivery-limit: -1 to one of them." + onlyForThisOne,
	NoWayBack: "That source is gone, or its dead-letter route is broken or does not lead here, so " + lostIfItFails +
		" Mend the route first. If a framework fills this queue, use that framework's own tool.",
	WayUnchecked: "The source's dead letters come here through a second exchange. The steps cannot check such a route, and if it broke, " + lostIfItFails,
	KeyChanged: "A queue on the way here changed the routing key, which the source's route goes by, so " + lostIfItFails +
		" To get the steps, give the source a dead-letter-routing-key.",
}

// Refusal says why there are no steps, or is "".
func (r Replay) Refusal() string { return replayObstacles[r.Obstacle] }

// Step is one part of a replay.
type Step struct{ Title, Note, Command string }

// Steps can be pasted in any order and at any time, since each checks the broker as it then is.
func (r Replay) Steps() (steps []Step) {
	if r.Obstacle != NoObstacle {
		return nil
	}
	if r.LiftsLimit {
		steps = append(steps, Step{
			Title:   "Lift this queue's delivery limit",
			Note:    "A shovel gives messages back, and at the limit the broker deletes them. The policy displaces no other, and stays.",
			Command: r.liftCommand(),
		})
	}
	return append(steps, Step{
		Title: "Replay",
		Note: "It checks that this is safe, goes once through the queue, and cleans up. Other sources' messages go to the back. " +
			"Ctrl-C stops it. With REPLAY_COUNT=1 set, it takes only the oldest message, whoever's that is.",
		Command: r.moveCommand(),
	})
}

// pasteable escapes each character of a JSON text that would steer a page or a terminal.
func pasteable(json []byte) string {
	var escaped strings.Builder
	for _, r := range string(json) {
		if !unicode.IsPrint(r) && r <= 0xffff {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
