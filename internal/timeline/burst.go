package timeline

import (
	"slices"
	"time"
)

// Trend says how the last minutes compare with those before.
type Trend string

// The trends. It is empty for a burst that is too young to tell.
const (
	Rising  Trend = "rising"
	Falling Trend = "falling"
	Steady  Trend = "steady"
)

// Burst is the arrivals that are going on.
type Burst struct {
	Began    time.Time
	Messages int64
	// OrEarlier means that nothing is known of the time before Began.
	OrEarlier bool
	Trend     Trend
}

// pause is how many quiet minutes end a burst.
const pause = 5

// Present finds the burst at the end of the points. One that stands out from a steady trickle begins where it does so.
func Present(points []Point) (burst Burst, found bool) {
	totals := make([]int64, len(points))
	for i, p := range points {
		totals[i] = p.Total()
	}
	if len(points) == 0 {
		return burst, false
	}
	usual := slices.Sorted(slices.Values(totals))[len(totals)/3]
	first := start(totals, 3*usual+min(usual, 1)*pause)
	if first < 0 {
		first = start(totals, 0)
	}
	if first < 0 {
		return burst, false
	}
	return Burst{Began: points[first].Time, Messages: sum(totals[first:]), OrEarlier: first == 0, Trend: trend(totals[first:])}, true
}

// start returns where the last run of minutes above a level began, or -1 if that has ended.
func start(totals []int64, level int64) int {
	first := -1
	for i, quiet := len(totals)-1, 0; i >= 0 && quiet < pause; i-- {
		if quiet++; totals[i] > level {
			first, quiet = i, 0
		}
	}
	return first
}

// trend leaves out the first minute and the last, since the burst may have had only a part of each.
func trend(totals []int64) Trend {
	span := min(3, (len(totals)-2)/2)
	if span < 1 {
		return ""
	}
	whole := totals[len(totals)-1-2*span : len(totals)-1]
	switch before, lately := sum(whole[:span]), sum(whole[span:]); {
	case lately > before+before/2+2:
		return Rising
	case before > lately+lately/2+2, lately == 0:
		return Falling
	}
	return Steady
}

func sum(totals []int64) (n int64) {
	for _, total := range totals {
		n += total
	}
	return n
}
