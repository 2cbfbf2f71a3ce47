package death

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func isReal(queue string) bool { return strings.HasPrefix(queue, "real") }

func TestTally(t *testing.T) {
	early, late := time.Unix(1_800_000_000, 0), time.Unix(1_800_000_500, 0)
	got := Tally(slices.Values([]Cause{
		{Source: "real", Reason: Rejected, Count: 1, Time: late},
		{Source: "real", Reason: Rejected, Count: 60, Time: early},
		{Source: "guess", SourceGuessed: true, Reason: Application, Exception: "a.B"},
	}), 3, isReal)
	want := Distribution{
		Seen: 3, Oldest: early, Exceptions: map[string]int{"a.B": 1},
		Groups: []Group{{Origin{"real", Rejected}, 2, 1, 1, 60, early}, {Origin: Origin{"", Application}, Messages: 1, Exhausted: 1}},
		Deaths: map[Reason]Histogram{Rejected: {AtMost: [8]uint64{1, 1, 1, 1, 1, 1, 1, 1}, Count: 2, Sum: 61}},
	}
	if !reflect.DeepEqual(want, got) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestTallyKeepsTheCommonestExceptions(t *testing.T) {
	var causes []Cause
	for i := 1; i <= 12; i++ {
		causes = append(causes, slices.Repeat([]Cause{{Reason: Application, Exception: fmt.Sprint("E", i)}}, i)...)
	}
	if got := Tally(slices.Values(causes), 3, isReal).Exceptions; len(got) != 11 || got[Overflow] != 1+2 || got["E3"] != 3 {
		t.Error(got)
	}
}

func TestArrivalsStayBounded(t *testing.T) {
	a := NewArrivals()
	for i := range 100 {
		a.Add(Cause{Source: fmt.Sprint("forged", i), Reason: Rejected, Count: 3}, 3, isReal)
		a.Add(Cause{Source: fmt.Sprint("real", i), Reason: Expired, Count: 1}, 3, isReal)
	}
	a.Expect("real-idle", Rejected)
	if len(a.Exhausted) != 20+1+100+1 || a.Exhausted[Overflow] != 80 || a.Exhausted["real7"] != 0 || !a.Overflowed {
		t.Errorf("%d sources: %v", len(a.Exhausted), a.Exhausted)
	}
	a.Prune(func(queue string) bool { return queue == "real7" })
	if len(a.Exhausted) != 20+1+1 || len(a.ByOrigin) != 20+1+1 || a.ByOrigin[Origin{"real7", Expired}] != 1 || a.Deaths.Count != 200 {
		t.Errorf("after the sources are deleted: %v", a.ByOrigin)
	}
}
