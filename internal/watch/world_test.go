package watch

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/follow"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

var (
	epoch   = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	errDown = errors.New("connection refused")
)

const (
	classic   = `{}`
	quorum    = `{"x-queue-type": "quorum"}`
	unlimited = `{"x-queue-type": "quorum", "x-delivery-limit": -1}`
	stream    = `{"x-queue-type": "stream"}`
)

// describe gives "dlq", with these arguments, into which "work" dead-letters through an exchange.
func describe(t testing.TB, arguments string) Described {
	return describeAll(t, `"queues": [{"name": "dlq", "arguments": `+arguments+`},
		{"name": "work", "arguments": {"x-queue-type": "quorum", "x-dead-letter-exchange": "dlx"}}],
		"exchanges": [{"name": "dlx", "type": "fanout"}],
		"bindings": [{"source": "dlx", "destination": "dlq", "destination_type": "queue"}]`)
}

func describeAll(t testing.TB, definitions string) Described {
	t.Helper()
	specs, err := topology.ParseDefinitions([]byte("{" + definitions + "}"))
	cfg, configErr := config.Load(config.Sources{})
	if err != nil || configErr != nil {
		t.Fatal(err, configErr)
	}
	specs[0].Version = topology.Version{Major: 4, Minor: 2}
	v := topology.Build(specs[0], func(string) topology.Role { return "" })
	return Described{Topology: v, Queue: v.Queue("dlq"), Rule: cfg.For("/", "dlq"), Broker: snapshot.Broker{Release: "4.2.5"}, Watched: true, ZeroSeries: 20}
}

func withTap(about Described) Described {
	about.Rule.Tap.Enabled = true
	return about
}

// world runs a Machine against a model, with seeded lags and delays, and checks the promises after every event.
type world struct {
	model
	t       testing.TB
	machine *Machine
	about   Described
	random  *rand.Rand
	now     time.Time
	agenda  []appointment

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

	// glances means that the Prometheus plugin tells the depth before each poll.
	glances bool

	// run changes with each reload, which cancels what is under way.
	run       int
	underWay  map[reflect.Type]bool
	following *follower

	polls, reads, letters int
	counted               int64
	arrivalsSeen          *death.Arrivals
	log                   []Log
	diary                 []string
}

type appointment struct {
	at time.Time
	do func()
}

// reporter says which moment one kind of statistics shows. They are collected once in an interval, and take up to
// ten seconds more to show. Late ones may be anything up to that old.
type reporter struct {
	interval, phase time.Duration
	late            bool
	shown           time.Time
}

func (w *world) moment(r *reporter) time.Time {
	at := w.now.Add(-w.upTo(10*time.Second) - r.phase).Truncate(r.interval).Add(r.phase)
	if r.late {
		at = w.now.Add(-w.upTo(r.interval + 10*time.Second))
	}
	if at.After(r.shown) {
		r.shown = at
	}
	return r.shown
}

func (w *world) collectEvery(interval time.Duration, late bool) *world {
	w.depths, w.totals = reporter{interval, w.upTo(interval), late, time.Time{}}, reporter{interval, w.upTo(interval), late, time.Time{}}
	return w
}

type follower struct {
	Follow
	started, stopped, probed bool
	calls                    int
}

func newWorld(t testing.TB, seed uint64, about Described, backlog int) *world {
	w := &world{
		t: t, machine: New(Continuous), about: about, random: rand.New(rand.NewPCG(seed, 1)), now: epoch,
		pollInterval: 15 * time.Second, slowness: time.Second, underWay: map[reflect.Type]bool{},
	}
	w.arrivals, w.tapped = map[death.Cause]int64{}, about.Queue.Type == topology.Stream
	w.add(backlog, expired, false, false)
	w.history = w.inbox
	w.inbox = nil
	clear(w.arrivals)
	w.changed(epoch.Add(-time.Hour))
	w.after(0, func() {
		w.tell(w.about)
		w.tick()
	})
	return w.collectEvery(5*time.Second, false)
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.random.Int64N(int64(d))) }

