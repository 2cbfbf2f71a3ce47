package input

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// object takes four lines, and its spec is the last.
func object(kind, spec string) string {
	return fmt.Sprintf("---\napiVersion: rabbitmq.com/v1beta1\nkind: %s\nspec: {%s}\n", kind, spec)
}

// summarize lists each vhost with its queues' types and its problems, and then the notes.
func summarize(text string) (string, error) {
	in, err := new(reader).single("f.yaml", []byte(text))
	if err == nil && len(in.Faults) > 0 {
		err = errors.New(in.Faults[0])
	}
	var parts []string
	for _, cluster := range in.Clusters {
		for _, declared := range cluster.VHosts {
			v := topology.Build(declared.Spec, func(string) topology.Role { return "" })
			parts = append(parts, "["+strings.TrimSpace(cluster.Name+" "+v.Name)+"]")
			for _, q := range v.Queues {
				parts = append(parts, q.Name+"="+string(q.Type))
			}
			for _, p := range v.Problems(nil) {
				parts = append(parts, p.Kind+"@"+p.Queue)
			}
		}
	}
	return strings.Join(append(parts, in.Notes...), " "), err
}

func TestResources(t *testing.T) {
	source := object("Queue", "name: a, arguments: {x-dead-letter-exchange: x, x-dead-letter-routing-key: k}") + object("Queue", "name: b")
	in := func(namespace, name, reference string) string {
		return object("Queue", "name: "+name+", rabbitmqClusterReference: {"+reference+"}") + "metadata: {namespace: " + namespace + "}\n"
	}
	for name, test := range map[string]struct{ text, want string }{
		"an exchange is direct": {source + object("Exchange", "name: x") + object("Binding", "source: x, destination: b, destinationType: queue"),
			"[/] a=classic b=classic no_binding@a"},
		"unless it says otherwise": {source + object("Exchange", "name: x, type: fanout") + object("Binding", "source: x, destination: b, destinationType: queue"),
			"[/] a=classic b=classic dlx_not_durable@a"},
		"a SuperStream": {object("Queue", "name: a, arguments: {x-dead-letter-exchange: s, x-dead-letter-routing-key: '1'}") + object("SuperStream", "name: s, partitions: 2"),
			"[/] a=classic s-0=stream s-1=stream"},
		"a Shovel": {object("Queue", "name: a, arguments: {x-dead-letter-exchange: amq.direct}") + object("Queue", "name: b") + object("Shovel", "name: s, destQueue: a") +
			object("Binding", "source: amq.topic, routingKey: k, destination: a, destinationType: queue") + object("Binding", "source: amq.direct, routingKey: k, destination: b, destinationType: queue"),
			"[/] a=classic b=classic key_not_routed@a"},
		"a binding leads to an exchange": {source + object("Exchange", "name: x, type: fanout") + object("Binding", "source: x, destination: b"),
			`[/] a=classic b=classic no_binding@a f.yaml: line 14: this Binding has no destinationType, so the operator takes "b" for an exchange`},
		"the order of queue types": {object("Queue", "name: a, vhost: v") + object("Queue", "name: b, vhost: v, arguments: {x-queue-type: classic}") +
			object("Queue", "name: c, vhost: v, type: stream, arguments: {x-queue-type: classic}") + object("Vhost", "name: v, defaultQueueType: quorum"),
			"[v] a=quorum b=classic c=stream"},
		"the vhost is / even beside a Vhost": {object("Vhost", "name: v") + object("Queue", "name: a, vhost: null"), "[/] a=classic [v]"},
		"a misspelt vhost": {object("Vhost", "name: v") + object("Queue", "name: a, vhost: V"),
			`[V] a=classic [v] f.yaml: line 6: no Vhost is named "V", so its queues are taken to be classic by default`},
		"priorities": {object("Queue", "name: a") + object("Policy", "name: p, pattern: a, definition: {dead-letter-exchange: x}") +
			object("Policy", "name: q, pattern: a, priority: 1, definition: {max-length: 1}"), "[/] a=classic policy_shadowed@a"},
		"an operator policy": {object("Queue", "name: dlq") + object("OperatorPolicy", "name: p, pattern: ., definition: {max-length: 1.0e+3}"), "[/] dlq=classic dlq_drops@dlq"},
		"durable":            {object("Queue", "name: a.dlq, durable: no") + object("Queue", "name: b.dlq"), "[/] a.dlq=classic b.dlq=classic not_persistent@a.dlq"},
		"other kinds": {"---\n---\nwords\n---\napiVersion: sqs.example/v1\nkind: Queue\nspec: [1]\n" + object("User", "tags: [a]") + object("Queue", "name: a"),
			"[/] a=classic"},
		"a list, with anchors": {"kind: List\nitems:\n- &q {apiVersion: rabbitmq.com/v1beta1, kind: Queue, spec: &s {name: a, type: quorum}}\n- {<<: *q, spec: {<<: *s, name: 7}}",
			"[/] 7=quorum a=quorum"},
		"an unknown field":              {object("Queue", "name: a, argument: {}"), "[/] a=classic f.yaml: line 4: spec.argument is no field of a Queue, and was passed over"},
		"one cluster, however named":    {in("x", "a", "name: c") + in("y", "b", "name: c, namespace: x") + in("''", "c", "name: c") + in("x", "d", ""), "[/] a=classic b=classic c=classic d=classic"},
		"one name in two namespaces":    {in("x", "a", "name: c") + in("y", "a", "name: c"), "[x/c /] a=classic [y/c /] a=classic"},
		"a secret in several, and more": {in("x", "a", "connectionSecret: {name: s}") + in("y", "b", "connectionSecret: {name: s}") + in("x", "c", "name: c"), "[c /] c=classic [secret:s /] a=classic b=classic"},
	} {
		if got, err := summarize(test.text); got != test.want || err != nil {
			t.Errorf("%s:\n got %s, %v\nwant %s", name, got, err, test.want)
		}
	}
}

func TestErrorsNameTheFileTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		object("Queue", "type: quorum"):                                      "line 2: this Queue has no spec.name",
		object("Policy", "name: p, pattern: a"):                              "line 2: this Policy has no spec.definition",
		object("Queue", "name: {{ .Values.name }}"):                          "line 4: spec.name must be text",
		object("Queue", "name: a, durable: 'true'"):                          "line 4: spec.durable must be true or false",
		object("Queue", "name: a, arguments: [x]"):                           "line 4: spec.arguments must be a mapping",
		object("Policy", "name: p, priority: high"):                          "line 4: spec.priority must be a whole number",
		object("Policy", "name: p, applyTo: queue"):                          "line 4: spec.applyTo must be one of all,",
		object("Binding", "routing_key: k"):                                  "line 4: spec.routing_key is no field of a Binding; write routingKey",
		object("Queue", "name: a") + "kind: Queue":                           `line 5: mapping key "kind" already defined at line 3; remove one, or put ---`,
		object("Queue", "name: a") + object("Queue", "name: a, type: x"):     `line 6: the Queue "a" is declared differently in f.yaml: line 2`,
		"kind: Queue\nspec: {name: a, rabbitmqClusterReference: {name: c}}":  "line 1: this Queue needs apiVersion",
		"apiVersion: rabbitmq.com/v1beta1\nspec: {name: a}":                  "line 1: this resource has no kind",
		"apiVersion: rabbitmq.com/v1beta1\nkind: Queue\nmetadata: {name: a}": "line 1: this Queue has no spec",
		"a: 1\npassword: *s3cret":                                            "line 2: YAML reads a leading * as an alias",
		"a: 1\nb: caf\xe9":                                                   "line 2: ",
		"a: b: c":                                                            "line 1: mapping values are not allowed",
		"a: 1\n{{- if .Values.b }}\nb: 2":                                    "helm template",
	} {
		_, err := summarize(text)
		if err == nil || !strings.HasPrefix(err.Error(), "f.yaml: line ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func FuzzAdd(f *testing.F) {
	f.Add(object("Queue", "name: a, arguments: &x {x-dead-letter-exchange: x}, rabbitmqClusterReference: {name: c}") + object("Binding", "destination: a, arguments: *x"))
	f.Add("kind: List\nitems: [{apiVersion: rabbitmq.com/v1, kind: Policy, spec: {name: p, pattern: (, definition: {}}}]")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := summarize(text); err != nil && !strings.HasPrefix(err.Error(), "f.yaml: ") && !strings.HasPrefix(err.Error(), "vhost ") {
			t.Errorf("an error with no place: %v", err)
		}
	})
}
