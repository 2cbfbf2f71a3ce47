package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Contents sets a queue's sample against its depth. The two are taken at different moments.
type Contents struct {
	Seen, Unseen int64
	// Partial means that the queue may hold other and older messages than were seen.
	Partial bool
	// NewestSeen means that the unseen messages are the older ones.
	NewestSeen bool
	// Summary is a few words, and Why explains a difference between the sample and the depth.
	Summary, Why string
}

// ContentsOf says how much of a dead-letter queue was seen.
func ContentsOf(q snapshot.Queue, now time.Time) Contents {
	depth := q.Messages.V
	if q.Sample == nil {
		if q.Messages.Known && depth == 0 {
			return Contents{Summary: "empty"}
		}
		return Contents{Unseen: depth, Partial: true, Summary: "contents not read"}
	}
	seen := int64(q.Sample.Seen)
	c := Contents{Seen: seen, Unseen: max(0, depth-seen), NewestSeen: q.Status.Code == status.FromTap || q.Type == topology.Stream}
	c.Partial = c.Unseen > 0 || !q.Messages.Known
	ago := Age(now, q.Sample.Time)
	switch {
	case !q.Messages.Known:
		c.Summary, c.Why = Number(seen)+" seen", "The broker gives no depth, so there may be more."
	case seen > depth:
		c.Summary = fmt.Sprintf("%s seen %s ago", Number(seen), ago)
		c.Why = "That is more than the depth. Either messages have left since, or the broker's statistics, which lag by some seconds, have not caught up."
	case depth == 0:
		c.Summary = "empty"
	case seen == depth:
		c.Summary = "all " + Number(seen) + " seen"
	default:
		c.Summary, c.Why = fmt.Sprintf("%s of %s seen", Number(seen), Number(depth)), whyUnseen(q, ago)
	}
	return c
}

func whyUnseen(q snapshot.Queue, ago string) string {
	switch {
	case q.Type == topology.Stream:
		return "Only the newest entries of a stream are read. The rest are older."
	case q.Status.Code == status.FromTap && q.Lag.V > 0:
		return "The rest wait in its tap, came before the tap can vouch for them, or are held by a consumer."
	case q.Status.Code == status.FromTap:
		return "Its tap shows the newest. The rest came before the tap can vouch for them, or a consumer holds them."
	}
	return "A read starts at the oldest message. The rest lie past its limit, are held by a consumer, or came after the read " + ago + " ago. Their causes may differ."
}

// RecentCaveat says what a queue's list of recent messages lacks, if anything.
func RecentCaveat(s *snapshot.Snapshot, q snapshot.Queue) string {
	switch {
	case q.Lag.V > 0:
		return notYetRead(q)
	case s.Rules != nil && !s.Rules.For(q.VHost, q.Name).Details.Enabled:
		return "No ids or traces are kept, because details.enabled is false for this queue."
	case !q.Counting.SeesArrivals() && len(q.Recent) > 0 && ContentsOf(q, s.Time).Partial:
		return "These are the newest that a read has reached. The queue may hold newer ones, with other causes."
	}
	return ""
}

func notYetRead(q snapshot.Queue) string {
	return fmt.Sprintf("Newer arrivals have not been read yet: about %s.", Number(q.Lag.V))
}

// ExhaustedMeans explains which messages count as exhausted.
func ExhaustedMeans(q snapshot.Queue) string {
	if q.Final != "" {
		return "Every message in this queue is exhausted: " + q.Final + "."
	}
	return fmt.Sprintf("A message is exhausted once it has died %s (max_deaths). One death is enough where it used up a delivery limit, or the application gave up on it.",
		plural(q.MaxDeaths, "time"))
}

// Exceptions lists the exception types of a sample, the commonest first.
func Exceptions(sample *snapshot.Sample) string {
	counts := sample.Exceptions
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%d)", name, counts[name])
	}
	return strings.Join(names, ", ")
}
