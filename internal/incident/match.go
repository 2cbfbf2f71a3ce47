package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/estimate"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// minWait allows for inference, which waits for the broker's statistics however often they are polled.
	minWait = 30 * time.Second
	// matchLag is how long after its wait a batch can still be matched. A queue that is tapped or sampled counts what it has not seen that late.
	matchLag = 150 * time.Second
)

// batch is deaths that were either counted by a queue or inferred. Its messages are those that have no match yet.
type batch struct {
	report
	// due is when to stop waiting for a match, and addedAs the kind of incident that they were then added to.
	due     time.Time
	addedAs Kind
}

// wait is how long a batch waits for its match: inference names a source up to two polls after depth has risen.
func (t *Tracker) wait() time.Duration { return max(minWait, t.facts.PollInterval*5/2) }

// takeEstimates takes what inference has added since the last Facts.
func (t *Tracker) takeEstimates() {
	view := t.facts.Inferred
	for _, burst := range slices.Concat(view.Lost, view.Inferred) {
		rise := int64(view.Estimates[burst.Series]) - int64(t.totals[burst.Series])
		if rise > 0 {
			t.takeEstimate(burst, rise)
		}
	}
	t.totals = view.Estimates
}

func (t *Tracker) takeEstimate(burst estimate.Burst, messages int64) {
	inferred := report{
		kind:       Arrived,
		vhost:      burst.VHost,
		queue:      burst.Queue,
		source:     burst.Source,
		reason:     burst.Reason,
		inferred:   true,
		suspects:   burst.Suspects,
		candidates: burst.Candidates,
		messages:   messages,
		at:         t.facts.Now,
		evidence:   sentence(burst.Because),
	}
	if burst.Lost {
		inferred.kind = Lost
		t.add(inferred)
		return
	}
	b := &batch{report: inferred, due: t.facts.Now}
	if burst.Reason == death.DeliveryLimit {
		b.kind = Exhausted
	}
	for _, dlq := range t.targetsOf(inferred) {
		at := dlq.Ref()
		t.estimatedInto[at] = append(t.estimatedInto[at], b)
		// Rejections page once the depth of a final queue proves them.
		if b.kind == Arrived && t.facts.Rules.ForQueue(dlq).Final != "" {
			b.due = t.facts.Now.Add(t.wait())
		}
	}
	t.estimated = append(t.estimated, b)
}

// targetsOf returns the queues in which estimated deaths may show as arrivals.
func (t *Tracker) targetsOf(inferred report) []*topology.Queue {
	v := t.facts.Topology[inferred.vhost]
	if v == nil {
		return nil
	}
	if dlq := v.Queue(inferred.queue); dlq != nil {
		return []*topology.Queue{dlq}
	}
	var targets []*topology.Queue
	listed := map[*topology.Queue]bool{}
	for _, name := range inferred.possibleSources() {
		source := v.Queue(name)
		if source == nil || source.Route == nil {
			continue
		}
		for _, target := range source.Route.Possible {
			if !listed[target] {
				listed[target] = true
				targets = append(targets, target)
			}
		}
	}
	return targets
}

func (t *Tracker) takeArrival(arrival Arrival) {
	q := arrival.Queue
	rule := t.facts.Rules.ForQueue(q)
	arrival = t.withWaiting(arrival, rule)
	counted := report{vhost: q.VHost, queue: q.Name, source: arrival.Source, reason: arrival.Reason, at: arrival.At}
	for kind, messages := range arrival.byKind {
		// What passes through a delay queue is not dead yet.
		if messages <= 0 || kind == Arrived && q.Role != topology.DeadLetter {
			continue
		}
		counted.kind = kind
		counted.messages = messages
		counted.evidence = evidenceOfArrival(counted, rule)
		counted.inDelayQueue = q.Role != topology.DeadLetter
		if arrival.Reason == death.Unknown {
			t.takeUnseen(counted, q, rule.Inference.Enabled)
		} else {
			t.takeSeen(counted)
		}
	}
}

