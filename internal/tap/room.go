package tap

import (
	"regexp"
	"strconv"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// Under a limit, taps leave this many queues free, or a fifth of the limit if that is more, and this many connections.
const (
	spareQueues      = 5
	spareConnections = 1
)

// RoomForInbox refuses one that would leave the application too few queues.
func RoomForInbox(limit, present int) error {
	if spare := spareUnder(limit); present+1+spare > limit {
		return explain.QueueLimit(limit, spare)
	}
	return nil
}

// RoomForConnection refuses the taps' connection where the application would have none to spare beside those that it has.
func RoomForConnection(limit, others int) error {
	if others+1+spareConnections > limit {
		return explain.ConnectionLimit(limit)
	}
	return nil
}

func spareUnder(limit int) int { return max(spareQueues, limit/5) }

// Crowding says how many Taps are to go, so that the application has room under a limit of the cluster.
type Crowding struct {
	Taps int
	Why  status.Status
}

// clusterLimit finds the only word that the broker gives of cluster_queue_limit and cluster_exchange_limit.
var clusterLimit = regexp.MustCompile(`(?:queue limit in cluster \((\d+)\)|exchange limit of (\d+)) is reached$`)

func (r Refusal) crowding() Crowding {
	match := clusterLimit.FindStringSubmatch(string(r))
	if match == nil {
		return Crowding{}
	}
	limit, _ := strconv.Atoi(match[1] + match[2])
	perTap := 2 // exchanges: a tap may have no guard
	if match[1] != "" {
		perTap = 1
	}
	return Crowding{(spareUnder(limit) + perTap - 1) / perTap, explain.ClusterLimit(string(r))}
}
