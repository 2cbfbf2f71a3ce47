package watch

import (
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
)

// recent keeps the newest dead letters.
type recent struct {
	// shown has the newest first. Views share it, so it is replaced and never changed.
	shown []Message
	// added has those that came since, the newest last.
	added []Message
	// replaceWithHistory means that a follower has started, whose history would repeat what is kept.
	replaceWithHistory bool
}

var noDetails = &death.Details{}

// remember keeps a message. seen is when it was seen to arrive, if that is known.
func (m *Machine) remember(letter death.Letter, seen time.Time, counted bool) {
	cause, rule := letter.Cause, m.about.Rule
	fate := Fate{
		Source: cause.Source, Reason: cause.Reason, Deaths: cause.Count,
		Exhausted: cause.Exhausted(rule.MaxDeaths), Exception: cause.Exception, Counted: counted,
	}
	if cause.SourceGuessed && !m.exists(cause.Source) {
		fate.Source = ""
	}
	r := &m.recent
	message := Message{Time: cause.Time, Fate: r.share(fate), Details: noDetails}
	// The broker's record has the time of the first death only.
	if !seen.IsZero() && (cause.Time.IsZero() || cause.Count > 1 && cause.Reason != death.Application) {
		message.Time = seen
	}
	if letter.Details != nil && rule.Details.Enabled {
		message.Details = letter.Details
	}
	if len(r.added) == 2*MaxRecent {
		r.added = slices.Delete(r.added, 0, MaxRecent)
	}
	r.added = append(r.added, message)
}

// share returns an equal Fate that is already kept, if there is one.
func (r *recent) share(fate Fate) *Fate {
	for _, kept := range [][]Message{r.added, r.shown} {
		if i := slices.IndexFunc(kept, func(m Message) bool { return *m.Fate == fate }); i >= 0 {
			return kept[i].Fate
		}
	}
	return new(fate)
}

func (m *Machine) rememberBacklog(pass Pass) {
	m.recent.shown, m.recent.added = nil, nil
	for _, message := range pass.Messages[max(0, len(pass.Messages)-MaxRecent):] {
		m.remember(message.Letter, time.Time{}, false)
	}
}

func (r *recent) makeRoomForEntry(arrival bool) {
	if r.replaceWithHistory && !arrival {
		*r = recent{}
	}
	r.replaceWithHistory = false
}

func (r *recent) list() []Message {
	if len(r.added) > 0 {
		slices.Reverse(r.added)
		added := r.added[:min(len(r.added), MaxRecent)]
		r.shown, r.added = slices.Concat(added, r.shown[:min(len(r.shown), MaxRecent-len(added))]), nil
	}
	return r.shown
}

func (r *recent) dropDetails() {
	r.shown = slices.Clone(r.list())
	for i := range r.shown {
		r.shown[i].Details = noDetails
	}
}
