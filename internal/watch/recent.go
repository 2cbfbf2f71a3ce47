package watch

import (
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

// recent keeps the newest dead letters.
type recent struct {
	// newest has the newest first. Views share it, so it only ever grows at its front, into room.
	newest []snapshot.Message
	room   []snapshot.Message
	// replaceWithHistory means that a follower has started, whose history would repeat what is kept.
	replaceWithHistory bool
}

var noDetails = &death.Details{}

// remember keeps a message. seen is when it was seen to arrive, if that is known.
func (m *Machine) remember(letter death.Letter, seen time.Time, counted bool) {
	cause, rule := letter.Cause, m.about.Rule
	fate := snapshot.Fate{
		Source: cause.Source, Reason: cause.Reason, Deaths: cause.Count,
		Exhausted: cause.Exhausted(rule.MaxDeaths), Exception: cause.Exception, Counted: counted,
	}
	if cause.SourceGuessed && !m.about.Topology.Has(cause.Source) {
		fate.Source = ""
	}
	r := &m.recent
	message := snapshot.Message{Time: cause.Time, Fate: r.share(fate), Details: noDetails}
	// The broker's record has the time of the first death only.
	if !seen.IsZero() && (cause.Time.IsZero() || cause.Count > 1 && cause.Reason != death.Application) {
		message.Time = seen
	}
	if letter.Details != nil && rule.Details.Enabled {
		message.Details = letter.Details
	}
	r.add(message)
}

// add copies the list only once for several messages.
func (r *recent) add(message snapshot.Message) {
	if len(r.room) == 0 {
		spare := 1 + len(r.newest)/4
		r.room = append(make([]snapshot.Message, spare, spare+len(r.newest)), r.newest...)[:spare]
	}
	first := len(r.room) - 1
	r.newest, r.room = r.room[first:first+min(len(r.newest)+1, snapshot.MaxRecent)], r.room[:first]
	r.newest[0] = message
}

// share returns an equal Fate that is already kept, if there is one.
func (r *recent) share(fate snapshot.Fate) *snapshot.Fate {
	if i := slices.IndexFunc(r.newest, func(m snapshot.Message) bool { return *m.Fate == fate }); i >= 0 {
		return r.newest[i].Fate
	}
	return new(fate)
}

func (m *Machine) rememberBacklog(pass count.Pass) {
	m.recent.newest, m.recent.room = nil, make([]snapshot.Message, min(len(pass.Messages), snapshot.MaxRecent))
	for _, message := range pass.Messages[max(0, len(pass.Messages)-snapshot.MaxRecent):] {
		m.remember(message.Letter, time.Time{}, false)
	}
}

func (r *recent) makeRoomForEntry(arrival bool) {
	if r.replaceWithHistory && !arrival {
		*r = recent{}
	}
	r.replaceWithHistory = false
}

func (r *recent) dropDetails() {
	r.newest, r.room = slices.Clone(r.newest), nil
	for i := range r.newest {
		r.newest[i].Details = noDetails
	}
}
