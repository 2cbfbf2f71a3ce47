// Package timeline keeps a day of one queue's depths and arrivals, a point a minute.
package timeline

import (
	"cmp"
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// Length is how far back a Timeline reaches.
const Length = 24 * time.Hour

// These keep a day within 36 kB. What is beyond them counts under the source death.Overflow.
const (
	maxCauses  = 10
	maxOrigins = 120
)

// Point is one minute. Its depth is the last that was seen in it.
type Point struct {
	Time     time.Time             `json:"time"`
	Depth    optional.Value[int64] `json:"depth,omitzero"`
	Arrivals []Arrivals            `json:"arrivals"`
}

// Arrivals are those of one cause.
type Arrivals struct {
	Source string       `json:"source_queue"`
	Reason death.Reason `json:"reason"`
	Count  int64        `json:"count"`
}

// Origin is their cause.
func (a Arrivals) Origin() death.Origin { return death.Origin{Source: a.Source, Reason: a.Reason} }

// Total is the number of all the point's arrivals.
func (p Point) Total() (n int64) {
	for _, a := range p.Arrivals {
		n += a.Count
	}
	return n
}

// Timeline is never changed, so snapshots share it. The zero Timeline has no points.
type Timeline struct {
	// packed has a record for each of count minutes from first on, and origins the causes that they refer to by number.
	packed  []byte
	origins []death.Origin
	first   time.Time
	count   int
	// open has the points that have changed since, by their time.
	open []Point
}

// Recorder builds a Timeline. The zero Recorder is ready.
type Recorder struct {
	closed Timeline
	open   map[int64]*Point
}

func (r *Recorder) point(at time.Time) *Point {
	minute := at.Truncate(time.Minute).UTC()
	if r.open == nil {
		r.open = map[int64]*Point{}
	}
	if r.open[minute.Unix()] == nil {
		r.open[minute.Unix()] = &Point{Time: minute}
	}
	return r.open[minute.Unix()]
}

// Arrived adds arrivals, which may be from earlier than now.
func (r *Recorder) Arrived(now, at time.Time, origin death.Origin, n int64) {
	// Polled may never come, as for a delay queue. Packing after each old arrival would rewrite the whole day.
	if now.Sub(at) < time.Minute {
		r.pack(now)
	}
	if now.Sub(at) < Length {
		p := r.point(earliest(at, now))
		p.Arrivals = Sum(p.Arrivals, Arrivals{origin.Source, origin.Reason, n})
	}
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// Sum adds arrivals to those of the same cause. It changes all.
func Sum(all []Arrivals, more ...Arrivals) []Arrivals {
	for _, m := range more {
		if i := slices.IndexFunc(all, func(a Arrivals) bool { return a.Origin() == m.Origin() }); i >= 0 {
			all[i].Count += m.Count
		} else {
			all = append(all, m)
		}
	}
	return all
}

// Polled notes a depth.
func (r *Recorder) Polled(now time.Time, depth int64) {
	r.point(now).Depth = optional.Of(depth)
	r.pack(now)
}

// pack closes the minutes before now, and forgets those that are older than Length.
func (r *Recorder) pack(now time.Time) {
	current := r.point(now)
	if len(r.open) == 1 {
		return
	}
	delete(r.open, current.Time.Unix())
	t := r.Timeline()
	points := Timeline{open: t.open}.Points()
	// Packed minutes are written again only where something is added to them, or after a gap.
	if t.count == 0 || !t.open[0].Time.Equal(t.end()) {
		points, r.closed = t.Points(), Timeline{}
	}
	for p := range points {
		r.closed.add(p)
	}
	for r.closed.count > 0 && now.Sub(r.closed.first) >= Length {
		_, r.closed.packed = r.closed.unpack(r.closed.packed)
		r.closed.first, r.closed.count = r.closed.first.Add(time.Minute), r.closed.count-1
	}
	r.open = map[int64]*Point{current.Time.Unix(): current}
}

// Timeline returns all that has been recorded.
func (r *Recorder) Timeline() Timeline {
	t := r.closed
	for _, minute := range slices.Sorted(maps.Keys(r.open)) {
		p := *r.open[minute]
		p.Arrivals = slices.Clone(p.Arrivals)
		t.open = append(t.open, p)
	}
	return t
}

func (t *Timeline) end() time.Time { return t.first.Add(time.Duration(t.count) * time.Minute) }

// add only ever appends, so earlier copies of the Timeline stay as they are.
func (t *Timeline) add(p Point) {
	if t.count == 0 {
		t.first = p.Time
	}
	var causes []Arrivals
	for i, a := range p.Arrivals {
		if i >= maxCauses || len(t.origins) >= maxOrigins && !slices.Contains(t.origins, a.Origin()) {
			a.Source = death.Overflow
		}
		causes = Sum(causes, a)
	}
	if len(t.packed)+binary.MaxVarintLen64*(2+2*len(causes)) > cap(t.packed) {
		// Growing by doubling would take twice the room.
		t.packed = append(make([]byte, 0, len(t.packed)+len(t.packed)/16+256), t.packed...)
	}
	var depth uint64
	if p.Depth.Known {
		depth = uint64(p.Depth.V) + 1
	}
	t.packed, t.count = binary.AppendUvarint(binary.AppendUvarint(t.packed, depth), uint64(len(causes))), t.count+1
	for _, a := range causes {
		origin := a.Origin()
		if !slices.Contains(t.origins, origin) {
			t.origins = append(t.origins, origin)
		}
		t.packed = binary.AppendUvarint(binary.AppendUvarint(t.packed, uint64(slices.Index(t.origins, origin))), uint64(a.Count))
	}
}

func (t *Timeline) unpack(packed []byte) (p Point, rest []byte) {
	next := func() int64 {
		n, size := binary.Uvarint(packed)
		packed = packed[size:]
		return int64(n)
	}
	if depth := next(); depth > 0 {
		p.Depth = optional.Of(depth - 1)
	}
	p.Arrivals = []Arrivals{}
	for range next() {
		origin := t.origins[next()]
		p.Arrivals = append(p.Arrivals, Arrivals{origin.Source, origin.Reason, next()})
	}
	return p, packed
}

// Points yields every minute from the first to the last that is known, the oldest first. Each has its largest cause first.
func (t Timeline) Points() iter.Seq[Point] {
	return func(yield func(Point) bool) {
		at, end, packed, open := t.first, t.end(), t.packed, t.open
		if len(open) > 0 && (t.count == 0 || open[0].Time.Before(at)) {
			at = open[0].Time
		}
		for ; len(open) > 0 || len(packed) > 0; at = at.Add(time.Minute) {
			p := Point{Arrivals: []Arrivals{}}
			if !at.Before(t.first) && at.Before(end) {
				p, packed = t.unpack(packed)
			}
			if p.Time = at; len(open) > 0 && open[0].Time.Equal(at) {
				p.Arrivals, p.Depth, open = Sum(p.Arrivals, open[0].Arrivals...), open[0].Depth.Or(p.Depth), open[1:]
			}
			slices.SortStableFunc(p.Arrivals, func(a, b Arrivals) int { return cmp.Compare(b.Count, a.Count) })
			if !yield(p) {
				return
			}
		}
	}
}