func (w *world) down() bool { return w.now.Before(w.upAt) }

func (w *world) after(pause time.Duration, do func()) {
	at := w.now.Add(pause)
	i, _ := slices.BinarySearchFunc(w.agenda, at.Add(1), func(a appointment, t time.Time) int { return a.at.Compare(t) })
	w.agenda = slices.Insert(w.agenda, i, appointment{at, do})
}

// wait lets time pass.
func (w *world) wait(d time.Duration) *world {
	end := w.now.Add(d)
	for len(w.agenda) > 0 && !w.agenda[0].at.After(end) {
		next := w.agenda[0]
		w.agenda, w.now = w.agenda[1:], next.at
		next.do()
	}
	w.now = end
	return w
}

func (w *world) tick() {
	switch {
	case w.down():
		w.tell(ContactLost{})
	case w.glances && w.held == 0 && w.machine.Stands(w.now, int64(len(w.messages))):
		w.tell(Unchanged{})
	default:
		w.tell(Tick{})
	}
	w.after(w.pollInterval, w.tick)
}

func (w *world) tell(event Event) {
	for _, effect := range w.machine.Step(w.now, event) {
		w.carryOut(effect)
	}
	w.checkCounters()
}

func (w *world) checkCounters() {
	arrivals := w.machine.counter.Totals(w.arrivalsSeen)
	if arrivals == nil || arrivals == w.arrivalsSeen {
		return
	}
	w.arrivalsSeen = arrivals
	var total int64
	for origin, n := range arrivals.ByOrigin {
		total += int64(n)
		for _, cause := range []death.Cause{rejected, expired, published} {
			if origin.Reason == cause.Reason && int64(n) > w.arrivals[cause] {
				w.fail("%d are counted as %s, of %d", n, cause.Reason, w.arrivals[cause])
			}
		}
	}
	switch exhausted := int64(arrivals.Exhausted["work"]); {
	case total > w.total():
		w.fail("%d are counted, of %d", total, w.total())
	case exhausted > w.arrivals[rejected]:
		w.fail("%d are counted as exhausted, of %d", exhausted, w.arrivals[rejected])
	case total < w.counted:
		w.fail("the count fell from %d to %d", w.counted, total)
	}
	w.counted = total
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("%s\n%v: %s", strings.Join(w.diary, "\n"), w.now.Sub(epoch), fmt.Sprintf(format, args...))
}

// answer has the broker work out its reply at one moment, and the machine hear it at a later one.
func (w *world) answer(effect Effect, reply func() Event) {
	kind, run := reflect.TypeOf(effect), w.run
	if w.underWay[kind] {
		w.fail("a second %s is asked for", kind)
	}
	w.underWay[kind] = true
	w.after(w.upTo(w.slowness), func() {
		event := reply()
		w.after(w.upTo(w.slowness), func() {
			if run == w.run {
				w.underWay[kind] = false
				w.tell(event)
			}
		})
	})
}

func (w *world) carryOut(effect Effect) {
	switch e := effect.(type) {
	case Poll:
		w.polls++
		w.answer(e, func() Event { return w.poll(e) })
	case Count:
		w.answer(e, w.count)
	case Read:
		if w.machine.gauge.repeated {
			w.fail("a read is asked for on repeated figures")
		}
		if err := topology.Screen(e.Queue, w.about.Topology.Version, w.about.Rule.Sample.Consent(), e.Depth.Consumers); err != nil {
			w.fail("a read is asked for, although: %v", err)
		}
		w.answer(e, func() Event { return w.read(e) })
	case KeepTap:
		w.answer(e, w.keepTap)
	case Follow:
		w.follow(e)
	case Unfollow:
		w.following.stopped = true
	case Probe:
		w.following.probed = true
	case WakeAt:
		run := w.run
		w.after(e.Time.Sub(w.now), func() {
			if run == w.run {
				w.tell(Woken{})
			}
		})
	case LogLetter:
		w.letters++
	case Log:
		w.log = append(w.log, e)
	}
}

