// Package loop finds messages that go round for ever, by requeueing or through a delay queue.
// A queue is in a loop when it makes far more deliveries than the messages that it held or was sent can account for.
package loop

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/stats"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// A queue may deliver each new message triesOfNew times on average, and those that it holds triesOfHeld times more.
	triesOfNew  = 8
	triesOfHeld = 25
	// untracedHeld stands for what consumers hold where no figure shows it.
	untracedHeld = 4
)

// Loop is a queue that delivers the same messages again and again. With no Queue it is the broker as a whole.
type Loop struct {
	VHost   string    `json:"vhost"`
	Queue   string    `json:"queue"`
	Since   time.Time `json:"since"`
	Because string    `json:"evidence"`
}

// Finder follows the queues of one broker. Its zero value is ready for use.
type Finder struct {
	surveyedAt time.Time
	runs       map[topology.Ref]run
}

// run is successive surveys in which a queue has made more deliveries than its messages account for.
type run struct {
	since, last                     time.Time
	longestPause                    time.Duration
	delivered, fresh, held, surplus int64
	surveys                         int
	// found stays set until the surplus is gone, so that chance does not make the alert flap.
	found bool
}

// Update looks at what each queue has done since the last survey. It passes over the queues that skip picks.
func (f *Finder) Update(figures *stats.Broker, vhosts []*topology.VHost, skip func(*topology.Queue) bool) {
	since := f.surveyedAt
	now := figures.SurveyedAt
	f.surveyedAt = now
	if since.IsZero() || since.Equal(now) {
		return
	}
	runs := map[topology.Ref]run{}
	for _, v := range vhosts {
		delayed := delayedFor(v, figures)
		for _, q := range v.Queues {
			key := q.Ref()
			history := figures.Queues[key]
			last := history.Last()
			waiting, hasDelayQueue := delayed[q]
			// A DLQ with no consumer is read only by samples, this exporter's or another's.
			sampled := q.Role == topology.DeadLetter && last.Consumers == 0
			if len(history) == 0 || last.Messages+waiting == 0 || sampled || skip(q) {
				continue
			}
			change := history.Between(since, now)
			fresh := change.Fresh()
			// What returns from a delay queue is delivered as if new. A queue that only delay queues fill is a timer's.
			if hasDelayQueue && figures.EverPublished(key) {
				fresh = min(fresh, change.Published+max(0, history.At(since).Ready-last.Ready))
			}
			exhausted := figures.Cap(max(fresh, change.Unsettled()), stats.ClassOf(q, death.DeliveryLimit), since)
			delivered := change.Delivered - exhausted*v.DeliveryLimit(q).V
			runs[key] = f.runs[key].with(now, delivered, fresh, last.Messages-last.Ready+waiting)
		}
	}
	if figures.Complete() && !figures.DiedAt[death.DeliveryLimit].After(since) {
		change := figures.Untraced.Between(since, now)
		runs[topology.Ref{}] = f.runs[topology.Ref{}].with(now, change.Delivered, change.Fresh(), untracedHeld)
	}
	f.runs = runs
}

// delayedFor has, for each queue that delay queues lead to, how many messages wait in those.
func delayedFor(v *topology.VHost, figures *stats.Broker) map[*topology.Queue]int64 {
	delayed := map[*topology.Queue]int64{}
	for _, q := range v.Queues {
		if q.Role == topology.Delay && q.Route != nil {
			for _, target := range q.Route.Possible {
				delayed[target] += figures.Queues[q.Ref()].Last().Messages
			}
		}
	}
	return delayed
}

func (r run) with(now time.Time, delivered, fresh, held int64) run {
	surplus := delivered - triesOfNew*fresh
	if r.surplus+surplus <= 0 || r.found && !r.goesOn(now) {
		return run{}
	}
	if r.surveys == 0 {
		r.since = now
		r.last = now
	}
	if surplus > 0 {
		r.surveys++
		r.longestPause = max(r.longestPause, now.Sub(r.last))
		r.last = now
	}
	r.delivered += delivered
	r.fresh += fresh
	r.held = max(r.held, held, 1)
	r.surplus = min(r.surplus+surplus, 4*triesOfHeld*r.held)
	lasting := r.surveys >= 3 && r.last.Sub(r.since) >= 25*time.Second
	r.found = r.found || lasting && r.surplus > triesOfHeld*r.held
	return r
}

func (r run) goesOn(now time.Time) bool {
	return r.found && now.Sub(r.last) <= 2*r.longestPause+time.Minute
}

// Loops returns those that go on, by name.
func (f *Finder) Loops(now time.Time) []Loop {
	loops := []Loop{}
	for key, r := range f.runs {
		if !r.goesOn(now) {
			continue
		}
		because := fmt.Sprintf("%q made %d deliveries, with %d in hand or waiting to return, and %d new", key.Name, r.delivered, r.held, r.fresh)
		if key.Name == "" {
			because = fmt.Sprintf("consumers that leave no statistics, as over AMQP 1.0, got %d deliveries of %d new messages", r.delivered, r.fresh)
		}
		loops = append(loops, Loop{key.VHost, key.Name, r.since, because})
	}
	slices.SortFunc(loops, func(a, b Loop) int { return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Queue, b.Queue)) })
	return loops
}
