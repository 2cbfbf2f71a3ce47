package infer

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/scene"
)

var scenes = flag.Uint64("scenes", 360, "how many seeded scenes to play")

func play(t *testing.T, prepare func(*model)) (score scene.Score, delays []time.Duration) {
	for seed := range *scenes {
		m := newModel(seed, scene.New(seed))
		prepare(m)
		m.run(scene.Length)
		before, said := score, m.pages()
		score.Add(m.truth, said)
		if score.Wrong > before.Wrong || !m.noCounters && score.Named-before.Named < len(m.truth) {
			t.Logf("seed %d: %v died, and %v was said", seed, m.truth, said)
		}
		for toll, at := range m.namedAt {
			if diedAt, died := m.diedAt[toll]; died {
				delays = append(delays, at-diedAt)
			}
		}
		if !m.noCounters {
			expectWithinCount(t, seed, m)
		}
	}
	slices.Sort(delays)
	t.Logf("%+v; from the first death to its name: median %s, 95%% %s, longest %s", score, delays[len(delays)/2], delays[len(delays)*95/100], delays[len(delays)-1])
	return score, delays
}

func expectWithinCount(t *testing.T, seed uint64, m *model) {
	left := map[death.Reason]int64{}
	for class, n := range m.node.Deaths {
		left[class.Reason] += n
	}
	for series, n := range m.engine.View(m.time()).Estimates {
		if left[series.Reason] -= int64(n); left[series.Reason] < 0 {
			t.Errorf("seed %d: more are said to have died as %s than did", seed, series.Reason)
		}
	}
}

func TestScenesWithTheBrokersCount(t *testing.T) {
	t.Parallel()
	score, delays := play(t, func(*model) {})
	if score.Incidents < 300 || score.Paged < score.Incidents || score.Named*100 < score.Incidents*95 || score.Wrong > 0 {
		t.Errorf("%+v", score)
	}
	// A scrape and an evaluation may add 15 seconds each.
	if usual := delays[len(delays)*95/100]; usual > 30*time.Second {
		t.Errorf("one in twenty takes %s or longer", usual)
	}
}

func TestScenesWithoutIt(t *testing.T) {
	t.Parallel()
	if score, _ := play(t, func(m *model) { m.noCounters = true }); score.Named*2 < score.Incidents || score.Wrong > 0 {
		t.Errorf("%+v", score)
	}
}
