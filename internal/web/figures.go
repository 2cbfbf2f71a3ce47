package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/incident"
	"github.com/dlx-exporter/dlx-exporter/internal/infer"
	"github.com/dlx-exporter/dlx-exporter/internal/report"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

// reason is one entry of the legend.
type reason struct {
	Name    death.Reason
	Meaning string
}

var reasons = []reason{
	{death.Rejected, "a consumer rejected it"},
	{death.Expired, "its TTL ran out"},
	{death.MaxLen, "its queue was full"},
	{death.DeliveryLimit, "it was given back too often"},
	{death.Application, "the application gave up on it"},
	{death.None, "it carries no record of a death"},
	{death.Other, "its record is malformed"},
	{death.Unknown, "it was counted, but not seen"},
}

func meaning(name death.Reason) string {
	if i := slices.IndexFunc(reasons, func(r reason) bool { return r.Name == name }); i >= 0 {
		return reasons[i].Meaning
	}
	return ""
}

// failingWindow is how fresh an arrival must be for its queue to be failing now. It spans two reads at the default interval.
const failingWindow = time.Minute

// figures are what both pages show of one queue.
type figures struct {
	snapshot.Queue
	Now      time.Time
	Contents report.Contents
	// Arrived is the sum of Arriving.
	Arrived int64
	// Inferred has the bursts that are going on, the largest first.
	Inferred []infer.Burst
	// Incidents are the open ones whose messages it has.
	Incidents []incident.Incident
	// Stale means that the depth has missed several polls.
	Stale bool
}

func figuresOf(q snapshot.Queue, s *snapshot.Snapshot) figures {
	f := figures{Queue: q, Now: s.Time, Contents: report.ContentsOf(q, s.Time)}
	f.Stale = !q.DepthAt.IsZero() && s.Time.Sub(q.DepthAt) > 2*s.PollInterval+time.Second
	f.Inferred = slices.DeleteFunc(s.Into(q.VHost, q.Name), func(b infer.Burst) bool { return s.Time.Sub(b.Last) > count.Lately })
	slices.SortStableFunc(f.Inferred, func(a, b infer.Burst) int { return cmp.Compare(b.Messages, a.Messages) })
	for _, i := range s.Incidents {
		if i.Open && i.Kind != incident.Lost && i.VHost == q.VHost && i.Queue == q.Name {
			f.Incidents = append(f.Incidents, i)
		}
	}
	for _, group := range q.Arriving {
		f.Arrived += group.Messages
	}
	return f
}

// Counted is false where 0 arrivals would be a guess.
func (f figures) Counted() bool {
	return f.Arrived > 0 || f.Arrivals != nil && f.Counting != count.NotCounting
}

// Overtaken reports whether a tap or a stream has shown arrivals since the sample was taken.
func (f figures) Overtaken() bool {
	return f.Sample != nil && f.Counting.SeesArrivals() && f.LastArrival.After(f.Sample.Time)
}

// Failing reports whether an incident's messages are arriving now.
func (f figures) Failing() bool {
	return slices.ContainsFunc(f.Incidents, func(i incident.Incident) bool { return f.Now.Sub(i.Last) <= failingWindow })
}

// Pages reports whether one of its incidents does.
func (f figures) Pages() bool { return slices.ContainsFunc(f.Incidents, incident.Incident.Pages) }

// MostlyInferred reports whether an estimate says more about the arrivals than what was seen.
func (f figures) MostlyInferred() bool {
	return len(f.Inferred) > 0 && (len(f.Arriving) == 0 || f.MostlyUnknown())
}

// MostlyUnknown reports whether most of the arrivals were not seen, however those are grouped.
func (f figures) MostlyUnknown() bool {
	var unseen int64
	for _, group := range f.Arriving {
		if group.Reason == death.Unknown {
			unseen += group.Messages
		}
	}
	return 2*unseen > f.Arrived
}

// seenSources are those of what is arriving, inferred or held, in that order.
func (f figures) seenSources() (names []string) {
	for _, group := range f.Arriving {
		names = append(names, group.Source)
	}
	for _, burst := range f.Inferred {
		names = append(names, burst.Source)
	}
	for i := 0; f.Sample != nil && i < len(f.Sample.Groups); i++ {
		names = append(names, f.Sample.Groups[i].Source)
	}
	return names
}

// OtherCauses is how many groups of arrivals there are besides the largest.
func (f figures) OtherCauses() int { return max(0, len(f.Arriving)-1) }

// Oldest is the earliest death seen, or else since when the queue has held messages. It may be the zero time.
func (f figures) Oldest() time.Time {
	if f.Sample == nil {
		return f.HeldSince
	}
	return f.Sample.Oldest
}

// Empty reports whether both the depth and the sample say so.
func (f figures) Empty() bool { return f.Contents.Seen == 0 && !f.Contents.Partial }

// share is one segment of the bar that shows what a queue holds.
type share struct {
	// Class is a reason, or "unseen".
	Class    string
	Messages int64
}

// Shares puts the unseen part where it is in the queue, with the oldest messages on the left.
func (f figures) Shares() (shares []share) {
	if f.Sample != nil {
		byReason := map[death.Reason]int64{}
		for _, group := range f.Sample.Groups {
			byReason[group.Reason] += int64(group.Messages)
		}
		for _, r := range reasons {
			if n := byReason[r.Name]; n > 0 {
				shares = append(shares, share{string(r.Name), n})
			}
		}
	}
	switch unseen := (share{"unseen", f.Contents.Unseen}); {
	case unseen.Messages == 0:
		return shares
	case f.Contents.NewestSeen:
		return slices.Insert(shares, 0, unseen)
	default:
		return append(shares, unseen)
	}
}
