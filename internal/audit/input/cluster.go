package input

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Cluster is what the resources declare on one broker.
type Cluster struct {
	// Name is empty where there is only one.
	Name   string
	VHosts []VHost
}

// VHost is all that is declared of one.
type VHost struct {
	topology.Spec
	// Origins has each queue's place.
	Origins map[string]Origin
	// MayBeTransient has the operator's queues that do not say whether they are durable.
	MayBeTransient []string
}

// clusterRef is how a resource names its broker.
type clusterRef struct{ name, namespace string }

func (c *clusterRef) decode(value *yaml.Node) error {
	var ref struct {
		Name, Namespace  string
		ConnectionSecret struct{ Name string } `yaml:"connectionSecret"`
	}
	if value.Decode(&ref) != nil {
		return errors.New("must be a mapping, such as {name: my-cluster}; if this is a template, " + renderFirst)
	}
	*c = clusterRef{ref.Name, cmp.Or(ref.Namespace, c.namespace)}
	if secret := ref.ConnectionSecret.Name; secret != "" {
		*c = clusterRef{name: "secret:" + secret} // namespaces that share a broker each have a copy of its secret
	}
	return nil
}

// clusters sorts the resources by broker and vhost. Definitions name no broker, so they go with the resources where those name one.
func (s *set) clusters() (clusters []Cluster) {
	byCluster, nameOf := map[string][]*resource{}, s.clusterNames()
	for i := range s.resources {
		name := nameOf[s.resources[i].cluster]
		byCluster[name] = append(byCluster[name], &s.resources[i])
	}
	if len(s.definitions) > 0 {
		byCluster[""] = slices.Clip(byCluster[""])
	}
	for _, name := range slices.Sorted(maps.Keys(byCluster)) {
		cluster, vhosts := Cluster{}, map[string]*VHost{}
		if len(byCluster) > 1 {
			cluster.Name = cmp.Or(name, "(not named)")
		}
		for i := 0; name == "" && i < len(s.definitions); i++ {
			s.definitions[i].addTo(vhostIn(vhosts, s.definitions[i].VHost))
		}
		s.addResources(vhosts, byCluster[name])
		for _, name := range slices.Sorted(maps.Keys(vhosts)) {
			v := vhosts[name]
			v.Partial, v.Policies.Unavailable = s.partial || len(byCluster) > 1 && len(s.definitions) > 0, s.unsure
			s.checkTypes(v)
			cluster.VHosts = append(cluster.VHosts, *v)
		}
		clusters = append(clusters, cluster)
	}
	return clusters
}

func vhostIn(vhosts map[string]*VHost, name string) *VHost {
	if vhosts[name] == nil {
		vhosts[name] = &VHost{Spec: topology.Spec{VHost: name}, Origins: map[string]Origin{}}
	}
	return vhosts[name]
}

func (d definitions) addTo(v *VHost) {
	if len(v.Origins)+len(v.Exchanges)+len(v.Bindings)+len(v.Policies.User)+len(v.Policies.Operator) == 0 {
		v.Spec, v.Origins = d.Spec, d.origins // a copy would double the peak
		return
	}
	v.Version, v.LavinMQ = cmp.Or(v.Version, d.Version), v.LavinMQ || d.LavinMQ
	v.Queues, v.Exchanges, v.Bindings = append(v.Queues, d.Queues...), append(v.Exchanges, d.Exchanges...), append(v.Bindings, d.Bindings...)
	v.Policies.User, v.Policies.Operator = append(v.Policies.User, d.Policies.User...), append(v.Policies.Operator, d.Policies.Operator...)
	v.Shovelled = append(v.Shovelled, d.Shovelled...)
	for name, at := range d.origins {
		if first, twice := v.Origins[name]; twice {
			at = first
		}
		v.Origins[name] = at
	}
}

// checkTypes finds the exchanges that no broker would declare. The types of plugins begin with "x-".
func (s *set) checkTypes(v *VHost) {
	for _, x := range v.Exchanges {
		if !strings.HasPrefix(x.Type, "x-") && !slices.Contains([]string{"direct", "fanout", "topic", "headers"}, x.Type) && !v.LavinMQ {
			s.faults = append(s.faults, fmt.Sprintf("vhost %s: the broker refuses the exchange %q, since its type is %q; write direct, fanout, topic or headers, in lower case, or a plugin's type", v.VHost, x.Name, x.Type))
		}
	}
}

