package death

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// FuzzExplain overwrites one header of a framework's record, and one field of an
// x-death entry, with a value of each wire type in turn.
func FuzzExplain(f *testing.F) {
	for i, c := range frameworkCases {
		for name, value := range c.headers {
			f.Add(uint8(i), c.queue, name, wireText(value), int64(3))
		}
	}
	for _, name := range []string{"rascal", "retries", "x-shovelled", symfonyFailed, symfonyRetries, symfonyErrors} {
		f.Add(uint8(len(frameworkCases)-1), "work.XQ", name, `[{"retryCount":9223372036854775807,"exceptionClass":"a b"}]`, int64(MaxCount))
	}
	for _, name := range []string{"x-death", "queue", "reason", "count", "time", "tries"} {
		f.Add(uint8(0), "q\xff.dlq", name, "expired", int64(-5))
		f.Add(uint8(0), "dlq", name, strings.Repeat("é\xff", 200), int64(math.MaxInt64))
	}

	f.Fuzz(func(t *testing.T, base uint8, queue, name, text string, n int64) {
		for _, value := range []any{
			nil, text, []byte(text), n, uint32(n), math.Float64frombits(uint64(n)), time.Unix(n, 0),
			Decimal{Scale: base, Value: int32(n)}, []any{text, n}, Table{text: n},
		} {
			entry := withHeader(deathEntry("work", "expired", 1), name, value)
			headers := xDeathOf(entry, deathEntry(text, "rejected", n), value)
			checkCauseInvariants(t, Explain(headers, queue, "", time.Now()))

			maps.Copy(headers, frameworkCases[int(base)%len(frameworkCases)].headers)
			checkCauseInvariants(t, Explain(withHeader(headers, name, value), queue, "tries", time.Now()))
		}
	})
}

func checkCauseInvariants(t *testing.T, c Cause) {
	t.Helper()
	for invariant, holds := range map[string]bool{
		"reason is in the set":  slices.Contains(append(BrokerReasons(), Application, None, Other), c.Reason),
		"source is a label":     utf8.ValidString(c.Source) && len(c.Source) <= MaxLabelBytes,
		"a guess has a source":  !c.SourceGuessed || c.Source != "",
		"count is bounded":      c.Count >= 0 && c.Count <= MaxCount,
		"time is plausible":     c.Time.IsZero() || c.Time.Year() >= 2000 && time.Until(c.Time) <= maxClockSkew+time.Second,
		"exception is a label":  utf8.ValidString(c.Exception) && len(c.Exception) <= MaxLabelBytes,
		"exception is no text":  !strings.ContainsAny(c.Exception, " \t\r\n@/=\"'"),
		"exception has a cause": c.Exception == "" || c.Reason == Application,
	} {
		if !holds {
			t.Errorf("want %s, got %+v", invariant, c)
		}
	}
}
