package infer

import (
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
)

const (
	// maxSeries bounds the estimates. Beyond it they name no queue.
	maxSeries = 2000
	// burstMemory is how long a burst stays on the pages, and a deleted queue's estimate in the metrics.
	burstMemory = time.Hour
	// reloadPace spaces out the loading of a topology for deaths that page nobody, by its number of queues.
	reloadPace = 24 * time.Millisecond
)

// finding is some deaths with their source, or else the queues among which that is.
type finding struct {
	class  Class
	source Key
	among  []Key
	// from is before the first of them.
	from, at time.Time
	// unrouted is how many of the messages reached no queue although their source has a route.
	messages, unrouted int64
	evidence           explain.Evidence
	// witnessed means that the source's own statistics show them.
	witnessed bool
	// dropped means that they go into no estimate. They still use up the credit of having been named, which would cancel later deaths.
	dropped bool
	// total and totalBefore are the broker's count of the class, after and before them. Both are 0 without one.
	total, totalBefore int64
}

// credit is deaths that are accounted for, because they were seen, or named while the broker's count was incomplete.
type credit struct {
	class    Class
	source   Key
	messages int64
	at       time.Time
	// named tells the second kind.
	named bool
}

// Series says where messages died and went, as far as that is known. A lost message's Queue is the one that it died in.
type Series struct {
	Lost   bool         `json:"-"`
	VHost  string       `json:"vhost"`
	Queue  string       `json:"queue"`
	Source string       `json:"source_queue,omitempty"`
	Reason death.Reason `json:"reason"`
}

// estimate is a counter, with its latest burst.
type estimate struct {
	total       uint64
	burst       Burst
	class       Class
	totalBefore int64
}

// ledger holds findings back until it is sure what became of them, and then adds them to the estimates.
type ledger struct {
	held      []finding
	credits   []credit
	seen      map[Key]*death.Arrivals
	estimates map[Series]*estimate
	namedAt   map[accountKey]time.Time
}

func newLedger() ledger {
	return ledger{estimates: map[Series]*estimate{}, namedAt: map[accountKey]time.Time{}}
}

func (l *ledger) hold(f finding) { l.held = append(l.held, f) }

func (l *ledger) credit(c credit) {
	if c.messages > 0 {
		l.credits = append(l.credits, c)
	}
}

// Holding reports whether a finding waits for Release.
func (e *Engine) Holding() bool { return len(e.ledger.held) > 0 }

// Release adds to the estimates what is ready, and names the vhosts whose topology the rest waits for.
func (e *Engine) Release(now time.Time, w World) (reload []string) {
	l := &e.ledger
	l.creditSeen(now, w)
	var waiting []finding
	for _, f := range l.held {
		if l.redeem(&f); f.messages == 0 {
			continue
		}
		series, sight, matters := w.place(f)
		v, source := w.VHosts[f.source.VHost], accountKey{f.source, f.class.Reason}
		first := now.Sub(l.namedAt[source]) > Span
		switch {
		// The route may have broken or been mended a moment ago.
		case v.VHost != nil && v.ListedAt.Before(f.at) && (first || series.Lost) && now.Sub(f.at) < Span && e.reach < Span:
			urgent := first && (series.Lost || f.class.Reason == death.DeliveryLimit)
			if waiting = append(waiting, f); urgent || now.Sub(v.ListedAt) > time.Duration(len(v.Queues))*reloadPace {
				reload = append(reload, f.source.VHost)
			}
			continue
		case !matters:
		case f.unrouted > 0 && !series.Lost:
			l.addUnrouted(now, w, &f)
			fallthrough
		default:
			if sight != SeesNone && now.Sub(f.at) < patience+w.Rules.Sample.Interval {
				waiting = append(waiting, f)
			} else if sight != SeesAll {
				l.add(now, series, f)
			}
		}
		l.namedAt[source] = now
	}
	l.held = waiting
	l.forget(now, w)
	return reload
}

func (l *ledger) addUnrouted(now time.Time, w World, f *finding) {
	part := *f
	part.messages, part.evidence.Left = min(f.unrouted, f.messages), min(f.unrouted, f.evidence.Left)
	f.messages, f.evidence.Left, f.unrouted = f.messages-part.messages, f.evidence.Left-part.evidence.Left, 0
	if w.lossUnlessAccepted(w.queue(f.source), "key_not_routed").outcome == lost {
		l.add(now, Series{Lost: true, VHost: f.source.VHost, Queue: f.source.Name, Reason: f.class.Reason}, part)
	}
}