// clusterNames tells brokers apart by namespace only where one name comes with several. A namespace, and
// sometimes the whole reference, is often left for kubectl or Kustomize to fill in.
func (s *set) clusterNames() map[clusterRef]string {
	names, namespaces := map[clusterRef]string{}, map[string]int{}
	for _, r := range s.resources {
		if _, seen := names[r.cluster]; !seen && r.cluster.name != "" {
			names[r.cluster] = r.cluster.name
			if r.cluster.namespace != "" {
				namespaces[r.cluster.name]++
			}
		}
	}
	for ref := range names {
		if namespaces[ref.name] > 1 && ref.namespace != "" {
			names[ref] = ref.namespace + "/" + ref.name
		}
	}
	if all := slices.Compact(slices.Sorted(maps.Values(names))); len(all) == 1 {
		return nil
	}
	return names
}

func (s *set) addResources(vhosts map[string]*VHost, resources []*resource) {
	resources, queueTypes := s.withoutRepeats(resources), map[string]string{}
	for _, r := range resources {
		if r.kind == "Vhost" {
			queueTypes[r.name] = r.typeName
		}
	}
	for _, r := range resources {
		if _, declared := queueTypes[r.vhost]; vhosts[r.vhost] == nil && !declared && len(queueTypes) > 0 && r.vhost != "/" {
			s.note(r.Origin, "no Vhost is named %q, so its queues are taken to be classic by default", r.vhost)
		}
		if err := r.addTo(vhostIn(vhosts, r.vhost), queueTypes[r.vhost]); err != nil {
			s.fault(fmt.Errorf("%s: %w", r.Origin, err), r.kind)
		}
	}
}

// withoutRepeats keeps both ways in which a policy is declared, as a tie: each overwrites the other in turn.
// Of anything else, it cannot be told which came first.
func (s *set) withoutRepeats(resources []*resource) (distinct []*resource) {
	type identity struct{ kind, vhost, name string }
	seen := make(map[identity]*resource, len(resources))
	for _, r := range resources {
		id := identity{r.kind, r.vhost, r.name}
		first := seen[id]
		if first == nil || r.name == "" {
			seen[id], distinct = r, append(distinct, r)
			continue
		} else if first.spec == r.spec {
			continue
		}
		twice := fmt.Sprintf("%s: the %s %q is declared differently in %s; remove one, or check each environment by itself", r.Origin, r.kind, r.name, first.Origin)
		switch r.kind {
		case "Policy", "OperatorPolicy":
			first.contested, r.contested, r.priority = true, true, first.priority
			s.notes, distinct = append(s.notes, twice), append(distinct, r)
			continue
		case "Queue":
			first.table = notKnown
		case "Exchange":
			first.typeName = "x-unknown"
		}
		s.faults = append(s.faults, twice)
	}
	return distinct
}

func (r *resource) addTo(vhost *VHost, defaultQueueType string) (err error) {
	table := []byte(r.table)
	switch r.kind {
	case "Queue":
		q := topology.QueueSpec{Name: r.name, Durable: r.durable, AutoDelete: r.autoDelete}
		err = q.Arguments.UnmarshalJSON(table)
		q.Type = optional.Of(cmp.Or(r.typeName, q.Arguments.QueueType(), defaultQueueType, string(topology.Classic)))
		if vhost.Queues, vhost.Origins[r.name] = append(vhost.Queues, q), r.Origin; !r.durable.Known {
			vhost.MayBeTransient = append(vhost.MayBeTransient, r.name)
		}
	case "Shovel":
		vhost.Shovelled = append(vhost.Shovelled, r.destination)
	case "Exchange":
		x := topology.ExchangeSpec{Name: r.name, Type: r.typeName, Durable: r.durable}
		err = x.Arguments.UnmarshalJSON(table)
		vhost.Exchanges = append(vhost.Exchanges, x)
	case "Binding":
		b := topology.Binding{Source: r.source, Destination: r.destination, DestinationType: r.destinationType, RoutingKey: r.routingKey}
		err = b.Arguments.UnmarshalJSON(table)
		vhost.Bindings = append(vhost.Bindings, b)
	case "Policy", "OperatorPolicy":
		p := topology.Policy{Name: r.name, Pattern: r.pattern, ApplyTo: r.applyTo, Contested: r.contested, Priority: json.Number(strconv.FormatInt(r.priority, 10))}
		err = p.Definition.UnmarshalJSON(table)
		if r.kind == "Policy" {
			vhost.Policies.User = append(vhost.Policies.User, p)
		} else {
			vhost.Policies.Operator = append(vhost.Policies.Operator, p)
		}
	}
	return err
}
