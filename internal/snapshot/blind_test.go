package snapshot

import (
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

func TestAQueueIsBlindWhereItsDeadLettersAreNotSeen(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	for name, test := range map[string]struct {
		code     status.Code
		method   count.Method
		depth    int64
		coverage float64
		quietFor time.Duration
		want     bool
	}{
		"unreadable":                    {status.DeliveryLimit, count.ByDepth, 5, 0, 9 * time.Hour, true},
		"unreadable and empty":          {status.DeliveryLimit, count.ByDepth, 0, 0, 9 * time.Hour, false},
		"sampled":                       {status.OK, count.BySample, 5, 1, 0, false},
		"deeper than its sample":        {status.OK, count.ByDepth, 5000, 0.2, 0, true},
		"tapped":                        {status.FromTap, count.ByTap, 5, 0.2, 0, false},
		"a backlog from before the tap": {status.FromTap, count.ByTap, 5, 0, 0, true},
		"consumed":                      {status.HasConsumers, count.ByDepth, 0, 0, time.Minute, true},
		"consumed and quiet":            {status.HasConsumers, count.ByDepth, 0, 0, 2 * time.Hour, false},
		"consumed and tapped":           {status.HasConsumers, count.ByTap, 0, 0, time.Minute, false},
		"being replayed":                {status.Draining, count.BySample, 5, 0, time.Minute, false},
		"switched off":                  {status.Disabled, count.ByDepth, 5, 0, 0, false},
		"no dead-letter queue":          {"", "", 5, 0, 0, false},
	} {
		q := Queue{
			Status: status.Status{Code: test.code}, Counting: test.method, Messages: optional.Of(test.depth),
			Sample: &Sample{Coverage: optional.Of(test.coverage)}, LastArrival: now.Add(-test.quietFor),
		}
		if q.Blind(now) != test.want {
			t.Errorf("%s: blind is %t", name, !test.want)
		}
	}
}