// place says what all the possible sources of a finding have in common, and how well its causes could be seen.
func (w World) place(f finding) (series Series, sight Sight, matters bool) {
	series = Series{Reason: f.class.Reason, Lost: f.class.Strategy == Disabled}
	fates, vhosts := map[fate]bool{}, map[string]bool{}
	for _, key := range append(slices.Clip(f.among), f.source) {
		if q := w.queue(key); q != nil {
			fates[w.fate(q, f.class.Reason)], vhosts[key.VHost] = true, true
		}
	}
	if len(vhosts) == 1 {
		series.VHost = slices.Collect(maps.Keys(vhosts))[0]
	}
	if len(fates) != 1 {
		for other := range fates {
			sight = max(sight, min(SeesSome, w.observed(other.dlq).Sight))
		}
		return series, sight, f.class.Reason == death.DeliveryLimit
	}
	only := slices.Collect(maps.Keys(fates))[0]
	switch series.Lost = only.outcome == lost; {
	case series.Lost:
		series.Queue = f.source.Name
	case only.dlq != nil:
		series.Queue, series.Source = only.dlq.Name, f.source.Name
	default:
		series.Source = f.source.Name
	}
	named := only.dlq != nil || series.Lost || f.class.Reason == death.DeliveryLimit
	return series, w.observed(only.dlq).Sight, only.outcome != harmless && named
}

// creditSeen takes note of the arrivals whose causes have been seen since the last time.
func (l *ledger) creditSeen(now time.Time, w World) {
	seen := map[Key]*death.Arrivals{}
	for vhost, v := range w.VHosts {
		for name, dlq := range v.DLQs {
			key := Key{vhost, name}
			before := l.seen[key]
			if seen[key] = dlq.Seen; before == nil || dlq.Seen == nil || before == dlq.Seen {
				continue
			}
			for origin, n := range dlq.Seen.ByOrigin {
				if source := v.Queue(origin.Source); source != nil && n > before.ByOrigin[origin] && w.fate(source, origin.Reason).dlq == v.Queue(name) {
					l.credit(credit{class: classOf(source, origin.Reason), source: keyOf(source), messages: int64(n - before.ByOrigin[origin]), at: now})
				}
			}
		}
	}
	l.seen = seen
}

// covers reports whether a finding may be of the same deaths. One with no witness but the count can be any source's.
func (c credit) covers(f *finding) bool {
	if !c.named {
		return c.class == f.class && !f.dropped && (c.source == f.source || !f.witnessed)
	}
	// The count tells of them when it is whole again. Only deaths at a limit are then shared out without regard to the accounts.
	return c.class == f.class && f.total > 0 && f.from.Before(c.at) && (!f.witnessed || c.source == f.source && c.class.Reason == death.DeliveryLimit)
}

// redeem takes from a finding what is accounted for.
func (l *ledger) redeem(f *finding) {
	for i := range l.credits {
		if c := &l.credits[i]; c.covers(f) {
			n := min(c.messages, f.messages)
			c.messages, f.messages = c.messages-n, f.messages-n
		}
	}
}

func (l *ledger) add(now time.Time, series Series, f finding) {
	if f.messages == 0 {
		return
	}
	if l.estimates[series] == nil && len(l.estimates) >= maxSeries {
		series = Series{Lost: series.Lost, Reason: series.Reason}
	}
	if l.estimates[series] == nil {
		l.estimates[series] = &estimate{}
	}
	e := l.estimates[series]
	b := &e.burst
	if now.Sub(b.Last) > Span {
		*b = Burst{Series: series, First: now}
	}
	if b.Evidence.Counted == 0 || e.class != f.class {
		e.class, e.totalBefore = f.class, f.totalBefore-b.Evidence.Counted
	}
	e.total, b.Messages, b.Last = e.total+uint64(f.messages), b.Messages+f.messages, now
	b.Evidence = explain.Evidence{
		Counted: max(b.Evidence.Counted, f.total-e.totalBefore), Arrived: b.Evidence.Arrived + f.evidence.Arrived,
		Redelivered: b.Evidence.Redelivered + f.evidence.Redelivered, Left: b.Evidence.Left + f.evidence.Left,
	}
}

func (l *ledger) forget(now time.Time, w World) {
	l.credits = slices.DeleteFunc(l.credits, func(c credit) bool {
		return c.messages == 0 || now.Sub(c.at) > Span+patience || !c.named && now.Sub(c.at) > 2*patience
	})
	maps.DeleteFunc(l.namedAt, func(_ accountKey, at time.Time) bool { return now.Sub(at) > Span })
	maps.DeleteFunc(l.estimates, func(s Series, e *estimate) bool {
		gone := func(name string) bool { return name != "" && w.queue(Key{s.VHost, name}) == nil }
		return now.Sub(e.burst.Last) > burstMemory && (gone(s.Queue) || gone(s.Source))
	})
}
