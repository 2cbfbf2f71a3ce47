package input

import (
	"fmt"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
)

// Origin is a place in the input. Line is 0 where it would not help.
type Origin struct {
	File string
	Line int
}

func (o Origin) String() string {
	if o.Line == 0 {
		return o.File
	}
	return fmt.Sprintf("%s: line %d", o.File, o.Line)
}

// set gathers what any number of files declare.
type set struct {
	resources   []resource
	definitions []definitions
	notes       []string
	faults      []string
	used        usage
	// partial means that a queue, an exchange or a binding was left out, and unsure that a policy was.
	partial, unsure bool
}

// resource is one queue, exchange, binding, policy, shovel or vhost, with its defaults filled in.
type resource struct {
	kind string
	Origin
	cluster clusterRef
	spec
	contested bool
}

// spec has the fields of all kinds.
type spec struct {
	name, vhost, typeName                            string
	durable, autoDelete                              optional.Value[bool]
	source, destination, destinationType, routingKey string
	pattern, applyTo                                 string
	priority                                         int64
	// table is the arguments or the definition, as JSON.
	table string
}

// notKnown is a table that leaves the settings incomplete.
const notKnown = "true"

func (s *set) note(at Origin, format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf("%s: %s", at, fmt.Sprintf(format, args...)))
}

func (s *set) unread(at Origin, what, why string) { s.note(at, "%s", explain.Unread(what, why)) }

// fault is for a resource of this kind that is left out. With no kind, it could be any.
func (s *set) fault(err error, kind string) {
	s.faults = append(s.faults, err.Error())
	s.lacks(kind)
}

// lacks keeps the audit from taking the absence of such a resource for a loss.
func (s *set) lacks(kind string) {
	switch kind {
	case "Policy", "OperatorPolicy":
		s.unsure = true
	case "Shovel", "Vhost":
	default:
		s.partial = true
	}
}
