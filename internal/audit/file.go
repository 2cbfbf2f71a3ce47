package audit

import (
	"cmp"
	"fmt"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/rules"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// File audits what was read from files.
func File(input Input, cfg *config.Config) Result {
	a := newAudit(cfg)
	a.Notes = append(a.Notes, input.notes...)
	if len(input.Clusters) > 1 {
		a.Notes = append(a.Notes, fmt.Sprintf("the resources refer to %d clusters, and each was checked by itself", len(input.Clusters)))
	}
	for _, cluster := range input.Clusters {
		a.cluster = cluster.Name
		for _, spec := range cluster.VHosts {
			if !cfg.VHosts.Selects(spec.VHost) {
				continue
			}
			spec.Version = cmp.Or(input.Version, spec.Version)
			v := topology.Build(spec, cfg.Roles(spec.VHost))
			a.addFromFile(v)
			if policies := len(spec.Policies.User); policies > 0 && len(v.Queues) == 0 {
				a.note(v.Name, explain.PoliciesOnly)
			}
			if input.fromOperator {
				a.noteDurability(v, spec)
			}
		}
	}
	return a.finish()
}

func (a *audit) addFromFile(v *topology.VHost) {
	for _, q := range v.Queues {
		s := watch.Situation{Topology: v, Queue: q, Rule: a.config.For(v.Name, q.Name)}
		if q.Role == topology.DeadLetter {
			s.Sampling = status.Of(screen(q, v.Version, s.Rule))
		}
		if s.Rule.WantsTap(q) {
			s.Tap = tapOutlook(v.PlanTap(q, q.Bindings()))
		}
		a.addQueue(s)
	}
	a.addVHost(v, v.Problems(nil))
}

func (a *audit) noteDurability(v *topology.VHost, spec topology.Spec) {
	var unsure []string
	for _, s := range spec.Queues {
		if q := v.Queue(s.Name); q != nil && q.Role == topology.DeadLetter && q.Type == topology.Classic && !s.Durable.Known {
			unsure = append(unsure, q.Name)
		}
	}
	if len(unsure) > 0 {
		a.note(v.Name, explain.DurabilityUnset(unsure))
	}
}

// screen returns what rules out observing a dead-letter queue directly, going by the topology alone.
func screen(q *topology.Queue, version topology.Version, rule rules.Rule) error {
	if q.Type == topology.Stream {
		return topology.ScreenStream(version, rule.Sample.Consent())
	}
	return watch.Screen(q, version, rule.Sample.Consent(), watch.Depth{})
}

func tapOutlook(plan topology.TapPlan) status.Status {
	return cmp.Or(plan.Gap, status.Of(nil))
}
