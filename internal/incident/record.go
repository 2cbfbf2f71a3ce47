package incident

import (
	"fmt"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// thresholdWindow is the time in which messages must exceed a threshold.
	thresholdWindow = 5 * time.Minute
	// windowStep is how finely their times are kept.
	windowStep = 5 * time.Second
	// maxRecords bounds memory and series, for each kind. Further messages share one incident, which names no queue.
	maxRecords  = 2000
	maxSuspects = 3
)

// report is some deaths, of which nobody will tell again.
type report struct {
	kind                 Kind
	vhost, queue, source string
	reason               death.Reason
	inferred             bool
	inDelayQueue         bool
	// candidates are all the queues that can have had them, where none is named. suspects are the likeliest.
	candidates, suspects []string
	messages             int64
	at                   time.Time
	evidence             string
}

// origin is the queue in which they died, if that is known.
func (r report) origin() string {
	return Incident{Kind: r.kind, Queue: r.queue, Source: r.source}.Origin()
}

// seen reports whether their headers were read.
func (r report) seen() bool { return !r.inferred && r.reason != death.Unknown }

func (r report) possibleSources() []string {
	if origin := r.origin(); origin != "" {
		return []string{origin}
	}
	return r.candidates
}

// mayBeFrom is true of any source where there are no candidates.
func (r report) mayBeFrom(source string) bool {
	possible := r.possibleSources()
	return len(possible) == 0 || slices.Contains(possible, source)
}

// identity tells records apart.
type identity struct {
	kind                 Kind
	vhost, queue, source string
	// reason is set for arrivals, whose threshold is for each reason.
	reason death.Reason
	// owner is set where no source is named, so that one team's incident hides no other's in the same queue.
	owner string
}

func (r report) identity() identity {
	id := identity{kind: r.kind, vhost: r.vhost, queue: r.queue, source: r.source}
	if r.kind == Arrived {
		id.reason = r.reason
	}
	return id
}

// record is an open incident, or messages that are still below their threshold.
type record struct {
	Incident
	// first is the report that it began with.
	first    report
	settings settings
	// window has its messages of the last thresholdWindow, the oldest first.
	window []step
	// quietSince is when it was last above its threshold, or else when it last got a message.
	quietSince time.Time
	// onStandby means that another replica has had the queue's tap all along, and this one has seen none of the messages.
	onStandby bool
	// unnamed counts the messages that came with its own, and may be another source's.
	unnamed         int64
	unnamedSuspects []string
}

type step struct {
	at       time.Time
	messages int64
}

// add puts a report under its incident.
func (t *Tracker) add(r report) {
	if r.messages == 0 {
		return
	}
	if r.origin() != "" {
		r.suspects = nil
	}
	rec := t.recordFor(r)
	if rec.Origin() != "" && r.origin() == "" {
		rec.addUnnamed(r)
		return
	}
	rec.add(r)
	// Exhausted messages that are too few to page have still arrived.
	if r.kind == Exhausted && !rec.Open && !r.inDelayQueue {
		r.kind = Arrived
		t.add(r)
	}
}

func (t *Tracker) recordFor(r report) *record {
	id := r.identity()
	if rec := t.records[id]; rec != nil {
		return rec
	}
	if rec := t.sameBurst(r); rec != nil {
		return rec
	}
	own := t.settingsOf(r)
	if r.origin() == "" {
		id.owner = fmt.Sprint(own.labels)
	}
	if t.records[id] == nil && t.recordsOfKind[r.kind] >= maxRecords {
		r = report{kind: r.kind, reason: death.Unknown, inferred: r.inferred}
		own = t.settingsOf(r)
		id = r.identity()
		id.owner = fmt.Sprint(own.labels)
	}
	if t.records[id] == nil {
		t.insert(id, t.newRecord(r, own))
	}
	return t.records[id]
}

