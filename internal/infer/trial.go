package infer

import (
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// trial weighs the evidence on the unexplained deaths of one class.
type trial struct {
	*Engine
	world     World
	class     Class
	deaths    *deaths
	histories map[Key]History
	// from is before the first of those deaths.
	from     time.Time
	members  []*topology.Queue
	suspects []suspect
	reload   []string
}

// suspect is a queue with its history, and the sample from before the deaths in question.
type suspect struct {
	*topology.Queue
	History
	from int
}

func (e *Engine) newTrial(w World, class Class, histories map[Key]History) *trial {
	t := &trial{Engine: e, world: w, class: class, deaths: e.classes[class], histories: histories, members: w.members(class)}
	if t.from = t.deaths.unexplained[0].from; class.Reason == death.DeliveryLimit {
		t.from = t.deaths.currentEpisode(e.began).from
	}
	for _, q := range t.members {
		if s, examined := t.examine(q); examined {
			t.suspects = append(t.suspects, s)
		}
	}
	return t
}

func (t *trial) examine(q *topology.Queue) (s suspect, examined bool) {
	h := t.histories[keyOf(q)]
	h.slow = t.settling(0) > 0
	h.busy = t.survey.direct && len(h.Samples) > 0 && t.survey.queues[keyOf(q)].Delivered > h.Samples[h.last()].Delivered
	return suspect{q, h, h.before(t.began.Sub(t.from))}, len(h.Samples) > 0
}

// urgent reports whether the deaths may be worth a page.
func (t *trial) urgent() bool {
	return t.class.Reason == death.DeliveryLimit ||
		slices.ContainsFunc(t.members, func(q *topology.Queue) bool { return t.world.mayLose(q, t.class.Reason) })
}

// pageWaits is true for a few looks at the start of a run of deaths.
func (t *trial) pageWaits() bool {
	d := t.deaths
	wait := dlqTime
	if d.episode != nil && len(d.episode.accused) > 0 {
		wait += 2 * Step
	}
	return d.open() > 0 && t.began.Sub(d.began) < wait && t.urgent()
}

// openFor counts the unexplained deaths that were noticed at least this long ago.
func (t *trial) openFor(d time.Duration) int64 { return t.deaths.openBy(t.began.Add(-d)) }

// account says how many of a queue's symptoms since one sample have been explained, so that none is used twice.
type account struct {
	at        time.Time
	since     int64
	explained int64
	// last is the newest sample at that time.
	last Sample
}

type accountKey struct {
	Key
	reason death.Reason
}

// accountLength keeps an account's first sample within the history.
const accountLength = int(3 * time.Minute / Step)

func (e *Engine) account(s suspect, reason death.Reason) (a account, from int, open bool) {
	a, open = e.accounts[accountKey{keyOf(s.Queue), reason}]
	from = slices.IndexFunc(s.Samples, func(sample Sample) bool { return sample.Stamp == a.since })
	return a, from, open && from >= 0
}

// noticeFall starts a queue's accounts over where its statistics have lost what a node contributed, which they do for all the past.
func (e *Engine) noticeFall(key Key, h History) {
	for _, reason := range death.BrokerReasons() {
		a, open := e.accounts[accountKey{key, reason}]
		i := slices.IndexFunc(h.Samples, func(s Sample) bool { return s.Stamp >= a.last.Stamp })
		if !open || i < 0 || h.Samples[i].Delivered >= a.last.Delivered && h.Samples[i].Published >= a.last.Published {
			continue
		}
		e.accounts[accountKey{key, reason}] = account{at: a.at, since: h.Samples[i].Stamp, last: h.Samples[i]}
		delete(e.guilt, key)
		for _, d := range e.classes {
			d.episode = nil
		}
	}
}

// unexplained measures a suspect's symptoms.
func (t *trial) unexplained(s suspect, measure func(History, int) int64) int64 {
	n := measure(s.History, s.from)
	if a, from, open := t.account(s, t.class.Reason); open {
		n = min(n, measure(s.History, from)-a.explained)
	}
	return max(0, n)
}

func (e *Engine) book(s suspect, reason death.Reason, n int64) {
	a, from, open := e.account(s, reason)
	if !open {
		from, a = s.from, account{since: s.Samples[s.from].Stamp}
	}
	if a.at, a.explained, a.last = e.began, a.explained+n, s.Samples[s.last()]; s.last()-from > accountLength {
		a.since, a.explained = s.Samples[s.last()].Stamp, 0
	}
	e.accounts[accountKey{keyOf(s.Queue), reason}] = a
}

// name puts up to n deaths down to a suspect.
func (t *trial) name(s suspect, n int64) {
	reason := t.class.Reason
	f := finding{class: t.class, source: keyOf(s.Queue), from: t.from, at: t.began, witnessed: true}
	switch {
	case t.deaths == nil:
		t.ledger.credit(credit{class: t.class, source: f.source, messages: n, at: t.began, named: true})
	case reason == death.DeliveryLimit || t.world.mayLose(s.Queue, reason):
		n = t.deaths.explain(n)
	default:
		n = t.deaths.explainLatest(n)
	}
	f.total, f.totalBefore = t.count()
	if n <= 0 {
		return
	}
	f.messages, f.evidence = n, explain.Evidence{Left: n}
	if reason == death.DeliveryLimit {
		f.evidence = t.convict(s, n)
	}
	f.unrouted = t.unrouted(s, n)
	t.book(s, reason, n+t.unbooked(s))
	t.ledger.hold(f)
}

// pastLeftovers is the first sample that is too late to show deaths which were dealt with and booked to no source.
func (e *Engine) pastLeftovers(s suspect, reason death.Reason) int {
	if d := e.classes[classOf(s.Queue, reason)]; d != nil && e.began.Sub(d.leftoverAt) < Span {
		return s.before(max(0, e.began.Sub(d.leftoverAt)-settleTime-Step))
	}
	return 0
}

// unbooked counts the symptoms before that which a suspect's account lacks. They would let it be named for the same deaths twice.
func (t *trial) unbooked(s suspect) int64 {
	if t.class.Reason == death.Expired || t.class.Reason == death.MaxLen {
		return 0 // these are never named without the count
	}
	a, from, open := t.account(s, t.class.Reason)
	if !open {
		a, from = account{}, s.from
	}
	if past := t.pastLeftovers(s, t.class.Reason); past > from {
		return max(0, s.left(from)-s.left(past)-a.explained)
	}
	return 0
}

// count gives the broker's total of the class now, and before the deaths in question.
func (t *trial) count() (total, before int64) {
	if t.deaths == nil {
		return 0, 0
	}
	return t.deaths.total, t.deaths.total - t.deaths.between(t.from, t.began)
}

// convict notes deaths at the delivery limit, and returns the part of the evidence that is new.
func (t *trial) convict(s suspect, n int64) explain.Evidence {
	key := keyOf(s.Queue)
	limit, _ := t.world.limit(s.Queue)
	evidence := explain.Evidence{Left: min(n, t.unexplained(s, History.left)), Redelivered: s.redelivered(s.from)}
	if a, open := t.accounts[accountKey{key, death.DeliveryLimit}]; open && len(t.guilt[key]) > 0 {
		evidence.Redelivered = max(0, s.Samples[s.last()].Redelivered-a.last.Redelivered)
	} else if evidence.Redelivered < limit*n {
		evidence.Redelivered = s.redelivered(0)
	}
	t.guilt[key] = append(t.guilt[key], rise{at: t.began, deaths: n})
	if t.book(s, death.Rejected, n); t.deaths != nil {
		t.deaths.episode.named[key] += n
	}
	return evidence
}

// unrouted says how many of n dead letters are missing from the queues that they could have gone to, where the route depends on their keys.
func (t *trial) unrouted(s suspect, n int64) int64 {
	targets := unsureTargets(s.Queue)
	if len(targets) == 0 {
		return 0
	}
	// The queues are given a head start, since their figures come later than the source's.
	early := suspect{s.Queue, History{Samples: s.Samples[:max(s.from, s.last()-1)+1]}, s.from}
	measure := History.left
	if t.class.Reason == death.Expired || t.class.Reason == death.MaxLen {
		measure = History.surelyDropped
	}
	n = min(n, t.unexplained(early, measure))
	for _, target := range targets {
		dlq, examined := t.examine(target)
		if !examined || dlq.mayHide(dlq.from) || target.TTL.Known || target.Limited() {
			return 0
		}
		n -= dlq.arrived(max(0, dlq.from-1), dlq.last())
	}
	return max(0, n)
}

// tooEarly reports whether a suspect's dead-letter queues have yet to show which of its dead letters they got.
func (t *trial) tooEarly(s suspect) bool {
	return t.deaths != nil && len(unsureTargets(s.Queue)) > 0 && t.openFor(t.settling(dlqTime)) == 0
}

// byOwnFigures is for rejection, expiry and overflow, which a queue's own figures show directly. Losses come
// last, so that a page takes deaths that nothing else explains.
func (t *trial) byOwnFigures() {
	for _, losing := range []bool{false, true} {
		for _, s := range t.suspects {
			if t.world.mayLose(s.Queue, t.class.Reason) == losing && !t.tooEarly(s) {
				t.name(s, t.shown(s))
			}
		}
	}
}

func (t *trial) shown(s suspect) int64 {
	counted := t.deaths.between(t.from.Add(-dlqTime), t.began)
	if t.class.Reason == death.Rejected {
		if atLimit := t.classes[classOf(s.Queue, death.DeliveryLimit)]; atLimit != nil && atLimit.open() > 0 && s.redelivered(0) > 0 {
			return 0 // it may be those
		}
		if n := t.unexplained(s, History.surelyLeft); n <= counted {
			return n
		}
		return 0
	}
	// A purge looks the same, but the broker counts none. Where only messages can have a TTL, the count must match.
	n := t.unexplained(s, History.surelyDropped)
	if n > counted || t.class.Reason == death.Expired && !s.TTL.Known && n != t.deaths.open() {
		return 0
	}
	return n
}

// withoutCount names only what needs no help from the broker's count.
func (e *Engine) withoutCount(w World, histories map[Key]History) {
	t := &trial{Engine: e, world: w, histories: histories, from: e.uncountedSince}
	if oldest := e.began.Add(-e.reach); t.from.Before(oldest) {
		t.from = oldest
	}
	for q := range w.queues() {
		s, examined := t.examine(q)
		if !examined {
			continue
		}
		s.from = max(s.from, e.pastLeftovers(s, death.DeliveryLimit), e.pastLeftovers(s, death.Rejected))
		limit, limited := w.limit(q)
		if t.class = classOf(q, death.DeliveryLimit); limited && s.closeFit(limit) {
			t.name(s, t.unexplained(s, History.left))
		}
		// With enough redeliveries, what left may have died at the limit.
		if t.class.Reason = death.Rejected; !limited || s.redelivered(0) < max(1, limit) {
			t.name(s, t.unexplained(s, History.surelyLeft))
		} else if n := t.unexplained(s, History.surelyLeft); s.redelivered(0) < limit*n/2 || w.fate(q, death.Rejected).outcome == lost && s.atRest() {
			t.name(s, n)
		}
	}
}
