package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// spareHeap is the garbage that may always pile up. With less, collecting it would slow a busy stream down.
	spareHeap = 3 << 20
	// sparePercent is the garbage that may pile up beside a large heap.
	sparePercent = 25
)

// keepGarbageSmall runs until ctx ends, unless the user has set GOGC. A large heap here is nearly all
// long-lived, and Go's default would let it double with garbage.
func keepGarbageSmall(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live, inForce := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 100
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			metrics.Read(live)
			// Setting it stops the world.
			if percent := int(max(sparePercent, 100*spareHeap/max(spareHeap, live[0].Value.Uint64()))); percent != inForce {
				inForce = percent
				debug.SetGCPercent(percent)
			}
		}
	}
}
