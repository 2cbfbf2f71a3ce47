package infer

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/stats"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	lowLimit   = 10               // the least at which a death stands out from ordinary requeues
	longestTry = 30 * time.Second // from one redelivery of a dying message to the next
)

// candidate is a queue in which some of a burst's messages can have died.
type candidate struct {
	topology.Ref
	fate
	// queue is nil where the topology lacks it.
	queue *topology.Queue
	limit int64
	// redelivered is since the burst's messages can have come, and lately within the burst itself.
	redelivered, lately int64
	// likely is the deaths that it takes to explain its unusual redeliveries, and misfit by what share those can differ from theirs.
	likely int64
	misfit float64
	// most is how many can have died in it, and utmost how many if its figures are far too low.
	most, utmost int64
	// standsOut means that the likely deaths have surely left it, and took more deliveries than all else.
	// plain means that no ordinary trouble explains its redeliveries either.
	standsOut, plain bool
}

func (c candidate) fits(within float64) bool {
	return c.likely > 0 && c.limit >= lowLimit && c.misfit <= within
}
func (c candidate) shows() bool { return c.plain || c.fits(0.15) }
func (c candidate) exact() bool { return c.plain && c.fits(0.1) }

// candidates weighs the queues that have a delivery limit, and returns the likeliest first.
func (e *Engine) candidates(burst stats.Rise, inClass func(*topology.Queue) bool) (found []candidate) {
	for _, q := range e.world.Queues {
		limit := e.world.VHosts[q.VHost].DeliveryLimit(q)
		if !limit.Known && !q.Incomplete || !inClass(q) {
			continue
		}
		c := candidate{Ref: q.Ref(), fate: e.world.fate(q, death.DeliveryLimit), queue: q, limit: limit.V}
		if q.Role == topology.DeadLetter {
			c.limit = 0 // from RabbitMQ 4.3 a dead letter brings its delivery count along
		}
		c = e.weigh(c, burst)
		if c.redelivered > 0 || !e.dlqGotNothing(c, burst) {
			found = append(found, c)
		}
	}
	for key, history := range e.stats.Queues {
		if e.world.queue(key.VHost, key.Name) == nil && history.Covers(burst) && !strings.HasPrefix(key.Name, topology.TapPrefix) {
			found = append(found, e.weigh(candidate{Ref: key, limit: 1}, burst)) // it is new, or in a vhost that is not watched
		}
	}
	room := func(c candidate) int64 { return min(c.most, 1) + min(c.utmost, 1) }
	slices.SortStableFunc(found, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(room(b), room(a)), cmp.Compare(plainly(b), plainly(a)), cmp.Compare(a.misfit, b.misfit))
	})
	return found
}

// weigh rests on this: a message that dies at a limit is redelivered that often, and is never acknowledged.
func (e *Engine) weigh(c candidate, burst stats.Rise) candidate {
	c.most = burst.Messages
	c.utmost = burst.Messages
	c.misfit = 1
	history := e.stats.Queues[c.Ref]
	if !history.Covers(burst) {
		return c
	}
	deliveries, traced := e.stats.Deliveries(c.Ref)
	usual := deliveries.UsualRedeliveries(burst.From)
	start := firstDelivery(history, deliveries, burst.From, usual)
	end := e.stats.ShownBy(burst.At)
	named := e.source(c.Ref).named.Since(start.Add(burst.At.Sub(end))) // what was named may have shown as late as this burst does
	leastLeft, mostLeft := history.LeftBetween(start, end)
	if c.limit == 0 {
		c.most = min(c.most, max(mostLeft, history.FellSince(burst.From)))
		c.utmost = c.most
		return c
	}
	// What comes back from a retry is flagged as redelivered, which hides what has left.
	if traced && (c.queue == nil || c.matters()) {
		c.most = max(0, min(c.most, mostLeft-named))
	}

	change := deliveries.Between(start, end)
	limit := float64(c.limit)
	c.lately = deliveries.Between(burst.From, end).Redelivered
	redelivered := max(c.lately, change.Redelivered-named*c.limit)
	others := change.Fresh() + history.At(start).Unacked
	noise := usual * float64(change.Fresh())
	deaths := (float64(redelivered) - noise) / limit
	allowed := deaths
	if c.limit < lowLimit {
		allowed = float64(redelivered) / limit
	}
	if redelivered <= 3*others && history.At(start).Unacked <= 1 { // a crash loop, or acknowledgements in batches, blur what has left
		c.utmost = c.most
	}
	c.utmost = max(0, min(c.utmost, c.most+1, int64(allowed*2)))
	c.most = max(0, min(c.most, int64(allowed*1.334))) // a closing channel takes up to a quarter of the redeliveries along
	c.likely = max(0, min(c.most, int64(deaths+0.2)))
	expected := float64(max(c.likely, 1))
	c.misfit = (math.Abs(deaths-expected) + math.Sqrt(noise)/2/limit) / expected
	if traced {
		c.redelivered = redelivered
		left := c.likely > 0 && leastLeft-named >= c.likely
		c.standsOut = left && c.likely*c.limit > others
		// A passing fault or a deploy gives each message back once or twice.
		c.plain = left && c.limit >= lowLimit && redelivered > 2*others
	}
	return c
}

// firstDelivery is a survey before the burst's messages were first delivered. They came after the queue was last empty,
// which shows late, and its redeliveries have been above the usual ever since.
func firstDelivery(history, deliveries stats.History, start time.Time, usual float64) time.Time {
	for deliveries.Index(start) > 0 {
		before := deliveries.Between(start.Add(-longestTry), start)
		if float64(before.Redelivered) <= 1.5*usual*float64(before.Fresh()) {
			break
		}
		if history.At(start).Messages == 0 {
			return start.Add(-stats.Settle)
		}
		start = deliveries[deliveries.Index(start)-1].Until
	}
	return start
}

// dlqGotNothing clears a source with no figures of its own. An at-least-once source passes its dead letters on in its own time.
func (e *Engine) dlqGotNothing(c candidate, burst stats.Rise) bool {
	if c.dlq == nil || !c.queue.Route.Fixed() || c.queue.AtLeastOnce() || !e.world.keeps(c.dlq) {
		return false
	}
	polled := e.world.Watched[c.dlq.Ref()]
	grown, measured := e.growth(c.dlq, burst.From)
	shown := measured || polled.DepthAt.Sub(burst.At) > stats.Settle+stats.Step
	return shown && grown == 0 && !polled.ArrivedAt.After(burst.From)
}
