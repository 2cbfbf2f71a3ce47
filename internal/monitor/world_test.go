package monitor

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/depth"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/sample"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/stream"
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	classic   = `{}`
	quorum    = `{"x-queue-type": "quorum"}`
	unlimited = `{"x-queue-type": "quorum", "x-delivery-limit": -1}`
	aStream   = `{"x-queue-type": "stream"}`
)

// subject is the one queue of a test, which is called "dlq".
type subject struct {
	Topology *topology.VHost
	Queue    *topology.Queue
	Rule     config.Rule
	Born     bool
	config   *config.Config
}

// describe gives "dlq", with these arguments, into which "work" dead-letters through an exchange.
func describe(t testing.TB, arguments string) subject {
	t.Helper()
	specs, err := topology.ParseDefinitions([]byte(`{"queues": [{"name": "dlq", "arguments": ` + arguments + `},
		{"name": "work", "arguments": {"x-queue-type": "quorum", "x-dead-letter-exchange": "dlx"}}],
		"exchanges": [{"name": "dlx", "type": "fanout"}],
		"bindings": [{"source": "dlx", "destination": "dlq", "destination_type": "queue"}]}`))
	cfg, configErr := config.Load(config.Sources{})
	if err != nil || configErr != nil {
		t.Fatal(err, configErr)
	}
	specs[0].Version = topology.Version{Major: 4, Minor: 2}
	v := topology.Build(specs[0], func(string) topology.Role { return "" })
	return subject{Topology: v, Queue: v.Queue("dlq"), Rule: cfg.For("/", "dlq"), config: cfg}
}

func withTap(about subject) subject {
	about.Rule.Tap.Enabled = true
	return about
}

// fakes guards the state of all fake brokers of one queue. A test holds it, except while it lets the monitor work.
var fakes sync.Mutex

// simulate runs a test on a fake clock.
func simulate(t *testing.T, test func(*testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		fakes.Lock()
		defer fakes.Unlock()
		test(t)
	})
}

// pass lets the monitor work for that long.
func pass(d time.Duration) {
	fakes.Unlock()
	defer fakes.Lock()
	time.Sleep(d)
	synctest.Wait()
}

// otherMethods stands for those that a fake is never asked.
type otherMethods = Broker

// rig is a Monitor with one queue. The test plays the poll's part, and tells it of topologies and reloads.
type rig struct {
	t       *testing.T
	m       *Monitor
	q       *queue
	about   subject
	epoch   time.Time
	letters atomic.Int64
	logged  bytes.Buffer
}

func (r *rig) setUp(t *testing.T, about subject, broker Broker) {
	r.t = t
	r.epoch = time.Now()
	shared := newShared(func(string, string, string, snapshot.Message) { r.letters.Add(1) })
	r.m = newMonitor(slog.New(slog.NewTextHandler(&r.logged, nil)), about.config, shared)
	r.m.client = broker
	r.m.info.Release = "4.2.5"
	r.m.ctx, r.m.cancel = context.WithCancel(t.Context())
	t.Cleanup(r.m.running.Wait)
	v := &vhost{m: r.m, name: "/", watched: 1}
	r.q = newQueue(v, about.Born)
	v.queues = []*queue{r.q}
	r.m.vhosts["/"] = v
	r.described(about)
}

// do calls the queue with the mutex held.
func (r *rig) do(call func(q *queue)) { r.m.locked(func() { call(r.q) }) }

// described stands for a newly loaded topology.
func (r *rig) described(about subject) {
	r.about = about
	r.do(func(q *queue) {
		q.vhost.topology = about.Topology
		q.vhost.outdated = false
		q.describe(about.Queue, about.Rule, true)
	})
}

// reloaded stands for a reload whose topology has yet to come.
func (r *rig) reloaded(rule config.Rule) {
	r.do(func(q *queue) {
		q.vhost.outdated = true
		q.reloaded(rule)
	})
}

// reconnected stands for new connection settings.
func (r *rig) reconnected(otherBroker bool) {
	r.m.cancel()
	pass(0)
	r.do(func(q *queue) {
		r.m.ctx, r.m.cancel = context.WithCancel(r.t.Context())
		q.reconnected(otherBroker)
	})
}

func (r *rig) view() (view snapshot.Queue) {
	r.do(func(q *queue) { view = q.newView(snapshot.Queue{}) })
	return view
}

// world runs a queue against a model, with seeded lags and delays, and checks the promises at every change.
type world struct {
	rig
	model
	otherMethods
	random *rand.Rand
	// Each kind of request has chances of its own, so that a history does not depend on the order of goroutines.
	chances map[string]*rand.Rand

	// slowness is how long a request, and its answer, may each be on the way.
	pollInterval, slowness time.Duration
	// depths and totals are the two kinds of statistics. They are missing until missingUntil, and say 0 until dipUntil.
	depths, totals         reporter
	missingUntil, dipUntil time.Time
	// The broker is down until upAt, and its statistics are unreliable until recoveredAt.
	upAt, recoveredAt time.Time
	// backlogAt is the moment from which the statistics show all of the backlog.
	backlogAt time.Time
	// readErr, countErr and followErr fail those requests, and gap makes the tap partial.
	readErr, countErr, followErr error
	gap                          status.Status
	// plugin means that the Prometheus plugin tells the depth before each poll.
	plugin bool

	underWay  map[string]bool
	followers map[any]*follower

	polls, reads int
	counted      int64
	diary        []string
}

