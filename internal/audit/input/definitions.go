package input

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

var looksLikeDefinitions = regexp.MustCompile(`"(queues|exchanges|bindings|policies)"\s*:\s*\[\s*\{`)

// definitions is one vhost of a definitions file.
type definitions struct {
	topology.Spec
	// origins has each queue's place.
	origins map[string]Origin
}

// addDefinitions takes a way to turn a line of data into one of the file.
func (s *set) addDefinitions(at Origin, data []byte, lineOf func(int) int) error {
	specs, err := topology.ParseDefinitions(data)
	if err != nil {
		return err
	}
	lines := s.survey(at.File, data, lineOf)
	for _, spec := range specs {
		origins := make(map[string]Origin, len(spec.Queues))
		for _, q := range spec.Queues {
			line, found := lines[queueName{spec.VHost, q.Name}]
			if !found {
				line = lines[queueName{"", q.Name}]
			}
			origins[q.Name] = Origin{at.File, line}
		}
		s.definitions = append(s.definitions, definitions{spec, origins})
	}
	return nil
}

type queueName struct{ vhost, name string }

// nested are the lists that people write inside a queue, an exchange or a vhost, where the broker does not look for them.
type nested struct {
	VHost, Name                           json.RawMessage
	Bindings, Queues, Exchanges, Policies json.RawMessage
}

// survey finds the line of each queue in valid definitions, and notes what the broker would pass over.
func (s *set) survey(file string, data []byte, lineOf func(int) int) map[queueName]int {
	lines, decoder, line, counted, noted := map[queueName]int{}, json.NewDecoder(bytes.NewReader(data)), 1, 0, map[string]bool{}
	_, _ = decoder.Token() // the data has been parsed before
	for decoder.More() {
		section, _ := decoder.Token()
		rest := bytes.TrimLeft(data[decoder.InputOffset():], ": \t\r\n")
		if section != "queues" && section != "exchanges" && section != "vhosts" || rest[0] != '[' {
			_ = decoder.Decode(new(json.RawMessage))
			continue
		}
		for _, _ = decoder.Token(); decoder.More(); {
			start := len(data) - len(bytes.TrimLeft(data[decoder.InputOffset():], ", \t\r\n"))
			line, counted = line+bytes.Count(data[counted:start], []byte("\n")), start
			var entry nested
			var name queueName
			_, _, _ = decoder.Decode(&entry), json.Unmarshal(entry.VHost, &name.vhost), json.Unmarshal(entry.Name, &name.name)
			if section == "queues" {
				lines[name] = lineOf(line)
			}
			lists := map[string]json.RawMessage{"bindings": entry.Bindings, "queues": entry.Queues, "exchanges": entry.Exchanges, "policies": entry.Policies}
			for _, list := range slices.Sorted(maps.Keys(lists)) {
				if !noted[list] && bytes.Contains(lists[list], []byte("{")) {
					noted[list] = true
					s.unread(Origin{file, lineOf(line)}, fmt.Sprintf("the list %q inside %q", list, name.name), "the broker passes over it too; move each such list to the top level of the file")
				}
			}
		}
		_, _ = decoder.Token()
	}
	return lines
}
