package infer

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// lowLimit is the least at which a death stands out from ordinary requeues.
	lowLimit = 10
	// period is the longest time from one redelivery of a dying message to the next, and the unit in which habits are taken.
	period = 30 * time.Second
)

// candidate is a queue in which some of a burst's messages can have died.
type candidate struct {
	key Key
	// queue is nil where the topology lacks it.
	queue *topology.Queue
	limit int64
	fate
	share
}

// share is what a queue's figures allow. A message that dies at a limit is in its queue from its first delivery
// to its death, is redelivered as often as the limit says, and is never acknowledged.
type share struct {
	redelivered int64
	// most is how many can have died in the queue, and likely how many it takes to explain its unusual redeliveries.
	most, likely int64
	// doubt ranks the suspects, by how far their figures are from those of the burst.
	doubt float64
	// plain means that likely is no chance of a busy queue, exact that nothing but deaths explains its figures, and blind that it has none.
	plain, exact, blind bool
	// away means that what seems to have left it may only wait for its consumers.
	away bool
}

// candidates has the likeliest first.
func (e *Engine) candidates(w World, class Class, burst rise) (found []candidate) {
	for _, q := range w.Queues {
		limit := w.VHosts[q.VHost].DeliveryLimit(q)
		if !limit.Known && !q.Incomplete || class != anyClass && class != classOf(q, death.DeliveryLimit) {
			continue
		}
		c := candidate{key: keyOf(q), queue: q, limit: limit.V, fate: w.fate(q, death.DeliveryLimit)}
		if q.Role == topology.DeadLetter && class != anyClass {
			c.limit = 0 // from RabbitMQ 4.3 a dead letter brings its delivery count along
		}
		c.share = e.weigh(c, burst)
		e.boundByDLQ(w, &c, burst)
		found = append(found, c)
	}
	for key, h := range e.queues {
		if w.queue(key) != nil || !h.covers(burst) || strings.HasPrefix(key.Name, topology.TapPrefix) {
			continue
		}
		c := candidate{key: key, limit: 1} // it is new, or in a vhost that is not watched
		c.share = e.weigh(c, burst)
		if c.most > 0 {
			found = append(found, c)
		}
	}
	slices.SortStableFunc(found, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(min(b.most, 1), min(a.most, 1)), cmp.Compare(a.doubt, b.doubt))
	})
	return found
}

// weigh tries each survey from which the burst's messages can have been in the queue, and takes the one that allows most.
func (e *Engine) weigh(c candidate, burst rise) share {
	h := e.queues[c.key]
	if !h.covers(burst) {
		return share{most: burst.messages, likely: burst.messages, doubt: 1, plain: true, blind: true}
	}
	traced := e.tracing(h)
	usual := traced.usualRedeliveries(burst.from)
	best := share{doubt: 2}
	var emptyAt time.Time
	for start := burst.from; ; start = traced.samples[traced.index(start)-1].until {
		// They were redelivered to the end, so a restart of consumers a while ago counts for nothing.
		lately := burst.from.Add(-burst.from.Sub(start) / 4)
		lasted := c.limit == 0 || traced.between(lately, e.shownBy(burst.at)).Redelivered > 0
		s := e.shareSince(c, burst, start, usual)
		if lasted && (s.most > best.most || s.most == best.most && s.doubt < best.doubt) {
			best = s
		}
		// They came after the queue was last empty, which shows up to a Step late, and have been redelivered ever since.
		// In a busy queue they were quick, or else would be lost in its noise.
		paused := traced.between(start.Add(-period), start).Redelivered == 0
		noisy := usual*float64(traced.between(start, burst.at).fresh()) > 0.75*float64(c.limit)
		wasEmpty := emptyAt.Sub(start) >= Step-time.Second // surveys are not a Step apart to the moment
		if wasEmpty || paused || noisy || traced.index(start) == 0 {
			return best
		}
		if emptyAt.IsZero() && h.at(start).Messages == 0 {
			emptyAt = start
		}
	}
}

