package watch

import (
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

func TestStatisticsFromBeforeTheStartCountNothing(t *testing.T) {
	for name, test := range map[string]struct{ ownCount, want int64 }{
		"they came and went before the start": {0, 0},
		"they have arrived since":             {39, 39},
	} {
		m := New(Continuous)
		play(m, 0, describe(t, quorum), Polled{Depth: depthOf(0, 0)}, Counted{Ready: empty})
		if !asks[Count](play(m, 5*time.Second, Polled{Depth: depthOf(39, 390)})) {
			t.Errorf("%s: the queue is not asked for its own count", name)
		}
		play(m, 5*time.Second, Counted{Ready: optional.Of(test.ownCount)})
		for _, at := range []time.Duration{20 * time.Second, 2 * time.Minute} {
			var got int64
			for _, n := range m.View().Arrivals.ByOrigin {
				got += int64(n)
			}
			if got != test.want {
				t.Errorf("%s: %d are counted before %s, want %d", name, got, at, test.want)
			}
			play(m, at, Polled{Depth: depthOf(test.ownCount, 10*test.ownCount)})
		}
	}
}
