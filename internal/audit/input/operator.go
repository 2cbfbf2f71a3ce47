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
)

// apiGroup starts the apiVersion of the Messaging Topology Operator's resources.
const apiGroup = "rabbitmq.com/"

// schema is what a kind's spec may and must have, as of version 1.20 of the operator.
type schema struct {
	required, optional []string
	choices            map[string][]string
}

const clusterField = "rabbitmqClusterReference"

var schemas = map[string]schema{
	"Queue":    {required: []string{"name"}, optional: []string{"vhost", "type", "durable", "autoDelete", "arguments", "deleteIfEmpty", "deleteIfUnused", "deletionPolicy"}},
	"Exchange": {required: []string{"name"}, optional: []string{"vhost", "type", "durable", "autoDelete", "arguments"}},
	"Binding": {required: []string{"destination"}, optional: []string{"vhost", "source", "destinationType", "routingKey", "arguments"},
		choices: map[string][]string{"destinationType": {"queue", "exchange"}}},
	"Policy": {required: []string{"name", "pattern", "definition"}, optional: []string{"vhost", "applyTo", "priority"},
		choices: map[string][]string{"applyTo": {"all", "exchanges", "queues", "classic_queues", "quorum_queues", "streams"}}},
	"OperatorPolicy": {required: []string{"name", "pattern", "definition"}, optional: []string{"vhost", "applyTo", "priority"},
		choices: map[string][]string{"applyTo": {"queues", "classic_queues", "quorum_queues", "streams"}}},
	"SuperStream": {required: []string{"name"}, optional: []string{"vhost", "partitions", "routingKeys"}},
	"Vhost": {required: []string{"name"}, optional: []string{"defaultQueueType", "tracing", "tags", "limits", "deletionPolicy"},
		choices: map[string][]string{"defaultQueueType": {"classic", "quorum", "stream"}}},
}

type fields = map[string]yaml.Node

func (s *set) addResource(file string, node *yaml.Node) error {
	if member(node, "kind") == nil && member(node, "apiVersion") == nil && member(node, "<<") == nil {
		s.noteLookalike(file, node)
		return nil
	}
	// Decoding applies merge keys, and notices where two documents have lost the --- between them.
	var top fields
	if err := decodeFields(node, "a resource", &top); err != nil {
		return err
	}
	kindNode, versionNode, metadata, specNode := top["kind"], top["apiVersion"], top["metadata"], top["spec"]
	kind, version := resolved(&kindNode).Value, resolved(&versionNode).Value
	schema, known := schemas[kind]
	switch ours := strings.HasPrefix(version, apiGroup); {
	case ours && kind == "":
		return fmt.Errorf("line %d: this resource has no kind; add it", node.Line)
	case !ours && known && member(&specNode, clusterField) != nil:
		return fmt.Errorf("line %d: this %s needs apiVersion: %sv1beta1", node.Line, kind, apiGroup)
	case ours && kind == "Shovel":
		s.addShovel(Origin{file, node.Line}, &metadata, &specNode)
		return nil
	case !ours || !known:
		return s.addOtherKind(file, kind, version, node)
	case specNode.IsZero():
		return fmt.Errorf("line %d: this %s has no spec; add it or, if this is a patch, %s", node.Line, kind, renderFirst)
	}

	var given fields
	if err := decodeFields(&specNode, "spec", &given); err != nil {
		return err
	}
	r := resource{kind: kind, Origin: Origin{file, node.Line}, cluster: clusterRef{namespace: text(&metadata, "namespace")}}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value := given[name]
		meant := schema.fieldLike(name)
		switch {
		case meant == "":
			s.note(Origin{file, value.Line}, "spec.%s is no field of a %s, and was passed over", name, kind)
		case meant != name:
			return fmt.Errorf("line %d: spec.%s is no field of a %s; write %s", value.Line, name, kind, meant)
		case value.ShortTag() == "!!null":
			delete(given, name)
		default:
			if err := r.set(name, resolved(&value), schema.choices[name]); err != nil {
				return fmt.Errorf("line %d: spec.%s %w", value.Line, name, err)
			}
		}
	}
	for _, name := range schema.required {
		if value := given[name]; value.IsZero() || name == "name" && r.name == "" {
			return fmt.Errorf("line %d: this %s has no spec.%s; add it or, if this is a patch, %s", node.Line, kind, name, renderFirst)
		}
	}
	if kind == "Binding" && r.destinationType == "" {
		s.note(r.Origin, "this Binding has no destinationType, so the operator takes %q for an exchange", r.destination)
	}
	if r.fillDefaults(); kind == "SuperStream" {
		return s.addSuperStream(r, cmp.Or(text(&metadata, "name"), r.name), given)
	}
	s.resources = append(s.resources, r)
	return nil
}

// maxPartitions keeps a typing error from filling the memory.
const maxPartitions = 1000