func (e *Engine) shareSince(c candidate, burst rise, start time.Time, usual float64) share {
	h := e.queues[c.key]
	traced := e.tracing(h)
	explained := h.explained.since(start)
	change := traced.between(start, e.shownBy(burst.at))
	redelivered := change.Redelivered - explained*c.limit
	unusual := float64(redelivered) - usual*float64(change.fresh())
	spread := math.Sqrt(2 * usual * float64(change.fresh()))
	// The depth is older than the totals, so left is somewhere between what a few surveys say.
	before := h.samples[h.index(start.Add(-3*Step)) : h.index(start)+1]
	after := h.samples[h.index(burst.at.Add(Step)):]
	mostLeft := min(slices.MaxFunc(after, byLeft).left()+1, slices.MinFunc(after, byOut).out()) - slices.MinFunc(before, byLeft).left() - explained
	leastLeft := slices.MinFunc(after, byLeft).left() - h.at(start).left() - explained
	if h.last().Totals == after[0].Totals {
		leastLeft = h.last().left() - h.at(start).left() - explained // only the depth has changed, by catching up
	}

	s := share{most: burst.messages, away: h.last().Consumers == 0 && h.last().Ready >= mostLeft}
	// What comes back from a retry is flagged as redelivered, which upsets left.
	retries := c.queue != nil && !c.lost && !c.arrives && c.limit > 0
	if traced == h && !retries {
		s.most = min(s.most, mostLeft)
	}
	s.likely = s.most
	limit := float64(c.limit)
	if c.limit > 0 {
		// A channel that closes gives back what it had not passed on yet, so a quarter of the redeliveries may be missing.
		allowed := float64(redelivered) * 4 / 3
		if c.limit >= lowLimit {
			allowed = min(allowed, max(unusual*4/3, unusual+1.5*spread))
		}
		s.most = min(s.most, int64(allowed/limit))
		s.likely = max(0, min(s.most, int64(unusual/limit+0.2)))
	}
	if traced == h {
		s.redelivered = redelivered
	}
	needed := float64(max(s.most, 1))*limit + 1
	miss := math.Abs(unusual+1-needed) / needed
	s.doubt = miss + spread/needed + 1 - float64(max(s.most, 0))/float64(burst.messages)
	s.plain = s.redelivered >= s.likely*c.limit && unusual >= 6*spread && unusual > float64(change.fresh())/4
	// A passing fault or a deploy gives each message back once or twice.
	standsOut := c.limit >= lowLimit && s.redelivered >= s.most*c.limit && s.redelivered > 2*change.fresh()
	s.exact = standsOut && miss <= 0.1 && s.most > 0 && leastLeft >= s.most && h.last().Unacked <= 1 && !s.away
	return s
}

func byOut(a, b sample) int { return cmp.Compare(a.out(), b.out()) }

func byLeft(a, b sample) int { return cmp.Compare(a.left(), b.left()) }

// usualRedeliveries is the median number that the queue has had for each new message. Many more are an incident, and no habit.
func (h *history) usualRedeliveries(before time.Time) float64 {
	var shares []float64
	for t := before; len(shares) == 0 || t.After(h.samples[0].from) && before.Sub(t) < Span; t = t.Add(-period) {
		change := h.between(t.Add(-period), t)
		shares = append(shares, float64(change.Redelivered)/float64(max(change.fresh(), 1)))
	}
	slices.Sort(shares)
	return min(shares[(len(shares)-1)/2], 0.3)
}

// tracing returns where a queue's redeliveries show. Those over AMQP 1.0 are only in the broker's total.
func (e *Engine) tracing(h *history) *history {
	if h.last().Delivered == h.samples[0].Delivered && h.last().Consumers > 0 && e.untraced.last().Delivered > 0 {
		return &e.untraced
	}
	return h
}

// boundByDLQ clears a candidate whose DLQ has got nothing. Since a purge can hide a few arrivals, their number only says what is likely.
func (e *Engine) boundByDLQ(w World, c *candidate, burst rise) {
	if c.most == 0 || c.dlq == nil || !c.queue.Route.Fixed() || !w.keeps(c.dlq) {
		return
	}
	dlq := w.Watched[keyOf(c.dlq)]
	grown, measured := e.growth(w, c.dlq, burst.from)
	if grown == 0 && dlq.ArrivedAt.After(burst.from) || !measured && !c.blind {
		return
	}
	c.exact = c.exact && grown >= c.most
	c.likely = min(c.likely, grown)
	// An at-least-once source passes its dead letters on in its own time.
	shown := measured && e.now.Sub(burst.at) >= settle || dlq.DepthAt.Sub(burst.at) > settle+Step
	if shown && grown == 0 && !c.queue.AtLeastOnce() {
		c.most = 0
	}
}
