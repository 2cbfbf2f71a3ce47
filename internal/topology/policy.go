package topology

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Policy is a policy or an operator policy.
type Policy struct {
	Name       string      `json:"name"`
	Pattern    string      `json:"pattern"`
	ApplyTo    string      `json:"apply-to"`
	Priority   json.Number `json:"priority"`
	Definition Definition  `json:"definition"`
	// Contested means that files declare another policy of this name, so that only one of the two will exist.
	Contested bool `json:"-"`
}

// Policies are those of one vhost.
type Policies struct {
	User, Operator []Policy
	// Unavailable means that they could not be listed, so any policy may apply.
	Unavailable bool
}

// Incomprehensible reports whether matching may fail to tell which policy applies.
func (p Policies) Incomprehensible() bool {
	return p.Unavailable || slices.ContainsFunc(slices.Concat(p.User, p.Operator), func(policy Policy) bool {
		_, err := regexp.Compile(policy.Pattern)
		return err != nil
	})
}

// matcher picks policies as the broker does.
type matcher struct {
	version        Version
	user, operator policyIndex
	unavailable    bool
}

// exchangeKind stands in for a queue type when a policy is matched against an exchange.
const exchangeKind QueueType = "exchange"

func newMatcher(policies Policies, version Version) matcher {
	return matcher{version, indexPolicies(policies.User), indexPolicies(policies.Operator), policies.Unavailable}
}

func (p Policy) covers(kind QueueType) bool {
	switch p.ApplyTo {
	case "", "all":
		return true
	case "exchanges":
		return kind == exchangeKind
	case "queues":
		return kind != exchangeKind
	case "classic_queues":
		return kind == Classic
	case "quorum_queues":
		return kind == Quorum
	}
	return p.ApplyTo == "streams" && kind == Stream
}

// unsupportedKey returns a key that makes the broker skip the whole policy for this type of queue.
func (m matcher) unsupportedKey(p Policy, kind QueueType) string {
	for _, key := range p.Definition.keys {
		var forStreams, forQuorum, forClassic, notForStreams bool
		switch key {
		case "max-age", "stream-max-segment-size-bytes", "initial-cluster-size":
			forStreams = true
		case "delivery-limit", "dead-letter-strategy", "max-in-memory-length", "max-in-memory-bytes", "target-group-size":
			forQuorum = true
		case "max-priority", "queue-mode", "queue-master-locator":
			forClassic = true
		case "expires", "message-ttl", "dead-letter-exchange", "dead-letter-routing-key", "max-length", "overflow":
			notForStreams = true
		case "queue-leader-locator":
			if kind == Classic && m.version.Major == 3 {
				return key
			}
		default:
			forClassic = strings.HasPrefix(key, "ha-")
		}
		if kind == Classic && (forStreams || forQuorum) ||
			kind == Quorum && (forStreams || forClassic) ||
			kind == Stream && (forQuorum || forClassic || notForStreams) {
			return key
		}
	}
	return ""
}

// winner returns the policy that applies, if any, and the reason why that may be wrong.
func (m matcher) winner(policies policyIndex, name string, kind QueueType) (won rankedPolicy, doubt string) {
	candidates, ok := policies.candidates(name)
	if !ok {
		return won, fmt.Sprintf("more than %d policies may match one name, and so many are not tried", maxCandidates)
	}
	var unreadable []*rankedPolicy
	for _, p := range candidates {
		if won.pattern != nil && p.rank < won.rank {
			break
		}
		switch {
		case !p.covers(kind) || m.unsupportedKey(p.Policy, kind) != "":
		case p.pattern == nil:
			unreadable = append(unreadable, p)
		case !p.pattern.MatchString(name):
		case won.pattern == nil:
			won = *p
		case p.effect(kind) != won.effect(kind):
			doubt = fmt.Sprintf("policies %q and %q match with the same priority, and the broker picks either", won.Name, p.Name)
		}
	}
	for _, p := range unreadable {
		if p.effect(kind) != won.effect(kind) {
			doubt = fmt.Sprintf("the pattern of policy %q is not RE2, so whether it applies is unknown", p.Name)
		}
	}
	return won, doubt
}

