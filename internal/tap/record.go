package tap

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
)

const (
	// RecordHeader holds records, one on each line. A journal's entries have no body.
	RecordHeader = "dlx-exporter-record"
	// Copied is the type of an entry that is from an earlier journal, and so is no arrival.
	Copied = "copied"
	// recordFormat is that of the records written today. In format 1 a journal held the messages themselves.
	recordFormat = 2
)

// Record is what a journal keeps. Journals outlive releases, so a field keeps its name and its meaning.
type Record struct {
	Format int  `json:"format"`
	Kind   Kind `json:"kind"`
	// Probe tells one probe from another.
	Probe string `json:"probe,omitempty"`
	// Overflow means that a gap is from a full inbox.
	Overflow bool `json:"overflow,omitempty"`

	// Relay names one run of a relay, and Fingerprint the message. Again means that an earlier run may
	// have recorded it, and failed before it could take it off the inbox.
	Relay       uint32    `json:"relay,omitempty"`
	Fingerprint uint64    `json:"fingerprint,omitempty,string"`
	Again       bool      `json:"again,omitempty"`
	Relayed     time.Time `json:"relayed,omitzero"`

	Source        string         `json:"source,omitempty"`
	SourceGuessed bool           `json:"source_guessed,omitempty"`
	Reason        death.Reason   `json:"reason,omitempty"`
	Deaths        int            `json:"deaths,omitempty"`
	Died          time.Time      `json:"died,omitzero"`
	Exception     string         `json:"exception,omitempty"`
	PutBack       bool           `json:"put_back,omitempty"`
	Waited        bool           `json:"waited,omitempty"`
	Priority      uint8          `json:"priority,omitempty"`
	Details       *death.Details `json:"details,omitempty"`
}

// Kind says what a record stands for.
type Kind string

// The kinds.
const (
	Letter Kind = "letter"
	// Gap says that the queue may have had arrivals before this point that the journal lacks.
	Gap Kind = "gap"
	// Probe has come through the inbox, behind all that waited there.
	Probe Kind = "probe"
)

func recordOf(m *death.Message, reading death.Reading) Record {
	letter := reading.Read(m)
	cause := letter.Cause
	return Record{
		Kind: Letter, Fingerprint: Identity(m), Relayed: m.Received.UTC().Truncate(time.Millisecond),
		Source: cause.Source, SourceGuessed: cause.SourceGuessed, Reason: cause.Reason, Deaths: cause.Count,
		Died: cause.Time, Exception: cause.Exception, PutBack: cause.PutBack, Priority: m.Priority, Details: letter.Details,
	}
}

// Identity is the same at each delivery of a message, and under any configuration.
func Identity(m *death.Message) uint64 {
	cause := death.Explain(m.Headers, "", "", m.Received)
	return m.Hash(cause.Source, cause.Count, cause.Time.Unix(), m.Headers[RecordHeader])
}

// minFrameSize is the least that AMQP allows.
const minFrameSize = 4096

// roomIn is how many bytes of records fit a frame. The broker closes a connection that sends more.
func roomIn(frameSize int) int { return frameSize - 256 }

// line leaves out details that would not fit a frame.
func (r Record) line(frameSize int) []byte {
	r.Format = recordFormat
	text, _ := json.Marshal(r) // its times are plausible ones, and nothing else can fail
	if len(text) >= roomIn(frameSize) {
		r.Details = nil
		text, _ = json.Marshal(r)
	}
	return append(text, '\n')
}

// RecordsIn returns the records of a message that came through a tap's own exchange, and nil for any other.
// Anybody can set the header, but not publish there. A record that cannot be read is a gap.
func RecordsIn(m *death.Message, exchange string) []Record {
	if exchange == "" || m.Exchange != exchange {
		return nil
	}
	text, _ := m.Headers[RecordHeader].(string)
	return Records(text)
}

// Records reads the lines of an entry.
func Records(text string) (records []Record) {
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		var r Record
		if json.Unmarshal([]byte(line), &r) != nil || r.Format != recordFormat {
			r = Record{Kind: Gap}
		}
		records = append(records, r)
	}
	return records
}

// Lines returns the records of a journal's entry, and makes one of a message of format 1.
func Lines(m *death.Message, exchange string, reading death.Reading, frameSize int) string {
	if text, _ := m.Headers[RecordHeader].(string); m.Exchange == exchange {
		return text
	}
	record := recordOf(m, reading)
	record.Relayed = time.Time{}
	return string(record.line(frameSize))
}

// Marker is an entry that a reader of a journal can wait for.
func Marker(name string) string { return string(Record{Kind: Probe, Probe: name}.line(minFrameSize)) }

// Letter returns what reading allows of the message that a record stands for.
func (r Record) Letter(reading death.Reading) death.Letter {
	cause := death.Cause{
		Source: death.Label(r.Source), SourceGuessed: r.SourceGuessed, Reason: death.Other,
		Count: min(max(r.Deaths, 0), death.MaxCount), Time: r.Died, Exception: death.Label(r.Exception), PutBack: r.PutBack, Waited: r.Waited,
	}
	switch r.Reason {
	case death.Rejected, death.Expired, death.MaxLen, death.DeliveryLimit, death.Application, death.None:
		cause.Reason = r.Reason
	}
	return death.Letter{Cause: cause, Details: reading.Keep(r.Details)}
}
