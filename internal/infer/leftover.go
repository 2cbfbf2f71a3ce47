package infer

import (
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// leftover deals with the deaths that no source's figures explain. It names no more than all their possible sources have in common.
func (t *trial) leftover() {
	atLimit := t.class.Reason == death.DeliveryLimit
	possible, wait := t.possible(), memory
	switch {
	case atLimit && len(t.deaths.episode.accused) > 0:
		wait = t.settling(0) + patience
	case atLimit || t.allLose(possible):
		wait = t.settling(dlqTime)
	}
	if t.urgent() && t.openFor(settleTime) > 0 && t.outdated() && t.openFor(patience) == 0 {
		return
	}
	if t.openFor(wait) == 0 {
		return
	}
	t.deaths.leftoverAt = t.began.Add(-wait)
	if atLimit {
		t.byDLQ(possible)
	}
	// What an estimate has left over is no second incident.
	if named := slices.DeleteFunc(slices.Clone(possible), t.isUnnamed); !atLimit && len(named) == 1 && t.allLose(possible) {
		possible = named
	}
	n := t.deaths.explain(t.openFor(wait))
	// What is left may have died in a vhost that is not watched.
	if n > 0 && t.world.Rules.Inference.Enabled && (t.world.Whole || atLimit && !t.hidden()) {
		t.hold(possible, n, 0)
	} else {
		t.ledger.redeem(&finding{class: t.class, from: t.from, messages: n, total: t.deaths.total, dropped: true})
	}
}

func (t *trial) isUnnamed(q *topology.Queue) bool {
	return t.from.Sub(t.accounts[accountKey{keyOf(q), t.class.Reason}].at) > dlqTime
}

func (t *trial) allLose(queues []*topology.Queue) bool {
	return len(queues) > 0 && !slices.ContainsFunc(queues, func(q *topology.Queue) bool { return t.world.fate(q, t.class.Reason).outcome != lost })
}

// outdated asks for the topologies that are older than a new run of deaths, since their queue or its route may be new.
func (t *trial) outdated() bool {
	for name, v := range t.world.VHosts {
		if v.ListedAt.Before(t.deaths.began) {
			t.reload = append(t.reload, name)
		}
	}
	return len(t.reload) > 0
}

// possible lists the members that have not been ruled out.
func (t *trial) possible() (queues []*topology.Queue) {
	if t.class.Reason != death.DeliveryLimit {
		return slices.DeleteFunc(slices.Clone(t.members), t.cannotHaveRejected)
	}
	ruledOut, hidden := map[*topology.Queue]bool{}, t.hidden()
	for _, s := range t.suspects {
		limit, _ := t.world.limit(s.Queue)
		end := s.Samples[s.last()]
		if end.Redelivered >= limit && end.out() > 0 && (s.redelivered(0) > 0 || s.Samples[0].Depth > 0 || limit == 0) {
			queues = append(queues, s.Queue)
		} else {
			ruledOut[s.Queue] = end.Delivered > s.Samples[0].Delivered
		}
	}
	switch {
	case hidden:
		return slices.DeleteFunc(slices.Clone(t.members), func(q *topology.Queue) bool { return ruledOut[q] })
	case len(queues) == 0:
		return t.members
	}
	return queues
}

// cannotHaveRejected reports whether all that a queue has ever delivered has been acknowledged.
func (t *trial) cannotHaveRejected(q *topology.Queue) bool {
	s := &t.survey
	if t.class.Reason != death.Rejected || !s.direct || !s.current() || t.from.Sub(t.tally.foreignAt) < Span || t.began.Sub(t.gapAt) < Span {
		return false
	}
	return s.queues[keyOf(q)].Totals.out() == 0
}

// usualTime is how far back the habits of a dead-letter queue are looked up.
const usualTime = 2 * time.Minute

// byDLQ goes by the dead-letter queues that have grown as they usually do not.
func (t *trial) byDLQ(possible []*topology.Queue) {
	sources := map[*topology.Queue][]*topology.Queue{}
	for _, q := range possible {
		dlq := t.world.fate(q, t.class.Reason).dlq
		sources[dlq] = append(sources[dlq], q)
	}
	var grown, notRuledOut []*topology.Queue
	var total int64
	arrived := map[*topology.Queue]int64{}
	for _, q := range slices.SortedFunc(maps.Keys(sources), compareQueues) {
		if q == nil || len(t.histories[keyOf(q)].Samples) == 0 {
			notRuledOut = append(notRuledOut, q)
			continue
		}
		dlq, _ := t.examine(q)
		arrived[q] = dlq.arrived(dlq.from, dlq.last())
		if arrived[q] > 0 || dlq.mayHide(dlq.from) {
			notRuledOut = append(notRuledOut, q)
		}
		usual := dlq.arrived(dlq.before(t.began.Sub(t.from)+usualTime), dlq.from) > t.deaths.between(t.from.Add(-usualTime-dlqTime), t.from)
		if arrived[q] = t.unexplained(dlq, func(h History, from int) int64 { return h.arrived(from, h.last()) }); arrived[q] > 0 && !usual {
			grown, total = append(grown, q), total+arrived[q]
		}
	}
	settled := t.openFor(dlqTime)
	switch {
	case total >= settled && total <= t.deaths.open():
	case len(notRuledOut) == 1 && notRuledOut[0] != nil && t.world.Whole && arrived[notRuledOut[0]] >= settled:
		grown, arrived[notRuledOut[0]] = notRuledOut, settled
	case len(notRuledOut) == 1 && notRuledOut[0] != nil && t.world.Whole && t.histories[keyOf(notRuledOut[0])].Consumers > 0:
		t.hold(sources[notRuledOut[0]], t.deaths.explain(settled), 0)
		return
	default:
		return
	}
	for _, q := range grown {
		dlq, _ := t.examine(q)
		n := t.deaths.explain(arrived[q])
		t.book(dlq, t.class.Reason, n)
		t.hold(sources[q], n, n)
	}
}

func compareQueues(a, b *topology.Queue) int {
	name := func(q *topology.Queue) []string {
		if q == nil {
			return nil
		}
		return []string{q.VHost, q.Name}
	}
	return slices.Compare(name(a), name(b))
}

// hold records deaths in one of these queues.
func (t *trial) hold(sources []*topology.Queue, n, arrived int64) {
	f := finding{class: t.class, from: t.from, at: t.deaths.began, messages: n, evidence: explain.Evidence{Arrived: arrived}}
	f.total, f.totalBefore = t.count()
	for _, q := range sources {
		f.among = append(f.among, keyOf(q))
	}
	if len(sources) == 1 {
		f.source, f.among = f.among[0], nil
	}
	if n > 0 {
		t.ledger.hold(f)
	}
}
