package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// spareHeap is the garbage that may always pile up. With less, collecting it would slow a busy stream down.
const spareHeap = 4 << 20

// keepGarbageSmall runs until ctx ends, unless the user has set GOGC. A large heap here is nearly all
// long-lived, and Go's default would let it double with garbage.
func keepGarbageSmall(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			metrics.Read(live)
			debug.SetGCPercent(int(max(33, 100*spareHeap/max(spareHeap, live[0].Value.Uint64()))))
		}
	}
}
