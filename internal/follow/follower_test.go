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
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

var (
	epoch    = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	errLost  = errors.New("the connection was lost")
	unknown  = optional.Value[int64]{}
	ofStream = Order{Stream: "dlq", History: 2, Reading: death.Reading{Details: true}}
	ofTap    = Order{Stream: topology.TapName("dlq"), History: 2, Reading: ofStream.Reading, Tap: optional.Of(tap.Shape{Relayed: true})}
)

// world is a stream and its follower. An entry is a word: a message with that id, "!" for one that crashes the
// connection, or "-" for the broker's bookkeeping. In a journal, see record.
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
	return (&world{Follower: New(1), t: t, order: order, now: epoch}).add(entries)
}

func (w *world) add(entries string) *world {
	w.entries = append(w.entries, strings.Fields(entries)...)
	return w
}

// record reads "r:a" as a letter, "again:a" as a later relay's repeat of it, "copy:a" as one from an earlier
// journal, "probe:N" as ours, and "gap:" and "gap:full" as gaps.
func record(kind, value string) string {
	switch kind {
	case "gap":
		return fmt.Sprintf(`{"format":2,"kind":"gap","overflow":%t}`, value == "full")
	case "copy":
		return record("r", value)
	case "probe":
		return `{"format":2,"kind":"probe","probe":"1-` + value + `"}`
	}
	return fmt.Sprintf(`{"format":2,"kind":"letter","relay":%d,"again":%t,"fingerprint":"%d","details":{"message_id":%q}}`, len(kind), kind == "again", value[0], value)
}

