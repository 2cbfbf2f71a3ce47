package topology

import (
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
	open bool

	all    []destination
	always []destination // matched by every message
	byKey  map[string][]destination
	topics topicNode
}

// destination is one of a queue and an exchange, or neither for a queue too new to be listed.
type destination struct {
	queue    *Queue
	exchange *exchange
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
		settings := s.Arguments.over(policy)
		x := &exchange{
			name: s.Name, declaredType: s.Type, routesAs: s.Type,
			alternate: settings.AlternateExchange, open: settings.Incomplete,
			byKey: map[string][]destination{},
		}
		if s.Type == DelayedExchange {
			x.routesAs = s.Arguments.delayedType
			v.DelayedExchanges = append(v.DelayedExchanges, s)
		}
		v.exchanges[s.Name] = x
	}
}

func (v *VHost) addBindings(bindings []Binding, live bool) {
	for _, b := range bindings {
		source := v.exchanges[b.Source]
		ours := strings.HasPrefix(b.Destination, TapPrefix) && (!b.ToQueue() || v.queues[b.Destination] == nil)
		if source == nil || ours {
			continue
		}
		var to destination
		if b.ToQueue() {
			to.queue = v.queues[b.Destination]
		} else {
			to.exchange = v.exchanges[b.Destination]
		}
		// A live broker has no dangling bindings: the destination appeared between two requests.
		if to == (destination{}) && !live {
			continue
		}
		source.bind(b, to)
		if q := to.queue; q != nil {
			literal := source.routesAs == "direct" || source.routesAs == "topic" && !strings.ContainsAny(b.RoutingKey, "*#")
			if literal {
				q.keys = append(q.keys, b.RoutingKey)
			}
			q.anyKey = q.anyKey || !literal
		}
	}
}

func (x *exchange) bind(b Binding, to destination) {
	always := false
	switch x.routesAs {
	case "fanout":
		always = true
	case "direct":
		x.byKey[b.RoutingKey] = append(x.byKey[b.RoutingKey], to)
	case "topic":
		x.topics.add(topicWords(b.RoutingKey), to)
		always = b.RoutingKey == "#"
	case "headers":
		needsAll, conditions := headerConditions(b.Arguments)
		if conditions == 0 && !needsAll {
			return
		}
		always = conditions == 0
	}
	x.all = append(x.all, to)
	if always {
		x.always = append(x.always, to)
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
func (x *exchange) match(key optional.Value[string]) (certain, possible []destination) {
	switch {
	case key.Known && x.routesAs == "direct":
		return x.byKey[key.V], nil
	case key.Known && x.routesAs == "topic":
		return x.topics.match(topicWords(key.V)), nil
	}
	return x.always, x.all
}

// standardType reports whether a binding on such an exchange has no effect on the other bindings.
func standardType(exchangeType string) bool {
	return exchangeType == "direct" || exchangeType == "fanout" || exchangeType == "topic" || exchangeType == "headers"
}
