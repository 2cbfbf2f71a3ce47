package tap

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
)

func stored(text any) *death.Message {
	return &death.Message{Exchange: "relay", Headers: death.Table{RecordHeader: text}}
}

// Journals outlive releases, so this text must stay readable.
func TestStoredRecord(t *testing.T) {
	records := RecordsIn(stored(`{"format":2,"kind":"gap"}`+"\n"+`{"format":2,"kind":"letter","relay":7,"fingerprint":"18446744073709551615","relayed":"2026-01-02T03:04:06Z",`+
		`"source":"work","source_guessed":true,"reason":"application","deaths":4,"died":"2026-01-02T03:04:05Z","exception":"Timeout","priority":5,`+
		`"details":{"message_id":"m","headers":{"tenant":"t","dropped":"since"}}}`+"\n"), "relay")
	if len(records) != 2 || records[0].Kind != Gap {
		t.Fatalf("got %+v, want a gap and a letter", records)
	}
	r := records[1]
	died := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	want := death.Letter{
		Cause:   death.Cause{Source: "work", SourceGuessed: true, Reason: death.Application, Count: 4, Time: died, Exception: "Timeout"},
		Details: &death.Details{MessageID: "m", Headers: map[string]string{"tenant": "t"}},
	}
	if got := r.Letter(death.Reading{Details: true, Headers: []string{"tenant"}}); !reflect.DeepEqual(got, want) || r.Priority != 5 || !r.Relayed.Equal(died.Add(time.Second)) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if details := r.Letter(death.Reading{}).Details; details != nil {
		t.Errorf("with details switched off, it gives %+v", details)
	}
}

func TestWhatIsNoRecord(t *testing.T) {
	for _, text := range []any{`{"format":3,"kind":"letter"}`, `{"format":2,`, 5, nil} {
		if r := RecordsIn(stored(text), "relay"); len(r) != 1 || r[0].Kind != Gap {
			t.Errorf("%v gives %+v, want a gap", text, r)
		}
	}
	if RecordsIn(stored(`{"format":2,"kind":"gap"}`), "another") != nil {
		t.Error("an application's message passes for a record")
	}
}

func TestRecordKeepsDetailsOnlyAsAllowed(t *testing.T) {
	escaped := strings.Repeat("\x01", 255)
	message := &death.Message{MessageID: escaped, CorrelationID: escaped, Type: escaped}
	for _, c := range []struct {
		details   bool
		frameSize int
		want      bool
	}{{true, 131_072, true}, {false, 131_072, false}, {true, minFrameSize, false}} {
		text := string(recordOf(message, death.Reading{Details: c.details}).line(c.frameSize))
		if strings.Contains(text, "message_id") != c.want {
			t.Errorf("%+v gives %.200s", c, text)
		}
	}
}

// Relays take messages, record some, acknowledge fewer, and fail.
func TestEachMessageCountsOnceWhateverBefallsTheRelays(t *testing.T) {
	const messages = 3000
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		arriveFlagged := seed%2 == 0
		var seen Repeats
		counted, delivered := make([]int, messages), 0
		for settled, run := 0, uint32(1); settled < messages; run++ {
			first := settled
			recorded := min(messages, first+random.IntN(3*RelayPrefetch))
			for i := first; i < recorded; i++ {
				again := (arriveFlagged || i < delivered) && i-first < RelayPrefetch
				if !seen.Repeated(Record{Fingerprint: uint64(i), Relay: run, Again: again}) {
					counted[i]++
				}
			}
			settled = max(first, recorded-random.IntN(RelayPrefetch+1))
			delivered = max(delivered, settled+RelayPrefetch)
		}
		for i, n := range counted {
			if n != 1 {
				t.Fatalf("seed %d: message %d counts %d times", seed, i, n)
			}
		}
	}
}

func TestMessagesThatLookAlikeAreNoRepeats(t *testing.T) {
	var seen Repeats
	for i, r := range []Record{{Relay: 1, Again: true}, {Relay: 1, Again: true}, {Relay: 1}, {Relay: 2, Fingerprint: 1}, {Relay: 3, Fingerprint: 1}} {
		if seen.Repeated(r) {
			t.Errorf("record %d is taken for a repeat", i)
		}
	}
	if seen.Repeated(Record{Relay: 5, Fingerprint: 2, Again: true}) || !seen.Repeated(Record{Relay: 4, Fingerprint: 2}) {
		t.Error("a record that its repeat has overtaken counts too")
	}
}

// A repeat may come from a relay of an earlier release, so this value must stay.
func TestStoredIdentity(t *testing.T) {
	died := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	message := &death.Message{MessageID: "m", CorrelationID: "c", Timestamp: died, Received: died, Body: []byte("digest"),
		Headers: death.Table{"x-death": []any{death.Table{"queue": "work", "reason": "rejected", "count": int64(2), "time": died}}}}
	if got := Identity(message); got != 14722802573965613757 {
		t.Errorf("got %d", got)
	}
}
