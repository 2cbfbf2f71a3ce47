package snapshot

import (
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

func TestArrivalsAreExactOnlyWhereNothingWasMissed(t *testing.T) {
	arriving := func(reason death.Reason) []count.Arriving {
		return []count.Arriving{{Origin: death.Origin{Reason: reason}, Messages: 1}}
	}
	for name, q := range map[string]Queue{
		"exact":              {Counting: count.ByTap, Arriving: arriving(death.Rejected)},
		"sampled":            {Counting: count.BySample},
		"with a gap":         {Counting: count.ByStream, Missed: optional.Of[int64](1)},
		"with unseen causes": {Counting: count.ByTap, Arriving: arriving(death.Unknown)},
	} {
		if q.Exact() != (name == "exact") {
			t.Errorf("%s: got %t", name, q.Exact())
		}
	}
}

func TestVersionIsTheSeries(t *testing.T) {
	if got := (Broker{Release: "4.2.5"}).Version(); got != (topology.Version{Major: 4, Minor: 2}) {
		t.Errorf("got %v", got)
	}
}
