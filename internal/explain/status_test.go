package explain

import (
	"os"
	"regexp"
	"testing"
)

func TestTheManualListsEveryCode(t *testing.T) {
	page, err := os.ReadFile("../../docs/statuses.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, code := range Codes() {
		if !regexp.MustCompile("(?m)^\\|[^|]*`" + string(code) + "`").Match(page) {
			t.Errorf("no row has %s", code)
		}
	}
}
