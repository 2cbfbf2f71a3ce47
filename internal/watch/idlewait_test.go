package watch

import (
	"slices"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// pollsThatRead gives a machine these depths 15 seconds apart, and returns the numbers of the polls that led to a read.
func pollsThatRead(about Described, depths ...Depth) (polls []int) {
	m := New(Continuous)
	play(m, 0, about)
	for i, depth := range depths {
		at := time.Duration(i) * 15 * time.Second
		if asks[Read](play(m, at, Polled{Depth: depth})) {
			polls = append(polls, i)
			play(m, at, ReadEnded{Pass: count.Pass{Messages: make([]count.Sampled, depth.Messages.V), Ready: depth.Messages.V}})
		}
	}
	return polls
}

func TestAReadKeepsAwayFromArrivals(t *testing.T) {
	for name, test := range map[string]struct {
		major  int
		depths []int64
		want   []int
	}{
		"the first arrival waits one poll":      {4, []int64{1, 1, 1, 2, 3, 4}, []int{0, 4}},
		"later ones until a poll finds no more": {4, []int64{1, 1, 2, 2, 3, 4, 4, 4}, []int{0, 3, 6}},
		"a queue that never rests, each minute": {4, []int64{1, 1, 2, 3, 4, 5, 6, 7, 8, 9}, []int{0, 3, 8}},
		"RabbitMQ 3 needs no such care":         {3, []int64{1, 1, 2, 2, 3, 4, 4, 4}, []int{0, 2, 4, 6}},
	} {
		about := describe(t, classic)
		about.Topology.Version = topology.Version{Major: test.major}
		var depths []Depth
		for _, n := range test.depths {
			depths = append(depths, depthOf(n, 10*n))
		}
		if got := pollsThatRead(about, depths...); !slices.Equal(got, test.want) {
			t.Errorf("%s: read at the polls %v, want %v", name, got, test.want)
		}
	}
}

func TestAReadThatHasWaitedForItsTurnPollsFirst(t *testing.T) {
	m := New(Continuous)
	play(m, 0, describe(t, classic), Polled{Depth: depthOf(1, 10)}, ReadEnded{Pass: count.Pass{Messages: make([]count.Sampled, 1), Ready: 1}})
	play(m, 10*time.Second, Polled{Depth: depthOf(2, 20)})
	play(m, 25*time.Second, Polled{Depth: depthOf(2, 20)})
	if effects := play(m, 30*time.Second, Woken{}); asks[Read](effects) || !asks[Poll](effects) {
		t.Errorf("got %v, want a poll and no read", effects)
	}
	if !asks[Read](play(m, 30*time.Second, Polled{Depth: depthOf(2, 20)})) {
		t.Error("no read follows the poll")
	}
}
