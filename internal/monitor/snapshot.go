package monitor

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// Snapshot is everything known at one moment. Nothing changes it afterwards.
type Snapshot struct {
	Time time.Time `json:"time"`
	Up   bool      `json:"up"`
	// Failure says why Up is false. Everything about vhosts and queues is then left out.
	Failure string        `json:"failure,omitempty"`
	Broker  rabbit.Broker `json:"broker"`
	// Notes name what cannot be seen, and why.
	Notes    []string           `json:"notes"`
	Problems []topology.Problem `json:"problems"`
	Queues   []Queue            `json:"queues"`
	// Accepted are the problems that the configuration accepts. They are not among Problems.
	Accepted []topology.Problem `json:"accepted,omitempty"`
	Pending  []Count            `json:"pending_dead_letters"`
	Delayed  []Count            `json:"delayed_exchanges"`

	// Config is the configuration in force. It is nil until the monitor has one.
	Config *config.Config `json:"-"`
	// Topology has each visible vhost.
	Topology     map[string]*topology.VHost `json:"-"`
	Visible      map[string]bool            `json:"-"`
	Selected     optional.Value[int]        `json:"-"`
	LastSuccess  time.Time                  `json:"-"`
	PollDuration time.Duration              `json:"-"`
	Errors       map[Stage]uint64           `json:"-"`
	Exceeded     map[Limit]bool             `json:"-"`
}

// Count is a number of messages in a queue or an exchange.
type Count struct {
	VHost    string `json:"vhost"`
	Name     string `json:"name"`
	Messages int64  `json:"messages"`
}

// The parts of a snapshot that each queue's machine makes.
type (
	Queue    = watch.View
	Sample   = watch.Sample
	Counting = watch.Counting
)

// Limit names a bound that keeps memory or series in check.
type Limit string

// The limits.
const (
	QueuesLimit   Limit = "queues"
	SourcesLimit  Limit = "sources"
	ResponseLimit Limit = "response_size"
)

// Snapshot copies the current state. It never waits for the broker.
func (m *Monitor) Snapshot() *Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &Snapshot{
		Time: time.Now(), Broker: m.broker, LastSuccess: m.lastSuccess, PollDuration: m.pollDuration,
		Notes: []string{}, Problems: []topology.Problem{}, Queues: []Queue{}, Pending: []Count{}, Delayed: []Count{},
		Visible: map[string]bool{}, Errors: maps.Clone(m.errors),
		Exceeded: map[Limit]bool{QueuesLimit: false, SourcesLimit: false, ResponseLimit: m.oversized()},
	}
	if err := m.failure(); err != nil {
		s.Failure = err.Error()
		return s
	}
	s.Up, s.Selected = true, optional.Of(len(m.vhosts))
	s.Notes = append(s.Notes, m.brokerNotes()...)
	for _, name := range slices.Sorted(maps.Keys(m.vhosts)) {
		m.vhosts[name].addTo(s)
	}
	slices.SortFunc(s.Problems, topology.CompareProblems)
	return s
}

func (v *vhost) addTo(s *Snapshot) {
	for _, note := range v.notes() {
		s.Notes = append(s.Notes, "vhost "+v.name+": "+note)
	}
	if v.invisible() || v.topology != nil {
		s.Visible[v.name] = !v.invisible()
	}
	// A vhost that fails keeps its counters. Ones that vanished and came back would look like new arrivals.
	if v.topology == nil {
		return
	}
	s.Exceeded[QueuesLimit] = s.Exceeded[QueuesLimit] || v.omitted > 0
	full := map[string]bool{}
	for _, q := range v.ordered {
		if q.gone {
			continue
		}
		if q.RefusesWhenFull() && q.depth.Full(q.Queue) {
			full[q.Name] = true
		}
		if q.pending.V > 0 {
			s.Pending = append(s.Pending, Count{v.name, q.Name, q.pending.V})
		}
		if q.watched {
			view := q.view()
			s.Queues = append(s.Queues, view)
			if view.Sample != nil && view.Sample.Overflowed || view.Arrivals != nil && view.Arrivals.Overflowed {
				s.Exceeded[SourcesLimit] = true
			}
		}
	}
	s.Problems = append(s.Problems, v.topology.Problems(full)...)
	for _, x := range v.topology.DelayedExchanges {
		if x.Delayed.Known {
			s.Delayed = append(s.Delayed, Count{v.name, x.Name, x.Delayed.V})
		}
	}
}

func (q *queue) view() Queue {
	view := Queue{
		VHost: q.VHost, Name: q.Name, Type: q.Type, Role: q.Role, RoleReason: q.RoleReason, Sources: q.Feeders(listedSources),
		Messages: q.depth.Messages, Consumers: q.depth.Consumers, MaxMessages: q.MaxLength,
		TTLSeconds: optional.Value[float64]{V: float64(q.TTL.V) / 1000, Known: q.TTL.Known},
	}
	if q.depth.Messages.Known {
		view.LastDrain = q.lastDrain
	}
	if q.Role == topology.DeadLetter {
		view.Status, view.Sample = q.observation()
	}
	if q.wantsTap() {
		view.Tap = q.tapStatus()
	}
	if q.Role == topology.DeadLetter || q.wantsTap() {
		view.Counting = q.counting()
		if q.arrivals != nil {
			view.Arrivals = q.arrivals.Copy()
		}
	}
	if f := q.feed; f != nil && f.ownsCounting {
		view.Lag, view.Missed = f.lag, optional.Of(q.missed)
	}
	return view
}

// observation prefers a read of the queue itself to an inference from its tap.
func (q *queue) observation() (status.Status, *Sample) {
	f, st := q.feed, cmp.Or(q.sampling.status, pending())
	switch {
	case errors.Is(q.depthErr, errNotPolled):
		return pending(), nil
	case q.depthErr != nil:
		return status.Of(q.depthErr), nil
	case q.Type == topology.Stream && f != nil:
		return f.status, f.sample
	case st.Code != status.OK && f != nil && f.sample != nil:
		return status.Status{Code: status.FromTap}, f.sample
	case st.Code != status.OK && f != nil && f.withheld != "":
		st.Detail += " Its tap cannot stand in: " + f.withheld + "."
	}
	return st, q.sampling.sample
}

func pending() status.Status {
	return status.Status{Code: status.Pending, Detail: "It has not been looked at yet."}
}