// reporter says which moment one kind of statistics shows. They are collected once in an interval, and take up to
// ten seconds more to show. Late ones may be anything up to that old.
type reporter struct {
	interval, phase time.Duration
	late            bool
	shown           time.Time
}

func (r *reporter) moment(random *rand.Rand) time.Time {
	at := time.Now().Add(-upTo(random, 10*time.Second) - r.phase).Truncate(r.interval).Add(r.phase)
	if r.late {
		at = time.Now().Add(-upTo(random, r.interval+10*time.Second))
	}
	if at.After(r.shown) {
		r.shown = at
	}
	return r.shown
}

func (w *world) collectEvery(interval time.Duration, late bool) *world {
	w.depths = reporter{interval: interval, phase: w.upTo(interval), late: late}
	w.totals = reporter{interval: interval, phase: w.upTo(interval), late: late}
	return w
}

type follower struct {
	started  bool
	answered int64
}

func newWorld(t *testing.T, seed uint64, about subject, backlog int) *world {
	w := &world{
		random:       rand.New(rand.NewPCG(seed, 0)),
		chances:      map[string]*rand.Rand{},
		pollInterval: 15 * time.Second,
		slowness:     time.Second,
		underWay:     map[string]bool{},
		followers:    map[any]*follower{},
	}
	for i, kind := range []string{"poll", "count", "read", "check", "follow"} {
		w.chances[kind] = rand.New(rand.NewPCG(seed, uint64(i+1)))
	}
	w.setUp(t, about, w)
	w.arrivals = map[death.Cause]int64{}
	w.tapped = about.Queue.Type == topology.Stream
	w.add(backlog, expired, false, false)
	w.history = w.inbox
	w.inbox = nil
	clear(w.arrivals)
	w.changed(w.epoch.Add(-time.Hour))
	w.after(1, w.tick)
	return w.collectEvery(5*time.Second, false)
}

func upTo(random *rand.Rand, d time.Duration) time.Duration {
	return 1 + time.Duration(random.Int64N(int64(d)))
}

func (w *world) upTo(d time.Duration) time.Duration { return upTo(w.random, d) }

func (w *world) down() bool { return time.Now().Before(w.upAt) }

func (w *world) after(pause time.Duration, do func()) {
	time.AfterFunc(pause, func() {
		fakes.Lock()
		defer fakes.Unlock()
		if w.t.Context().Err() == nil {
			do()
		}
	})
}

// wait lets time pass.
func (w *world) wait(d time.Duration) *world {
	pass(d)
	w.checkCounters()
	return w
}

func (w *world) tick() {
	w.do(func(q *queue) {
		r := &round{start: time.Now()}
		if w.plugin && w.held == 0 {
			r.depths = map[topology.Ref]int64{q.Ref(): int64(len(w.messages))}
		}
		if w.down() {
			q.lostContact()
		} else {
			q.vhost.pollQueues(r)
		}
	})
	w.after(w.pollInterval, w.tick)
}

// checkCounters runs before each change of the truth. Counters only rise, so none can be too high unnoticed in between.
func (w *world) checkCounters() {
	var arrivals *death.Arrivals
	w.do(func(q *queue) { arrivals = q.counter.Totals(nil) })
	if arrivals == nil {
		return
	}
	var total int64
	for origin, n := range arrivals.ByOrigin {
		total += int64(n)
		for _, cause := range []death.Cause{rejection, expired, published} {
			if origin.Reason == cause.Reason && int64(n) > w.arrivals[cause] {
				w.fail("%d are counted as %s, of %d", n, cause.Reason, w.arrivals[cause])
			}
		}
	}
	switch exhausted := int64(arrivals.Exhausted["work"]); {
	case total > w.total():
		w.fail("%d are counted, of %d", total, w.total())
	case exhausted > w.arrivals[rejection]:
		w.fail("%d are counted as exhausted, of %d", exhausted, w.arrivals[rejection])
	case total < w.counted:
		w.fail("the count fell from %d to %d", w.counted, total)
	}
	w.counted = total
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	w.t.Errorf("%s\n%v: %s", strings.Join(w.diary, "\n"), time.Since(w.epoch), fmt.Sprintf(format, args...))
}

