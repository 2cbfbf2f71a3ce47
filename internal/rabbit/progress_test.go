package rabbit

import (
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

func TestLagIsUnknownUntilTheStreamShowsItsEnd(t *testing.T) {
	known, unknown := optional.Of[int64], optional.Value[int64]{}
	p := progress{idleLookEvery: looksOfAStream}
	for _, step := range []struct {
		name            string
		next            int64
		lastChunk, want optional.Value[int64]
	}{
		{"an empty stream", 0, unknown, known(0)},
		{"behind", 5, known(11), known(7)},
		{"the broker is slow to answer", 8, unknown, unknown},
		{"past the start of the last chunk", 14, known(11), known(0)},
	} {
		due, err := p.due(step.next, false)
		if due {
			p.saw(step.lastChunk)
		}
		if err != nil || p.lag != step.want {
			t.Errorf("%s: the lag is %+v (%v), want %+v", step.name, p.lag, err, step.want)
		}
	}
}
