package config

import (
	"fmt"
	"slices"
	"strings"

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
func (c *Config) NewRuleUse() *RuleUse {
	return &RuleUse{rules: c.Queues, applied: make([]bool, len(c.Queues)), beatenBy: map[int]int{}}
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
		name := fmt.Sprintf("the rule queues[%d] (match: '%s')", i, rule.Match.text())
		switch earlier, beaten := u.beatenBy[i]; {
		case u.applied[i]:
		case beaten:
			notes = append(notes, fmt.Sprintf("%s has no effect: only the first matching rule applies, and queues[%d] comes before it; move it up, or merge the two", name, earlier))
		default:
			notes = append(notes, name+" matched nothing; check its match and vhost, which must fit the whole name")
		}
	}
	return notes
}

// IdleAcceptances describes each entry of the accept list that covers none of the problems.
func (c *Config) IdleAcceptances(problems []topology.Problem) (notes []string) {
	for i, a := range c.Accept {
		if !slices.ContainsFunc(problems, a.Covers) {
			notes = append(notes, fmt.Sprintf("the entry accept[%d] (match: '%s', problem: %s) matched nothing in this check; correct it, or remove it if the problem is fixed", i, a.Match.text(), a.Problem))
		}
	}
	return notes
}

// text returns the pattern as the user wrote it.
func (p Pattern) text() string {
	return strings.TrimSuffix(strings.TrimPrefix(p.re.String(), "^(?s:"), ")$")
}
