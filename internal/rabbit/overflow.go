package rabbit

import "github.com/dlx-exporter/dlx-exporter/internal/topology"

// overflow tells whether an inbox was full. The broker does not say when it drops a message, so this
// weighs those that were waiting at one moment, as they pass.
type overflow struct {
	limits topology.Settings
	// left is how many of them have yet to pass.
	left, bytes, largest int64
}

// weigh starts on the messages that wait, and reports whether their number alone fills the inbox.
func (o *overflow) weigh(waiting int64) (full bool) {
	*o = overflow{limits: o.limits, left: waiting}
	return waiting > 0 && o.limits.MaxLength.Known && waiting >= o.limits.MaxLength.V
}

func (o *overflow) weighing() bool { return o.left > 0 }

// passed reports, at the last of them, whether one more like them would not have fitted.
func (o *overflow) passed(size int64) (full bool) {
	if !o.weighing() {
		return false
	}
	o.left, o.bytes, o.largest = o.left-1, o.bytes+size, max(o.largest, size)
	return o.left == 0 && o.limits.MaxBytes.Known && o.bytes+o.largest > o.limits.MaxBytes.V
}
