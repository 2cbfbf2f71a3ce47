package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/testkit/wire"
)

// heard is a Listener. It has history in parentheses, and keeps the states apart, since those come at their own pace.
type heard struct{ entries, states wire.News }

func (h *heard) Starting()                           { h.entries.Add("starting") }
func (h *heard) Missed(n int64)                      { h.entries.Add(fmt.Sprint("missed", n)) }
func (h *heard) Interrupted(error)                   { h.states.Add("interrupted") }
func (h *heard) Following(lag optional.Value[int64]) { h.states.Add(fmt.Sprint(lag)) }

func (h *heard) Entry(entry Entry) {
	if entry.Arrival {
		h.entries.Add(entry.Details.MessageID)
	} else {
		h.entries.Add("(" + entry.Details.MessageID + ")")
	}
}

func streamOf(t *testing.T, ids ...string) (*wire.Queue, *rabbit.Client) {
	q := &wire.Queue{IsStream: true}
	q.Publish(ids...)
	return q, q.Client(t)
}

var withHistory = Options{History: 2, Reading: death.Reading{Details: true}}

func follow(t *testing.T, client *rabbit.Client) *heard {
	h := &heard{}
	var running sync.WaitGroup
	running.Go(func() { NewFollower().Run(t.Context(), client, withHistory, h) })
	t.Cleanup(running.Wait)
	return h
}

func numbered(n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprint(i))
	}
	return ids
}

func TestAFollowerGoesOnWhereItsConnectionWasCut(t *testing.T) {
	t.Parallel()
	q, client := streamOf(t, "a", "b", "c")
	h := follow(t, client)
	h.entries.Expect(t, "starting (b) (c)")
	q.Publish("d")
	h.entries.Expect(t, "starting (b) (c) d")
	q.Cut()
	q.Publish("e")
	h.entries.Expect(t, "starting (b) (c) d e")
	if !h.states.Has("interrupted") {
		t.Error("the listener was not told of the lost connection")
	}
	wire.Await(t, "a lag of 0", func() bool { return h.states.Has(fmt.Sprint(optional.Of(0))) })
}

func TestAllThatComesToAnEmptyStreamIsAnArrival(t *testing.T) {
	t.Parallel()
	q, client := streamOf(t)
	h := follow(t, client)
	wire.Await(t, "the news that it is empty", func() bool { return h.states.Has(fmt.Sprint(optional.Of(0))) })
	// There are enough for a second subscription, with the full prefetch.
	ids := numbered(3 * smallRun)
	q.Publish(ids...)
	h.entries.Expect(t, "starting "+strings.Join(ids, " "))
}

func TestAFollowerSkipsOnlyTheEntryThatCrashesItsConnection(t *testing.T) {
	t.Parallel()
	q, client := streamOf(t, "a")
	h := follow(t, client)
	h.entries.Expect(t, "starting (a)")
	q.Publish("b", wire.Poison, "c")
	h.entries.Expect(t, "starting (a) b missed1 c")
}

func TestASingleLookEndsWithTheHistory(t *testing.T) {
	t.Parallel()
	_, client := streamOf(t, "a", "b", "c")
	h := &heard{}
	once := withHistory
	once.OneLook = true
	NewFollower().Run(t.Context(), client, once, h)
	h.entries.Expect(t, "starting (b) (c)")
}

func TestReadAllGivesEveryEntryOnceAndCountsTheUnreadable(t *testing.T) {
	long := numbered(3 * readAllPrefetch)
	for name, ids := range map[string][]string{
		"empty":             nil,
		"long":              long,
		"poison in between": slices.Concat([]string{"a", wire.Poison}, long),
		"poison at the end": {"a", "b", wire.Poison},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, client := streamOf(t, ids...)
			var got []string
			skipped, err := ReadAll(t.Context(), client, "/", "journal", func(m *death.Message) error {
				got = append(got, m.MessageID)
				return nil
			})
			want := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == wire.Poison })
			if err != nil || !slices.Equal(got, want) || skipped != len(ids)-len(want) {
				t.Errorf("got %v, %d skipped and %v, want %v and %d skipped", got, skipped, err, want, len(ids)-len(want))
			}
		})
	}
}

func TestReadAllStopsAtItsCallersError(t *testing.T) {
	t.Parallel()
	_, client := streamOf(t, "a", "b")
	errDiskFull := errors.New("the disk is full")
	_, err := ReadAll(t.Context(), client, "/", "journal", func(*death.Message) error { return errDiskFull })
	if !errors.Is(err, errDiskFull) {
		t.Errorf("got %v, want %v", err, errDiskFull)
	}
}

func TestAScanReadsEachStreamToItsEnd(t *testing.T) {
	t.Parallel()
	ids := numbered(2 * FullPrefetch)
	_, client := streamOf(t, ids...)
	var got [2][]string
	errs := Scan(t.Context(), client, "/", []string{"one", "two"}, func(i int, m *death.Message) { got[i] = append(got[i], m.MessageID) })
	if errors.Join(errs...) != nil || !slices.Equal(got[0], ids) || !slices.Equal(got[1], ids) {
		t.Errorf("got %d and %d entries and %v, want all %d of each, in order", len(got[0]), len(got[1]), errs, len(ids))
	}
}

func TestAScanThatIsCalledOffSaysWhy(t *testing.T) {
	t.Parallel()
	_, client := streamOf(t, numbered(2*FullPrefetch)...)
	errEnough := errors.New("enough")
	ctx, cancel := context.WithCancelCause(t.Context())
	errs := Scan(ctx, client, "/", []string{"one"}, func(int, *death.Message) { cancel(errEnough) })
	if !errors.Is(errs[0], errEnough) {
		t.Errorf("got %v, want %v", errs[0], errEnough)
	}
}
