package rabbit

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

const (
	// recordHeader holds records, one on each line. A journal's entries have no body.
	recordHeader = "dlx-exporter-record"
	// recordFormat is that of the records written today. In format 1 a journal held the messages themselves.
	recordFormat = 2
)

// record is what a journal keeps. Journals outlive releases, so a field keeps its name and its meaning.
type record struct {
	Format int        `json:"format"`
	Kind   recordKind `json:"kind"`
	// Probe tells one probe from another.
	Probe string `json:"probe,omitempty"`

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
	Priority      uint8          `json:"priority,omitempty"`
	Details       *death.Details `json:"details,omitempty"`
}

type recordKind string

const (
	letterRecord recordKind = "letter"
	// gapRecord says that the queue may have had arrivals before this point that the journal lacks.
	gapRecord recordKind = "gap"
	// probeRecord has come through the inbox, behind all that waited there.
	probeRecord recordKind = "probe"
)

func recordOf(d *amqp.Delivery, reading death.Reading) record {
	letter := reading.Read(d)
	cause := letter.Cause
	return record{
		Kind: letterRecord, Fingerprint: identity(d), Relayed: time.Now().UTC().Truncate(time.Millisecond),
		Source: cause.Source, SourceGuessed: cause.SourceGuessed, Reason: cause.Reason, Deaths: cause.Count,
		Died: cause.Time, Exception: cause.Exception, Priority: d.Priority, Details: letter.Details,
	}
}

// identity is the same at each delivery of a message, and under any configuration.
func identity(d *amqp.Delivery) uint64 {
	hash, cause := fnv.New64a(), death.Explain(d.Headers, "", "")
	fmt.Fprintln(hash, d.MessageId, d.CorrelationId, d.Timestamp.Unix(), cause.Source, cause.Count, cause.Time.Unix(), d.Headers[recordHeader])
	hash.Write(d.Body)
	return hash.Sum64()
}

// roomIn is how many bytes of records fit a frame. The broker closes a connection that sends more.
func roomIn(frameSize int) int { return frameSize - 256 }

// line leaves out details that would not fit a frame.
func (r record) line(frameSize int) []byte {
	r.Format = recordFormat
	text, _ := json.Marshal(r) // its times are plausible ones, and nothing else can fail
	if len(text) >= roomIn(frameSize) {
		r.Details = nil
		text, _ = json.Marshal(r)
	}
	return append(text, '\n')
}

func carrying(lines []byte) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Headers: amqp.Table{recordHeader: string(lines)}}
}

// recordsIn returns the records of a message that came through a tap's own exchange, and nil for any other.
// Anybody can set the header, but not publish there. A record that cannot be read is a gap.
func recordsIn(d *amqp.Delivery, exchange string) (records []record) {
	if exchange == "" || d.Exchange != exchange {
		return nil
	}
	text, _ := d.Headers[recordHeader].(string)
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		var r record
		if json.Unmarshal([]byte(line), &r) != nil || r.Format != recordFormat {
			r = record{Kind: gapRecord}
		}
		records = append(records, r)
	}
	return records
}

func (r record) entry(reading death.Reading) watch.Entry {
	cause := death.Cause{
		Source: death.Label(r.Source), SourceGuessed: r.SourceGuessed, Reason: death.Other,
		Count: min(max(r.Deaths, 0), death.MaxCount), Time: r.Died, Exception: death.Label(r.Exception),
	}
	switch r.Reason {
	case death.Rejected, death.Expired, death.MaxLen, death.DeliveryLimit, death.Application, death.None:
		cause.Reason = r.Reason
	}
	return watch.Entry{Letter: death.Letter{Cause: cause, Details: reading.Keep(r.Details)}, Priority: r.Priority, Relayed: r.Relayed}
}

// repeatMemory is how many letters back a repeat can reach. A relay holds no more than its prefetch.
const repeatMemory = 2 * RelayPrefetch

// repeats tells the records that a relay has written for the second time. In doubt it takes a record for one.
type repeats struct {
	seen []seenRecord
	// oldest is the next place to fill, and doubtful how many of those seen have again set.
	oldest, doubtful int
}

type seenRecord struct {
	fingerprint uint64
	relay       uint32
	again       bool
}

// repeated reports whether a record repeats an earlier one, and remembers it if not. The first of a pair
// can be the later to arrive, from a relay that was cut off.
func (p *repeats) repeated(r record) bool {
	for i := 0; (r.Again || p.doubtful > 0) && i < len(p.seen); i++ {
		if s := p.seen[i]; s.fingerprint == r.Fingerprint && s.relay != r.Relay && (s.again || r.Again) {
			return true
		}
	}
	if len(p.seen) < repeatMemory {
		p.seen = append(p.seen, seenRecord{})
	}
	if p.seen[p.oldest].again {
		p.doubtful--
	}
	if r.Again {
		p.doubtful++
	}
	p.seen[p.oldest], p.oldest = seenRecord{r.Fingerprint, r.Relay, r.Again}, (p.oldest+1)%repeatMemory
	return false
}
