package topology

import "slices"

// skippedPolicies finds the work queues that look like the end of a route only because the broker skips their policy.
type skippedPolicies struct {
	policies            matcher
	deadLetterExchanges map[string]bool
	// forSource remembers whether a policy matches one of a flow's sources.
	forSource map[flowPolicy]bool
}

type flowPolicy struct {
	flow   *flow
	policy string
}

func newSkippedPolicies(v *VHost, policies matcher) skippedPolicies {
	s := skippedPolicies{policies, map[string]bool{}, map[flowPolicy]bool{}}
	for _, q := range v.Queues {
		s.deadLetterExchanges[q.DeadLetterExchange.V] = true
	}
	return s
}

// meantToLeadOn returns the skipped policy that would give q a dead-letter exchange, or "". A pattern that
// was written for the sources often takes in their dead-letter queue by accident, so that alone is no evidence.
func (s skippedPolicies) meantToLeadOn(q *Queue) string {
	name, unsupportedKey, _ := s.policies.missedPolicy(q.Name, q.Type)
	if unsupportedKey == "" || q.DeadLetterExchange.Known || q.Incomplete {
		return ""
	}
	policy := s.policies.user.byName[name]
	forSource := func(f *flow) bool {
		key := flowPolicy{f, name}
		if _, asked := s.forSource[key]; !asked {
			s.forSource[key] = f.firm && slices.ContainsFunc(f.sources, func(source *Queue) bool { return policy.pattern.MatchString(source.Name) })
		}
		return s.forSource[key]
	}
	if policy.catchAll || !s.alsoGetsWork(q) && slices.ContainsFunc(q.inflows, forSource) {
		return ""
	}
	return name
}

// alsoGetsWork reports whether q is bound both to a dead-letter exchange and to an exchange that is none.
func (s skippedPolicies) alsoGetsWork(q *Queue) bool {
	forDeadLetters := func(b Binding) bool { return s.deadLetterExchanges[b.Source] }
	return slices.ContainsFunc(q.bindings, forDeadLetters) && slices.ContainsFunc(q.bindings, func(b Binding) bool { return !forDeadLetters(b) })
}
