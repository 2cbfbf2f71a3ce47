package follow

import "github.com/dlx-exporter/dlx-exporter/internal/tap"

// overflow tells whether an inbox was full. The broker does not say when it drops a message, so this
// weighs those that were waiting at one moment, as they pass.
type overflow struct {
	// left is how many of them have yet to pass, and room how many bytes those that have passed left free.
	left, room, largest int64
}

// weigh starts on the messages that wait, and reports whether their number alone fills the inbox.
func (o *overflow) weigh(inbox tap.Capacity, waiting int64) (full bool) {
	*o = overflow{left: waiting, room: inbox.Bytes}
	return waiting > 0 && waiting >= inbox.Messages
}

func (o *overflow) weighing() bool { return o.left > 0 }

// passed reports, at the last of them, whether one more like them would not have fitted.
func (o *overflow) passed(size int64) (full bool) {
	if !o.weighing() {
		return false
	}
	o.left--
	o.room -= size
	o.largest = max(o.largest, size)
	return o.left == 0 && o.largest > o.room
}
