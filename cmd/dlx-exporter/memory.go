package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// smallHeap is left to Go's default: there is little to save, and collecting more often slows a busy stream down.
	smallHeap = 5 << 20
	// The garbage that may pile up, in percent of the live heap.
	defaultGarbage, littleGarbage = 100, 10
)

// keepGarbageSmall runs until ctx ends, unless the user has set GOGC. A large heap here is nearly all
// long-lived, and Go's default would let it double with garbage.
func keepGarbageSmall(ctx context.Context) {
	runtime.MemProfileRate = 0 // nothing serves the profile
	if os.Getenv("GOGC") != "" {
		return
	}
	live, inForce := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, defaultGarbage
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			metrics.Read(live)
			percent := defaultGarbage
			if live[0].Value.Uint64() > smallHeap {
				percent = littleGarbage
			}
			if percent != inForce { // setting it stops the world
				inForce = percent
				debug.SetGCPercent(percent)
			}
		}
	}
}
