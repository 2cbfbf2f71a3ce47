package incident

import (
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// catchUp is how long a replica that has taken a tap over may need for what was waiting in it.
const catchUp = 5 * time.Minute

// followTaps keeps two replicas from alerting on the same messages under different labels. The one on standby knows
// them by depth alone, so it drops those incidents when it takes the tap over. What the other did not get to is still in the tap.
func (t *Tracker) followTaps() {
	standby := map[topology.Ref]bool{}
	for q, code := range t.facts.Taps {
		at := q.Ref()
		switch {
		case code == status.Standby || t.standby[at] && code == status.Pending:
			standby[at] = true
		case t.standby[at] && count.ThroughTap(code).Exact():
			t.takeOver(at)
		}
	}
	t.standby = standby
	for _, rec := range t.records {
		rec.onStandby = rec.onStandby && standby[topology.RefTo(rec.VHost, rec.Queue)]
	}
	maps.DeleteFunc(t.tookOver, func(_ topology.Ref, at time.Time) bool { return t.facts.Now.Sub(at) > catchUp })
}

func (t *Tracker) takeOver(at topology.Ref) {
	t.tookOver[at] = t.facts.Now
	for id, rec := range t.records {
		if rec.onStandby && at == topology.RefTo(rec.VHost, rec.Queue) {
			t.remove(id)
		}
	}
	t.unseen = slices.DeleteFunc(t.unseen, func(b *batch) bool { return at == topology.RefTo(b.vhost, b.queue) })
	delete(t.estimatedInto, at)
}

// withWaiting takes the messages that waited in a tap as new, since their incidents by depth were dropped.
func (t *Tracker) withWaiting(arrival Arrival, rule config.Rule) Arrival {
	if _, tookOver := t.tookOver[arrival.Queue.Ref()]; !tookOver {
		return arrival
	}
	arrival.Messages += arrival.SeenLate
	if rule.Final != "" {
		arrival.Exhausted = arrival.Messages
	}
	return arrival
}
