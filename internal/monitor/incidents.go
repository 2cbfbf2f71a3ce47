package monitor

import (
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/incident"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// incidents feeds an incident.Tracker.
type incidents struct {
	tracker *incident.Tracker
	// told has each queue's counters, as far as the tracker has heard of them.
	told map[*queue]*death.Arrivals
}

// updateIncidents tells the tracker what is new. It does so while polls fail too, since taps go on counting.
func (m *Monitor) updateIncidents(s *snapshot.Snapshot) []incident.Incident {
	facts := incident.Facts{
		Now:          s.Time,
		Up:           s.Up,
		PollInterval: s.PollInterval,
		Rules:        s.Rules,
		Topology:     map[string]*topology.VHost{},
		Inferred:     s.View,
		Taps:         map[*topology.Queue]status.Code{},
		NoBacklog:    m.hasNoBacklog,
	}
	told := make(map[*queue]*death.Arrivals, len(m.incidents.told))
	for _, v := range m.sortedVHosts() {
		facts.Topology[v.name] = v.topology
		for _, q := range v.queues {
			told[q] = m.incidents.told[q]
			if !q.watched {
				continue
			}
			view := q.view()
			if view.Tap.Code != "" {
				facts.Taps[q.Queue] = view.Tap.Code
			}
			if m.once {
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
	m.incidents.told = told
	return m.incidents.tracker.Update(facts)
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

// hasNoBacklog reports whether a queue was empty at first or all that it holds was counted, and nobody takes anything from it.
func (m *Monitor) hasNoBacklog(vhost, name string) bool {
	v := m.vhosts[vhost]
	if v == nil {
		return false
	}
	i := slices.IndexFunc(v.queues, func(q *queue) bool { return q.watched && q.Name == name })
	if i < 0 {
		return false
	}
	view := v.queues[i].view()
	if view.Arrivals == nil || !view.Messages.Known || view.Consumers.V > 0 {
		return false
	}
	var counted int64
	for _, messages := range view.Arrivals.ByOrigin {
		counted += int64(messages)
	}
	return v.queues[i].depth.EmptyAtFirst || view.Messages.V <= counted
}

func newIncidents() incidents { return incidents{tracker: incident.NewTracker(time.Now())} }