func (a Arrival) byKind(yield func(Kind, int64) bool) {
	if yield(Exhausted, a.Exhausted) {
		yield(Arrived, a.Messages-a.Exhausted)
	}
}

// takeSeen adds them at once, but for what inference has told already.
func (t *Tracker) takeSeen(seen report) {
	b := &batch{report: seen}
	for _, inferred := range t.estimatedInto[topology.RefTo(seen.vhost, seen.queue)] {
		if inferred.reason == seen.reason && inferred.mayBeFrom(seen.source) {
			t.match(b, inferred, seen)
		}
	}
	t.add(b.report)
}

// takeUnseen takes arrivals that only depth proves. They wait where inference may change whom they alert, or how.
func (t *Tracker) takeUnseen(unseen report, dlq *topology.Queue, infers bool) {
	unseen.inferred = unseen.kind == Exhausted
	if v := t.facts.Topology[dlq.VHost]; v != nil && unseen.source == "" {
		unseen.candidates = topology.Names(v.Candidates(dlq))
		if len(unseen.candidates) <= maxSuspects {
			unseen.suspects = unseen.candidates
		}
	}
	b := &batch{report: unseen, due: t.facts.Now}
	feeders, _ := dlq.Feeders(1)
	settled := unseen.kind == Exhausted && unseen.source != ""
	if infers && len(feeders) > 0 && !settled {
		b.due = b.due.Add(t.wait())
	}
	t.unseen = append(t.unseen, b)
}

// match takes the messages that two batches have in common out of both. It adds them as described, unless they are in an incident as grave.
func (t *Tracker) match(arrived, inferred *batch, described report) {
	described.messages = min(arrived.messages, inferred.messages)
	arrived.messages -= described.messages
	inferred.messages -= described.messages
	if described.kind.gravity() > max(arrived.addedAs.gravity(), inferred.addedAs.gravity()) {
		t.add(described)
	}
}

// settleBatches lets estimates explain unseen arrivals, and adds what has waited for long enough.
func (t *Tracker) settleBatches() {
	for _, arrived := range slices.Backward(t.unseen) {
		for _, inferred := range t.estimatedInto[topology.RefTo(arrived.vhost, arrived.queue)] {
			t.match(arrived, inferred, combine(arrived.report, inferred.report))
		}
	}
	// Those with a source come first, so that a rest without one can join them.
	batches := slices.Concat(t.estimated, t.unseen)
	for _, named := range []bool{true, false} {
		for _, b := range batches {
			if b.addedAs == "" && (b.source != "") == named && !t.facts.Now.Before(b.due) {
				b.addedAs = b.kind
				t.add(b.report)
			}
		}
	}
	t.forgetBatches()
}

// combine describes unseen arrivals that an estimate explains.
func combine(arrived, inferred report) report {
	// Outside a final queue they may be other deaths, so they add nothing to what the estimate says.
	if arrived.kind != Exhausted {
		return inferred
	}
	both := inferred
	both.queue = arrived.queue
	both.source = cmp.Or(inferred.source, arrived.source)
	if inferred.kind != Exhausted {
		both.kind = Exhausted
		both.evidence = arrived.evidence + " " + inferred.evidence
	}
	return both
}

func (t *Tracker) forgetBatches() {
	spent := func(b *batch) bool { return b.messages == 0 || t.facts.Now.Sub(b.at) > t.wait()+matchLag }
	t.unseen = slices.DeleteFunc(t.unseen, spent)
	t.estimated = slices.DeleteFunc(t.estimated, spent)
	for at, batches := range t.estimatedInto {
		t.estimatedInto[at] = slices.DeleteFunc(batches, spent)
		if len(t.estimatedInto[at]) == 0 {
			delete(t.estimatedInto, at)
		}
	}
}
