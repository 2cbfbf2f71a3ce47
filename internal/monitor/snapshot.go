package monitor

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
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

	polled bool
}

// Count is a number of messages in a queue or an exchange.
type Count struct {
	VHost    string `json:"vhost"`
	Name     string `json:"name"`
	Messages int64  `json:"messages"`
}

// Queue is one watched queue.
type Queue = watch.View

// Stage is the part of the work in which an error occurred.
type Stage = watch.Stage

// Limit names a bound that keeps memory or series in check.
type Limit string

// The limits.
const (
	QueuesLimit   Limit = "queues"
	SourcesLimit  Limit = "sources"
	ResponseLimit Limit = "response_size"
)

// publish swaps in a new snapshot.
func (r *runner) publish() {
	s := &Snapshot{
		Time: time.Now(), Broker: r.info, LastSuccess: r.lastSuccess, PollDuration: r.pollDuration, Config: r.config, polled: !r.polledAt.IsZero(),
		Notes: []string{}, Problems: []topology.Problem{}, Queues: []Queue{}, Pending: []Count{}, Delayed: []Count{},
		Visible: map[string]bool{}, Topology: map[string]*topology.VHost{}, Errors: maps.Clone(r.errors),
		Exceeded: map[Limit]bool{QueuesLimit: false, SourcesLimit: false, ResponseLimit: r.oversized()},
	}
	defer r.snapshot.Store(s)
	if err := r.failure(); err != nil {
		s.Failure = err.Error()
		return
	}
	s.Up, s.Selected = true, optional.Of(len(r.vhosts))
	s.Notes, s.Queues = append(s.Notes, r.brokerNotes()...), make([]Queue, 0, len(r.Snapshot().Queues))
	for _, name := range slices.Sorted(maps.Keys(r.vhosts)) {
		r.vhosts[name].addTo(s)
	}
	slices.SortFunc(s.Problems, topology.CompareProblems)
	s.Problems, s.Accepted = r.config.SplitProblems(s.Problems)
}

func (r *runner) oversized() bool {
	for _, v := range r.vhosts {
		if errors.Is(v.loadErr, rabbit.ErrTooLarge) {
			return true
		}
	}
	return errors.Is(r.connectErr, rabbit.ErrTooLarge)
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
	s.Topology[v.name] = v.topology
	s.Exceeded[QueuesLimit] = s.Exceeded[QueuesLimit] || v.omitted > 0
	full := map[string]bool{}
	var transient []string
	for _, q := range v.queues {
		depth := q.machine.Depth()
		if q.RefusesWhenFull() && depth.Full(q.Queue) {
			full[q.Name] = true
		}
		if depth.Transient.V > 0 {
			transient = append(transient, q.Name)
		}
		if depth.Pending.V > 0 {
			s.Pending = append(s.Pending, Count{v.name, q.Name, depth.Pending.V})
		}
		if q.watched {
			s.add(q)
		}
	}
	s.Problems = append(s.Problems, v.topology.Problems(full, transient...)...)
	for _, x := range v.topology.DelayedExchanges {
		if x.Delayed.Known {
			s.Delayed = append(s.Delayed, Count{v.name, x.Name, x.Delayed.V})
		}
	}
}

func (s *Snapshot) add(q *queue) {
	if q.view == nil {
		q.view = new(q.machine.View())
	}
	view := *q.view
	s.Queues = append(s.Queues, view)
	if view.Sample != nil && view.Sample.Overflowed || view.Arrivals != nil && view.Arrivals.Overflowed {
		s.Exceeded[SourcesLimit] = true
	}
}
