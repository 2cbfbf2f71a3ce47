// Package watch decides how one queue is watched. A Machine is told facts and answers with requests. It has
// no lock, goroutine, clock, network or logger, so a test can play any order of events to it.
package watch

import (
	"reflect"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Mode says how long a Machine watches.
type Mode int

// The modes.
const (
	Continuous Mode = iota
	// OneLook is for a single Tick. It changes nothing on the broker and counts nothing.
	OneLook
)

// request is the state of one kind of request.
type request int

const (
	idle request = iota
	underWay
)

// Machine is the state of one queue.
type Machine struct {
	mode  Mode
	about Described

	gauge   gauge   // what is its depth?
	reads   reads   // is a read due?
	novelty novelty // which sampled messages are new?
	tap     tap     // does its tap see everything?
	feed    *feed   // the following of its tap, or of the stream that it is
	floor   floor   // how many arrivals does its depth prove?
	ledger  ledger  // the counters
	recent  recent

	// claim is what the floor has proved beyond the ledger, while a sample or a tap may yet see it.
	claim       *claim
	feeds       int
	said        map[string]string
	shownSample *Sample

	now     time.Time
	effects []Effect
}

// New returns a Machine that waits for a Described.
func New(mode Mode) *Machine { return &Machine{mode: mode} }

// Step applies an event, and returns the work that follows from it.
func (m *Machine) Step(now time.Time, event Event) []Effect {
	m.now, m.effects = now, nil
	event.applyTo(m)
	return m.effects
}

func (m *Machine) ask(effect Effect) { m.effects = append(m.effects, effect) }

func (m *Machine) queue() *topology.Queue { return m.about.Queue }

func (m *Machine) exists(name string) bool { return m.about.Topology.Queue(name) != nil }

func (m *Machine) isDeadLetterQueue() bool {
	return m.about.Watched && m.queue().Role == topology.DeadLetter
}

func (e Described) applyTo(m *Machine) {
	before := m.about
	if before.Queue != nil && (before.Queue.Type != e.Queue.Type || before.Queue.Role != e.Queue.Role) {
		m.startOver()
	}
	if !reflect.DeepEqual(before.Rule.Settings, e.Rule.Settings) || m.reads.status.Code == status.Changed {
		m.reads.demand = max(m.reads.demand, soon)
	}
	m.about = e
	m.tap.recheck = true
	if !e.Rule.Details.Enabled || !reflect.DeepEqual(before.Rule.Details, e.Rule.Details) {
		m.recent.dropDetails()
	}
	if before.Queue == nil && e.Born && m.countsByDepth() {
		m.floor.startEmpty()
		m.novelty.startEmpty()
	}
	m.ledger.describe(e)
}

// startOver forgets what was learned about a queue that is now another one under the same name. Its
// counters go too: ones that came back with their old values would look like new arrivals.
func (m *Machine) startOver() {
	m.stopFeed()
	m.reads = reads{request: m.reads.request, pending: pendingRead{void: true}}
	m.tap = tap{request: m.tap.request, recheck: true}
	m.novelty, m.floor, m.ledger, m.recent, m.claim = novelty{}, floor{}, ledger{}, recent{}, nil
	m.ledger.describe(m.about)
}

func (e Restarted) applyTo(m *Machine) {
	if m.reads.request == underWay {
		m.reads.demand = max(m.reads.demand, soon)
	}
	m.gauge.poll, m.gauge.count, m.reads.request, m.reads.wake, m.tap.request = idle, idle, idle, idle, idle
	m.tap.recheck = true
	if m.feed != nil {
		m.feed.request, m.feed.probe = idle, idle
	}
	if e.OtherBroker {
		m.startOver()
	}
}

// Settled reports whether a OneLook has found out all that it can.
func (m *Machine) Settled() bool {
	busy := m.gauge.poll + m.gauge.count + m.reads.request + m.reads.wake + m.tap.request
	return busy == idle && (m.feed == nil || m.feed.status.Code != status.Pending && m.feed.status.Code != status.Unreadable)
}
