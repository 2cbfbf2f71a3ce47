package watch

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/follow"
	"github.com/dlx-exporter/dlx-exporter/internal/records"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// loggedSamples is how many samples' worth of messages are remembered as logged.
const loggedSamples = 4

// Records returns those of the queue's tap or stream, for the caller to trim.
func (m *Machine) Records() *records.List { return &m.records }

func (m *Machine) logsLetters() bool { return m.mode == Continuous && m.about.Rule.Details.Log }

// logEntry passes over what a follower finds at its start, if that has been logged before.
func (m *Machine) logEntry(entry follow.Entry) {
	if !m.logsLetters() {
		return
	}
	wasThere := !entry.Arrival || entry.Cause.Waited
	if !wasThere || !m.logged.Again(entry.Fingerprint) {
		m.logLetter(entry.Letter, m.seenAt(entry), entry.Fingerprint)
	}
}

// leftToTap reports whether a tap sees the arrivals, here or in another exporter, or may be about to.
func (m *Machine) leftToTap() bool {
	switch {
	case !m.wantsTap():
		return false
	case m.tap.state == nil || m.counter.Followed():
		return true
	}
	return m.feed != nil && m.feed.counts && (m.feed.status.Code == status.Standby || m.feed.status.Code == status.Pending)
}

func (m *Machine) logSample(pass count.Pass) {
	if !m.logsLetters() || m.leftToTap() {
		return
	}
	m.logged.Rewind()
	var present records.Sightings
	anyNew := false
	for _, sampled := range pass.Messages {
		present.Add(sampled.Fingerprint, len(pass.Messages))
		if !m.logged.Again(sampled.Fingerprint) {
			anyNew = true
			m.logLetter(sampled.Letter, time.Time{}, sampled.Fingerprint)
		}
	}
	// What has left the queue is forgotten. New messages can keep the statistics from showing those that somebody holds.
	if pass.SawAll() && (!pass.HiddenIsStale || !anyNew) {
		m.logged = present
	}
}

func (m *Machine) logLetter(letter death.Letter, seen time.Time, fingerprint uint64) {
	m.logged.Add(fingerprint, loggedSamples*max(m.about.Rule.Sample.MaxMessages, snapshot.MaxRecent))
	// What a replay has put back has not died again.
	if !letter.Cause.PutBack {
		m.ask(LogLetter{m.message(letter, seen, false)})
	}
}
