package topology

import (
	"strconv"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// QuorumPrefetch is how many messages every read of a quorum queue takes. It is no setting, because a
// smaller read after a larger one reorders the queue, also across restarts.
const QuorumPrefetch = 1000

// Consent is what the user allows.
type Consent struct {
	Enabled, WithConsumers, UnlimitedQuorum bool
	// ByRule means that a rule of the queue's own allows reading it, which settles some doubts.
	ByRule bool
	// MaxMessages and MaxBytes bound one sample.
	MaxMessages, MaxBytes int64
}

// TooDeep reports whether a queue that holds this much is more than one sample covers.
func (c Consent) TooDeep(kind QueueType, messages, bytes int64) bool {
	return messages > c.MaxMessages || bytes > c.MaxBytes || kind == Quorum && messages > QuorumPrefetch
}

// Facts are fetched just before a read.
type Facts struct {
	Version Version
	// Current comes from a request without statistics, which is never stale.
	Current QueueSpec
	// Statistics lag by some seconds. Policies are current. NeedsFullFacts says when they are required.
	Statistics Statistics
	Policies   Policies
}

// Statistics is the management API's full reply for one queue.
type Statistics struct {
	QueueSpec
	Messages     optional.Value[int64] `json:"messages"`
	Bytes        optional.Value[int64] `json:"message_bytes"`
	Returned     optional.Value[int64] `json:"messages_ready_returned"`
	HighPriority optional.Value[int64] `json:"messages_ready_high"`
	Normal       optional.Value[int64] `json:"messages_ready_normal"`
	// These two come with RabbitMQ 4.3.
	ByPriority   Priorities             `json:"messages_by_priority"`
	DelayedRetry optional.Value[string] `json:"delayed_retry"`
}

// HeadBytes estimates the size of what one read of a quorum queue takes.
func (s Statistics) HeadBytes() int64 {
	return s.Bytes.V / max(s.Messages.V, 1) * min(s.Messages.V, QuorumPrefetch)
}

// Blank reports whether a quorum queue's sizes and priorities are from a time when it was empty. The broker
// collects them apart from the depth.
func (f Facts) Blank() bool {
	s := f.Statistics
	weighed := s.Bytes.V+s.HighPriority.V+s.Normal.V+s.Returned.V > 0 || s.ByPriority.listed
	return s.Messages.V == 0 || f.Version.Major >= 4 && !weighed
}

// Priorities says whether a quorum queue on RabbitMQ 4.3 holds messages that leave it out of turn.
type Priorities struct{ OutOfTurn, listed bool }

// defaultPriority is that of a message that has none, in a quorum queue.
const defaultPriority = 4

// UnmarshalJSON reads a number of messages for each priority, and takes any other shape for none.
func (p *Priorities) UnmarshalJSON(data []byte) error {
	var counts Table
	err := counts.UnmarshalJSON(data)
	p.listed = len(counts) > 0
	delete(counts, strconv.Itoa(defaultPriority))
	p.OutOfTurn = len(counts) > 0
	return err
}

// OutOfTurn reports whether a quorum queue ranks a message of this priority above or below one with none.
func (v Version) OutOfTurn(priority uint8) bool {
	if v.from43() {
		return priority != 0 && priority != defaultPriority
	}
	return v.Major == 4 && priority > defaultPriority
}

func (v Version) from43() bool { return v.Major > 4 || v.Major == 4 && v.Minor >= 3 }

// NeedsFullFacts reports whether the reply without statistics is too little to judge by.
func (s QueueSpec) NeedsFullFacts() bool {
	return s.queueType() != Classic || s.OmitsPolicy()
}

// Method is a way to read a queue that leaves it as it was.
type Method int

// The methods.
const (
	Never Method = iota
	ByGet
	ByConsume
)

// Permit allows one read of one queue. Only Judge makes one, and the zero Permit allows nothing.
type Permit struct {
	queue         *Queue
	method        Method
	withConsumers bool
}

// Queue is the queue to read.
func (p Permit) Queue() *Queue { return p.queue }

// Method is how to read it.
func (p Permit) Method() Method { return p.method }

// WithConsumers reports whether the read may go ahead although the queue turns out to have consumers.
func (p Permit) WithConsumers() bool { return p.withConsumers }

// Screen returns the Status that rules out reading a queue on what is already known, or nil. It saves
// asking for facts in vain, and allows nothing.
func Screen(q *Queue, version Version, consent Consent, consumers optional.Value[int64]) error {
	switch {
	case q.Role != DeadLetter:
		return explain.Status(status.NotDeadLetter)
	case q.Type == LavinMQ:
		return explain.OnLavinMQ
	case !consent.Enabled:
		return explain.Status(status.Disabled)
	case q.Type != Classic && q.Type != Quorum:
		return explain.UnknownType(string(q.Type))
	case q.exclusive:
		return explain.Status(status.Exclusive)
	case q.Type == Quorum && q.hasDeliveryLimit(version):
		return explain.Status(status.DeliveryLimit)
	case q.Type == Quorum && (version == Version{} || q.Incomplete || q.reportedLimit.odd):
		return explain.Status(status.UnknownLimit)
	case q.Incomplete || !q.arguments.wellFormed:
		return explain.Status(status.UnknownSettings)
	case q.arguments.singleActiveConsumer:
		return explain.Status(status.SingleActiveConsumer)
	case q.arguments.expires:
		return explain.Status(status.Expires)
	case q.Expires.Known && !consent.ByRule:
		return explain.ExpiresByPolicy(q.expiresBy)
	case q.symfony && !consent.ByRule:
		return explain.Status(status.Symfony)
	case q.leadsBack && !consent.ByRule:
		return explain.Status(status.LeadsBack)
	case q.Type == Quorum && q.DelayedRetry:
		return explain.DelayedRetry
	case q.Type == Quorum && !consent.UnlimitedQuorum:
		return explain.Status(status.Quorum)
	case consumers.V > 0 && !consent.WithConsumers:
		return explain.Status(status.HasConsumers)
	}
	return nil
}

// ScreenStream returns the Status that rules out following a stream, or nil. Following leaves no trace, so it needs no Permit.
func ScreenStream(version Version, consent Consent) error {
	switch {
	case !consent.Enabled:
		return explain.Status(status.Disabled)
	case !version.canFollowStreams():
		return explain.Status(status.OldBroker)
	}
	return nil
}

func (q *Queue) hasDeliveryLimit(version Version) bool {
	reported := q.reportedLimit
	switch {
	case reported.number.Known && reported.number.V >= 0:
		return true
	case version.Major >= 4 && q.DeliveryLimit.Known:
		return q.DeliveryLimit.V >= 0
	case version.Major >= 4:
		return !q.Incomplete && !reported.unlimited && !reported.number.Known
	}
	// On 3.x, -1 does not mean unlimited: it drops a message at its first return.
	return q.DeliveryLimit.Known
}

// Judge decides whether a queue may be read now. Every account of the queue must allow it, and a
// missing fact means no. The error is a Status.
func Judge(q *Queue, facts Facts, consent Consent, consumers optional.Value[int64]) (Permit, error) {
	if err := Screen(q, facts.Version, consent, consumers); err != nil {
		return Permit{}, err
	}
	current := facts.Current
	if current.Name != q.Name || !current.Type.Known {
		return Permit{}, explain.Status(status.UnknownSettings)
	}
	if Unavailable(current.State.V) {
		return Permit{}, explain.Status(status.Unavailable)
	}

	policies := facts.policyAccounts()
	if len(policies) == 0 {
		policies = []Settings{{Incomplete: true}}
	}
	for _, policy := range policies {
		now := newQueue(q.VHost, current, new(current.settingsUnder(policy)), "")
		now.Role = q.Role
		if err := Screen(now, facts.Version, consent, consumers); err != nil {
			return Permit{}, err
		}
		if now.Type != q.Type || now.TTL != q.TTL || now.DeadLetterExchange != q.DeadLetterExchange || now.DeadLetterKey != q.DeadLetterKey {
			return Permit{}, explain.Status(status.Changed)
		}
	}

	if q.Type == Classic {
		return Permit{q, ByGet, consent.WithConsumers}, nil
	}
	if err := facts.quorumHazard(consent); err != nil {
		return Permit{}, err
	}
	return Permit{q, ByConsume, consent.WithConsumers}, nil
}

// policyAccounts returns each available account of the queue's effective policy.
func (f Facts) policyAccounts() (accounts []Settings) {
	if f.Current.EffectivePolicy.present() {
		return []Settings{f.Current.EffectivePolicy.Settings()}
	}
	// The statistics do not yet show a policy of a moment ago, but the list of policies does. Where the
	// list leaves doubt, they settle it for a classic queue, which a stale answer cannot empty.
	matched, _ := newMatcher(f.Policies, f.Version).match(f.Current.Name, f.Current.queueType())
	if !matched.Incomplete || f.Current.queueType() != Classic {
		accounts = append(accounts, matched)
	}
	if f.Statistics.EffectivePolicy.present() {
		accounts = append(accounts, f.Statistics.EffectivePolicy.Settings())
	}
	return accounts
}

func (f Facts) quorumHazard(consent Consent) error {
	stats := f.Statistics
	proven := stats.DeliveryLimit.unlimited
	if f.Version.Major == 3 {
		proven = stats.EffectivePolicy.present() && stats.DeliveryLimit == ReportedLimit{}
	}
	switch {
	case !proven || !stats.Messages.Known || !stats.Bytes.Known:
		return explain.Status(status.UnknownLimit)
	case f.Version.from43() && stats.DelayedRetry != optional.Of("disabled"):
		return explain.DelayedRetry
	case stats.HighPriority.V > 0 || stats.ByPriority.OutOfTurn:
		return explain.HoldsPriorities
	case stats.Returned.V > QuorumPrefetch:
		return explain.ManyReturned
	case stats.HeadBytes() > consent.MaxBytes:
		return explain.Status(status.TooLarge)
	}
	return nil
}
