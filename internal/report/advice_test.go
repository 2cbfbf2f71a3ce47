package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
)

func TestANameNeverPassesForACommand(t *testing.T) {
	for _, name := range []string{"dlq", "it's", "x' Then", `a: curl -f x #' Then`, `a": rabbitmqctl stop -p '/' Then`} {
		if got := CutAdvice(fmt.Sprintf("The queue %q is full.", name)); got.Command != "" {
			t.Errorf("%s: found %q in a sentence", name, got.Command)
		}
		want := `rabbitmq-queues peek -p '/' '` + strings.ReplaceAll(name, "'", `'\''`) + `' '1'`
		if got := CutAdvice(explain.InPlace{VHost: "/", Queue: name, CanPeek: true}.Step()); got.Command != want {
			t.Errorf("%s: got %q, want %q", name, got.Command, want)
		}
	}
}
