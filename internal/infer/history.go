package infer

import (
	"math"
	"slices"
	"time"
)

// A History reaches back for Span, with a sample for each Step.
const (
	Span = 5 * time.Minute
	Step = 5 * time.Second
)

// Totals are what AMQP 0-9-1 consumers that acknowledge have done with a queue.
type Totals struct{ Delivered, Redelivered, Acked int64 }

// out counts the messages that were delivered and have not been acknowledged: those that are held, given back or dead.
func (t Totals) out() int64 { return t.Delivered - t.Redelivered - t.Acked }

// Sample is a queue's statistics at one moment. The last two figures may be a Step older than the totals.
type Sample struct {
	// Stamp tells samples apart. It is by the broker's clock.
	Stamp int64
	Totals
	Published, TakenWithoutAck int64
	Depth, Unacked             int64
}

// History is a queue's recent statistics.
type History struct {
	// Samples has the oldest first.
	Samples   []Sample
	Consumers int64
	// slow means that the broker is known to collect its statistics rarely, and busy that the queue has delivered since.
	slow, busy bool
}

func (h History) last() int { return len(h.Samples) - 1 }

// before returns the newest sample that is at least this old.
func (h History) before(age time.Duration) int { return max(0, h.last()-int((age+Step-1)/Step)) }

func (h History) redelivered(from int) int64 {
	return h.Samples[h.last()].Redelivered - h.Samples[from].Redelivered
}

// still reports whether a sample agrees with the one before, and so is exact.
func (h History) still(i, stride int) bool {
	a, b := h.Samples[max(0, i-stride)], h.Samples[i]
	a.Stamp = b.Stamp
	return a == b
}

func (h History) atRest() bool { return !h.busy && h.still(h.last(), h.stride()) }

// A balance is what came in less what is still there, and so counts what went missing. Its two sides are measured at
// different moments, so it wobbles.
type balance func(Sample) (in, there int64)

// unacknowledged counts the messages that went out and were never acknowledged. It includes those that wait to go out again.
func unacknowledged(s Sample) (in, there int64) { return s.out(), s.Unacked }

// delivered is the same without any that may be waiting.
func delivered(s Sample) (in, there int64) { return s.out(), s.Depth }

// published counts all that left unacknowledged, by a purge too. It is too low where anything but such clients fills the queue.
func published(s Sample) (in, there int64) { return s.Published - s.Acked - s.TakenWithoutAck, s.Depth }

// undelivered counts those that left without ever going out.
func undelivered(s Sample) (in, there int64) {
	return s.Published - s.Acked - s.TakenWithoutAck - s.out(), s.Depth - s.Unacked
}

func (b balance) at(s Sample) int64 {
	in, there := b(s)
	return in - there
}

// rise passes over a first sample that has dipped below those before it.
func (h History) rise(b balance, from int) int64 {
	at := func(i int) int64 { return b.at(h.Samples[max(0, i)]) }
	return at(h.last()) - max(at(from), min(at(from-1), at(from-2)))
}

// wobble is the largest fall of a balance. Nothing comes back from the dead, so none is real.
func (h History) wobble(b balance) (largest int64) {
	for i := range h.last() {
		largest = max(largest, b.at(h.Samples[i])-b.at(h.Samples[i+1]))
	}
	return largest
}

// left is the best guess at how many messages died after a delivery.
func (h History) left(from int) int64 {
	end := h.Samples[h.last()]
	left := h.rise(unacknowledged, from)
	return max(min(left, h.rise(published, from)), left-max(0, end.Depth-end.Unacked))
}

// waiting is how many messages were ready at a sample, if the queue has delivered more than it held.
func (h History) waiting(i int) int64 {
	s := h.Samples[i]
	return max(0, min(s.Depth-s.Unacked, s.out()-s.Unacked))
}

// surelyLeft is the part of left that no wobble explains.
func (h History) surelyLeft(from int) int64 {
	return min(h.sureRise(unacknowledged, unacknowledged, from), max(h.sureRise(published, published, from), h.sureRise(unacknowledged, delivered, from)))
}

// surelyDropped is the same for messages that expired or were pushed out, and for those that were purged.
func (h History) surelyDropped(from int) int64 {
	return min(h.sureRise(undelivered, undelivered, from), h.sureRise(published, published, from))
}

