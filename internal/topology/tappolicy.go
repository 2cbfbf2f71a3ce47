package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// InboxPolicy returns what policies set for the inbox of a queue's tap.
func (v *VHost) InboxPolicy(q *Queue) Settings {
	settings, _ := v.policies.match(PartsOf(q.TapName()).Inbox, Quorum)
	return settings
}

// whyNoInbox looks for a policy that would beat the inbox's own arguments, to the harm of senders.
func (v *VHost) whyNoInbox(q *Queue) status.Status {
	if v.policies.unavailable {
		return status.UnsafePolicy.Because("The policies could not be listed, and one could make its tap's inbox refuse messages. Let the user list them.")
	}
	for _, p := range v.policies.mayApply(PartsOf(q.TapName()).Inbox, Quorum) {
		var harm string
		switch {
		case p.Definition.Overflow == "reject-publish":
			harm = "refuse messages when it is full, so that the queue's senders would be refused too"
		case slices.ContainsFunc(p.Definition.keys, func(key string) bool { return strings.HasPrefix(key, "federation-upstream") }):
			harm = "take messages from another broker"
		default:
			continue
		}
		return status.UnsafePolicy.Because("The policy %q would make its tap's inbox %s. Outrank it for taps: %s",
			p.Name, harm, p.outranking(v.Name, "inboxes", "quorum_queues", p.harmless()))
	}
	return status.Status{}
}

// JournalWarning names a policy that lets the journal of a queue's tap outgrow its limits, or is "".
func (v *VHost) JournalWarning(q *Queue, maxBytes int64) string {
	for _, p := range v.policies.mayApply(q.TapName(), Stream) {
		if d := p.Definition; d.MaxBytes.V > maxBytes || slices.Contains(d.keys, "max-age") || slices.Contains(d.keys, "stream-max-segment-size-bytes") {
			return fmt.Sprintf("The policy %q sets the size or age of its tap's journal, and beats tap.max_bytes and tap.max_age. Outrank it for taps: %s",
				p.Name, p.outranking(v.Name, "journals", "streams", fmt.Sprintf(`{"max-length-bytes":%d}`, maxBytes)))
		}
	}
	return ""
}

// applicable is a policy that applies to a queue, or might.
type applicable struct {
	*rankedPolicy
	operator bool
}

// mayApply returns the policy and the operator policy that win, and those that might in their place.
func (m matcher) mayApply(name string, kind QueueType) (found []applicable) {
	for i, index := range []policyIndex{m.user, m.operator} {
		var won *rankedPolicy
		for _, p := range index.candidatesOrAll(name) {
			if won != nil && p.rank < won.rank {
				break
			}
			if !p.covers(kind) || m.unsupportedKey(p.Policy, kind) != "" || p.pattern != nil && !p.pattern.MatchString(name) {
				continue
			}
			if found = append(found, applicable{p, i == 1}); p.pattern != nil {
				won = p
			}
		}
	}
	return found
}

// harmless is a definition that changes nothing for an inbox. A policy must have one.
func (p applicable) harmless() string {
	if p.operator {
		return `{"max-length":1000000}`
	}
	return `{"overflow":"drop-head"}`
}

func (p applicable) outranking(vhost, name, applyTo, definition string) string {
	command := "set_policy"
	if p.operator {
		command = "set_operator_policy"
	}
	return fmt.Sprintf(`rabbitmqctl %s -p %s --priority %d --apply-to %s dlx-exporter-%s '^dlx-exporter\.tap\.' '%s'`,
		command, status.ShellWord(vhost), int64(p.rank)+1, applyTo, name, definition)
}
