package death

import (
	"fmt"
	"testing"
)

func TestSinceListsWhatIsNew(t *testing.T) {
	exists := func(string) bool { return true }
	a := NewArrivals()
	a.Expect("idle", Rejected)
	a.Add(Cause{Source: "old", Reason: Expired, Count: 1}, 3, exists)
	a.Add(Cause{Source: "pay", Reason: Rejected, Count: 3}, 3, exists)
	earlier := a.Copy()

	a.Add(Cause{Source: "pay", Reason: Rejected, Count: 1}, 3, exists)
	a.Add(Cause{Source: "pay", Reason: Rejected, Count: 3}, 3, exists)
	a.AddExhausted(a.AddUnseen("", 4), 4)
	a.AddCause(Cause{Source: "mail", Reason: DeliveryLimit, Count: 1}, 3, exists)
	a.AddCauseOfExhausted(Cause{Source: "sms", Reason: None}, exists)

	const want = "[{{ unknown} 4 0 4} {{mail delivery_limit} 0 1 1} {{pay rejected} 2 0 1} {{sms none} 0 1 0}]"
	if got := fmt.Sprint(a.Copy().Since(earlier)); got != want {
		t.Errorf("got %s", got)
	}
	if got := earlier.Since(a); got != nil {
		t.Errorf("counters that fell give %v", got)
	}
}
