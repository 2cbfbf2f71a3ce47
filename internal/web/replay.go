package web

import (
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// replay is the way back for the messages of one source.
type replay struct {
	// Sources are those to choose from.
	Sources []string
	// Replay is that of the chosen source. Its Source is empty until there is one.
	explain.Replay
	SourceLimits string
}

// replayOf never chooses for the reader. The choice is in the address, so a refresh cannot turn the steps to another source.
func replayOf(v *topology.VHost, dlqName, asked string) (way replay) {
	if v == nil || !v.Has(dlqName) {
		return way
	}
	dlq := v.Queue(dlqName)
	for _, source := range v.Sources(dlq, maxSources) {
		if source.Route != nil && (source.Role == topology.Work || source.Role == topology.Unclear) {
			way.Sources = append(way.Sources, source.Name)
		}
	}
	if asked != "" && !slices.Contains(way.Sources, asked) {
		way.Sources = append(way.Sources, asked)
	}
	slices.SortFunc(way.Sources, byName)
	if asked == "" && len(way.Sources) > 0 {
		return way
	}
	way.Replay = v.Replay(dlq, asked)
	if source := v.Queue(asked); source != nil {
		way.SourceLimits = hop{source}.Limits()
	}
	return way
}
