package rabbit

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

func stored(text any) *amqp.Delivery {
	return &amqp.Delivery{Exchange: "relay", Headers: amqp.Table{recordHeader: text}}
}

// Journals outlive releases, so this text must stay readable.
func TestStoredRecord(t *testing.T) {
	records := recordsIn(stored(`{"format":2,"kind":"gap"}`+"\n"+`{"format":2,"kind":"letter","relay":7,"fingerprint":"18446744073709551615","relayed":"2026-01-02T03:04:06Z",`+
		`"source":"work","source_guessed":true,"reason":"application","deaths":4,"died":"2026-01-02T03:04:05Z","exception":"Timeout","priority":5,`+
		`"details":{"message_id":"m","headers":{"tenant":"t","dropped":"since"}}}`+"\n"), "relay")
	if len(records) != 2 || records[0].Kind != gapRecord {
		t.Fatalf("got %+v, want a gap and a letter", records)
	}
	r := records[1]
	died := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	want := watch.Entry{Priority: 5, Relayed: died.Add(time.Second), Letter: death.Letter{
		Cause:   death.Cause{Source: "work", SourceGuessed: true, Reason: death.Application, Count: 4, Time: died, Exception: "Timeout"},
		Details: &death.Details{MessageID: "m", Headers: map[string]string{"tenant": "t"}},
	}}
	if got := r.entry(death.Reading{Details: true, Headers: []string{"tenant"}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if details := r.entry(death.Reading{}).Details; details != nil {
		t.Errorf("with details switched off, it gives %+v", details)
	}
}

func TestWhatIsNoRecord(t *testing.T) {
	for _, text := range []any{`{"format":3,"kind":"letter"}`, `{"format":2,`, 5, nil} {
		if r := recordsIn(stored(text), "relay"); len(r) != 1 || r[0].Kind != gapRecord {
			t.Errorf("%v gives %+v, want a gap", text, r)
		}
	}
	if recordsIn(stored(`{"format":2,"kind":"gap"}`), "another") != nil {
		t.Error("an application's message passes for a record")
	}
}

func TestRecordKeepsDetailsOnlyAsAllowed(t *testing.T) {
	escaped := strings.Repeat("\x01", 255)
	message := &amqp.Delivery{MessageId: escaped, CorrelationId: escaped, Type: escaped}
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
		var seen repeats
		counted, delivered := make([]int, messages), 0
		for settled, run := 0, uint32(1); settled < messages; run++ {
			first := settled
			recorded := min(messages, first+random.IntN(3*RelayPrefetch))
			for i := first; i < recorded; i++ {
				again := (arriveFlagged || i < delivered) && i-first < RelayPrefetch
				if !seen.repeated(record{Fingerprint: uint64(i), Relay: run, Again: again}) {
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
	var seen repeats
	for i, r := range []record{{Relay: 1, Again: true}, {Relay: 1, Again: true}, {Relay: 1}, {Relay: 2, Fingerprint: 1}, {Relay: 3, Fingerprint: 1}} {
		if seen.repeated(r) {
			t.Errorf("record %d is taken for a repeat", i)
		}
	}
	if seen.repeated(record{Relay: 5, Fingerprint: 2, Again: true}) || !seen.repeated(record{Relay: 4, Fingerprint: 2}) {
		t.Error("a record that its repeat has overtaken counts too")
	}
}

func TestOverflow(t *testing.T) {
	for _, c := range []struct {
		sizes []int64
		want  bool
	}{{nil, false}, {[]int64{10, 10, 10}, false}, {[]int64{1, 1, 1, 1}, true}, {[]int64{30, 30, 30}, true}, {[]int64{60, 1}, true}} {
		o := overflow{limits: topology.Settings{MaxLength: optional.Of[int64](4), MaxBytes: optional.Of[int64](100)}}
		full := o.weigh(int64(len(c.sizes)))
		for _, size := range c.sizes {
			full = o.passed(size) || full
		}
		if full != c.want || o.passed(1000) {
			t.Errorf("with %v waiting, full is %t", c.sizes, full)
		}
	}
}
