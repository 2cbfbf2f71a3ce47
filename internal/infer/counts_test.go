package infer

import (
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

func TestReadsFromBeforeTheFirstLookHideNoRedelivery(t *testing.T) {
	start := time.Unix(1_800_000_000, 0)
	e := New(start)
	for look, others := range []int64{0, 0, 0, 1} {
		now := start.Add(time.Duration(look+1) * Step)
		reread := int64(look+1) * 6
		reading := Reading{Uptime: time.Hour, Redelivered: reread + others}
		e.Counted(now, Counts{AskedAt: now, Status: status.Of(nil), Readings: map[string]Reading{"a": reading}, Reread: reread})
		if moved := e.movedAt.Equal(now); moved != (others > 0) {
			t.Errorf("look %d, with %d redeliveries by others: a movement was noticed: %t", look, others, moved)
		}
	}
}
