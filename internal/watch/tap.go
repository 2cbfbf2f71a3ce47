package watch

import (
	"cmp"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
)

// tapState is what is known of the queue's tap.
type tapState struct {
	request request
	// recheck is cleared when a check starts, so that a change during a check leads to another.
	recheck, reloaded bool
	// running are the nodes that ran at the last check.
	running []string
	memory  tap.Memory
	// state is nil until a check has ended.
	state *TapChecked
	// declaredAt is when this exporter made it. makingRoom means that the next check is to remove it.
	declaredAt time.Time
	makingRoom bool
	// passed is the weight of the copies that were taken from the present inbox.
	passed int64
	// rebound lasts from a change of what it receives until a follower has been told.
	rebound bool
	flaws
}

func (m *Machine) wantsTap() bool { return m.about.Watched && m.about.Rule.WantsTap(m.queue()) }

// checkTap runs at every poll: a tap that stays bound alone would swallow messages that an alternate
// exchange or an at-least-once source should keep.
func (m *Machine) checkTap(since time.Time) {
	t := &m.tap
	if !m.wantsTap() || m.mode == OneLook {
		t.state = nil
		return
	}
	m.weighTap()
	if t.request == underWay || m.outdated || m.gauge.answer != answered && m.gauge.answer != gone {
		return
	}
	running := m.about.Cluster.Running
	nodesChanged := len(running) > 1 && !slices.Equal(running, t.running)
	m.ask(KeepTap{Since: since, Taps: m.about.Taps, Want: tap.Want{
		Topology: m.about.Topology, Queue: m.queue(), Limits: m.about.Rule.Tap, Passed: t.passed,
		Cluster: m.about.Cluster, MakeRoom: t.makingRoom, Gone: m.gauge.answer == gone, Down: m.gauge.Down,
		Recheck: t.recheck, Reloaded: t.reloaded, NodesChanged: nodesChanged, Memory: t.memory,
	}})
	t.request = underWay
	t.recheck = false
	t.reloaded = false
	t.running = running
	t.makingRoom = false
}

func (e ClusterChanged) applyTo(m *Machine) {
	if !slices.Equal(m.about.Cluster.Running, e.Running) && m.about.Cluster.Running != nil {
		m.tap.troubledAt = m.now
	}
	m.about.Cluster = e.Cluster
	m.tap.recheck = true
	m.checkTap(m.now)
}

func (GiveWay) applyTo(m *Machine) {
	m.tap.makingRoom = true
	m.tap.recheck = true
	m.checkTap(m.now)
}

// Tapped reports whether the queue's tap receives, and when this exporter declared it, if it did.
func (m *Machine) Tapped() (bound bool, declaredAt time.Time) {
	return m.tap.state != nil && m.tap.state.Bound, m.tap.declaredAt
}

func (e TapChecked) applyTo(m *Machine) {
	t := &m.tap
	t.request = idle
	t.memory = e.Memory
	if !m.wantsTap() {
		return
	}
	problem := e.Err
	switch {
	case e.Err != nil && t.state == nil:
		t.state = &TapChecked{Gap: status.Of(e.Err)}
	case e.Err == nil:
		t.state = &e
		if e.Gap != (status.Status{}) && m.gauge.answer != gone {
			problem = e.Gap
		}
	}
	if e.Rebound && !e.Declared {
		t.troubledAt = m.now
		t.rebound = true
	}
	if e.Rebuilt {
		t.passed = 0
	}
	if e.Rebuilt && m.feed != nil {
		// RabbitMQ 3.13 moves a consumer over to the new inbox, and then withholds as many copies as it had from the old one.
		m.feed.request = idle
	}
	if e.Declared {
		m.stopFeed()
		t.rebound = false // it holds nothing from before
		t.declaredAt = m.now
	}
	if e.Declared && e.Bound && m.about.Cluster.Full != (status.Status{}) {
		t.makingRoom = true // it has taken what others gave up while it was being built
		t.recheck = true
	}
	if e.Setback != nil {
		m.noteError(snapshot.StageTap, "Cannot examine the parts of a tap", e.Setback)
	}
	if e.Crowding.Taps > 0 {
		m.ask(MakeRoom{e.Crowding})
	}
	// Only a topology tells which nodes a new part is on.
	if t.state.Gap.Code == status.Pending || e.Rebuilt {
		m.ask(RefreshTopology{})
	}
	m.noteError(snapshot.StageTap, "A queue cannot be tapped, or only in part", problem)
	if risk := cmp.Or(t.state.Frail.Detail, t.state.Warning); m.said.Changed("tap warning", risk) && risk != "" {
		m.ask(Log{true, "A queue's tap carries a risk", []string{"detail", risk}})
	}
	m.keepFeed()
	if t.rebound && m.feed != nil {
		t.rebound = false
		m.feed.distrust(explain.BindingsChanged)
		m.records.Gap(m.now)
	}
	if e.Err != nil {
		t.recheck = true // at the next poll
	} else if t.recheck {
		m.checkTap(m.now)
	}
}

func (m *Machine) tapStatus() status.Status {
	t := &m.tap
	switch {
	case m.mode == OneLook:
		return explain.Status(status.Standby)
	case t.state == nil:
		return explain.Status(status.Pending)
	case t.state.Gap != status.Status{}:
		return t.state.Gap
	case m.feed == nil:
		return explain.Status(status.Pending)
	case m.feed.status.Code == status.Forbidden:
		return explain.TapForbidden(m.queue().TapGrant())
	case m.feed.status.Code != status.OK:
		return m.feed.status
	case m.gauge.Down:
		return explain.QueueDown
	}
	return cmp.Or(t.flaw(m.now), t.state.Frail, status.Status{Code: status.OK, Detail: t.state.Warning})
}
