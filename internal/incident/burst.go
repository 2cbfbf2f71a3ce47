package incident

import (
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
)

// burstLength is how far apart the reports of one burst of deaths can be.
const burstLength = 2 * time.Minute

// sameBurst finds an open incident that a report belongs to although their names differ, or returns nil.
// Inference can name the source of only some deaths of a burst, and the rest must not page again.
func (t *Tracker) sameBurst(r report) *file {
	sourceIsSure := r.origin() != "" && !r.inferred
	if sourceIsSure {
		return nil
	}
	// The queue of an estimate may not be known, and that of a loss is its source.
	nearby := slices.Concat(t.filesAt[place{r.vhost, r.queue}], t.filesAt[place{r.vhost, ""}])
	if r.queue == "" {
		nearby = slices.Collect(maps.Values(t.files))
	}
	var best *file
	for _, f := range nearby {
		if !f.Open || f.Kind != r.kind || f.VHost != r.vhost || !t.belongs(r, f) {
			continue
		}
		if best == nil || fitsBetter(f, best) {
			best = f
		}
	}
	return best
}

// fitsBetter prefers an incident that names no source, since it can count any messages.
func fitsBetter(a, b *file) bool {
	if (a.Origin() == "") != (b.Origin() == "") {
		return a.Origin() == ""
	}
	return gravestFirst(a.Incident, b.Incident) < 0
}

func (t *Tracker) belongs(r report, f *file) bool {
	switch {
	case r.origin() == "" && f.Origin() == "":
		return r.identity() == f.first.identity() && mayShareSource(r, f.first)
	case r.origin() == "":
		return t.isRestOf(r, f)
	case f.Origin() == "":
		return t.isNamedPartOf(r, f)
	}
	return r.origin() == f.Origin() && r.identity().reason == f.first.identity().reason
}

func mayShareSource(a, b report) bool {
	return len(a.candidates) == 0 || slices.ContainsFunc(a.candidates, b.mayBeFrom)
}

// isRestOf reports whether deaths with no source are likely to be those of an inferred incident that names one.
// Once that is past its first burst, it takes none that would alert somebody else.
func (t *Tracker) isRestOf(r report, f *file) bool {
	likeliest := r.mayBeFrom(f.Origin())
	if r.reason != death.Unknown {
		likeliest = slices.Index(r.suspects, f.Origin()) == 0
	}
	if !f.Inferred || !likeliest || r.at.Sub(f.Last) > t.wait() {
		return false
	}
	terms := t.termsOf(r)
	firstBurst := r.at.Sub(f.Began) <= burstLength
	return terms.sameAs(f.terms) || firstBurst && terms.labels["severity"] == f.Labels["severity"]
}

// isNamedPartOf reports whether a source's deaths go on with an incident that named none, and alerted the same owner.
func (t *Tracker) isNamedPartOf(r report, f *file) bool {
	firstBurst := r.at.Sub(f.Began) <= burstLength
	suspected := slices.Contains(f.Suspects, r.origin()) || len(f.Suspects) == 0 && f.first.mayBeFrom(r.origin())
	likeliest := slices.Index(f.Suspects, r.origin()) == 0
	return (firstBurst && suspected || likeliest) && t.termsOf(r).sameAs(f.terms)
}
