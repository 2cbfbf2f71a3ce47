package status

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"testing"
)

func TestTheManualListsEveryCode(t *testing.T) {
	page, err := os.ReadFile("../../docs/statuses.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, code := range All() {
		if !regexp.MustCompile("(?m)^\\|[^|]*`" + string(code) + "`").Match(page) {
			t.Errorf("no row has %s", code)
		}
	}
}

func TestAStatusTravelsAsAnError(t *testing.T) {
	wrapped := fmt.Errorf("reading: %w", Forbidden.Because("Not %s.", "this one"))
	if got := Of(wrapped); got.Code != Forbidden || got.Detail != "Not this one. "+declared[Forbidden].remedy {
		t.Errorf("got %+v", got)
	}
	if Of(nil).Code != OK || Of(errors.New("100% broken")) != (Status{Error, "100% broken"}) {
		t.Error("a plain error is lost")
	}
}