// effect is the part of a policy that matters for this kind of object.
func (p Policy) effect(kind QueueType) Settings {
	s := p.Definition.Settings
	if kind == exchangeKind {
		return Settings{AlternateExchange: s.AlternateExchange}
	}
	s.AlternateExchange = Settings{}.AlternateExchange
	return s
}

// match works out the effective policy from the patterns alone.
func (m matcher) match(name string, kind QueueType) (Settings, string) {
	user, doubt := m.winner(m.user, name, kind)
	return m.withOperator(user.Policy, doubt, name, kind)
}

func (m matcher) withOperator(user Policy, doubt, name string, kind QueueType) (Settings, string) {
	operator, operatorDoubt := m.winner(m.operator, name, kind)
	doubt = cmp.Or(doubt, operatorDoubt)
	if m.unavailable {
		doubt = "the policies could not be listed"
	}
	settings := operator.effect(kind).over(user.effect(kind))
	settings.Incomplete = settings.Incomplete || doubt != ""
	return settings, doubt
}

// policyOf prefers the broker's own word on a queue's policy to matching.
func (m matcher) policyOf(spec QueueSpec) (Settings, string) {
	if spec.EffectivePolicy.present() {
		return Policy{Definition: Definition{Settings: spec.EffectivePolicy.Settings()}}.effect(spec.queueType()), ""
	}
	if p := m.user.byName[spec.Policy.V]; spec.Policy.Known && p != nil {
		return m.withOperator(p.Policy, "", spec.Name, spec.queueType())
	}
	return m.match(spec.Name, spec.queueType())
}

// settingsUnder returns a queue's effective settings under a policy.
func (s QueueSpec) settingsUnder(policy Settings) Settings {
	settings := s.Arguments.Settings().over(policy)
	if s.queueType() == Quorum {
		// The one place where a policy beats an argument.
		settings.Overflow = cmp.Or(policy.Overflow, settings.Overflow)
		if settings.Overflow == "reject-publish-dlx" {
			settings.Overflow = "drop-head" // the broker logs that it is invalid here, and uses the default
		}
	}
	return settings
}

// isCatchAll reports whether the policy of a queue is one for all queues, or one that cannot be identified.
func (m matcher) isCatchAll(name string, kind QueueType) bool {
	won, doubt := m.winner(m.user, name, kind)
	return won.pattern == nil || won.catchAll || doubt != ""
}

// missedPolicy finds a policy that matches a queue and would give it a dead-letter exchange. It returns
// the key that disqualifies it or, failing that, the policy that outranks it.
func (m matcher) missedPolicy(name string, kind QueueType) (policy, unsupportedKey, outrankedBy string) {
	won, _ := m.winner(m.user, name, kind)
	candidates, _ := m.user.candidates(name)
	for _, p := range candidates {
		if !p.Definition.DeadLetterExchange.Known || p.pattern == nil || !p.covers(kind) || !p.pattern.MatchString(name) {
			continue
		}
		if won.pattern != nil && won.rank > p.rank {
			return p.Name, "", won.Name
		}
		return p.Name, m.unsupportedKey(p.Policy, kind), ""
	}
	return "", "", ""
}

// settingExpiry names the policy that gives a queue its expires, or is "".
func (m matcher) settingExpiry(s QueueSpec) string {
	for _, policies := range []policyIndex{m.operator, m.user} {
		if won, _ := m.winner(policies, s.Name, s.queueType()); won.Definition.Expires.Known {
			return won.Name
		}
	}
	return s.Policy.V
}

// tied returns the policies of the highest priority among those that are known to match.
func (m matcher) tied(name string, kind QueueType) (tied []*rankedPolicy) {
	candidates, _ := m.user.candidates(name)
	for _, p := range candidates {
		if len(tied) > 0 && p.rank < tied[0].rank {
			break
		}
		if p.pattern != nil && p.covers(kind) && m.unsupportedKey(p.Policy, kind) == "" && p.pattern.MatchString(name) {
			tied = append(tied, p)
		}
	}
	return tied
}
