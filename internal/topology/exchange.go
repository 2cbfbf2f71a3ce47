package topology

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// exchange indexes its bindings so that routing a key does not scan them all.
type exchange struct {
	name         string
	declaredType string
	routesAs     string
	alternate    optional.Value[string]
	// open means that a message may leave by a way that is not known.
	open                  bool
	autoDelete, transient bool

	all    *group
	always *group // matched by every message
	byKey  map[string]*group
	topics topicNode
}

// group holds the destinations of bindings that match the same messages.
type group struct {
	id        uint64
	queues    []*Queue
	exchanges []*exchange
	// unlisted means that one destination is too new to be listed.
	unlisted bool
}

// destination is one of a queue and an exchange, or neither for one too new to be listed.
type destination struct {
	queue    *Queue
	exchange *exchange
}

// extend adds a destination to a group, which it creates if that is nil.
func (v *VHost) extend(g *group, to destination) *group {
	if g == nil {
		v.groups++
		g = &group{id: v.groups}
	}
	switch {
	case to.queue != nil:
		g.queues = append(g.queues, to.queue)
	case to.exchange != nil:
		g.exchanges = append(g.exchanges, to.exchange)
	default:
		g.unlisted = true
	}
	return g
}

func (v *VHost) addExchanges(spec Spec, policies matcher) {
	// Every vhost has these, but a definitions file leaves them out.
	builtIn := []ExchangeSpec{
		{Name: "amq.direct", Type: "direct"}, {Name: "amq.fanout", Type: "fanout"}, {Name: "amq.topic", Type: "topic"},
		{Name: "amq.headers", Type: "headers"}, {Name: "amq.match", Type: "headers"}, {Name: "amq.rabbitmq.trace", Type: "topic"},
	}
	v.exchanges = map[string]*exchange{}
	for _, s := range append(builtIn, spec.Exchanges...) {
		if s.Name == "" || strings.HasPrefix(s.Name, TapPrefix) {
			continue
		}
		policy, _ := policies.match(s.Name, exchangeKind)
		settings := s.Arguments.Settings().over(policy)
		x := &exchange{
			name: s.Name, declaredType: s.Type, routesAs: s.Type, autoDelete: s.AutoDelete.V, transient: s.Durable == optional.Of(false),
			alternate: settings.AlternateExchange, open: settings.Incomplete,
			byKey: map[string]*group{},
		}
		if s.Type == DelayedExchange {
			// Under Khepri, the default from RabbitMQ 4.2, the plugin finds no binding for a topic.
			if x.routesAs = s.Arguments.delayedType; x.routesAs == "topic" && v.Version.Major != 3 {
				x.routesAs, v.delayedTopics = "", append(v.delayedTopics, s.Name)
			}
			if x.alternate.Known {
				v.delayedTwice = append(v.delayedTwice, s.Name)
			}
			v.DelayedExchanges = append(v.DelayedExchanges, s)
		}
		v.exchanges[s.Name] = x
	}
}

// ladderPattern is how NServiceBus and Celery bind their delay levels. They write each key themselves, with a bit for every level.
var ladderPattern = regexp.MustCompile(`^(\*\.)*1\.#$`)

func (v *VHost) addBindings(bindings []Binding, live bool) {
	for _, b := range bindings {
		var to destination
		if b.ToQueue() {
			to.queue = v.queues[b.Destination]
		} else {
			to.exchange = v.exchanges[b.Destination]
		}
		unlisted := to == destination{}
		if b.Source == "" || strings.HasPrefix(b.Source, TapPrefix) || unlisted && strings.HasPrefix(b.Destination, TapPrefix) {
			continue
		}
		source := v.exchanges[b.Source]
		if q := to.queue; q != nil {
			q.bindings = append(q.bindings, b)
			switch {
			case source == nil || source.routesAs != "direct" && source.routesAs != "topic":
				q.anyKey = true
			case source.routesAs == "topic" && ladderPattern.MatchString(b.RoutingKey):
				q.anyKey = true
			case source.routesAs == "topic" && hasWildcard(b.RoutingKey):
				q.patterns = append(q.patterns, b.RoutingKey)
			default:
				q.keys = append(q.keys, b.RoutingKey)
			}
		}
		// A live broker has no dangling bindings: the destination appeared between two requests.
		if source != nil && (live || !unlisted) {
			v.bind(source, b, to)
		}
	}
}

// findDangling leaves a live broker alone, where an end that is not listed is merely new.
func (v *VHost) findDangling(spec Spec) {
	if spec.HasConsumers == nil {
		v.dangling = slices.DeleteFunc(slices.Clone(spec.Bindings), func(b Binding) bool { return v.missingEnd(b) == "" })
	}
}

func (v *VHost) missingEnd(b Binding) string {
	has := func(name string, queue bool) bool {
		_, isPart := v.Parts[name]
		return isPart || queue && v.Has(name) || !queue && (name == "" || strings.HasPrefix(name, "amq.") || v.exchanges[name] != nil)
	}
	switch {
	case !has(b.Source, false):
		return b.Source
	case !has(b.Destination, b.ToQueue()):
		return b.Destination
	}
	return ""
}

func (v *VHost) bind(x *exchange, b Binding, to destination) {
	always := false
	switch x.routesAs {
	case "fanout":
		always = true
	case "direct":
		x.byKey[b.RoutingKey] = v.extend(x.byKey[b.RoutingKey], to)
	case "topic":
		node := x.topics.at(topicWords(b.RoutingKey))
		node.bound = v.extend(node.bound, to)
		always = b.RoutingKey == "#"
	case "headers":
		needsAll, conditions := headerConditions(b.Arguments)
		if conditions == 0 && !needsAll {
			return
		}
		always = conditions == 0
	}
	x.all = v.extend(x.all, to)
	if always {
		x.always = v.extend(x.always, to)
	}
}

// headerConditions counts the headers that a binding looks at.
func headerConditions(arguments Table) (needsAll bool, conditions int) {
	mode, _ := arguments["x-match"].(string)
	for key := range arguments {
		if key != "x-match" && (!strings.HasPrefix(key, "x-") || strings.HasSuffix(mode, "-with-x")) {
			conditions++
		}
	}
	return !strings.HasPrefix(mode, "any"), conditions
}

// match returns where every message with this key goes, and where some may go.
func (x *exchange) match(key optional.Value[string]) (certain []*group, possible *group) {
	sure := x.always
	switch {
	case key.Known && x.routesAs == "topic":
		return x.topics.match(topicWords(key.V)), nil
	case key.Known && x.routesAs == "direct":
		sure = x.byKey[key.V]
	case x.routesAs != "fanout":
		possible = x.all
	}
	if sure != nil {
		certain = []*group{sure}
	}
	return certain, possible
}

// standardType reports whether a binding on such an exchange has no effect on the other bindings.
func standardType(exchangeType string) bool {
	return exchangeType == "direct" || exchangeType == "fanout" || exchangeType == "topic" || exchangeType == "headers"
}
