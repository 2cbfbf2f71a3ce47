package infer

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// View is all that has been inferred.
type View struct {
	// Counters says whether the broker's own counters can be had.
	Counters status.Status `json:"counters,omitzero"`
	// Inferred and Lost have the bursts of the last hour, the latest first.
	Inferred []Burst `json:"inferred"`
	Lost     []Burst `json:"lost"`
	Loops    []Loop  `json:"requeue_loops"`

	// Deaths are those that the broker has counted since the start.
	Deaths    map[Class]uint64  `json:"-"`
	Estimates map[Series]uint64 `json:"-"`
}

// Burst is the estimates of one series, with no pause longer than Span.
type Burst struct {
	Series
	Messages int64 `json:"estimated_messages"`
	// First and Last are when they were noticed.
	First    time.Time        `json:"first_noticed"`
	Last     time.Time        `json:"last_noticed"`
	Evidence explain.Evidence `json:"-"`
	Because  string           `json:"evidence"`
	// Suspects are up to three queues that may have had them, the likeliest first. It is set where no source is named.
	Suspects []string `json:"suspects,omitempty"`
	// Candidates are all the queues that can have had them. A label that they share goes on the incident.
	Candidates []string `json:"-"`
}

// Into returns the bursts that were inferred for one dead-letter queue.
func (v View) Into(vhost, queue string) (bursts []Burst) {
	for _, b := range v.Inferred {
		if b.VHost == vhost && b.Queue == queue {
			bursts = append(bursts, b)
		}
	}
	return bursts
}

// Origin is the queue in which the messages died, if that is known.
func (s Series) Origin() string {
	if s.Lost {
		return s.Queue
	}
	return s.Source
}

// Compare orders series by name.
func (s Series) Compare(other Series) int {
	return cmp.Or(cmp.Compare(s.VHost, other.VHost), cmp.Compare(s.Queue, other.Queue), cmp.Compare(s.Source, other.Source), cmp.Compare(s.Reason, other.Reason))
}

// Loop is a queue that delivers the same messages again and again.
type Loop struct {
	VHost   string    `json:"vhost"`
	Queue   string    `json:"queue"`
	Since   time.Time `json:"since"`
	Because string    `json:"evidence"`
}

// View changes nothing.
func (e *Engine) View(now time.Time) View {
	v := View{
		Counters: e.status, Inferred: []Burst{}, Lost: []Burst{}, Loops: []Loop{},
		Deaths: maps.Clone(e.tally.totals), Estimates: make(map[Series]uint64, len(e.ledger.estimates)),
	}
	for series, estimate := range e.ledger.estimates {
		v.Estimates[series] = estimate.total
		b := estimate.burst
		switch b.Because = b.Evidence.Sentence(string(b.Reason), b.Origin(), b.Queue); {
		case now.Sub(b.Last) > burstMemory:
		case b.Lost:
			v.Lost = append(v.Lost, b)
		default:
			v.Inferred = append(v.Inferred, b)
		}
	}
	latestFirst := func(a, b Burst) int { return cmp.Or(b.Last.Compare(a.Last), a.Compare(b.Series)) }
	slices.SortFunc(v.Inferred, latestFirst)
	slices.SortFunc(v.Lost, latestFirst)
	for key, l := range e.survey.loops {
		if l.lasts() {
			v.Loops = append(v.Loops, Loop{key.VHost, key.Name, l.since, explain.RequeueLoop(key.Name, l.redelivered)})
		}
	}
	slices.SortFunc(v.Loops, func(a, b Loop) int { return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Queue, b.Queue)) })
	return v
}
