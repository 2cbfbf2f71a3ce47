package stats

import (
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Each pace is multiplied by the number of queues, so that a request takes a small share of a broker of any size.
const (
	calmPace  = 11 * time.Millisecond
	listPace  = 60 * time.Millisecond
	maxListed = 10_000 // at 50,000 a listing holds up all statistics for half a minute

	maxHistories = 50
	// maxSamples bounds one history, and sampleBudget all together.
	maxSamples   = 150
	sampleBudget = 200_000
)

// Interest is what the user of the figures waits for.
type Interest struct {
	VHosts []string
	Queues int
	// Busy means that dead letters have arrived lately, or can be lost.
	Busy bool
	// Waiting asks for a survey even if nothing has moved. Retrying means that a delay queue holds messages.
	Waiting, Retrying bool
	// Suspects are the queues to ask for one by one, where all of them would cost too much.
	Suspects []topology.Ref
}

// Order asks for a survey, by the first of three ways that works.
type Order struct {
	// Plugin means that every node's plugin answers, within the limit on its size.
	Plugin bool
	// List names the vhosts to list in the management API, where that is not too soon.
	List      []string
	Histories []topology.Ref
	// Unroutable asks what each exchange has dropped, too.
	Unroutable bool
}

// Survey has the figures of the queues that have any.
type Survey struct {
	// Nodes has each node's share from its plugin, or under Listing the whole from the management API.
	Nodes map[string]map[topology.Ref]Figures
	// Histories take the place of Nodes for a few queues. They have an entry for each Step, the latest last.
	Histories map[topology.Ref][]Figures
	// Unroutable is how many messages each exchange has dropped. It is nil where that is not known.
	Unroutable     map[topology.Ref]int64
	pluginTooLarge bool
}

// Listing stands for all nodes in a Survey from the management API.
const Listing = ""

// Calm reports whether the counters need not be read now, provided that the broker has redelivered nothing since the last time.
func (b *Broker) Calm(now time.Time, in Interest) bool {
	lately := now.Add(-75 * time.Second)
	untraced := b.Untraced.Last().Delivered > 0 && now.Sub(b.Untraced.Last().From) < Span
	busy := in.Busy || in.Waiting || untraced || b.MovedAt.After(lately) || b.DiedAt[death.Expired].After(lately)
	return !busy && b.Complete() && now.Sub(b.Now) < min(in.pace(calmPace), 55*time.Second)
}

func (in Interest) pace(perQueue time.Duration) time.Duration {
	return time.Duration(in.Queues) * perQueue
}

// SurveyDue reports whether anything has happened that the last survey does not show.
func (b *Broker) SurveyDue(in Interest) (order Order, due bool) {
	order.Plugin = b.Complete() && !b.pluginTooLarge
	order.Unroutable = b.Complete() && (b.DroppedAt.IsZero() || b.Unroutable.Since(b.DroppedAt) > 0)
	order.Histories = in.Suspects[:min(len(in.Suspects), maxHistories)]
	if in.Queues <= maxListed && b.Now.Sub(b.listedAt) >= in.pace(listPace) {
		order.List = in.VHosts
	}
	moved := b.SurveyedAt.IsZero() || b.SurveyedAt.Sub(b.MovedAt) < Settle || b.GapAt.After(b.SurveyedAt)
	// Only the counters show that a message was rejected, or has expired.
	mayHaveRejected := !b.Complete() && len(order.Histories) > 0
	mayHaveExpired := !b.Complete() || b.DiedAt[death.Expired].After(b.SurveyedAt)
	mayCircle := in.Retrying && mayHaveExpired && b.Now.Sub(b.SurveyedAt) >= in.pace(calmPace)
	due = moved || in.Waiting || order.Unroutable || mayHaveRejected || mayCircle
	possible := order.Plugin || len(order.List) > 0 || len(order.Histories) > 0
	return order, due && possible && len(in.VHosts) > 0
}

// Lags reports whether the figures come from the management API, which is some seconds behind and has only the watched vhosts.
func (b *Broker) Lags() bool { return b.surveyed == nil || b.surveyed[Listing] != nil }

// ShownBy is when the totals of a queue show all that it had done at t.
func (b *Broker) ShownBy(t time.Time) time.Time {
	if b.Lags() {
		return t.Add(Settle)
	}
	return t
}

// Deliveries returns where those of a queue show. Over AMQP 1.0 that is only in the broker's total, and traced is false.
func (b *Broker) Deliveries(queue topology.Ref) (deliveries History, traced bool) {
	own := b.Queues[queue]
	if own.Last().Delivered == own[0].Delivered && own.Last().Consumers > 0 && b.Untraced.Last().Delivered > 0 {
		return b.Untraced, false
	}
	return own, true
}

// EverPublished reports whether a client has published to a queue, as far as the broker remembers.
func (b *Broker) EverPublished(queue topology.Ref) bool {
	for _, queues := range b.surveyed {
		if queues[queue].Published > 0 {
			return true
		}
	}
	return false
}

// AddSurvey takes the answer to an Order.
func (b *Broker) AddSurvey(order Order, survey Survey) {
	if order.List != nil && (survey.Nodes == nil || survey.Nodes[Listing] != nil) {
		b.listedAt = b.Now
	}
	b.pluginTooLarge = b.pluginTooLarge || survey.pluginTooLarge
	if survey.Nodes != nil {
		b.addFigures(survey.Nodes)
	}
	for key, figures := range survey.Histories {
		b.replaceHistory(key, figures)
	}
	if survey.Unroutable != nil {
		b.Dropped = survey.Unroutable
		b.DroppedAt = b.Now
	}
}

func (b *Broker) addFigures(nodes map[string]map[topology.Ref]Figures) {
	if b.surveyed != nil && !slices.Equal(slices.Sorted(maps.Keys(nodes)), slices.Sorted(maps.Keys(b.surveyed))) {
		b.GapAt = b.Now
	}
	sums := map[topology.Ref]Figures{}
	b.Appeared = map[topology.Ref]bool{}
	for node, queues := range nodes {
		for key, figures := range queues {
			sum := sums[key]
			before, known := b.surveyed[node][key]
			if node != Listing && figures.Delivered < before.Delivered {
				before = Figures{} // the node has restarted
			}
			if !known && node == Listing {
				b.Appeared[key] = true
			}
			if b.surveyed[node] != nil {
				sum.Totals = sum.plus(figures.Totals, before.Totals)
			}
			// For a while after a leader has moved, two nodes report the depth.
			sum.Messages = max(sum.Messages, figures.Messages)
			sum.Ready = max(sum.Ready, figures.Ready)
			sum.Unacked = max(sum.Unacked, figures.Unacked)
			sum.Consumers = max(sum.Consumers, figures.Consumers)
			sums[key] = sum
		}
	}
	queues := make(map[topology.Ref]History, len(sums))
	for key, sum := range sums {
		history := b.Queues[key]
		if history == nil && !b.SurveyedAt.IsZero() {
			history = History{{From: b.Start, Until: b.SurveyedAt}}
		}
		history.add(b.Now, sum, min(max(sampleBudget/len(sums), 6), maxSamples))
		queues[key] = history
	}
	b.Queues = queues
	b.surveyed = nodes
	b.SurveyedAt = b.Now
}

func (b *Broker) replaceHistory(key topology.Ref, figures []Figures) {
	var history History
	var before Totals
	for i, f := range figures {
		totals := f.Totals
		f.Totals = Totals{}.plus(totals, before)
		history.add(b.Now.Add(-Step*time.Duration(len(figures)-1-i)), f, maxSamples)
		before = totals
	}
	b.Queues[key] = history
	if listing := b.surveyed[Listing]; listing != nil {
		listing[key] = Figures{Totals: before}
	}
}
