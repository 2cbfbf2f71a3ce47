package follow

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

var (
	epoch    = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	errLost  = errors.New("the connection was lost")
	unknown  = optional.Value[int64]{}
	ofStream = Order{Stream: "dlq", History: 2, Reading: death.Reading{Details: true}}
)

// world is a stream and its follower. An entry is a word: a message with that id, "!" for one that crashes the
// connection, or "-" for the broker's bookkeeping.
type world struct {
	*Follower
	t       *testing.T
	order   Order
	now     time.Time
	entries []string
	// oldest is the first entry that retention has left.
	oldest int64
	news   []string
}

func newWorld(t *testing.T, order Order, entries string) *world {
	return (&world{Follower: &Follower{}, t: t, order: order, now: epoch}).add(entries)
}

func (w *world) add(entries string) *world {
	w.entries = append(w.entries, strings.Fields(entries)...)
	return w
}

func (w *world) stored(offset int64) Stored {
	return Stored{offset, &death.Message{MessageID: w.entries[offset]}}
}

func (w *world) hear(report Report) {
	news := strings.TrimPrefix(fmt.Sprintf("%T%v", report, report), "follow.")
	switch r := report.(type) {
	case Entry:
		if news = "(" + r.Details.MessageID + ")"; r.Arrival {
			news = r.Details.MessageID
		}
	case Following:
		if news = "lag?"; r.Lag.Known {
			news = fmt.Sprint("lag", r.Lag.V)
		}
	}
	w.news = append(w.news, strings.TrimSuffix(news, "{}"))
}

func (w *world) permitted() {
	w.Attempt(w.order, w.hear)
	w.Permitted()
}

// connect does what a session does, up to the end of the stream.
func (w *world) connect() *world {
	w.permitted()
	end := int64(len(w.entries))
	var found []Stored
	for _, offset := range w.Landmarks(end) {
		if w.oldest <= offset && offset < end {
			found = append(found, w.stored(offset))
		}
	}
	if err := w.Position(w.now, end, found); err != nil {
		w.news = append(w.news, "error")
		return w
	}
	return w.read()
}

// read loses the whole of a prefetch that has an entry which crashes the connection.
func (w *world) read() *world {
	for offset := max(w.Next(), w.oldest); offset < int64(len(w.entries)); offset++ {
		if ahead := w.entries[offset:]; strings.Contains(strings.Join(ahead[:min(len(ahead), w.Prefetch())], ""), "!") {
			w.Ended(errLost, true)
			return w.connect()
		}
		oldest := unknown
		if w.Skips(offset) {
			oldest = optional.Of(w.oldest)
		}
		if w.entries[offset] != "-" {
			w.Take(w.stored(offset), oldest)
		}
	}
	return w
}

func (w *world) lose(err error) *world {
	w.Ended(err, false)
	return w
}

// tick returns whether it has looked at the stream's end.
func (w *world) tick(lastChunk optional.Value[int64]) bool {
	look, err := w.Tick()
	if look {
		w.Saw(lastChunk)
	} else if err != nil {
		w.news = append(w.news, "error")
	}
	return look
}

func (w *world) want(news string) *world {
	w.t.Helper()
	if got := strings.Join(w.news, " "); got != news {
		w.t.Fatalf("got  %s\nwant %s", got, news)
	}
	w.news = nil
	return w
}

func TestHistoryIsNoArrival(t *testing.T) {
	newWorld(t, ofStream, "a b c").connect().want("Starting (b) (c) lag?").add("d e").read().want("d e")
}

func TestAllOfAStreamThatWasSeenEmptyAreArrivals(t *testing.T) {
	born := ofStream
	born.Born = true
	newWorld(t, born, "a b c").connect().want("Starting lag? a b c")

	w := newWorld(t, ofStream, "")
	w.permitted()
	w.Empty()
	w.lose(errLost).add("a b c").connect().want("Starting lag0 lag? a b c")
}

func TestItGoesOnWhereItStopped(t *testing.T) {
	w := newWorld(t, ofStream, "a").connect().add("b").read().want("Starting (a) lag? b")
	w.lose(errLost).add("c").connect().want("lag? c")
	// The broker may begin a delivery with the start of a chunk.
	w.Take(w.stored(1), unknown)
	w.want("")
}