func (t *Tracker) insert(id identity, rec *record) {
	at := topology.RefTo(id.vhost, id.queue)
	t.records[id] = rec
	t.recordsAt[at] = append(t.recordsAt[at], rec)
	t.recordsOfKind[id.kind]++
}

func (t *Tracker) remove(id identity) {
	at := topology.RefTo(id.vhost, id.queue)
	t.recordsAt[at] = slices.DeleteFunc(t.recordsAt[at], func(rec *record) bool { return rec == t.records[id] })
	if len(t.recordsAt[at]) == 0 {
		delete(t.recordsAt, at)
	}
	t.recordsOfKind[id.kind]--
	delete(t.records, id)
}

func (t *Tracker) newRecord(r report, own settings) *record {
	mayHaveBeenOpen := t.facts.Now.Sub(t.started) < own.resolveAfter
	return &record{
		first:     r,
		settings:  own,
		onStandby: t.standby[topology.RefTo(r.vhost, r.queue)],
		Incident: Incident{
			Kind:           r.kind,
			VHost:          r.vhost,
			Queue:          r.queue,
			Source:         r.source,
			Reason:         r.reason,
			Inferred:       r.inferred,
			Suspects:       []string{},
			BeganOrEarlier: mayHaveBeenOpen && (r.kind == Lost || !t.facts.NoBacklog(r.vhost, r.queue)),
		},
	}
}

func (rec *record) add(r report) {
	lately := rec.slideWindow(r)
	rec.onStandby = rec.onStandby && !r.seen()
	rec.Last = later(rec.Last, r.at)
	rec.Evidence = r.evidence
	if rec.Origin() == "" {
		rec.Suspects = likeliest(r.origin(), r.suspects, rec.Suspects)
	}
	above := lately > rec.settings.threshold
	// Below its threshold a source is back to normal, although messages may never stop.
	if above || !rec.Open {
		rec.quietSince = later(rec.quietSince, r.at)
	}
	switch {
	case rec.Open:
		rec.Messages += r.messages
	case above:
		rec.Open = true
		rec.Labels = rec.settings.labels
		rec.Messages = lately
		rec.Began = rec.window[0].at
		rec.Proof = r.evidence
	}
}

// addUnnamed notes messages that may be those of the incident's source. They are not counted as its own.
func (rec *record) addUnnamed(r report) {
	rec.unnamed += r.messages
	rec.unnamedSuspects = likeliest("", r.suspects, rec.unnamedSuspects)
	rec.quietSince = later(rec.quietSince, r.at)
}

// incident is the record as it is listed.
func (rec *record) incident(now time.Time) Incident {
	listed := rec.Incident
	for _, s := range rec.window {
		if age := now.Sub(s.at); age < TrendSpan {
			listed.Lately += s.messages
		} else if age < 2*TrendSpan {
			listed.Before += s.messages
		}
	}
	listed.Evidence += evidenceOfUnnamed(rec.unnamed, rec.unnamedSuspects)
	if !rec.onStandby {
		listed.Ends = rec.quietSince.Add(rec.settings.resolveAfter)
	}
	return listed
}

// slideWindow adds a report to the window, and returns all that is then in it.
func (rec *record) slideWindow(r report) (messages int64) {
	rec.window = slices.DeleteFunc(rec.window, func(s step) bool { return r.at.Sub(s.at) > thresholdWindow })
	if len(rec.window) == 0 || r.at.Sub(rec.window[len(rec.window)-1].at) >= windowStep {
		rec.window = append(rec.window, step{at: r.at})
	}
	rec.window[len(rec.window)-1].messages += r.messages
	for _, s := range rec.window {
		messages += s.messages
	}
	return messages
}

// likeliest merges suspects into a new list. A source that was named comes first.
func likeliest(named string, latest, earlier []string) []string {
	suspects := []string{}
	for _, name := range slices.Concat([]string{named}, latest, earlier) {
		if name != "" && len(suspects) < maxSuspects && !slices.Contains(suspects, name) {
			suspects = append(suspects, name)
		}
	}
	return suspects
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
