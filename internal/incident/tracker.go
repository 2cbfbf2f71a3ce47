package incident

import (
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/estimate"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// maxEnded and endedMemory bound the incidents that are listed after their end.
	maxEnded    = 500
	endedMemory = 24 * time.Hour
)

// Facts are what is known at one moment.
type Facts struct {
	Now time.Time
	// Up means that the broker answers.
	Up           bool
	PollInterval time.Duration
	Rules        *config.Set
	Topology     map[string]*topology.VHost
	// Arrivals are those that were counted since the last Facts, the oldest first.
	Arrivals []Arrival
	// Inferred has running totals.
	Inferred estimate.View
	// Taps has the status of each queue's tap, where it is meant to have one.
	Taps map[*topology.Queue]status.Code
	// NoBacklog reports whether a queue surely holds nothing from before the exporter's start.
	NoBacklog func(vhost, queue string) bool
}

// Arrival is some dead letters that a queue has counted.
type Arrival struct {
	At    time.Time
	Queue *topology.Queue
	death.Rise
}

// Tracker opens and closes the incidents of one broker.
type Tracker struct {
	started time.Time
	facts   Facts

	// totals are the estimates of the last Facts.
	totals map[estimate.Series]uint64
	// unseen has arrivals that inference may yet explain, and estimated the estimates that a queue may yet count. The oldest comes first.
	unseen, estimated []*batch
	// estimatedInto has the estimated batches that may show in each queue.
	estimatedInto map[topology.Ref][]*batch

	// standby has the queues whose tap another replica has. tookOver says when this one got it.
	standby  map[topology.Ref]bool
	tookOver map[topology.Ref]time.Time

	records       map[identity]*record
	recordsAt     map[topology.Ref][]*record
	recordsOfKind map[Kind]int
	// ended has the latest first.
	ended []Incident
}

// NewTracker returns a Tracker that knows of nothing before now.
func NewTracker(now time.Time) *Tracker {
	return &Tracker{
		started:       now,
		facts:         Facts{Now: now},
		estimatedInto: map[topology.Ref][]*batch{},
		tookOver:      map[topology.Ref]time.Time{},
		records:       map[identity]*record{},
		recordsAt:     map[topology.Ref][]*record{},
		recordsOfKind: map[Kind]int{},
	}
}

// Update takes in the facts, and returns the open incidents, the gravest first, and then those that ended in the last 24 hours.
func (t *Tracker) Update(facts Facts) []Incident {
	before := t.facts
	t.facts = facts
	for _, rec := range t.records {
		// While the broker does not answer, nobody knows that it is quiet.
		if !before.Up || !facts.Up {
			rec.quietSince = rec.quietSince.Add(facts.Now.Sub(before.Now))
		}
		if facts.Rules != before.Rules {
			rec.settings = t.settingsOf(rec.first)
		}
	}
	t.closeQuiet()
	t.followTaps()
	t.takeEstimates()
	for _, arrival := range facts.Arrivals {
		t.takeArrival(arrival)
	}
	t.settleBatches()
	return t.list()
}

// closeQuiet ends the incidents that have been quiet for long enough, and forgets messages that opened none.
func (t *Tracker) closeQuiet() {
	now := t.facts.Now
	var ended []Incident
	for id, rec := range t.records {
		patience := thresholdWindow
		if rec.Open {
			patience = rec.settings.resolveAfter
		}
		if now.Sub(rec.quietSince) < patience {
			continue
		}
		if rec.Open {
			rec.Open = false
			ended = append(ended, rec.incident(now))
		}
		t.remove(id)
	}
	slices.SortFunc(ended, gravestFirst)
	t.ended = slices.Insert(t.ended, 0, ended...)
	t.ended = slices.DeleteFunc(t.ended, func(i Incident) bool { return now.Sub(i.Last) > endedMemory })
	t.forgetExcessOfEnded()
}

// forgetExcessOfEnded drops the oldest, and mere arrivals before anything that paged.
func (t *Tracker) forgetExcessOfEnded() {
	for i := len(t.ended) - 1; i >= 0 && len(t.ended) > maxEnded; i-- {
		if t.ended[i].Kind == Arrived {
			t.ended = slices.Delete(t.ended, i, i+1)
		}
	}
	t.ended = t.ended[:min(len(t.ended), maxEnded)]
}

func (t *Tracker) list() []Incident {
	list := make([]Incident, 0, len(t.records)+len(t.ended))
	for _, rec := range t.records {
		if rec.Open {
			list = append(list, rec.incident(t.facts.Now))
		}
	}
	slices.SortFunc(list, gravestFirst)
	return append(list, t.ended...)
}
