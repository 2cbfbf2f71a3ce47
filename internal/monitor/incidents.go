package monitor

import (
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/incident"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// incidents feeds an incident.Tracker.
type incidents struct {
	tracker *incident.Tracker
	// told has each queue's counters, as far as the tracker has heard of them.
	told map[*queue]*death.Arrivals
}

// updateIncidents tells the tracker what is new. It does so while polls fail too, since taps go on counting.
func (r *runner) updateIncidents(s *snapshot.Snapshot) []incident.Incident {
	if r.config == nil {
		return []incident.Incident{}
	}
	facts := incident.Facts{
		Now:          s.Time,
		Up:           s.Up,
		PollInterval: s.PollInterval,
		Rules:        s.Rules,
		Topology:     map[string]*topology.VHost{},
		Inferred:     s.View,
		Taps:         map[*topology.Queue]status.Code{},
		NoBacklog:    r.hasNoBacklog,
	}
	told := make(map[*queue]*death.Arrivals, len(r.incidents.told))
	for _, name := range slices.Sorted(maps.Keys(r.vhosts)) {
		v := r.vhosts[name]
		facts.Topology[name] = v.topology
		for _, q := range v.queues {
			told[q] = r.incidents.told[q]
			if !q.watched {
				continue
			}
			view := q.currentView()
			if view.Tap.Code != "" {
				facts.Taps[q.Queue] = view.Tap.Code
			}
			if r.mode == watch.OneLook {
				facts.Arrivals = append(facts.Arrivals, recentDeaths(view, s)...)
			}
			if view.Arrivals != nil && view.Arrivals != told[q] {
				for _, rise := range view.Arrivals.Since(told[q]) {
					facts.Arrivals = append(facts.Arrivals, incident.Arrival{At: s.Time, Queue: q.Queue, Rise: rise})
				}
				told[q] = view.Arrivals
			}
		}
	}
	r.incidents.told = told
	return r.incidents.tracker.Update(facts)
}

// recentDeaths stands in for the counters in a single look: the messages that died so lately that their incident would be open.
func recentDeaths(q snapshot.Queue, s *snapshot.Snapshot) []incident.Arrival {
	var arrivals []incident.Arrival
	for _, m := range q.Recent {
		if m.Time.IsZero() || s.Time.Sub(m.Time) >= s.Rules.AlertFor(q.VHost, q.Name, m.Source).ResolveAfter {
			continue
		}
		rise := death.Rise{Origin: death.Origin{Source: m.Source, Reason: m.Reason}, Messages: 1}
		if m.Exhausted {
			rise.Exhausted = 1
		}
		arrivals = append(arrivals, incident.Arrival{At: m.Time, Queue: q.Queue, Rise: rise})
	}
	slices.SortStableFunc(arrivals, func(a, b incident.Arrival) int { return a.At.Compare(b.At) })
	return arrivals
}

// hasNoBacklog reports whether all that a queue holds was counted, and nobody takes anything from it.
func (r *runner) hasNoBacklog(vhost, name string) bool {
	v := r.vhosts[vhost]
	if v == nil {
		return false
	}
	i := slices.IndexFunc(v.queues, func(q *queue) bool { return q.watched && q.Name == name })
	if i < 0 {
		return false
	}
	view := v.queues[i].currentView()
	if view.Arrivals == nil || !view.Messages.Known || view.Consumers.V > 0 {
		return false
	}
	var counted int64
	for _, messages := range view.Arrivals.ByOrigin {
		counted += int64(messages)
	}
	return view.Messages.V <= counted
}

func newIncidents() incidents { return incidents{tracker: incident.NewTracker(time.Now())} }
