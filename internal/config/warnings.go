package config

import (
	"fmt"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
)

// A queue that is woken more often than this may never be idle long enough to write its messages to disk.
const safeInterval = 10 * time.Second

// Warnings names the settings that are valid but put messages at risk, or have no effect.
func (c *Config) Warnings() []string {
	var warnings []string
	if c.hasRetiredKeys {
		warnings = append(warnings, retiredWarning)
	}
	check := func(key string, interval time.Duration) {
		if interval < safeInterval {
			warnings = append(warnings, explain.ShortInterval(key, interval))
		}
	}
	check("poll_interval", c.PollInterval)
	if c.Sample.Enabled {
		check("sample.interval", c.Sample.Interval)
	}
	for i, rule := range c.Queues {
		if rule.Sample.Enabled && (!c.Sample.Enabled || rule.Sample.Interval != c.Sample.Interval) {
			check(fmt.Sprintf("queues[%d].sample.interval", i), rule.Sample.Interval)
		}
	}
	return warnings
}
