package input

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const showTerraform = "give the output of terraform show -json, for a plan or the state"

var (
	looksLikeHCL    = regexp.MustCompile(`(?m)^\s*resource\s+"rabbitmq_`)
	terraformOutput = regexp.MustCompile(`"(terraform_version|format_version)"\s*:`)
)

func fromTerraform(data []byte) bool {
	return terraformOutput.Match(data) && !looksLikeDefinitions.Match(data)
}

// shown is what "terraform show -json" prints. It leaves out variables, outputs and the provider's login.
type shown struct {
	Values struct {
		Root module `json:"root_module"`
	}
	Changes []struct {
		instance
		Deposed string
		Change  struct {
			Unknown json.RawMessage `json:"after_unknown"`
		}
	} `json:"resource_changes"`
	Planned struct {
		Root module `json:"root_module"`
	} `json:"planned_values"`
	// RawResources are there in a state file as Terraform stores it.
	RawResources json.RawMessage `json:"resources"`
}

type module struct {
	Resources []instance
	Children  []module `json:"child_modules"`
}

type instance struct {
	Address, Mode, Type string
	Values              json.RawMessage
}

// attributes are those of all the provider's resources that are read, and of their blocks.
type attributes struct {
	Name, VHost, Source, Destination, Type, Pattern string
	DestinationType                                 string `json:"destination_type"`
	RoutingKey                                      string `json:"routing_key"`
	DefaultQueueType                                string `json:"default_queue_type"`
	ApplyTo                                         string `json:"apply_to"`
	Priority                                        int64
	Durable                                         bool
	AutoDelete                                      bool `json:"auto_delete"`
	Arguments, Definition                           map[string]json.RawMessage
	ArgumentsJSON                                   string          `json:"arguments_json"`
	DestinationQueue                                string          `json:"destination_queue"`
	DestinationURI                                  json.RawMessage `json:"destination_uri"`
	Settings, Policy, Info                          []attributes
}

var terraformKinds = map[string]string{
	"rabbitmq_queue": "Queue", "rabbitmq_exchange": "Exchange", "rabbitmq_binding": "Binding", "rabbitmq_policy": "Policy",
	"rabbitmq_operator_policy": "OperatorPolicy", "rabbitmq_vhost": "Vhost", "rabbitmq_shovel": "Shovel",
}

func (s *set) addTerraform(file string, data []byte) error {
	var all shown
	if err := json.Unmarshal(data, &all); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return fmt.Errorf("line %d: is not valid JSON; %s, with nothing else in it", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), showTerraform)
		}
		return errors.New("is not as Terraform writes it; " + showTerraform)
	}
	if all.RawResources != nil {
		return errors.New("is a state file; " + showTerraform)
	}
	unknown := map[string]json.RawMessage{}
	for _, change := range all.Changes {
		if change.Deposed == "" {
			unknown[change.Address] = change.Change.Unknown
		}
	}
	for modules := []module{all.Values.Root, all.Planned.Root}; len(modules) > 0; modules = append(modules[1:], modules[0].Children...) {
		for _, r := range modules[0].Resources {
			s.addInstance(Origin{File: file + ": " + r.Address}, r, unknownIn(unknown[r.Address], ""))
		}
	}
	return nil
}

// unknownIn lists the attributes that a plan marks as known only after it is applied, by their last name.
func unknownIn(marks json.RawMessage, name string) (names []string) {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	switch {
	case string(marks) == "true":
		return []string{name}
	case json.Unmarshal(marks, &object) == nil:
		for key, inner := range object {
			if slices.Contains([]string{"arguments", "definition"}, name) {
				key = name
			}
			names = append(names, unknownIn(inner, key)...)
		}
	case json.Unmarshal(marks, &list) == nil:
		for _, inner := range list {
			names = append(names, unknownIn(inner, name)...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *set) addInstance(at Origin, in instance, unknown []string) {
	kind := terraformKinds[in.Type]
	if in.Mode == "data" && kind != "" && kind != "Vhost" {
		s.unread(at, "this data source", "it is declared elsewhere, so a route that leads nowhere is not called a loss")
		s.lacks(kind)
		return
	}
	if kind == "" || in.Mode == "data" {
		if mentionsRoutes.Match(in.Values) && in.Mode != "data" {
			s.unread(at, "what looks like topology here", "only the resources of the provider cyrilgdn/rabbitmq are understood")
		}
		return
	}
	var a attributes
	if json.Unmarshal(in.Values, &a) != nil {
		s.fault(fmt.Errorf("%s: its values are not those of the provider cyrilgdn/rabbitmq; check the live broker", at), kind)
		return
	}
	unknown = slices.DeleteFunc(unknown, func(name string) bool {
		return slices.Contains([]string{"id", "properties_key", "source_uri", "destination_uri"}, name)
	})
	block := append(slices.Concat(a.Settings, a.Policy, a.Info), a)[0]
	r := resource{kind: kind, Origin: at, spec: spec{
		name: a.Name, vhost: cmp.Or(a.VHost, "/"), typeName: cmp.Or(block.Type, a.DefaultQueueType), durable: optional.Of(block.Durable), autoDelete: optional.Of(block.AutoDelete),
		source: a.Source, destination: a.Destination, destinationType: a.DestinationType, routingKey: a.RoutingKey,
		pattern: block.Pattern, applyTo: block.ApplyTo, priority: block.Priority, table: block.table(),
	}}
	if len(unknown) > 0 {
		why := "not known until the plan is applied: " + strings.Join(unknown, ", ")
		if kind != "Queue" || slices.ContainsFunc(unknown, func(name string) bool { return !strings.HasPrefix(name, "arguments") }) {
			s.unread(at, "this resource", why)
			s.lacks(kind)
			return
		}
		s.unread(at, "this queue's route", why)
		r.table = notKnown
	}
	switch kind {
	case "Vhost":
		r.vhost = r.name
	case "Shovel":
		into, local := topology.Shovel{Queue: block.DestinationQueue, URI: block.DestinationURI}.Into(r.vhost)
		if !local {
			return
		}
		r.vhost, r.destination = into, block.DestinationQueue
	}
	s.resources = append(s.resources, r)
}

// table leaves out a null, as the provider does.
func (a attributes) table() string {
	if a.ArgumentsJSON != "" && json.Valid([]byte(a.ArgumentsJSON)) {
		return strings.TrimSpace(a.ArgumentsJSON)
	}
	table := map[string]json.RawMessage{}
	maps.Copy(table, a.Arguments)
	maps.Copy(table, a.Definition)
	maps.DeleteFunc(table, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	text, _ := json.Marshal(table) // it has been parsed before
	return string(text)
}