// sleep is for a fake's method, which holds fakes otherwise. It reports whether ctx has lasted.
func sleep(ctx context.Context, d time.Duration) bool {
	fakes.Unlock()
	defer fakes.Lock()
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// serve has the broker work out its reply at one moment, and the monitor hear it at a later one.
func (w *world) serve(ctx context.Context, kind string, reply func()) {
	fakes.Lock()
	defer fakes.Unlock()
	if w.underWay[kind] {
		w.fail("a second %s is asked for", kind)
	}
	w.underWay[kind] = true
	if sleep(ctx, upTo(w.chances[kind], w.slowness)) {
		reply()
		sleep(ctx, upTo(w.chances[kind], w.slowness))
	}
	w.underWay[kind] = false
}

func (w *world) Poll(ctx context.Context, request depth.Request) (figures depth.Figures, err error) {
	w.serve(ctx, "poll", func() { figures, err = w.figures(request) })
	return figures, err
}

func (w *world) figures(request depth.Request) (depth.Figures, error) {
	w.polls++
	now := time.Now()
	random := w.chances["poll"]
	figures := w.statistics(w.depths.moment(random), w.totals.moment(random))
	recovering := now.Before(w.recoveredAt)
	switch {
	case w.down():
		return depth.Figures{}, []error{errDown, rabbit.ErrNotFound}[random.IntN(2)]
	case recovering && random.IntN(2) == 0 || now.Before(w.missingUntil):
		return depth.Figures{}, nil
	case recovering:
		return depth.Figures{Messages: depth.Empty, Ready: depth.Empty}, nil
	case now.Before(w.dipUntil):
		figures.Messages = depth.Empty
		figures.Ready = depth.Empty
	}
	if request.ConfirmEmpty && figures.Messages == depth.Empty && request.Queue.Type == topology.Classic {
		figures = figures.Confirmed(w.statistics(now, now))
	}
	return figures, nil
}

func (w *world) Count(ctx context.Context, q *topology.Queue) (own depth.OwnCount, err error) {
	w.serve(ctx, "count", func() {
		if err = w.failure(w.countErr); err != nil {
			return
		}
		own.Ready = optional.Of(int64(len(w.messages) - w.held))
		if q.Type == topology.Classic {
			own.Messages = optional.Of(int64(len(w.messages)))
		}
	})
	return own, err
}

func (w *world) failure(otherwise error) error {
	if w.down() {
		return errDown
	}
	return otherwise
}

func (w *world) Read(ctx context.Context, request sample.Request) (pass count.Pass, err error) {
	var repeated bool
	w.do(func(q *queue) { repeated = q.depth.Repeated })
	w.serve(ctx, "read", func() {
		if refusal := request.Screen(w.about.Topology.Version); refusal != nil || repeated {
			w.fail("a read is asked for, with the refusal %v; on repeated figures: %t", refusal, repeated)
		}
		messages := int64(len(w.messages))
		err = w.failure(w.readErr)
		switch {
		case err != nil:
		case request.Expected.Known && messages > 0 && messages < request.Expected.V:
			pass.Ready = messages
			err = status.New(status.Draining)
		default:
			w.reads++
			pass = w.pass(time.Now(), request.Settings.Sample.MaxMessages)
		}
	})
	return pass, err
}

func (w *world) Check(ctx context.Context, _ tap.Request) (result tap.Result) {
	w.serve(ctx, "check", func() {
		result.Err = w.failure(nil)
		if result.Err == nil {
			result = tap.Result{Bound: true, Declared: !w.tapped, Gap: w.gap}
			w.tapped = true
		}
	})
	return result
}

func (w *world) Follow(ctx context.Context, f *stream.Follower, options stream.Options, listener stream.Listener) {
	w.follow(ctx, f, int(options.History), tap.NewConsumer(), listener.(tap.Listener))
}

func (w *world) Consume(ctx context.Context, c *tap.Consumer, _ tap.Options, listener tap.Listener) {
	w.follow(ctx, c, 0, c, listener)
}

// follow plays the follower, which goes on from where it was after a reload or an interruption.
func (w *world) follow(ctx context.Context, who any, history int, consumer *tap.Consumer, listener tap.Listener) {
	fakes.Lock()
	defer fakes.Unlock()
	f := cmp.Or(w.followers[who], &follower{})
	w.followers[who] = f
	for longest := 3 * time.Second; ctx.Err() == nil && sleep(ctx, upTo(w.chances["follow"], longest)); longest = 8 * time.Second {
		if err := w.failure(w.followErr); err != nil {
			f.started = f.started && !status.Is(err, status.Forbidden)
			listener.Interrupted(err)
			continue
		}
		starting := !f.started
		f.started = true
		if starting {
			listener.Starting()
			listener.Backlog(int64(len(w.inbox)))
			for _, old := range w.history[max(0, len(w.history)-history):] {
				listener.Entry(stream.Entry{Letter: old.Letter, Fingerprint: old.Fingerprint})
			}
		}
		for _, arrived := range w.inbox {
			arrived.Cause.Waited = starting && history == 0
			listener.Entry(stream.Entry{Letter: arrived.Letter, Fingerprint: arrived.Fingerprint, Arrival: true})
		}
		w.history = append(w.history, w.inbox...)
		w.inbox = nil
		listener.Following(depth.Empty)
		if consumer.Probes() > f.answered {
			f.answered = consumer.Probes()
			listener.CaughtUp()
		}
	}
}
