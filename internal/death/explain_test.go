package death

import (
	"math"
	"reflect"
	"strconv"
	"testing"
	"time"
)

var diedAt = time.Date(2025, time.March, 14, 10, 20, 30, 0, time.UTC)

func deathEntry(queue, reason string, count int64) Table {
	return Table{"queue": queue, "reason": reason, "count": count, "time": diedAt}
}

func xDeathOf(entries ...any) Table { return Table{"x-death": entries} }

func withHeader(table Table, name string, value any) Table {
	table[name] = value
	return table
}

func assertCause(t *testing.T, want, got Cause) {
	t.Helper()
	if !reflect.DeepEqual(want, got) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestExplainChoosesEntry(t *testing.T) {
	tests := []struct {
		name    string
		headers Table
		source  string
		reason  Reason
		count   int
	}{
		{"rejected", xDeathOf(deathEntry("work", "rejected", 1)), "work", Rejected, 1},
		{"expired", xDeathOf(deathEntry("work", "expired", 1)), "work", Expired, 1},
		{"overflow", xDeathOf(deathEntry("work", "maxlen", 1)), "work", MaxLen, 1},
		{"delivery limit", xDeathOf(deathEntry("work", "delivery_limit", 1)), "work", DeliveryLimit, 1},
		{"retry loop", xDeathOf(deathEntry("wait", "expired", 3), deathEntry("work", "rejected", 3)), "work", Rejected, 3},
		{"expired after a retry loop", xDeathOf(deathEntry("work", "expired", 1), deathEntry("wait", "expired", 2), deathEntry("work", "rejected", 2)), "work", Expired, 1},
		{"waited after expiring where it failed", xDeathOf(deathEntry("wait", "expired", 3), deathEntry("work", "expired", 1), deathEntry("work", "rejected", 2)), "work", Expired, 1},
		{"only ever expired", xDeathOf(deathEntry("b", "expired", 1), deathEntry("a", "expired", 2)), "b", Expired, 1},
		{"newest of two failures", xDeathOf(deathEntry("wait", "expired", 1), deathEntry("b", "maxlen", 1), deathEntry("a", "rejected", 2)), "b", MaxLen, 1},
		{"nameless queues are not one queue", xDeathOf(deathEntry("", "expired", 1), deathEntry("", "rejected", 2)), "", Rejected, 2},
		{"junk behind a sound entry", xDeathOf(deathEntry("work", "rejected", 2), "junk"), "work", Rejected, 2},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			want := Cause{Source: tt.source, Reason: tt.reason, Count: tt.count, Time: diedAt}
			assertCause(t, want, Explain(tt.headers, "dlq", "", time.Now()))
		})
	}
}

func TestExplainLongHistory(t *testing.T) {
	var entries []any
	for i := range 10_000 {
		entries = append(entries, deathEntry("wait"+strconv.Itoa(i), "expired", 1))
	}
	headers := xDeathOf(append(entries, deathEntry("work", "rejected", 7))...)
	assertCause(t, Cause{Source: "work", Reason: Rejected, Count: 7, Time: diedAt}, Explain(headers, "dlq", "", time.Now()))
}

func TestExplainWithoutRecord(t *testing.T) {
	for _, headers := range []Table{nil, {"x-delivery-count": int64(4), "retry-count": int64(2), "MT-Fault-RetryCount": int32(1)}} {
		assertCause(t, Cause{Reason: None}, Explain(headers, "orders.dlq", "", time.Now()))
	}
}

func TestExplainForgedList(t *testing.T) {
	for _, list := range []any{nil, "work", int64(3), []any{}, []any{nil}, []any{"junk", deathEntry("work", "rejected", 1)}, deathEntry("work", "rejected", 1)} {
		assertCause(t, Cause{Reason: Other}, Explain(Table{"x-death": list}, "dlq", "", time.Now()))
	}
}

