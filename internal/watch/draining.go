package watch

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

// A draining that has paused this long is over, and is shown for drainingMemory.
const (
	drainingPause  = 10 * time.Minute
	drainingMemory = time.Hour
)

// draining follows a replay, or whatever else takes a queue's messages.
type draining struct {
	snapshot.Draining
	before Depth
}

func (d *draining) record(now time.Time, last, depth Depth) {
	switch {
	case !last.Messages.Known || last.Direct || depth.Direct:
		return
	case depth.Taken < last.Taken || depth.Published < last.Published || now.Sub(d.Last) > drainingMemory && depth.Taken == last.Taken:
		*d = draining{}
		return
	case depth.Taken > last.Taken:
		if now.Sub(d.Last) > drainingPause {
			d.Since, d.before = now, last
		}
		d.Last = now
	}
	// What a client publishes into it meanwhile is what a replay puts back.
	d.Left = max(0, depth.Taken-d.before.Taken-(depth.Published-d.before.Published))
	d.Came = max(0, depth.Messages.V-d.before.Messages.V+d.Left)
}
