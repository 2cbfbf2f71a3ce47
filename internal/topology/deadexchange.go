package topology

import "slices"

// LeadsOnlyToDLQs reports whether dead-letter queues are bound to an exchange, and no other queue is.
// A delayed-message exchange never does, since the broker counts all that it holds back as unroutable.
func (v *VHost) LeadsOnlyToDLQs(exchange string) bool {
	if slices.ContainsFunc(v.DelayedExchanges, func(x ExchangeSpec) bool { return x.Name == exchange }) {
		return false
	}
	found := false
	for _, q := range v.Queues {
		if !slices.ContainsFunc(q.bindings, func(b Binding) bool { return b.Source == exchange }) {
			continue
		}
		if q.Role != DeadLetter {
			return false
		}
		found = true
	}
	return found
}