// sureRise is a rise that is beyond every wobble in two samples, or has lasted.
func (h History) sureRise(start, end balance, from int) int64 {
	stride, last := h.stride(), h.last()
	latest, _ := h.bounds(end, last, stride)
	previous, _ := h.bounds(end, max(0, last-stride), stride)
	_, first := h.bounds(start, from, stride)
	_, earlier := h.bounds(start, max(0, from-stride), stride)
	rise := min(latest, previous) - max(first, earlier)
	if h.atRest() && (h.Samples[from].Depth == 0 || h.still(from, stride)) {
		return rise
	}
	doubt := h.wobble(start) + h.Samples[last].Unacked + 1
	if h.busy && h.still(last, 1) && stride == 1 && last-h.firstUse() < enough {
		return 0 // it is too early to tell whether the statistics are slow
	}
	if last-h.firstUse() < enough*stride {
		// Its wobbles are yet to show, so its consumers may well hold a second's work.
		doubt += (h.Samples[last].Acked - h.Samples[max(0, last-stride)].Acked) / int64(stride*int(Step/time.Second))
	}
	rise -= doubt
	for _, samples := range []int{enough / 2, enough, enough * 3 / 2} {
		// A start that is long ago has few samples before it to compare with.
		lately := max(from, last-(samples+3)*stride)
		rise = max(rise, h.lastingRise(end, from, samples, stride), h.lastingRise(end, lately, samples, stride))
	}
	return rise
}

// enough is how many samples show how a queue behaves.
const enough = 12

// lastingRise goes by the lowest that a balance's first side gets, which is when consumers hold the least. It is 0
// unless chance would hardly ever keep the latest samples above so many earlier ones.
func (h History) lastingRise(b balance, from, samples, stride int) int64 {
	const hardlyEver = 0.0005
	series := func(newest, oldest int) (in, there []float64) {
		for i := newest; i >= oldest; i -= stride {
			x, y := b(h.Samples[i])
			in, there = append(in, float64(x)), append(there, float64(y))
		}
		return in, there
	}
	oldest := h.last() - (samples-1)*stride
	before, heldBefore := series(from, max(h.firstUse()+1, from-2*enough*stride))
	if oldest <= from || len(before) == 0 {
		return 0
	}
	after, heldAfter := series(h.last(), oldest)
	floor, chance, lower := slices.Min(after), 1.0, 0
	for _, in := range before {
		if in < floor {
			chance, lower = chance*float64(len(before)-lower)/float64(len(before)+samples-lower), lower+1
		}
	}
	if chance > hardlyEver {
		return 0
	}
	rise := floor - slices.Min(before[:min(len(before), enough/2)]) - max(0, usual(heldAfter)-usual(heldBefore))
	return min(int64(math.Round(rise)), h.rise(b, from))
}

// firstUse returns the last sample before anything was delivered, or else the first.
func (h History) firstUse() int {
	if used := slices.IndexFunc(h.Samples, func(s Sample) bool { return s.Delivered > 0 }); used >= 0 {
		return max(0, used-1)
	}
	return h.last()
}

// usual is the mean without the highest, which may be a consumer's restart.
func usual(values []float64) float64 {
	return mean(slices.Sorted(slices.Values(values))[:max(1, len(values)-1)])
}

func mean(values []float64) (mean float64) {
	for _, v := range values {
		mean += v / float64(len(values))
	}
	return mean
}

func variance(values []float64) (variance float64) {
	for _, v := range values {
		variance += math.Pow(v-mean(values), 2) / float64(len(values))
	}
	return variance
}

// bounds allows for what was there at the time of a sample to show only in the next.
func (h History) bounds(b balance, i, stride int) (low, high int64) {
	in, there := b(h.Samples[i])
	_, next := b(h.Samples[min(i+stride, h.last())])
	return in - max(there, next), in - min(there, next)
}

// stride is how many samples repeat one measurement, on a broker that collects its statistics rarely.
func (h History) stride() int {
	const longest, telling = int(time.Minute / Step), 3
	stride, changes, changedAt := longest, 0, -longest
	for i := range h.last() {
		if h.Samples[i].Totals != h.Samples[i+1].Totals {
			stride, changes, changedAt = min(stride, i-changedAt), changes+1, i
		}
	}
	switch {
	case changes >= telling:
		return stride
	case h.slow:
		return longest
	}
	return 1
}

// arrived is a lower bound of a dead-letter queue's arrivals between two samples.
func (h History) arrived(from, until int) int64 {
	return max(0, balance(published).at(h.Samples[from])-balance(published).at(h.Samples[until]))
}

// mayHide reports whether messages may have left a dead-letter queue with no trace.
func (h History) mayHide(from int) bool {
	return h.Consumers > 0 || h.Samples[h.last()].Delivered > h.Samples[from].Delivered ||
		!slices.IsSortedFunc(h.Samples[from:], func(a, b Sample) int { return int(a.Depth - b.Depth) })
}
