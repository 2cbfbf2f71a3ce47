package infer

import (
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/rules"
	"github.com/dlx-exporter/dlx-exporter/internal/scene"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	tick = 20 * time.Millisecond
	poll = 15 * time.Second
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// message is requeued that many times, and then rejected or acknowledged.
type message struct {
	requeues, returns int
	rejected          bool
	work, doneAt      time.Duration
}

// queue is a model of one, with its consumer.
type queue struct {
	scene.Source
	// arguments are added to those that Source stands for.
	arguments map[string]any
	// untraced means that its consumer speaks AMQP 1.0, and drained that one empties it in that way.
	untraced, drained bool
	// elsewhere means that it is in a vhost which is not watched.
	elsewhere bool

	ready, held []message
	live        Sample
	// emitted has the lengths that it last told, and collected the samples of the management plugin.
	emitted   Sample
	collected []Sample
	phase     time.Duration
	sent      int
}

// model is a broker that knows the truth, and an Engine that watches it.
type model struct {
	random *rand.Rand
	now    time.Duration
	queues []*queue
	// purgeAt is for the first queue, and statistics is the broker's collect_statistics_interval.
	purgeAt, statistics, phase time.Duration
	node                       Reading
	noCounters, noHistories    bool

	engine  *Engine
	world   World
	lookAt  []time.Duration
	asked   int
	truth   map[scene.Toll]int
	diedAt  map[scene.Toll]time.Duration
	namedAt map[scene.Toll]time.Duration
}

func newModel(seed uint64, play scene.Scene) *model {
	m := &model{
		random: rand.New(rand.NewPCG(seed, 1)), purgeAt: play.PurgeAt, statistics: Step, engine: New(epoch),
		node:  Reading{Node: "a", Uptime: time.Hour, Deaths: map[Class]int64{}},
		truth: map[scene.Toll]int{}, diedAt: map[scene.Toll]time.Duration{}, namedAt: map[scene.Toll]time.Duration{},
		world: World{Rules: &rules.Set{Settings: rules.Defaults()}, Whole: true},
	}
	m.phase = m.moment(Step)
	for _, name := range play.DLQs {
		m.queues = append(m.queues, &queue{Source: scene.Source{Name: name, Limit: 20}})
	}
	for _, source := range play.Sources {
		m.queues = append(m.queues, &queue{Source: source})
	}
	for _, q := range m.queues {
		q.phase, q.collected = m.moment(Step), make([]Sample, Span/Step+1)
		for i := range q.collected {
			q.collected[i].Stamp = int64(i - len(q.collected))
		}
	}
	return m
}

func (m *model) moment(within time.Duration) time.Duration {
	return time.Duration(m.random.Int64N(int64(within/tick))) * tick
}

func (m *model) time() time.Time { return epoch.Add(m.now) }

func (m *model) queue(name string) *queue {
	return m.queues[slices.IndexFunc(m.queues, func(q *queue) bool { return q.Name == name })]
}

func (m *model) list() {
	type object = map[string]any
	exchanges, bindings := []object{{"name": scene.UnboundExchange, "type": "fanout"}}, []object{}
	var queues []object
	for _, q := range m.queues {
		if q.elsewhere {
			continue
		}
		arguments := object{"x-queue-type": "quorum", "x-delivery-limit": q.Limit}
		if q.DLQ != scene.NoExchange {
			arguments["x-dead-letter-exchange"] = q.DLQ
		}
		if q.Prefetch == 0 {
			exchanges = append(exchanges, object{"name": q.Name, "type": "fanout"})
			bindings = append(bindings, object{"source": q.Name, "destination": q.Name, "destination_type": "queue"})
		}
		maps.Copy(arguments, q.arguments)
		queues = append(queues, object{"name": q.Name, "arguments": arguments})
	}
	text, _ := json.Marshal(object{"rabbit_version": "4.2.5", "queues": queues, "exchanges": exchanges, "bindings": bindings})
	specs, err := topology.ParseDefinitions(text)
	if err != nil {
		panic(err)
	}
	v := VHost{VHost: topology.Build(specs[0], m.world.Rules.Roles("/")), ListedAt: m.time(), Losses: map[string][]string{}, DLQs: m.world.VHosts["/"].DLQs}
	for _, p := range v.Problems(nil) {
		if p.Severity == topology.Loss {
			v.Losses[p.Queue] = append(v.Losses[p.Queue], p.Kind)
		}
	}
	if v.DLQs == nil {
		v.DLQs = map[string]DLQ{}
	}
	m.world.VHosts = map[string]VHost{"/": v}
}

func (m *model) run(length time.Duration) *model {
	if m.world.VHosts == nil {
		m.list()
	}
	for end := m.now + length; m.now < end; m.now += tick {
		for _, q := range m.queues {
			m.publish(q)
			m.consume(q)
			m.measure(q)
		}
		if m.now%poll == 0 || slices.Contains(m.lookAt, m.now) {
			m.look()
		}
	}
	return m
}

func (m *model) at(moment time.Duration) bool { return moment > 0 && m.now == moment.Truncate(tick) }

func (m *model) publish(q *queue) {
	send := func(msg message) {
		q.ready = append(q.ready, msg)
		q.live.Published++
	}
	if m.random.Float64() < q.Rate*tick.Seconds() {
		msg := message{work: q.Work, rejected: m.random.Float64() < q.Strict}
		if !msg.rejected && m.random.Float64() < q.Flaky {
			msg.requeues = q.Requeues
		}
		send(msg)
	}
	for i := q.Incident; q.sent < i.Due(m.now); q.sent++ {
		if i.Rejected {
			send(message{work: i.Work, rejected: true})
		} else {
			send(message{work: i.Work, requeues: 1 << 30})
		}
	}
	if m.at(q.PurgeAt) || q == m.queues[0] && m.at(m.purgeAt) || q.drained {
		q.ready = nil
	}
}

func (m *model) consume(q *queue) {
	down := q.RestartAt > 0 && m.now >= q.RestartAt && m.now < q.RestartAt+q.Downtime
	held := q.held
	q.held = nil
	for _, msg := range held {
		switch done := m.now >= msg.doneAt; {
		case down || done && msg.returns < msg.requeues:
			if msg.returns++; q.Limit >= 0 && msg.returns > q.Limit {
				m.die(q, death.DeliveryLimit)
			} else {
				q.ready = slices.Insert(q.ready, 0, msg)
			}
		case !done:
			q.held = append(q.held, msg)
		case msg.rejected:
			m.die(q, death.Rejected)
		case !q.untraced:
			q.live.Acked++
		}
	}
	for ; !down && len(q.held) < q.Prefetch && len(q.ready) > 0; q.ready = q.ready[1:] {
		msg := q.ready[0]
		msg.doneAt = m.now + msg.work
		q.held = append(q.held, msg)
		again := int64(min(1, msg.returns))
		if m.node.Redelivered += again; q.untraced {
			m.node.Foreign, m.node.Untraced = m.node.Foreign+1, m.node.Untraced+again
		} else {
			q.live.Delivered, q.live.Redelivered = q.live.Delivered+1, q.live.Redelivered+again
		}
	}
}

func (m *model) die(q *queue, reason death.Reason) {
	class := Class{reason, topology.Quorum, AtMostOnce}
	if q.DLQ == scene.NoExchange || q.DLQ == scene.MissingExchange {
		class.Strategy = Disabled
	}
	if m.node.Deaths[class]++; !q.Loses() {
		dlq := m.queue(q.DLQ)
		dlq.ready = append(dlq.ready, message{})
	}
	if toll, pages := q.Toll(reason != death.DeliveryLimit); pages {
		if m.truth[toll]++; m.truth[toll] == 1 {
			m.diedAt[toll] = m.now
		}
	}
}

// expire drops the first messages of a queue.
func (m *model) expire(name string, n int) {
	q := m.queue(name)
	for q.ready = q.ready[n:]; n > 0; n-- {
		m.die(q, death.Expired)
	}
}

// measure lets a queue tell its lengths at one moment, the plugin collect at another, and the sample show at the next step.
func (m *model) measure(q *queue) {
	if m.now%m.statistics == q.phase {
		q.live.Depth, q.live.Unacked = int64(len(q.ready)+len(q.held)), int64(len(q.held))
	}
	if m.now%m.statistics == m.phase {
		q.emitted = q.live
	}
	if m.now%Step == 3*time.Second {
		q.emitted.Stamp = int64(m.now / Step)
		q.collected = append(q.collected[1:], q.emitted)
	}
}

func (m *model) look() {
	e, counts := m.engine, Counts{AskedAt: m.time(), Status: status.Of(nil), Readings: []Reading{m.node}}
	counts.Readings[0].Deaths, counts.Readings[0].Uptime = maps.Clone(m.node.Deaths), m.node.Uptime+m.now
	if m.noCounters {
		counts = Counts{Status: explain.CountersMissing(0, errors.New("refused")), Redelivered: optional.Of[int64](0)}
		for _, q := range m.queues {
			counts.Redelivered.V += q.collected[len(q.collected)-1].Redelivered
		}
	}
	if e.Counted(m.time(), counts); m.now%(2*time.Minute) == 0 && m.now > 0 {
		m.list()
	}
	for _, q := range m.queues {
		if dlqs := m.world.VHosts["/"].DLQs; q.Prefetch == 0 {
			dlq := dlqs[q.Name]
			dlq.Suspicious = q.drained || q.collected[len(q.collected)-1].Depth > q.collected[0].Depth
			dlqs[q.Name] = dlq
		}
	}
	if order, due := e.SurveyDue(m.world); due {
		found := Survey{Totals: map[Key]Totals{}, Direct: order.Plugin}
		for _, q := range m.queues {
			if found.Totals[Key{"/", q.Name}] = q.collected[len(q.collected)-1].Totals; order.Plugin {
				found.Totals[Key{"/", q.Name}] = q.live.Totals
			}
		}
		e.Surveyed(m.world, order, found)
	}
	histories := map[Key]History{}
	for _, suspect := range e.Suspects(m.world) {
		q := m.queue(suspect.Name)
		h := History{Samples: q.collected}
		if m.asked++; q.Prefetch > 0 || q.drained {
			h.Consumers = 1
		}
		if !m.noHistories {
			histories[keyOf(suspect)] = h
		}
	}
	plan := e.Judge(m.time(), m.world, histories)
	if len(plan.Reload) > 0 {
		m.list()
		e.Release(m.time(), m.world)
	}
	if plan.Again {
		m.lookAt = append(m.lookAt, m.now+Step)
	}
	for toll := range m.pages() {
		if m.namedAt[toll] == 0 {
			m.namedAt[toll] = m.now
		}
	}
}

// pages has the estimates that raise one.
func (m *model) pages() map[scene.Toll]int {
	said := map[scene.Toll]int{}
	for s, n := range m.engine.View(m.time()).Estimates {
		if s.Lost {
			said[scene.Toll{Source: s.Queue, Lost: true}] += int(n)
		} else if s.Reason == death.DeliveryLimit {
			said[scene.Toll{Source: s.Source, DLQ: s.Queue}] += int(n)
		}
	}
	return said
}