func (w *world) stored(offset int64) Stored {
	message := &death.Message{MessageID: w.entries[offset]}
	if kind, value, ok := strings.Cut(w.entries[offset], ":"); ok {
		message = &death.Message{Exchange: topology.PartsOf(w.order.Stream).Relay, Headers: death.Table{tap.RecordHeader: record(kind, value)}}
		if kind == "copy" {
			message.Type = tap.Copied
		}
	}
	return Stored{offset, message}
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
	if w.Attempt(w.order, w.hear); w.Permitted() {
		w.Backlog(0)
	}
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
		if w.entries[offset] != "-" && w.Take(w.stored(offset), oldest) {
			w.news = append(w.news, "resend")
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
	look, err := w.Tick(false)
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
	newWorld(t, ofTap, "r:a r:b r:c").connect().want("Starting Backlog{0} (b) (c) lag?").add("r:d").read().want("d")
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

func TestARepeatedRecordCountsOnce(t *testing.T) {
	newWorld(t, ofTap, "").connect().add("r:a r:b again:b again:c").read().want("Starting Backlog{0} lag? a b c")
	// The first of the pair is further back than the history.
	w := newWorld(t, ofTap, "r:a r:b r:c r:d").connect().want("Starting Backlog{0} (c) (d) lag?")
	w.add("again:a r:e").read().want("e")
}

func TestMessagesInAJournalAreOnlyHistory(t *testing.T) {
	newWorld(t, ofTap, "a").connect().add("b r:b").read().want("Starting Backlog{0} (a) lag? b")
	boundStream := ofTap
	boundStream.Tap.V.Relayed = false
	newWorld(t, boundStream, "a").connect().add("b").read().want("Starting (a) lag? b")
}

func TestOnlyTheLastProbeIsAnsweredAndOnce(t *testing.T) {
	w := newWorld(t, ofTap, "").connect().add("gap:").read().want("Starting Backlog{0} lag? Missed{0}")
	w.Asked(2)
	w.tick(optional.Of[int64](0))
	w.add("probe:1 gap: r:a probe:2 probe:2").read().want("lag0 Missed{0} resend a CaughtUp")
}

func TestWithoutARelayAProbeIsAnsweredAtTheEnd(t *testing.T) {
	w := newWorld(t, ofStream, "a").connect().want("Starting (a) lag?")
	w.Asked(1)
	w.tick(optional.Of[int64](1))
	w.add("b").read().tick(optional.Of[int64](1))
	w.want("lag1 b lag0 CaughtUp")
}

func TestLagIsUnknownUntilTheStreamShowsItsEnd(t *testing.T) {
	w := newWorld(t, ofTap, "").connect().want("Starting Backlog{0} lag?")
	w.tick(unknown)
	w.Waiting(2)
	w.add("r:a").read().tick(optional.Of[int64](7))
	w.add("r:b").read().tick(unknown)
	w.want("lag0 a lag9 b lag?")
}

func TestAConsumerThatHangsIsEnded(t *testing.T) {
	w := newWorld(t, ofStream, "a").connect()
	w.tick(optional.Of[int64](5))
	w.tick(optional.Of[int64](5))
	w.want("Starting (a) lag? lag5 error")
}

func TestAnIdleStreamIsRarelyLookedAt(t *testing.T) {
	for want, order := range map[int]Order{42: ofStream, 4: ofTap} {
		w, looks := newWorld(t, order, "a").connect(), 0
		for range 602 {
			if w.tick(optional.Of[int64](0)) {
				looks++
			}
		}
		if look, _ := w.Tick(true); looks != want || !look {
			t.Errorf("%d looks, want %d; one after the relay has written: %t", looks, want, look)
		}
	}
}

func TestASingleLookKnowsWhatWaitsInTheInbox(t *testing.T) {
	order := ofTap
	order.ReadOnly = true
	w := newWorld(t, order, "")
	w.permitted()
	w.Waiting(4)
	_ = w.Position(epoch, 0, nil)
	w.want("Starting lag4")
}

func TestOnlyTheEntryThatCrashesIsSkipped(t *testing.T) {
	w := newWorld(t, ofStream, "").connect().want("Starting lag?")
	if w.add("a b ! c").read().want("lag? a b Missed{1} lag? c"); w.Search() != NoSearch {
		t.Error("a look at the end would crash again")
	}
	newWorld(t, ofTap, "! a").connect().add("r:b").read().want("Starting Backlog{0} Missed{0} (a) lag? b")
}

func TestAnotherTapsCrashSkipsNothing(t *testing.T) {
	w := newWorld(t, ofTap, "r:a").connect().want("Starting Backlog{0} (a) lag?")
	for range 2 * ownFaultAfter {
		w.Ended(errLost, true)
		w.permitted()
	}
	if w.want(""); w.Prefetch() != FullPrefetch {
		t.Error("it takes entries singly")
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

func TestTheBacklogIsReportedOnce(t *testing.T) {
	w := newWorld(t, ofTap, "")
	w.permitted()
	w.lose(errLost).connect().want("Starting Backlog{0} lag?")
}

func TestAShorterStreamWithAnotherFirstEntryIsNew(t *testing.T) {
	w := newWorld(t, ofStream, "a b").connect().add("c d").read().want("Starting (a) (b) lag? c d")
	w.entries = nil
	w.lose(errLost).add("x").connect().want("Starting lag? x")
}

func TestTheCopyOfAJournalIsHistory(t *testing.T) {
	w := newWorld(t, ofTap, "r:a r:b").connect().want("Starting Backlog{0} (a) (b) lag?")
	w.entries = nil
	w.lose(errLost).add("copy:a copy:b r:c copy:d").connect().want("Starting lag? (a) (b) c")
}

func TestOnlyANewOverflowIsReported(t *testing.T) {
	w := newWorld(t, ofTap, "gap:full").connect().want("Starting Backlog{0} Missed{0} lag?")
	w.add("gap: gap:full").read().want("Missed{0} Missed{0} Overflowed")
}

func TestATapWithoutAJournalIsFollowedInTurn(t *testing.T) {
	w := newWorld(t, ofTap, "")
	w.Attempt(w.order, w.hear)
	w.Waiting(1)
	w.Handed(record("gap", ""))
	w.Handed(record("r", "a"))
	w.Waiting(0)
	w.Quiet()
	w.want("Missed{0} Starting Backlog{1} lag? a lag0")

	// After a new connection, another exporter has the turn for a while.
	w.Attempt(w.order, w.hear)
	probes := 0
	for range 2 * probeEveryTicks {
		if w.Quiet() {
			probes++
		}
	}
	if len(w.news) != 1 || !strings.Contains(w.news[0], "no journal") || probes != 2 {
		t.Fatalf("got %q and %d probes", w.news, probes)
	}
	w.news = nil
	w.Handed(record("r", "b"))
	w.want("Starting Backlog{2147483647} lag? b")
}