// addSuperStream does as the operator does, which names the exchange and the streams after the resource and not after spec.name.
func (s *set) addSuperStream(r resource, name string, given fields) error {
	partitions, keys := 3, []string(nil)
	count, listed := given["partitions"], given["routingKeys"]
	if !count.IsZero() && count.Decode(&partitions) != nil || !listed.IsZero() && listed.Decode(&keys) != nil || max(partitions, len(keys)) > maxPartitions {
		return fmt.Errorf("line %d: a SuperStream needs a number up to %d as its partitions, and a list as its routingKeys", r.Line, maxPartitions)
	}
	for i := 0; listed.IsZero() && i < partitions; i++ {
		keys = append(keys, strconv.Itoa(i))
	}
	add := func(kind string, part spec) {
		part.vhost, part.table = r.vhost, "{}"
		s.resources = append(s.resources, resource{kind: kind, Origin: r.Origin, cluster: r.cluster, spec: part})
	}
	add("Exchange", spec{name: name, typeName: "direct"})
	for _, key := range keys {
		add("Queue", spec{name: name + "-" + key, typeName: "stream"})
		add("Binding", spec{source: name, destination: name + "-" + key, destinationType: "queue", routingKey: key})
	}
	return nil
}

// addShovel takes it that the shovel delivers into its own vhost, since its URIs are in a Secret.
func (s *set) addShovel(at Origin, metadata, given *yaml.Node) {
	r := resource{kind: "Shovel", Origin: at, cluster: clusterRef{namespace: text(metadata, "namespace")}}
	r.vhost, r.destination = cmp.Or(text(given, "vhost"), "/"), text(given, "destQueue")
	if reference := member(given, clusterField); r.destination != "" && (reference == nil || r.cluster.decode(reference) == nil) {
		s.resources = append(s.resources, r)
	}
}

func decodeFields(node *yaml.Node, what string, into *fields) error {
	err := node.Decode(into)
	if wrong, ok := errors.AsType[*yaml.TypeError](err); ok && strings.Contains(wrong.Errors[0], "already defined") {
		return fmt.Errorf("%s; remove one, or put --- between two resources", wrong.Errors[0])
	} else if err != nil {
		return fmt.Errorf("line %d: %s must be a mapping of field names to values; if this is a template, %s", node.Line, what, renderFirst)
	}
	return nil
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "")

// fieldLike returns the field that a name stands for, as "routingKey" for "routing_key", or "".
func (s schema) fieldLike(name string) string {
	name = withoutSeparators.Replace(name)
	for _, names := range [][]string{s.required, s.optional, {clusterField}} {
		if i := slices.IndexFunc(names, func(field string) bool { return strings.EqualFold(field, name) }); i >= 0 {
			return names[i]
		}
	}
	return ""
}

// set takes one field of the spec. Its error continues a sentence about that field.
func (r *resource) set(field string, value *yaml.Node, choices []string) error {
	if choices != nil && !slices.Contains(choices, value.Value) {
		return errors.New("must be one of " + strings.Join(choices, ", "))
	}
	switch field {
	case "name":
		return decodeText(value, &r.name)
	case "vhost":
		return decodeText(value, &r.vhost)
	case "type", "defaultQueueType":
		return decodeText(value, &r.typeName)
	case "source":
		return decodeText(value, &r.source)
	case "destination":
		return decodeText(value, &r.destination)
	case "destinationType":
		return decodeText(value, &r.destinationType)
	case "routingKey":
		return decodeText(value, &r.routingKey)
	case "pattern":
		return decodeText(value, &r.pattern)
	case "applyTo":
		return decodeText(value, &r.applyTo)
	case "durable":
		return decodeFlag(value, &r.durable)
	case "autoDelete":
		return decodeFlag(value, &r.autoDelete)
	case "priority":
		if value.Decode(&r.priority) != nil {
			return errors.New("must be a whole number, without quotes")
		}
	case "arguments", "definition":
		return decodeTable(value, &r.table)
	case clusterField:
		return r.cluster.decode(value)
	}
	return nil
}

func decodeText(value *yaml.Node, into *string) error {
	if value.Kind != yaml.ScalarNode {
		return errors.New("must be text; put it in single quotes or, if this is a template, " + renderFirst)
	}
	*into = value.Value
	return nil
}

func decodeFlag(value *yaml.Node, into *optional.Value[bool]) error {
	if into.Known = value.Decode(&into.V) == nil; !into.Known {
		return errors.New("must be true or false, without quotes")
	}
	return nil
}

// decodeTable gives JSON, which is what the operator sends to the broker.
func decodeTable(value *yaml.Node, into *string) error {
	var table map[string]any
	if value.Decode(&table) == nil {
		if data, err := json.Marshal(table); err == nil {
			*into = string(data)
			return nil
		}
	}
	return errors.New("must be a mapping with each name once, such as {name: value}; if this is a template, " + renderFirst)
}

// fillDefaults leaves a queue's durable unknown: the operator's default is true from version 1.20, and was false.
func (r *resource) fillDefaults() {
	r.vhost, r.table = cmp.Or(r.vhost, "/"), cmp.Or(r.table, "{}")
	r.autoDelete.Known = true
	switch r.kind {
	case "Exchange":
		r.typeName, r.durable.Known = cmp.Or(r.typeName, "direct"), true
	case "Binding":
		r.destinationType = cmp.Or(r.destinationType, "exchange")
	case "Policy":
		r.applyTo = cmp.Or(r.applyTo, "all")
	case "OperatorPolicy":
		r.applyTo = cmp.Or(r.applyTo, "queues")
	case "Vhost":
		r.vhost = r.name
	}
}
