package input

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestInputPastALimitIsRefusedByItsName(t *testing.T) {
	empties := "[" + strings.Repeat("{},", maxEntries) + "{}]"
	aliases := "a0: &a0 [" + strings.Repeat("x", 1000) + "]\n"
	for i := range 30 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	superStreams := "- &s {apiVersion: rabbitmq.com/v1beta1, kind: SuperStream, spec: {name: s, partitions: 1000}}\n" + strings.Repeat("- *s\n", 300)
	policy := `{"name": "p", "pattern": "\\pL{900}", "definition": {}}`
	for name, input := range map[string]struct{ text, want string }{
		"definitions":        {`{"queues": ` + empties + `}`, "limit of 500,000 list entries"},
		"nulls":              {`{"bindings": [` + strings.Repeat("null,", maxEntries) + `null]}`, "limit of 500,000 list entries"},
		"in a ConfigMap":     {holder("ConfigMap", "data", block(`{"queues": [{},`+strings.Repeat("0,", maxEntries)+`0]}`)), "limit of 500,000 list entries"},
		"Terraform":          {`{"format_version": "1.0", "resource_changes": ` + empties + `}`, "limit of 500,000 list entries"},
		"JSON fields":        {`{` + strings.Repeat(`"a": 1,`, maxFields) + `"queues": []}`, "limit of 10,000 fields"},
		"JSON depth":         {`{"queues": ` + strings.Repeat("[", maxDepth), "limit of 100 levels"},
		"patterns":           {`{"policies": [` + strings.Repeat(policy+",", 100) + policy + `]}`, "limit of 3,000,000 characters"},
		"a YAML list":        {strings.Repeat("- a\n", maxDocumentValues+1), "limit of 1,000,000 values"},
		"a list in a line":   {"a: [" + strings.Repeat("a,", maxDocumentValues) + "]", "limit of 1,000,000 values"},
		"YAML documents":     {strings.Repeat("a\n---\n", maxEntries+1), "limit of 500,000 list entries, documents"},
		"YAML in all":        {strings.Repeat("---\na: ["+strings.Repeat("a,", maxYAMLValues/5)+"]\n", 5), "limit of 4,000,000 YAML values"},
		"YAML fields":        {strings.Repeat("a: b\n", maxFields+1), "limit of 10,000 fields"},
		"an alias in itself": {"a: &a [*a]", "limit of 100 levels"},
		"aliases":            {aliases, "limit of 64 MiB"},
		"super streams":      {superStreams, "limit of 500,000 list entries, documents or resources"},
	} {
		if _, err := Read("-", strings.NewReader(input.text)); err == nil || !strings.Contains(err.Error(), input.want) {
			t.Errorf("%s: got %.200v, want %q", name, err, input.want)
		}
	}
}

func TestMarksInsideJSONTextsAreNotCounted(t *testing.T) {
	name := `\"` + strings.Repeat("[", 2*maxDepth) + `\\`
	if _, err := Read("-", strings.NewReader(`{"queues": [{"name": "`+name+`"}, {"name": "`+name+`2"}]}`)); err != nil {
		t.Error(err)
	}
}

func TestADirectorySharesOneLimit(t *testing.T) {
	dir := t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(dir, "a-pipe.yaml"), 0o600); err != nil {
		t.Fatal(err)
	}
	for i := range 5 {
		text := object("Queue", "name: a") + "\n#" + strings.Repeat(",", maxYAMLValues/5)
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint("f", i, ".yaml")), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := Read(dir, nil); err == nil || !strings.Contains(err.Error(), "f4.yaml: the input is past the limit of 4,000,000") {
		t.Errorf("got %v", err)
	}
}
