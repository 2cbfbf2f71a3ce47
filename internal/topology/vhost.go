package topology

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// VHost is the analysed topology of one vhost. It does not change once built.
type VHost struct {
	Name    string
	Version Version
	// Queues is sorted by name and leaves out the exporter's own.
	Queues []*Queue
	// OwnQueues and OwnExchanges are those of the exporter's taps, by name.
	OwnQueues    map[string]QueueSpec
	OwnExchanges map[string]ExchangeSpec
	// NodesSeen is the most running nodes that any one queue has replicas on.
	NodesSeen int
	// DelayedExchanges are those of the delayed-message plugin.
	DelayedExchanges []ExchangeSpec

	queues    map[string]*Queue
	exchanges map[string]*exchange
	policies  matcher
	flows     []*flow
	// retrying are the work queues that dead-letter into a delay queue.
	retrying []*Queue
	// returnsAnywhere means that a delay queue hands messages to queues that cannot be named.
	returnsAnywhere  bool
	symfony, lavinMQ bool
	problems         []Problem
	notes            []string
}

// Queue is a queue with its effective settings, its role and its dead-letter route.
type Queue struct {
	VHost, Name string
	Type        QueueType
	// Settings are shared among the queues that have the same.
	*Settings
	Role       Role
	RoleReason string
	// Doubt says why the settings are incomplete.
	Doubt string
	// Route is nil where the queue has no dead-letter exchange, or where that is in doubt.
	Route *Route
	// KeyRoutes are set where the route depends on the key with which each message entered the queue.
	KeyRoutes []KeyRoute
	// WasDown means that the queue was unavailable when it was listed.
	WasDown bool

	// index is its place in the vhost's Queues.
	index                             int
	arguments                         declared
	exclusive, autoDelete, notDurable bool
	reportedLimit                     ReportedLimit
	naming                            naming

	policies          policyMatch
	hasOperatorPolicy bool
	// catchAll means that the dead-letter exchange comes from a policy for all queues.
	catchAll bool
	// expiresBy names the policy that makes it expire, where that is known.
	expiresBy string

	bindings []Binding
	entryKeys
	// inflows bring it dead letters. unlikelyInflows would, with a routing key that their sources are not known to get.
	inflows, unlikelyInflows []*flow

	// symfony means that Symfony Messenger may be what fills the queue.
	symfony bool
	// leadsBack means a dead-letter queue whose own route leads to a work queue, as that of a delay queue would.
	leadsBack bool
	// parkingLot means a dead-letter queue that only the application fills, and that leads nowhere.
	parkingLot bool

	// The next analysis inherits these two.
	// everFed means that a route may lead to this dead-letter queue, or once did.
	everFed       bool
	consumersSeen consumersSeen
}

// Build analyses a vhost. configured returns the role that the user gave a queue, or "".
func Build(spec Spec, configured func(queue string) Role) *VHost {
	v := &VHost{Name: spec.VHost, Version: spec.Version, lavinMQ: spec.LavinMQ, policies: newMatcher(spec.Policies, spec.Version)}
	v.addQueues(spec.Queues)
	v.addTapParts(spec)
	v.addExchanges(spec.Exchanges)
	v.addBindings(spec)

	v.addEntryByName(spec)
	router := newRouter(v, spec)
	router.traceRoutes()

	v.recogniseSymfony()
	v.doubtWeakNames()
	v.assignRoles(configured, spec)
	v.markRepeats()
	if router.knowsAllRoutes() {
		v.markParkingLots(configured, spec.Before)
	}

	if v.lavinMQ {
		v.notes = []string{LavinMQNote}
		return v
	}
	v.problems = findProblems(router)
	v.addNotes(spec, router)
	return v
}

func (v *VHost) addQueues(specs []QueueSpec) {
	v.queues = make(map[string]*Queue, len(specs))
	shared := map[Settings]*Settings{}
	for _, s := range specs {
		if v.lavinMQ {
			s.Type = optional.Of(string(LavinMQ))
		}
		if s.isTapPart() || v.Has(s.Name) {
			continue
		}
		q := v.policies.applyPolicies(v.Name, s)
		q.Settings = cmp.Or(shared[*q.Settings], q.Settings)
		shared[*q.Settings] = q.Settings
		v.queues[q.Name] = q
		v.Queues = append(v.Queues, q)
	}
	slices.SortFunc(v.Queues, func(a, b *Queue) int { return cmp.Compare(a.Name, b.Name) })
	for i, q := range v.Queues {
		q.index = i
	}
}

func newQueue(vhost string, s QueueSpec, policy Settings) *Queue {
	return &Queue{
		VHost:         vhost,
		Name:          s.Name,
		Type:          s.Kind(),
		Settings:      new(s.settingsUnder(policy)),
		WasDown:       Unavailable(s.State.V),
		arguments:     s.Arguments.declared,
		exclusive:     s.Exclusive.V,
		autoDelete:    s.AutoDelete.V,
		notDurable:    s.Durable == optional.Of(false),
		reportedLimit: s.DeliveryLimit,
		naming:        readName(s.Name),
	}
}

// Plain describes a queue that belongs to no analysis, such as a tap's, as one with no settings.
func Plain(vhost, name string, kind QueueType) *Queue {
	return &Queue{VHost: vhost, Name: name, Type: kind, Settings: &Settings{}}
}

// Queue returns the queue of that name, or nil.
func (v *VHost) Queue(name string) *Queue { return v.queues[name] }

// Has reports whether there is a queue of that name.
func (v *VHost) Has(name string) bool { return v.queues[name] != nil }

// earlier returns what an earlier analysis, which may be nil, knew of a queue. That may be nothing.
func (v *VHost) earlier(q *Queue) *Queue {
	if v == nil || !v.Has(q.Name) {
		return &Queue{}
	}
	return v.Queue(q.Name)
}

// Ref names a queue or an exchange within its broker.
type Ref struct{ VHost, Name string }

// RefTo returns the Ref of a name in a vhost.
func RefTo(vhost, name string) Ref { return Ref{vhost, name} }

// Ref names the queue.
func (q *Queue) Ref() Ref { return Ref{q.VHost, q.Name} }

// Bindings are those that led to the queue when it was listed, but for the implicit one and the exporter's own.
func (q *Queue) Bindings() []Binding { return q.bindings }

// BeingReplayed reports whether a replay's way back into the queue was there when it was listed.
func (q *Queue) BeingReplayed() bool {
	return slices.ContainsFunc(q.bindings, func(b Binding) bool { return strings.HasPrefix(b.Source, death.ReplayPrefix) })
}

// AtLeastOnce reports whether the queue keeps a dead letter until a target has confirmed it.
func (q *Queue) AtLeastOnce() bool {
	return q.Type == Quorum && q.DeadLetterExchange.Known && q.Strategy == "at-least-once" && q.Overflow == "reject-publish"
}

// GoesWithConsumers reports whether the broker deletes the queue when its clients leave.
func (q *Queue) GoesWithConsumers() bool { return q.exclusive || q.autoDelete }

// ShortLived reports whether the broker deletes the queue by itself.
func (q *Queue) ShortLived() bool { return q.GoesWithConsumers() || q.Expires.Known }

// Prioritized reports whether a classic queue delivers by priority.
func (q *Queue) Prioritized() bool { return q.arguments.priorities }

// Names gives those of the queues.
func Names(queues []*Queue) (names []string) {
	for _, q := range queues {
		names = append(names, q.Name)
	}
	return names
}
