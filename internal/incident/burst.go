package incident

import (
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// burstLength is how far apart the reports of one burst of deaths can be.
const burstLength = 2 * time.Minute

// sameBurst finds an open incident that a report belongs to although their names differ, or returns nil.
// Inference can name the source of only some deaths of a burst, and the rest must not page again.
func (t *Tracker) sameBurst(r report) *record {
	sourceIsSure := r.origin() != "" && !r.inferred
	if sourceIsSure {
		return nil
	}
	// The queue of an estimate may not be known, and that of a loss is its source.
	nearby := slices.Concat(t.recordsAt[topology.RefTo(r.vhost, r.queue)], t.recordsAt[topology.RefTo(r.vhost, "")])
	if r.queue == "" {
		nearby = slices.Collect(maps.Values(t.records))
	}
	var best *record
	for _, rec := range nearby {
		if !rec.Open || rec.Kind != r.kind || rec.VHost != r.vhost || !t.belongs(r, rec) {
			continue
		}
		if best == nil || fitsBetter(rec, best) {
			best = rec
		}
	}
	return best
}

// fitsBetter prefers an incident that names no source, since it can count any messages.
func fitsBetter(a, b *record) bool {
	if (a.Origin() == "") != (b.Origin() == "") {
		return a.Origin() == ""
	}
	return gravestFirst(a.Incident, b.Incident) < 0
}

func (t *Tracker) belongs(r report, rec *record) bool {
	switch {
	case r.origin() == "" && rec.Origin() == "":
		return r.identity() == rec.first.identity() && mayShareSource(r, rec.first)
	case r.origin() == "":
		return t.isRestOf(r, rec)
	case rec.Origin() == "":
		return t.isNamedPartOf(r, rec)
	}
	return r.origin() == rec.Origin() && r.identity().reason == rec.first.identity().reason
}

func mayShareSource(a, b report) bool {
	return len(a.candidates) == 0 || slices.ContainsFunc(a.candidates, b.mayBeFrom)
}

// isRestOf reports whether deaths with no source are likely to be those of an inferred incident that names one.
// Once that is past its first burst, it takes none that would alert somebody else.
func (t *Tracker) isRestOf(r report, rec *record) bool {
	likeliest := r.mayBeFrom(rec.Origin())
	if r.reason != death.Unknown {
		likeliest = slices.Index(r.suspects, rec.Origin()) == 0
	}
	if !rec.Inferred || !likeliest || r.at.Sub(rec.Last) > t.wait() {
		return false
	}
	own := t.settingsOf(r)
	firstBurst := r.at.Sub(rec.Began) <= burstLength
	return own.sameAs(rec.settings) || firstBurst && own.labels["severity"] == rec.Labels["severity"]
}

// isNamedPartOf reports whether a source's deaths go on with an incident that named none, and alerted the same owner.
func (t *Tracker) isNamedPartOf(r report, rec *record) bool {
	firstBurst := r.at.Sub(rec.Began) <= burstLength
	suspected := slices.Contains(rec.Suspects, r.origin()) || len(rec.Suspects) == 0 && rec.first.mayBeFrom(r.origin())
	likeliest := slices.Index(rec.Suspects, r.origin()) == 0
	return (firstBurst && suspected || likeliest) && t.settingsOf(r).sameAs(rec.settings)
}
