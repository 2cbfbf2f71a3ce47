package topology

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// parse turns a terse description into a definitions file, and reads that. One line each:
//
//	queue NAME [x-KEY=VALUE, without the x-]... [+consumer]
//	exchange NAME TYPE [KEY=VALUE]...
//	bind EXCHANGE KEY DESTINATION [KEY=VALUE]...
//	policy|operator NAME PATTERN PRIORITY APPLY-TO [KEY=VALUE]...
//
// "dlx" and "key" abbreviate the dead-letter options, "ttl" the message TTL, and "-" is the empty string.
func parse(t *testing.T, description string) Spec {
	t.Helper()
	type object = map[string]any
	file := map[string][]object{}
	var consumed, exchanges []string
	for line := range strings.Lines(description) {
		f := strings.Fields(strings.ReplaceAll(line, " - ", " \x00 "))
		if len(f) == 0 {
			continue
		}
		options := func(prefix string, from int) object {
			table := object{}
			for _, option := range f[from:] {
				key, text, ok := strings.Cut(option, "=")
				if !ok {
					consumed = append(consumed, f[1])
					continue
				}
				var value any = text
				_ = json.Unmarshal([]byte(text), &value) // numbers and booleans
				table[prefix+strings.NewReplacer("dlx", "dead-letter-exchange", "key", "dead-letter-routing-key", "ttl", "message-ttl").Replace(key)] = value
			}
			return table
		}
		switch f[0] {
		case "queue":
			file["queues"] = append(file["queues"], object{"name": f[1], "arguments": options("x-", 2)})
		case "exchange":
			exchanges = append(exchanges, f[1])
			file["exchanges"] = append(file["exchanges"], object{"name": f[1], "type": f[2], "arguments": options("", 3)})
		case "bind":
			kind := map[bool]string{true: "exchange", false: "queue"}[slices.Contains(exchanges, f[3]) && f[3] != f[1]]
			file["bindings"] = append(file["bindings"], object{"source": f[1], "routing_key": strings.Trim(f[2], "\x00"), "destination": f[3], "destination_type": kind, "arguments": options("", 4)})
		case "policy":
			file["policies"] = append(file["policies"], object{"name": f[1], "pattern": f[2], "priority": json.Number(f[3]), "apply-to": f[4], "definition": options("", 5)})
		case "operator":
			file["parameters"] = append(file["parameters"], object{"component": "operator_policy", "name": f[1],
				"value": object{"pattern": f[2], "priority": json.Number(f[3]), "apply-to": f[4], "definition": options("", 5)}})
		default:
			t.Fatalf("cannot parse %q", line)
		}
	}
	text, err := json.Marshal(file)
	if err != nil {
		t.Fatal(err)
	}
	specs, err := ParseDefinitions(text)
	if err != nil {
		t.Fatal(err)
	}
	specs[0].Version = Version{4, 2}
	if consumed != nil {
		specs[0].HasConsumers = func(queue string) bool { return slices.Contains(consumed, queue) }
	}
	return specs[0]
}

func discovered(string) Role { return "" }

func build(t *testing.T, description string) *VHost {
	t.Helper()
	return Build(parse(t, description), discovered)
}

// summary lists the roles other than work, then the problems.
func summary(v *VHost, full map[string]bool) string {
	var parts []string
	for _, q := range v.Queues {
		if q.Role != Work {
			parts = append(parts, fmt.Sprintf("%s=%s", q.Name, q.Role))
		}
	}
	for _, p := range v.Problems(full) {
		parts = append(parts, fmt.Sprintf("%s:%s@%s", p.Severity, p.Kind, p.Queue))
	}
	return strings.Join(parts, " ")
}

type scenario struct{ name, topology, want string }

func runScenarios(t *testing.T, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			v := build(t, strings.ReplaceAll(s.topology, ";", "\n"))
			if got := summary(v, nil); got != s.want {
				t.Errorf("\n got %s\nwant %s", got, s.want)
			}
			for _, p := range v.Problems(nil) {
				if !slices.Contains(ProblemKinds, p.Kind) {
					t.Errorf("%s is not among ProblemKinds", p.Kind)
				}
			}
			for _, q := range v.Queues {
				if q.RoleReason == "" {
					t.Errorf("%s has a role without a reason", q.Name)
				}
			}
		})
	}
}
