package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"gopkg.in/yaml.v3"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Cluster is what the resources declare on one broker.
type Cluster struct {
	// Name is empty where there is only one.
	Name   string
	VHosts []topology.Spec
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

// Clusters sorts the resources by broker and vhost. It fails where two declare one name in different ways.
func (s *Set) Clusters() (clusters []Cluster, err error) {
	byCluster, nameOf := map[string][]*resource{}, s.clusterNames()
	for i := range s.resources {
		name := nameOf[s.resources[i].cluster]
		byCluster[name] = append(byCluster[name], &s.resources[i])
	}
	for _, name := range slices.Sorted(maps.Keys(byCluster)) {
		cluster := Cluster{}
		if len(byCluster) > 1 {
			cluster.Name = cmp.Or(name, "(not named)")
		}
		if cluster.VHosts, err = s.vhostsOf(byCluster[name]); err != nil {
			return nil, err
		}
		clusters = append(clusters, cluster)
	}
	return clusters, nil
}

// clusterNames tells brokers apart by namespace only where one name comes with several. A namespace, and
// sometimes the whole reference, is often left for kubectl or Kustomize to fill in.
func (s *Set) clusterNames() map[clusterRef]string {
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

func (s *Set) vhostsOf(resources []*resource) ([]topology.Spec, error) {
	resources, err := withoutRepeats(resources)
	if err != nil {
		return nil, err
	}
	queueTypes := map[string]string{}
	for _, r := range resources {
		if r.kind == "Vhost" {
			queueTypes[r.name] = r.typeName
		}
	}
	vhosts := map[string]*topology.Spec{}
	for _, r := range resources {
		if vhosts[r.vhost] == nil {
			vhosts[r.vhost] = &topology.Spec{VHost: r.vhost}
			if _, declared := queueTypes[r.vhost]; !declared && len(queueTypes) > 0 && r.vhost != "/" {
				s.Notes = append(s.Notes, fmt.Sprintf("%s: line %d: no Vhost is named %q, so its queues are taken to be classic by default", r.file, r.line, r.vhost))
			}
		}
		if err := r.addTo(vhosts[r.vhost], queueTypes[r.vhost]); err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", r.file, r.line, err)
		}
	}
	var specs []topology.Spec
	for _, name := range slices.Sorted(maps.Keys(vhosts)) {
		specs = append(specs, *vhosts[name])
	}
	return specs, nil
}

func withoutRepeats(resources []*resource) (distinct []*resource, err error) {
	type identity struct{ kind, vhost, name string }
	seen := make(map[identity]*resource, len(resources))
	for _, r := range resources {
		id := identity{r.kind, r.vhost, r.name}
		switch first := seen[id]; {
		case first == nil || r.kind == "Binding":
			seen[id], distinct = r, append(distinct, r)
		case first.spec != r.spec:
			return nil, fmt.Errorf("%s: line %d: the %s %q is declared differently in %s, line %d; remove one, or check each environment by itself",
				r.file, r.line, r.kind, r.name, first.file, first.line)
		}
	}
	return distinct, nil
}

func (r *resource) addTo(vhost *topology.Spec, defaultQueueType string) (err error) {
	table := []byte(r.table)
	switch r.kind {
	case "Queue":
		q := topology.QueueSpec{Name: r.name, Durable: r.durable, AutoDelete: r.autoDelete}
		err = q.Arguments.UnmarshalJSON(table)
		q.Type = optional.Of(cmp.Or(r.typeName, q.Arguments.QueueType(), defaultQueueType, string(topology.Classic)))
		vhost.Queues = append(vhost.Queues, q)
	case "Exchange":
		x := topology.ExchangeSpec{Name: r.name, Type: r.typeName}
		err = x.Arguments.UnmarshalJSON(table)
		vhost.Exchanges = append(vhost.Exchanges, x)
	case "Binding":
		b := topology.Binding{Source: r.source, Destination: r.destination, DestinationType: r.destinationType, RoutingKey: r.routingKey}
		err = b.Arguments.UnmarshalJSON(table)
		vhost.Bindings = append(vhost.Bindings, b)
	case "Policy", "OperatorPolicy":
		p := topology.Policy{Name: r.name, Pattern: r.pattern, ApplyTo: r.applyTo, Priority: json.Number(strconv.FormatInt(r.priority, 10))}
		err = p.Definition.UnmarshalJSON(table)
		if r.kind == "Policy" {
			vhost.Policies.User = append(vhost.Policies.User, p)
		} else {
			vhost.Policies.Operator = append(vhost.Policies.Operator, p)
		}
	}
	return err
}
