package report

import (
	"strings"
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
)

func TestACommandStaysOnOneLine(t *testing.T) {
	grant := explain.TapGrant{VHost: "/", Queue: "the orders' dead letters, with a long name", Exchanges: []string{"an.exchange"}}.Command()
	var out strings.Builder
	p := newPage()
	p.paragraph("", "Run: "+grant+" Then reload.")
	if err := p.writeTo(&out); err != nil || out.String() != "Run:\n  "+grant+"\nThen reload.\n" {
		t.Errorf("got %q (%v)", out.String(), err)
	}
}