func (w *world) poll(order Poll) Event {
	depth := w.statistics(w.moment(&w.depths), w.moment(&w.totals))
	recovering := w.now.Before(w.recoveredAt)
	switch {
	case w.down():
		return []Polled{{Err: errDown}, {Gone: true}}[w.random.IntN(2)]
	case recovering && w.random.IntN(2) == 0 || w.now.Before(w.missingUntil):
		return Polled{}
	case recovering:
		return Polled{Depth: Depth{Messages: empty, Ready: empty}}
	case w.now.Before(w.dipUntil):
		depth.Messages, depth.Ready = empty, empty
	}
	if order.ConfirmEmpty && depth.Messages == empty && order.Queue.Type == topology.Classic {
		depth = depth.Confirmed(w.statistics(w.now, w.now))
	}
	return Polled{Depth: depth}
}

func (w *world) count() Event {
	counted := Counted{Ready: optional.Of(int64(len(w.messages) - w.held))}
	switch {
	case w.down():
		return Counted{Err: errDown}
	case w.countErr != nil:
		return Counted{Err: w.countErr}
	case w.about.Queue.Type == topology.Classic:
		counted.Messages = optional.Of(int64(len(w.messages)))
	}
	return counted
}

func (w *world) read(order Read) Event {
	switch depth := int64(len(w.messages)); {
	case w.down():
		return ReadEnded{Err: errDown}
	case w.readErr != nil:
		return ReadEnded{Err: w.readErr}
	case order.Expected.Known && depth > 0 && depth < order.Expected.V:
		return ReadEnded{Pass: count.Pass{Ready: depth}, Err: explain.Status(status.Draining)}
	}
	w.reads++
	return ReadEnded{Pass: w.pass(w.now, order.Settings.Sample.MaxMessages)}
}

func (w *world) keepTap() Event {
	if w.down() {
		return TapChecked{Err: errDown}
	}
	declared := !w.tapped
	w.tapped = true
	return TapChecked{Bound: w.tapped, Declared: declared, Gap: w.gap}
}

// follow plays the follower, which goes on from where it was after a reload or an interruption.
func (w *world) follow(order Follow) {
	if w.following == nil || w.following.Feed != order.Feed {
		w.following = &follower{}
	}
	f, run := w.following, w.run
	f.calls++
	call := f.calls
	f.Follow = order
	report := func(news follow.Report) { w.tell(FromFeed{order.Feed, news}) }
	var step func()
	step = func() {
		switch {
		case f.stopped || run != w.run || call != f.calls:
			return
		case w.down():
			report(follow.Interrupted{Err: errDown})
		case w.followErr != nil:
			f.started = f.started && !status.Is(w.followErr, status.Forbidden)
			report(follow.Interrupted{Err: w.followErr})
		default:
			w.deliver(f, report)
		}
		w.after(w.upTo(8*time.Second), step)
	}
	w.after(w.upTo(3*time.Second), step)
}

func (w *world) deliver(f *follower, report func(follow.Report)) {
	starting := !f.started
	if starting {
		f.started = true
		report(follow.Starting{})
		report(follow.Backlog{Entries: int64(len(w.inbox))})
		for _, old := range w.history[max(0, len(w.history)-int(f.History)):] {
			report(follow.Entry{Letter: old.Letter, Fingerprint: old.Fingerprint})
		}
	}
	for _, arrived := range w.inbox {
		arrived.Cause.Waited = starting && f.Inbox.Known
		report(follow.Entry{Letter: arrived.Letter, Fingerprint: arrived.Fingerprint, Arrival: true})
	}
	w.history = append(w.history, w.inbox...)
	w.inbox = nil
	report(follow.Following{Lag: empty})
	if f.probed {
		f.probed = false
		report(follow.CaughtUp{})
	}
}
