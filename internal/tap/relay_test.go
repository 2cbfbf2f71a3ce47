package tap

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func newRelay() *Relay {
	return &Relay{ID: 7, Exchange: "relay", FrameSize: 131_072, Inbox: Capacity{Messages: 1000, Bytes: 1000}, Suspicion: &Suspicion{}}
}

func pass(r *Relay, first, last uint64) {
	for tag := first; tag <= last; tag++ {
		r.Pass(&death.Message{MessageID: fmt.Sprint(tag), Received: epoch}, tag, false)
	}
}

// written has the first letter of each record's kind, with a space between two writes.
func written(r *Relay) string {
	var writes []string
	for _, write := range r.Writes() {
		kinds := ""
		for _, record := range RecordsIn(stored(string(write.Lines)), "relay") {
			kinds += string(record.Kind[0])
		}
		writes = append(writes, kinds)
	}
	return strings.Join(writes, " ")
}

func TestAMessageLeavesTheInboxOnlyOnceItIsRecorded(t *testing.T) {
	r := newRelay()
	pass(r, 1, 20)
	if got := written(r); got != "l "+strings.Repeat("l", maxBatch) {
		t.Errorf("got %q", got)
	}
	for _, want := range []uint64{1, 17, 20} {
		if tag, err := r.Confirmed(true, false); tag != want || err != nil {
			t.Errorf("got %d, %v, want %d", tag, err, want)
		}
	}
	if got := written(r); got != "lll" {
		t.Errorf("the rest is %q", got)
	}
}

func TestWhatTheJournalRefusesStaysInTheInbox(t *testing.T) {
	for name, answer := range map[string][2]bool{"refused": {false, false}, "returned": {true, true}} {
		r := newRelay()
		pass(r, 1, 1)
		if tag, err := r.Confirmed(answer[0], answer[1]); tag != 0 || !errors.Is(err, ErrNotRecorded) {
			t.Errorf("%s: got %d, %v", name, tag, err)
		}
	}
}

func TestWritesFitTheirFrameAndTheRoomForAnswers(t *testing.T) {
	r := newRelay()
	r.FrameSize, r.Reading.Details = minFrameSize, true
	long := strings.Repeat("x", 255)
	for tag := uint64(1); !r.Busy(); tag++ {
		r.Pass(&death.Message{MessageID: long, CorrelationID: long, Received: epoch}, tag, false)
	}
	writes := r.Writes()
	for _, write := range writes {
		if len(write.Lines) > roomIn(minFrameSize) || len(writes) >= MaxUnconfirmed {
			t.Fatalf("one of %d writes has %d bytes", len(writes), len(write.Lines))
		}
	}
}

func TestOnlyWhatAnEarlierRunMayHaveHeldIsMarked(t *testing.T) {
	for _, test := range []struct {
		tag               uint64
		redelivered, want bool
	}{{1, true, true}, {1, false, false}, {RelayPrefetch, true, true}, {RelayPrefetch + 1, true, false}} {
		r := newRelay()
		r.Pass(&death.Message{}, test.tag, test.redelivered)
		if got := RecordsIn(stored(string(r.Writes()[0].Lines)), "relay")[0]; got.Again != test.want || got.Relay != r.ID {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestAProbeGoesThroughTheInbox(t *testing.T) {
	r := newRelay()
	r.Probe("mine")
	probe := r.Writes()[0]
	if tag, _ := r.Confirmed(true, false); probe.Key != ToInbox || tag != 0 {
		t.Errorf("got %+v, which settles %d", probe, tag)
	}
	r.Pass(stored(string(probe.Lines)), 1, false)
	if got := r.Writes()[0]; got.Key != ToJournal || string(got.Lines) != string(probe.Lines) {
		t.Errorf("got %s", got)
	}
}

func TestAnInboxThatWasFullIsAGap(t *testing.T) {
	for _, test := range []struct {
		sizes []int64
		want  bool
	}{{nil, false}, {[]int64{10, 10, 10}, false}, {[]int64{1, 1, 1, 1}, true}, {[]int64{30, 30, 30}, true}, {[]int64{60, 1}, true}} {
		r := newRelay()
		r.Inbox = Capacity{Messages: 4, Bytes: 100}
		r.Start(epoch, int64(len(test.sizes)))
		for i, size := range append(test.sizes, 1000) {
			r.Pass(&death.Message{Size: size, Received: epoch}, uint64(i+1), false)
		}
		if _, _ = r.Confirmed(true, false); strings.Contains(written(r), "g") != test.want {
			t.Errorf("with %v waiting, there is a gap: %t", test.sizes, !test.want)
		}
	}
	r := newRelay()
	r.Inbox.Messages = 4
	if r.Start(epoch, 4); !Records(string(r.Writes()[0].Lines))[0].Overflow {
		t.Error("the gap does not say that the inbox was full")
	}
	r = newRelay()
	r.Inbox.Expiring = true
	if r.Start(epoch, 0); written(r) != "g" {
		t.Error("messages may have expired, and there is no gap")
	}
}

func TestABusyRelayWeighsItsInbox(t *testing.T) {
	r := newRelay()
	r.Start(epoch, 0)
	later := epoch.Add(weighInterval)
	if r.Pass(&death.Message{Received: epoch}, 1, false) || !r.Pass(&death.Message{Received: later}, 2, false) {
		t.Fatal("it is not weighed once in an interval")
	}
	r.Weigh(later, r.Inbox.Messages)
	if _, _ = r.Confirmed(true, false); written(r) != "l lg" {
		t.Error("there is no gap")
	}
}

func TestSuspectsPassSinglyAndTheCulpritIsAGap(t *testing.T) {
	r := newRelay()
	if r.Crashed(false); r.Start(epoch, 3) != 1 {
		t.Error("suspects are not taken singly")
	}
	if r.Cleared(1, 2); !r.Suspects() {
		t.Error("the suspicion ends early")
	}
	r.Crashed(true)
	pass(r, 1, 1)
	if r.Cleared(1, 0); written(r) != "g" || r.Start(epoch, 0) != RelayPrefetch {
		t.Error("there is no gap, or the suspicion lasts")
	}
}
