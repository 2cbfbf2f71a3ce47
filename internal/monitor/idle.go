package monitor

import (
	"slices"
	"time"
)

// findIdleRules goes through all queues, so it waits until every topology is there and then runs once in a topology_interval.
func (r *runner) findIdleRules() {
	if time.Since(r.idleAt) < r.config.TopologyInterval {
		return
	}
	use := r.config.NewRuleUse()
	for _, v := range r.vhosts {
		if !v.invisible() && (v.topology == nil || v.outdated) {
			return
		}
		if v.topology != nil {
			use.See(v.topology)
		}
	}
	idle := use.Idle()
	for _, note := range idle {
		if !slices.Contains(r.idle, note) {
			r.log.Warn("Part of the configuration has no effect", "detail", note)
		}
	}
	r.idle, r.idleAt = idle, time.Now()
}
