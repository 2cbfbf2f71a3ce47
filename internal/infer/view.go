package infer

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

const (
	maxSuspects = 3
	// maxSeries bounds the estimates. Beyond it they name no queue.
	maxSeries = 2000
	// burstMemory is how long a burst stays in the View, and a deleted queue's estimate.
	burstMemory = time.Hour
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

// Series says where messages died and went, as far as that is known. A lost message's Queue is the one that it died in.
type Series struct {
	Lost   bool         `json:"-"`
	VHost  string       `json:"vhost"`
	Queue  string       `json:"queue"`
	Source string       `json:"source_queue,omitempty"`
	Reason death.Reason `json:"reason"`
}

// Burst is the estimates of one series, with no pause longer than Span.
type Burst struct {
	Series
	Messages int64 `json:"estimated_messages"`
	// First is the last look before they died, and Last when the latest were told.
	First   time.Time `json:"first_noticed"`
	Last    time.Time `json:"last_noticed"`
	Because string    `json:"evidence"`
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

// Loop is a queue that delivers the same messages again and again, or the broker as a whole.
type Loop struct {
	VHost   string    `json:"vhost"`
	Queue   string    `json:"queue"`
	Since   time.Time `json:"since"`
	Because string    `json:"evidence"`
}

// estimate is a counter, with its latest burst.
type estimate struct {
	Burst
	total uint64
}

// tell adds to an estimate.
func (e *Engine) tell(b Burst) {
	if e.estimates[b.Series] == nil && len(e.estimates) >= maxSeries {
		b.Series = Series{Lost: b.Lost, Reason: b.Reason}
	}
	before := cmp.Or(e.estimates[b.Series], &estimate{})
	total := before.total + uint64(b.Messages)
	b.Last = e.now
	if e.now.Sub(before.Last) <= Span {
		b.Because = explain.Latest(b.Messages, b.Because)
		b.First = before.First
		b.Messages += before.Messages
	}
	e.estimates[b.Series] = &estimate{b, total}
}

func (e *Engine) forgetDeleted(w World) {
	maps.DeleteFunc(e.estimates, func(s Series, old *estimate) bool {
		gone := func(name string) bool { return name != "" && w.queue(Key{s.VHost, name}) == nil }
		return e.now.Sub(old.Last) > burstMemory && (gone(s.Queue) || gone(s.Source))
	})
}

// View changes nothing.
func (e *Engine) View(now time.Time) View {
	v := View{Counters: e.counts.Status, Inferred: []Burst{}, Lost: []Burst{}, Loops: []Loop{}, Deaths: maps.Clone(e.totals), Estimates: map[Series]uint64{}}
	for series, each := range e.estimates {
		v.Estimates[series] = each.total
		switch {
		case now.Sub(each.Last) > burstMemory:
		case series.Lost:
			v.Lost = append(v.Lost, each.Burst)
		default:
			v.Inferred = append(v.Inferred, each.Burst)
		}
	}
	latestFirst := func(a, b Burst) int { return cmp.Or(b.Last.Compare(a.Last), a.Compare(b.Series)) }
	slices.SortFunc(v.Inferred, latestFirst)
	slices.SortFunc(v.Lost, latestFirst)
	addLoop := func(key Key, l loop) {
		if l.goesOn(now) {
			v.Loops = append(v.Loops, Loop{key.VHost, key.Name, l.since, explain.Loop(key.Name, l.delivered, l.fresh, l.held)})
		}
	}
	addLoop(Key{}, e.untraced.loop)
	for key, h := range e.queues {
		addLoop(key, h.loop)
	}
	slices.SortFunc(v.Loops, func(a, b Loop) int { return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Queue, b.Queue)) })
	return v
}
