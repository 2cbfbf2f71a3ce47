package web

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// replay is the way back for the messages of one source.
type replay struct {
	Sources []hop
	Chosen  hop
	Steps   []explain.Step
}

// replayOf offers the sources that the broker dead-letters into the queue, since the steps go by its record of that.
func replayOf(f figures, r route, asked string) (way replay, refused *refusal) {
	if f.Role == topology.DeadLetter && f.Type != topology.Stream {
		way.Sources = slices.DeleteFunc(slices.Clone(r.In), func(h hop) bool { return h.Role.Watched() })
	}
	named := func(name string) int {
		return slices.IndexFunc(way.Sources, func(h hop) bool { return h.Name == name })
	}
	if asked != "" && named(asked) < 0 {
		return way, refuse(http.StatusBadRequest, "The parameter \"replay\" must name a work queue that dead-letters into this one, which %q does not.", asked)
	}
	if len(way.Sources) > 0 {
		way.Chosen = way.Sources[max(0, named(cmp.Or(asked, cmp.Or(f.seenSources()...))))]
		way.Steps = explain.Replay{VHost: f.VHost, DLQ: f.Name, Source: way.Chosen.Name, Prefix: death.ReplayPrefix}.Steps()
	}
	return way, nil
}
