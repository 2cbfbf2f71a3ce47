package optional

import (
	"encoding/json"
	"testing"
)

func TestAValueOfTheWrongTypeIsUnknownAndZeroIsNot(t *testing.T) {
	values := []Value[int]{Of(9), Of(9), Of(9), Of(9)}
	if err := json.Unmarshal([]byte(`[0, 5, null, "many"]`), &values); err != nil {
		t.Fatal(err)
	}
	if text, err := json.Marshal(values); string(text) != `[0,5,null,null]` {
		t.Errorf("got %s, %v", text, err)
	}
	if values[0].Or(Of(7)) != Of(0) || values[2].Or(Of(7)) != Of(7) {
		t.Error("the fallback takes the place of a zero, or not that of an unknown value")
	}
}
