package tap

import "github.com/dlx-exporter/dlx-exporter/internal/explain"

// Under a vhost's limit, taps leave this many queues free, or a fifth of the limit if that is more, and this many connections.
const (
	spareQueues      = 5
	spareConnections = 1
)

// RoomForQueues refuses new queues that would leave the application too few.
func RoomForQueues(limit, present, wanted int) error {
	if spare := max(spareQueues, limit/5); present+wanted+spare > limit {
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