func TestExplainKeepsSoundFields(t *testing.T) {
	tests := []struct {
		field  string
		values []any
		want   Cause
	}{
		{"count", []any{"many", int64(-5), int64(math.MaxInt64), 1.5, nil}, Cause{Source: "work", Reason: Rejected, Time: diedAt}},
		{"reason", []any{"bored", "application", "none", "Rejected", int32(1), nil}, Cause{Source: "work", Reason: Other, Count: 2, Time: diedAt}},
		{"queue", []any{int32(1), []any{"work"}, nil}, Cause{Reason: Rejected, Count: 2, Time: diedAt}},
		{"queue", []any{"w\xffk", []byte("w\xfek")}, Cause{Source: "w\uFFFDk", Reason: Rejected, Count: 2, Time: diedAt}},
		{
			"time",
			[]any{"today", diedAt.Unix(), time.Unix(0, 0), time.Unix(math.MaxInt64, 0), time.Unix(math.MinInt64, 0), time.Now().AddDate(0, 0, 2)},
			Cause{Source: "work", Reason: Rejected, Count: 2},
		},
	}
	for _, tt := range tests {
		for _, value := range tt.values {
			t.Run(tt.field, func(t *testing.T) {
				headers := xDeathOf(withHeader(deathEntry("work", "rejected", 2), tt.field, value))
				assertCause(t, tt.want, Explain(headers, "dlq", "", time.Now()))
			})
		}
	}
}

func TestExplainAttemptsHeader(t *testing.T) {
	const recorded = 2
	for want, values := range map[int][]any{
		7: {
			7, int8(7), int16(7), int32(7), int64(7), uint8(7), uint16(7), uint32(7), uint64(7), float32(7), 7.0,
			Decimal{Value: 7}, Decimal{Scale: 2, Value: 700}, "7", "007", []byte("7"),
		},
		0:        {int32(0), "0"},
		MaxCount: {int64(MaxCount)},
		recorded: {
			nil, true, "", "many", "-7", "+7", " 7", "7.0", "99999999999999999999", int8(-7), int64(MaxCount + 1), uint64(math.MaxUint64),
			7.5, math.NaN(), math.Inf(1), Decimal{Scale: 1, Value: 75}, Decimal{Scale: 255, Value: 7},
		},
	} {
		for _, value := range values {
			headers := withHeader(xDeathOf(deathEntry("work", "rejected", recorded)), "tries", value)
			if got := Explain(headers, "dlq", "tries", time.Now()).Count; got != want {
				t.Errorf("count with %T %v = %d, want %d", value, value, got, want)
			}
		}
	}

	assertCause(t, Cause{Reason: None, Count: 4}, Explain(Table{"tries": "4"}, "dlq", "tries", time.Now()))
	assertCause(t, Cause{Reason: None}, Explain(Table{"": "4"}, "dlq", "", time.Now()))
	assertCause(t, Cause{Source: "work", Reason: Application, Count: 4},
		Explain(Table{"NServiceBus.FailedQ": "work", "tries": "4"}, "error", "tries", time.Now()))
}

func TestExplainWithTwoRecords(t *testing.T) {
	broker := Cause{Source: "work", Reason: Rejected, Count: 2, Time: diedAt}
	framework := func(at time.Time) Cause { return Cause{Source: "sales", Reason: Application, Time: at} }
	tests := []struct {
		name    string
		failedQ any
		stamp   string
		want    Cause
	}{
		{"framework later", "sales", "2025-03-14 10:20:31:000000 Z", framework(diedAt.Add(time.Second))},
		{"same second", "sales", "2025-03-14 10:20:30:000000 Z", framework(diedAt)},
		{"framework without a time", "sales", "", framework(time.Time{})},
		{"replayed, then rejected", "sales", "2025-03-14 10:20:29:000000 Z", broker},
		{"malformed framework record", int32(1), "2025-03-14 10:20:31:000000 Z", broker},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			headers := xDeathOf(deathEntry("work", "rejected", 2))
			headers["NServiceBus.FailedQ"], headers["NServiceBus.TimeOfFailure"] = tt.failedQ, tt.stamp
			assertCause(t, tt.want, Explain(headers, "error", "", time.Now()))
		})
	}
}

func BenchmarkExplain(b *testing.B) {
	headers := xDeathOf(deathEntry("wait", "expired", 3), deathEntry("work", "rejected", 3))
	b.ReportAllocs()
	for b.Loop() {
		Explain(headers, "dlq", "tries", time.Now())
	}
}

func TestATimeInTheFutureDecidesNothing(t *testing.T) {
	headers := xDeathOf(withHeader(deathEntry("work", "rejected", 2), "time", diedAt.AddDate(1, 0, 0)))
	headers["MT-Reason"], headers["MT-Fault-Timestamp"] = "fault", diedAt.Format(time.RFC3339)
	if got := Explain(headers, "work_error", "", diedAt); got.Reason != Application {
		t.Errorf("got %+v", got)
	}
}
