package infer

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Strategy is how the queue in which a message died passes dead letters on.
type Strategy string

// The strategies. Disabled is that of a queue whose dead-letter exchange is not set, or does not exist.
const (
	Disabled    Strategy = "disabled"
	AtMostOnce  Strategy = "at_most_once"
	AtLeastOnce Strategy = "at_least_once"
)

// Class is all that the broker tells of a death.
type Class struct {
	Reason   death.Reason
	Type     topology.QueueType
	Strategy Strategy
}

// Compare orders classes by name.
func (c Class) Compare(other Class) int {
	return cmp.Or(cmp.Compare(c.Reason, other.Reason), cmp.Compare(c.Type, other.Type), cmp.Compare(c.Strategy, other.Strategy))
}

// Reading is one node's counters.
type Reading struct {
	Node        string
	Uptime      time.Duration
	Deaths      map[Class]int64
	Redelivered int64
	// Foreign counts the deliveries that leave no statistics, as over AMQP 1.0, and Untraced the redeliveries of quorum queues among them.
	Foreign, Untraced int64
}

// Counts is what the broker says at one look.
type Counts struct {
	// AskedAt is before the first of the requests.
	AskedAt time.Time
	Status  status.Status
	// Readings has at most one of each node.
	Readings []Reading
	// Redelivered is the management API's total, which also shows without the counters that something has moved.
	Redelivered optional.Value[int64]
	// Reread is how many redeliveries the exporter's own reads had caused by the end. The Readings may lack the last of them.
	Reread int64
}

const (
	// newNode is the longest uptime at which all that an unknown node has counted is news.
	newNode    = 10 * time.Minute
	nodeMemory = 24 * time.Hour
)

// tally adds up the rises of each node's counters.
type tally struct {
	start, lastAt time.Time
	nodes         map[string]heard
	totals        map[Class]uint64

	// ahead is the part of reread that the last readings lacked.
	reread, ahead                        int64
	redelivered                          optional.Value[int64]
	redeliveredAt, foreignAt, untracedAt time.Time
}

type heard struct {
	Reading
	at time.Time
}

func newTally(start time.Time) tally {
	return tally{start: start, nodes: map[string]heard{}, totals: map[Class]uint64{}}
}

// take returns the deaths that are new. gap means that some may be missing, because a node has gone or restarted.
func (t *tally) take(now time.Time, counts Counts) (rises map[Class]rise, gap bool) {
	rises = map[Class]rise{}
	if counts.Status.Code != status.OK && counts.Redelivered != t.redelivered {
		t.redeliveredAt = now
	}
	var redelivered int64
	for _, reading := range counts.Readings {
		last, known := t.nodes[reading.Node]
		t.nodes[reading.Node] = heard{reading, now}
		switch bootedAt := counts.AskedAt.Add(-reading.Uptime); {
		case known && (bootedAt.After(last.at) || reading.below(last.Reading)):
			last.Reading, gap = Reading{}, true
		case !known && bootedAt.After(t.start) && reading.Uptime < newNode:
			last.at = bootedAt
		case !known:
			last, t.redeliveredAt = heard{reading, now}, now
		}
		for class, total := range reading.Deaths {
			n := total - last.Deaths[class]
			// What a node counted while it was out of reach for long is no news, and the statistics no longer show it.
			if t.totals[class] += uint64(n); n > 0 && now.Sub(last.at) < Span {
				rises[class] = rise{earlier(rises[class].from, last.at), now, rises[class].deaths + n}
			}
		}
		redelivered += reading.Redelivered - last.Redelivered
		if reading.Foreign > last.Foreign {
			t.foreignAt = now
		}
		if reading.Untraced > last.Untraced {
			t.untracedAt = now
		}
	}
	own := counts.Reread - t.reread
	others := redelivered - own - t.ahead
	if t.ahead = min(own, max(0, -others)); others > 0 {
		t.redeliveredAt = now
	}
	maps.DeleteFunc(t.nodes, func(_ string, node heard) bool {
		gap = gap || node.at.Equal(t.lastAt) && !node.at.Equal(now)
		return now.Sub(node.at) > nodeMemory
	})
	t.lastAt, t.redelivered, t.reread = now, counts.Redelivered, counts.Reread
	return rises, gap
}

// below tells a restart of RabbitMQ within a running Erlang VM, whose uptime goes on.
func (r Reading) below(last Reading) bool {
	for class, total := range r.Deaths {
		if total < last.Deaths[class] {
			return true
		}
	}
	return r.Redelivered < last.Redelivered
}

func earlier(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}

// rise is some deaths that came between two looks.
type rise struct {
	from, at time.Time
	deaths   int64
}

// deaths are those of one class.
type deaths struct {
	// past has the rises of the last Span, and unexplained what is left of them, the oldest first.
	past, unexplained []rise
	total             int64
	// began is when the first of the present run was noticed.
	began time.Time
	// leftoverAt is when the last had been noticed that no source's figures explained.
	leftoverAt time.Time
	episode    *episode
}

func (d *deaths) add(r rise) {
	if len(d.past) == 0 || r.at.Sub(d.past[len(d.past)-1].at) > time.Minute {
		d.began = r.at
	}
	d.past, d.unexplained, d.total = append(d.past, r), append(d.unexplained, r), d.total+r.deaths
}

func (d *deaths) forget(now time.Time) {
	d.past, d.unexplained = recent(d.past, now), recent(d.unexplained, now)
}

func recent(rises []rise, now time.Time) []rise {
	return slices.DeleteFunc(rises, func(r rise) bool { return now.Sub(r.at) > Span })
}

func sum(rises []rise, counts func(rise) bool) (n int64) {
	for _, r := range rises {
		if counts(r) {
			n += r.deaths
		}
	}
	return n
}

func (d *deaths) open() int64 { return sum(d.unexplained, func(rise) bool { return true }) }

// openBy counts the unexplained deaths that had been noticed by then.
func (d *deaths) openBy(then time.Time) int64 {
	return sum(d.unexplained, func(r rise) bool { return !r.at.After(then) })
}

// between counts all that may have died in that time. d may be nil.
func (d *deaths) between(from, until time.Time) int64 {
	if d == nil {
		return 0
	}
	return sum(d.past, func(r rise) bool { return r.at.After(from) && r.from.Before(until) })
}

// explainLatest takes the newest first, so that a steady flow leaves older deaths open, and their time known.
func (d *deaths) explainLatest(n int64) int64 {
	slices.Reverse(d.unexplained)
	defer func() { slices.Reverse(d.unexplained) }()
	return d.explain(n)
}

// explain takes up to n, the oldest first, and returns how many there were. That makes the broker's count the ceiling.
func (d *deaths) explain(n int64) (taken int64) {
	for len(d.unexplained) > 0 && taken < n {
		first := &d.unexplained[0]
		part := min(first.deaths, n-taken)
		if taken, first.deaths = taken+part, first.deaths-part; first.deaths == 0 {
			d.unexplained = d.unexplained[1:]
		}
	}
	return taken
}
