package infer

import (
	"maps"
	"slices"
	"time"
)

// Totals are what clients have done with a queue. Delivered includes Redelivered, and leaves out what needs no acknowledgement.
type Totals struct{ Delivered, Redelivered, Acked, Published int64 }

// plus adds the rise from one reading to the next. A total that fell has lost some of its past, and adds nothing.
func (t Totals) plus(now, before Totals) Totals {
	return Totals{
		t.Delivered + max(0, now.Delivered-before.Delivered), t.Redelivered + max(0, now.Redelivered-before.Redelivered),
		t.Acked + max(0, now.Acked-before.Acked), t.Published + max(0, now.Published-before.Published),
	}
}

// fresh is the messages that were delivered for the first time.
func (t Totals) fresh() int64 { return t.Delivered - t.Redelivered }

// out is the messages that were delivered and never acknowledged: they have left, or are held, or were given back.
func (t Totals) out() int64 { return t.Delivered - t.Redelivered - t.Acked }

// Figures are one queue's. Messages includes Ready and Unacked.
type Figures struct {
	Totals
	Messages, Ready, Unacked, Consumers int64
}

func (f Figures) left() int64 { return f.out() - f.Unacked }

// Survey has the figures of the queues that have any.
type Survey struct {
	// Nodes has each node's share from its plugin, or under Listing the whole from the management API.
	Nodes map[string]map[Key]Figures
	// Histories take the place of Nodes for a few queues. They have an entry for each Step, the latest last.
	Histories map[Key][]Figures
	// Unroutable is how many messages each exchange has dropped. It is nil where that is not known.
	Unroutable map[Key]int64
}

// Listing stands for all nodes in a Survey from the management API.
const Listing = ""

// lags reports whether the figures come from the management API, which is some seconds behind and has only the watched vhosts.
func (e *Engine) lags() bool { return e.surveyed == nil || e.surveyed[Listing] != nil }

// shownBy is when the totals of a queue show all that it had done at t.
func (e *Engine) shownBy(t time.Time) time.Time {
	if e.lags() {
		return t.Add(settle)
	}
	return t
}

// sample is figures that held from one survey to another.
type sample struct {
	Figures
	from, until time.Time
}

// history is the last Span of one queue.
type history struct {
	samples []sample
	// explained are the deaths at its delivery limit that were seen or told. Its rejections have been told up to toldAt.
	explained rises
	toldAt    time.Time
	loop      loop
}

// maxSamples bounds one history, and sampleBudget all together.
const (
	maxSamples   = 150
	sampleBudget = 200_000
)

// add takes the rises of the totals.
func (h *history) add(now time.Time, f Figures, room int) {
	f.Totals = h.last().plus(f.Totals, Totals{})
	if len(h.samples) > 0 && h.last().Figures == f {
		h.samples[len(h.samples)-1].until = now
		return
	}
	h.samples = append(h.samples, sample{f, now, now})
	h.samples = slices.Delete(h.samples, 0, max(h.index(now.Add(-Span)), len(h.samples)-room))
}

func (h *history) last() sample {
	if len(h.samples) == 0 {
		return sample{}
	}
	return h.samples[len(h.samples)-1]
}

// index finds the sample that held at t, or else the oldest.
func (h *history) index(t time.Time) int {
	i := len(h.samples) - 1
	for i > 0 && h.samples[i].from.After(t) {
		i--
	}
	return max(i, 0)
}

func (h *history) at(t time.Time) sample { return h.samples[h.index(t)] }

func (h *history) covers(r rise) bool {
	return h != nil && len(h.samples) > 0 && !h.samples[0].from.After(r.from) && !h.last().until.Before(r.at)
}

func (h *history) between(from, until time.Time) Totals {
	return Totals{}.plus(h.at(until).Totals, h.at(from).Totals)
}

// Surveyed takes the answer to an Order.
func (e *Engine) Surveyed(w World, order Order, survey Survey) {
	_, listed := survey.Nodes[Listing]
	if order.List != nil && (listed || survey.Nodes == nil) {
		e.listedAt = e.now
	}
	if survey.Nodes != nil {
		e.addFigures(w, survey.Nodes)
	}
	for key, figures := range survey.Histories {
		e.recall(key, figures)
	}
	if survey.Unroutable != nil {
		e.findUnroutable(w, survey.Unroutable)
	}
}

func (e *Engine) addFigures(w World, nodes map[string]map[Key]Figures) {
	sums := map[Key]Figures{}
	for node, queues := range nodes {
		before, known := e.surveyed[node]
		if !known || len(nodes) != len(e.surveyed) {
			e.gapAt = e.now
		}
		for key, f := range queues {
			sum := sums[key]
			if known {
				sum.Totals = sum.plus(f.Totals, before[key].Totals)
			}
			// For a while after a leader has moved, two nodes report the depth.
			sums[key] = Figures{sum.Totals, max(sum.Messages, f.Messages), max(sum.Ready, f.Ready), max(sum.Unacked, f.Unacked), max(sum.Consumers, f.Consumers)}
		}
	}
	maps.DeleteFunc(e.queues, func(key Key, _ *history) bool {
		_, exists := sums[key]
		return !exists
	})
	for key, sum := range sums {
		if e.queues[key] == nil {
			e.queues[key] = &history{}
			if !e.surveyedAt.IsZero() {
				e.queues[key].samples = []sample{{from: e.start, until: e.surveyedAt}}
			}
			if nodes[Listing] != nil {
				e.queues[key].toldAt = e.now // it may only have been down, and bring all its past along
			}
		}
		e.queues[key].add(e.now, sum, min(max(sampleBudget/len(sums), 6), maxSamples))
	}
	e.findLoops(w)
	e.surveyed = nodes
	e.surveyedAt = e.now
}

// recall replaces a queue's samples with the management API's.
func (e *Engine) recall(key Key, figures []Figures) {
	if e.queues[key] == nil {
		e.queues[key] = &history{toldAt: e.start}
	}
	h := e.queues[key]
	h.samples = nil
	var before Totals
	for i, f := range figures {
		totals := f.Totals
		f.Totals = Totals{}.plus(totals, before)
		h.add(e.now.Add(-Step*time.Duration(len(figures)-1-i)), f, maxSamples)
		before = totals
	}
	if listing := e.surveyed[Listing]; listing != nil {
		listing[key] = Figures{Totals: before}
	}
}
