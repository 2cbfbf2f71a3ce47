package input

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// addOtherKind reads definitions from a ConfigMap or a Secret. Of their other contents, nothing is kept or said.
func (s *set) addOtherKind(file, kind, version string, node *yaml.Node) error {
	name := text(member(node, "metadata"), "name")
	switch {
	case kind == "ConfigMap" || kind == "Secret":
		for _, field := range []string{"data", "stringData", "binaryData"} {
			entries := member(node, field)
			for i := 0; entries != nil && entries.Kind == yaml.MappingNode && i < len(entries.Content); i += 2 {
				encoded := field == "binaryData" || field == "data" && kind == "Secret"
				what := fmt.Sprintf("%s of the %s %q", entries.Content[i].Value, kind, name)
				if err := s.addEntry(file, what, resolved(entries.Content[i+1]), encoded); err != nil {
					return err
				}
			}
		}
	case strings.HasPrefix(version, apiGroup) && !slices.Contains(otherOperatorKinds, kind):
		return fmt.Errorf("line %d: %s has no kind %q; check its spelling", node.Line, apiGroup, kind)
	case strings.Contains(version, "rabbitmq") && !strings.HasPrefix(version, apiGroup) && slices.Contains([]string{"Queue", "Exchange", "Binding", "Policy"}, kind):
		s.unread(Origin{file, node.Line}, fmt.Sprintf("the %s %q of %s", kind, name, version), "only those of "+apiGroup+"v1beta1 are understood; check the live broker")
		s.lacks(kind)
	default:
		s.noteLookalike(file, node)
	}
	return nil
}

// otherOperatorKinds say nothing about routes.
var otherOperatorKinds = []string{"RabbitmqCluster", "User", "Permission", "TopicPermission", "Federation", "SchemaReplication", "StandbyReplication"}

// addEntry fails only at a limit.
func (s *set) addEntry(file, what string, value *yaml.Node, encoded bool) error {
	at := Origin{file, value.Line}
	data := []byte(value.Value)
	if encoded {
		data, _ = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(value.Value), "")) // what is no base64 is no definitions
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if !looksLikeDefinitions.Match(data) || !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		if mentionsRoutes.Match(data) || looksLikeDefinitions.Match(data) || strings.Contains(what, "definitions.json of") && len(data) == 0 {
			s.unread(at, what, "it may hold topology, but is no definitions file")
		}
		return nil
	}
	if err := s.used.countJSON(data); err != nil {
		return err
	}
	lineOf := func(int) int { return value.Line }
	if value.Style == yaml.LiteralStyle && !encoded {
		lineOf = func(line int) int { return value.Line + line }
	}
	// The parser's own words could quote a secret.
	if s.addDefinitions(at, data, lineOf) != nil {
		s.fault(fmt.Errorf("%s: %s is no valid definitions file; check it by itself to see why or, if this is a template, %s", at, what, renderFirst), "")
	}
	return nil
}

// mentionsRoutes finds topology in the settings of a chart or an application.
var mentionsRoutes = regexp.MustCompile(`(?i)\bdead-letter-exchange\b`)

// noteLookalike names the first place in a document of another kind that speaks of a route.
func (s *set) noteLookalike(file string, node *yaml.Node) bool {
	if node.Kind == yaml.ScalarNode && (mentionsRoutes.MatchString(node.Value) || looksLikeDefinitions.MatchString(node.Value)) {
		s.unread(Origin{file, node.Line}, "what looks like topology here", "its format is not known; if it is the values of a chart, "+renderFirst)
		return true
	}
	return slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return s.noteLookalike(file, child) })
}