func TestAfterARefusalItStartsAnew(t *testing.T) {
	born := ofStream
	born.Born = true
	w := newWorld(t, born, "a").connect().want("Starting lag? a")
	w.lose(status.Status{Code: status.Forbidden}).add("b").connect().want("Starting (a) (b) lag?")
}

func TestOnlyWhatRetentionTookIsMissed(t *testing.T) {
	w := newWorld(t, ofStream, "a").connect().add("- b").read().want("Starting (a) lag? b")
	w.lose(errLost).add("c d e - f").oldest = 6
	w.connect().want("lag? Missed{3} f")
}

func TestAStreamThatIsDeclaredAnew(t *testing.T) {
	w := newWorld(t, ofStream, "a b").connect().want("Starting (a) (b) lag?")
	w.entries = nil
	w.lose(errLost).add("x y z").connect().want("Starting lag? x y z")
}

func TestAShorterStreamGetsTimeToCatchUp(t *testing.T) {
	w := newWorld(t, ofStream, "a b c d").connect().want("Starting (c) (d) lag?")
	w.entries = w.entries[:1]
	w.lose(errLost).connect().connect().want("error error")
	w.now = w.now.Add(replicaCatchUp)
	w.add("b c d e").connect().want("lag? e")

	w.entries = w.entries[:1]
	w.lose(errLost).connect().want("error")
	w.now = w.now.Add(replicaCatchUp)
	w.add("x").connect().want("Starting (a) lag? x")
}

func TestAConsumerThatHangsIsEnded(t *testing.T) {
	w := newWorld(t, ofStream, "a").connect()
	w.tick(optional.Of[int64](5))
	w.tick(optional.Of[int64](5))
	w.want("Starting (a) lag? lag5 error")
}

func TestOnlyTheEntryThatCrashesIsSkipped(t *testing.T) {
	w := newWorld(t, ofStream, "").connect().want("Starting lag?")
	if w.add("a b ! c").read().want("lag? a b Missed{1} lag? c"); w.Search() != NoSearch {
		t.Error("a look at the end would crash again")
	}
}

func TestACrashAtTheFirstLook(t *testing.T) {
	for born, want := range map[bool]Search{false: FromNextEntry, true: NoSearch} {
		order := ofStream
		order.Born = born
		w := newWorld(t, order, "a !")
		w.permitted()
		w.Ended(errLost, true)
		if w.permitted(); w.Search() != want {
			t.Errorf("born %t: got %v", born, w.Search())
		}
	}
}

func TestLargeEntriesComeFewAtATime(t *testing.T) {
	w := newWorld(t, ofStream, "").connect()
	if w.Prefetch() != FirstPrefetch || w.add(strings.Repeat("a ", smallRun)).read().Prefetch() != FullPrefetch {
		t.Fatalf("got %d", w.Prefetch())
	}
	if w.Take(Stored{w.Next(), &death.Message{MessageID: "b", Size: largeBody}}, unknown); w.Prefetch() != FirstPrefetch {
		t.Errorf("got %d", w.Prefetch())
	}
}

func TestAShorterStreamWithAnotherFirstEntryIsNew(t *testing.T) {
	w := newWorld(t, ofStream, "a b").connect().add("c d").read().want("Starting (a) (b) lag? c d")
	w.entries = nil
	w.lose(errLost).add("x").connect().want("Starting lag? x")
}

func TestLagIsUnknownUntilTheStreamShowsItsEnd(t *testing.T) {
	w := newWorld(t, ofStream, "").connect().want("Starting lag?")
	w.tick(unknown)
	w.add("a").read().tick(optional.Of[int64](7))
	w.add("b").read().tick(unknown)
	w.want("lag0 a lag7 b lag?")
}

func TestAnIdleStreamIsRarelyLookedAt(t *testing.T) {
	w := newWorld(t, ofStream, "a").connect()
	looks := 0
	for range 602 {
		if w.tick(optional.Of[int64](0)) {
			looks++
		}
	}
	if looks != 42 {
		t.Errorf("%d looks", looks)
	}
}
