package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// verdictAfter is how long slow parts of a poll may put off saying whether the broker is up.
	verdictAfter = 2 * time.Second
	// recovery is how long after an outage a broker may still leave vhosts and queues out of its lists.
	recovery = time.Minute
)

var errNotPolled = errors.New("the first poll has not ended yet")

// polls is how the polls of a broker have gone.
type polls struct {
	// underWay has the oldest first.
	underWay   []*round
	connecting bool
	connectErr error
	// vhostsKnown means that they have been listed under this configuration, and loaded that a whole poll has ended.
	vhostsKnown, loaded bool
	// judgedAt is the start of the newest poll that has been judged.
	judgedAt, lastSuccess, lastOutage, pluginFailedAt time.Time
	duration                                          time.Duration
}

// round is one poll.
type round struct {
	start time.Time
	// depths are those that the Prometheus plugin gave.
	depths map[topology.Ref]int64
	parts  sync.WaitGroup
}

// startIn starts work that a poll waits for.
func (m *Monitor) startIn(r *round, work func(context.Context)) {
	r.parts.Add(1)
	m.start(func(ctx context.Context) {
		defer r.parts.Done()
		work(ctx)
	})
}

// poll logs in, loads the topologies that are due, and gets the depths, from which all else follows. Whatever is still
// busy from an earlier poll is passed over, so that no request overlaps its predecessor and nothing slow delays the rest.
func (m *Monitor) poll(ctx context.Context) {
	if m.connecting {
		return
	}
	r := &round{start: time.Now()}
	m.underWay = append(m.underWay, r)
	defer m.endPoll(r)
	if !m.listVHosts(ctx) {
		return
	}
	if !m.once {
		m.start(m.checkCluster)
		m.look()
	}
	stop := m.later(verdictAfter, func() { m.judge(r) })
	defer stop()

	r.depths = m.pluginDepths(ctx)
	for _, v := range m.sortedVHosts() {
		v.poll(r)
	}
	m.unlocked(r.parts.Wait)
	m.trimRecords()
}

// listVHosts checks the login, and reports whether that worked.
func (m *Monitor) listVHosts(ctx context.Context) bool {
	var names []string
	var err error
	asked := m.config
	m.connecting = true
	answered := m.request(ctx, m.limits.login, func() { names, err = m.client.Connect(ctx, asked.VHosts) })
	m.connecting = false
	if !answered {
		return false
	}
	m.connectErr = err
	if err != nil {
		m.lostContact()
		return false
	}
	// A reload may have come meanwhile.
	m.keepVHosts(slices.DeleteFunc(names, func(name string) bool { return !m.config.VHosts.Selects(name) }))
	m.vhostsKnown = asked == m.config // or those that the old selection left out would pass for new
	return true
}

func (m *Monitor) lostContact() {
	m.errors[snapshot.StageConnect]++
	m.lastOutage = time.Now()
	for _, v := range m.vhosts {
		v.hideFigures()
		// A broker that was shutting down may have left queues out, which come back with their backlog.
		v.complete = v.complete && time.Since(v.lostQueueAt) > recovery
	}
}

// keepVHosts takes the sorted names of those that are to be watched.
func (m *Monitor) keepVHosts(names []string) {
	release := m.info.Release
	m.info = m.client.Broker()
	for name, v := range m.vhosts {
		v.refresh = v.refresh || m.info.Release != release
		if _, kept := slices.BinarySearch(names, name); !kept {
			v.forget()
			delete(m.vhosts, name)
		}
	}
	// Without the monitoring tag, a vhost also appears when the user is let into it. A broker that is starting may leave some out.
	var createdAt time.Time
	if m.vhostsKnown && m.info.Monitoring && time.Since(m.lastOutage) > recovery {
		createdAt = time.Now()
	}
	for _, name := range names {
		if m.vhosts[name] == nil {
			m.vhosts[name] = &vhost{m: m, name: name, loadErr: errNotPolled, createdAt: createdAt}
		}
	}
}

func (m *Monitor) endPoll(r *round) {
	// While an older poll is under way, this one was quick only by passing the slow parts over.
	oldest := m.underWay[0]
	m.underWay = slices.DeleteFunc(m.underWay, func(other *round) bool { return other == r })
	if m.ctx.Err() == nil {
		m.duration = time.Since(oldest.start)
		m.loaded = m.loaded || r == oldest
		m.judge(r)
	}
}

// judge records how a poll went, or is going.
func (m *Monitor) judge(r *round) {
	if r.start.Before(m.judgedAt) {
		return // a later one has overtaken it
	}
	m.judgedAt = r.start
	url := m.config.RabbitMQ.ManagementURL
	switch err := m.failure(); {
	case errors.Is(err, errNotPolled):
	case err != nil:
		if m.logged.isNew("up", rootCause(err)) {
			m.log.Error("Cannot poll the broker", "url", url, "err", err)
		}
	default:
		m.lastSuccess = time.Now()
		m.findIdleRules()
		if m.logged.isNew("up", "up") {
			m.log.Info("Polling the broker", "url", url, "cluster", m.info.Cluster, "version", m.info.Release)
		}
		if notes := m.brokerNotes(); m.logged.isNew("notes", fmt.Sprint(notes)) {
			for _, note := range notes {
				m.log.Warn("Part of the broker cannot be seen", "cause", note)
			}
		}
	}
}

// failure returns why the last poll did not work. One vhost that fails among others is only a note.
func (m *Monitor) failure() (first error) {
	if m.connectErr != nil {
		return m.connectErr
	}
	for _, v := range m.sortedVHosts() {
		switch err := v.failure(); {
		case v.invisible():
		case err == nil:
			return nil
		case first == nil:
			first = err
		}
	}
	return first
}
