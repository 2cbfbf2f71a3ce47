package rules

import (
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// RuleUse finds the rules under queues: that apply to no queue, as after a misspelling.
type RuleUse struct {
	rules   []Rule
	applied []bool
	// beatenBy is, for each rule, an earlier one that took a queue which both match.
	beatenBy map[int]int
}

// NewRuleUse starts with no queue seen.
func (s *Set) NewRuleUse() *RuleUse {
	return &RuleUse{rules: s.Queues, applied: make([]bool, len(s.Queues)), beatenBy: map[int]int{}}
}

// See matches the rules against the queues of a vhost.
func (u *RuleUse) See(v *topology.VHost) {
	for _, q := range v.Queues {
		first := -1
		for i, rule := range u.rules {
			switch {
			case first >= 0 && u.applied[i] || !rule.Match.Matches(q.Name) || !rule.VHost.Matches(v.Name):
			case first < 0:
				first, u.applied[i] = i, true
			default:
				u.beatenBy[i] = first
			}
		}
	}
}

// Idle describes each rule that applies to none of the queues seen.
func (u *RuleUse) Idle() (notes []string) {
	for i, rule := range u.rules {
		switch earlier, beaten := u.beatenBy[i]; {
		case u.applied[i]:
		case beaten:
			notes = append(notes, explain.BeatenRule(i, rule.Match.text(), earlier))
		default:
			notes = append(notes, explain.IdleRule(i, rule.Match.text()))
		}
	}
	return notes
}

// IdleAcceptances describes each entry of the accept list that covers none of the problems.
func (s *Set) IdleAcceptances(problems []topology.Problem) (notes []string) {
	for i, a := range s.Accept {
		if !slices.ContainsFunc(problems, a.Covers) {
			notes = append(notes, explain.IdleAcceptance(i, a.Match.text(), a.Problem))
		}
	}
	return notes
}
