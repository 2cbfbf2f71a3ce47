package watch

import (
	"maps"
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
	// earlier has, by source, the last that have dropped out of that.
	earlier map[string][]snapshot.Message
	index   []snapshot.Indexed
	// replaceWithHistory means that a follower has started, whose history would repeat what is kept.
	replaceWithHistory bool
}

// Of each source, this many more are kept, so that a noisy one crowds out no other.
const (
	earlierOfEach  = 5
	earlierSources = 20
)

func (m *Machine) message(letter death.Letter, seen time.Time, counted bool) snapshot.Message {
	message := snapshot.MessageOf(letter, seen, m.about.Rule.MaxDeaths, m.about.Topology)
	message.Counted = counted
	message.Fate = m.recent.share(message.Fate)
	if !m.about.Rule.Details.Enabled {
		return message.WithoutDetails()
	}
	return message
}

// remember keeps a message. seen is when it was seen to arrive, if that is known.
func (m *Machine) remember(letter death.Letter, seen time.Time, counted bool) {
	m.recent.add(m.message(letter, seen, counted))
}

// index keeps the ids of a sample, unless the list has just been given them all.
func (m *Machine) index(pass count.Pass, listed bool) {
	m.recent.index = nil
	if listed && len(pass.Messages) <= snapshot.MaxRecent || !m.about.Rule.Details.Enabled {
		return
	}
	for _, sampled := range pass.Messages {
		if sampled.Details != nil {
			m.recent.index = append(m.recent.index, m.message(sampled.Letter, time.Time{}, false).Index())
		}
	}
}

// add copies the list only once for several messages.
func (r *recent) add(message snapshot.Message) {
	if len(r.newest) == snapshot.MaxRecent {
		r.keepEarlier(r.newest[snapshot.MaxRecent-1])
	}
	if len(r.room) == 0 {
		spare := 1 + len(r.newest)/4
		r.room = append(make([]snapshot.Message, spare, spare+len(r.newest)), r.newest...)[:spare]
	}
	first := len(r.room) - 1
	r.newest = r.room[first : first+min(len(r.newest)+1, snapshot.MaxRecent)]
	r.room = r.room[:first]
	r.newest[0] = message
}

func (r *recent) keepEarlier(message snapshot.Message) {
	if r.earlier == nil {
		r.earlier = map[string][]snapshot.Message{}
	}
	kept := r.earlier[message.Source]
	if kept == nil && len(r.earlier) == earlierSources {
		// The source that has been quiet for longest makes room.
		delete(r.earlier, slices.MinFunc(slices.Sorted(maps.Keys(r.earlier)), func(a, b string) int { return r.earlier[a][0].Time.Compare(r.earlier[b][0].Time) }))
	}
	r.earlier[message.Source] = slices.Insert(kept[:min(len(kept), earlierOfEach-1)], 0, message)
}

// allEarlier leaves out the sources that have enough in the list.
func (r *recent) allEarlier() (all []snapshot.Message) {
	listed := map[string]int{}
	for i := 0; i < len(r.newest) && len(r.earlier) > 0; i++ {
		listed[r.newest[i].Source]++
	}
	for _, source := range slices.Sorted(maps.Keys(r.earlier)) {
		kept := r.earlier[source]
		all = append(all, kept[:min(len(kept), max(0, earlierOfEach-listed[source]))]...)
	}
	return all
}

// share returns an equal Fate that is already kept, if there is one.
func (r *recent) share(fate *snapshot.Fate) *snapshot.Fate {
	if i := slices.IndexFunc(r.newest, func(m snapshot.Message) bool { return *m.Fate == *fate }); i >= 0 {
		return r.newest[i].Fate
	}
	return fate
}

func (m *Machine) rememberBacklog(pass count.Pass) {
	m.recent.newest = nil
	m.recent.earlier = nil
	m.recent.room = make([]snapshot.Message, min(len(pass.Messages), snapshot.MaxRecent))
	for _, message := range pass.Messages {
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
	r.newest = slices.Clone(r.newest)
	r.room = nil
	r.earlier = nil
	r.index = nil
	for i, message := range r.newest {
		r.newest[i] = message.WithoutDetails()
	}
}
