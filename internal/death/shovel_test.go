package death

import (
	"testing"
	"time"
)

func TestExplainReplays(t *testing.T) {
	hop := func(from, to string) Table { return Table{"src-queue": from, "dest-queue": to} }
	replay := hop("dlq", "work")
	tests := []struct {
		name     string
		recorded int64
		hops     any
		want     int
	}{
		{"the broker started afresh", 1, []any{replay, replay, replay}, 4},
		{"the broker kept counting", 4, []any{replay, replay, replay}, 4},
		{"a retry loop counted more", 5, []any{replay}, 5},
		{"replayed to an exchange", 1, []any{Table{"src-queue": "dlq", "dest-exchange": "orders"}}, 2},
		{"shovelled before it died", 1, []any{hop("edge", "work")}, 1},
		{"set aside and put back", 1, []any{hop("aside", "dlq"), hop("dlq", "aside")}, 1},
		{"moved from a namesake on another broker", 1, []any{hop("dlq", "dlq")}, 1},
		{"an unknown count stays unknown", -1, []any{replay}, 0},
		{"forged entries", 1, []any{"dlq", nil, replay}, 2},
		{"forged list", 1, "dlq", 1},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			headers := withHeader(rejectedIn("work", tt.recorded), "x-shovelled", tt.hops)
			assertCause(t, Cause{Source: "work", Reason: Rejected, Count: tt.want, Time: diedAt}, Explain(headers, "dlq", "", time.Now()))
		})
	}
}
