// Package stats follows what the broker counts: its dead letters by reason, and what clients do with each queue.
// It adds up rises, never totals, since a restart or a closed channel takes a total's past along.
package stats

import (
	"maps"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// Step is how often the broker collects a queue's depth.
	Step = 5 * time.Second
	// Settle is when a queue's figures surely show a death that the broker has counted.
	Settle = 9 * time.Second
	// Span is how far back figures are kept.
	Span = 5 * time.Minute
)

// Broker is the recent figures of one broker.
type Broker struct {
	// Now is the time of the latest counters. What died before Start is left out.
	Start, Now time.Time
	Status     status.Status

	// Totals are the deaths since Start.
	Totals     map[rabbit.DeathClass]uint64
	Deaths     map[rabbit.DeathClass]Rises
	DiedAt     map[death.Reason]time.Time
	Unroutable Rises
	// Dropped is how many unroutable messages each exchange had dropped at DroppedAt.
	Dropped   map[topology.Ref]int64
	DroppedAt time.Time

	Queues map[topology.Ref]History
	// Appeared has the queues that were new in the last listing. One may only have been down, and have brought all its past along.
	Appeared map[topology.Ref]bool
	// Untraced has the deliveries that leave no figures in their queue, as over AMQP 1.0.
	Untraced   History
	SurveyedAt time.Time
	// MovedAt is when a message was last redelivered or rejected, and GapAt when a node last came or went.
	MovedAt, GapAt time.Time

	counters rabbit.Counters
	nodes    map[string]reading
	// redeliveredByOthers is negative while the broker has yet to count a read of the exporter's.
	redeliveredByOthers int64
	surveyed            map[string]map[topology.Ref]Figures
	pluginTooLarge      bool
	listedAt            time.Time
}

type reading struct {
	rabbit.NodeCounters
	at time.Time
}

// New returns a Broker that leaves out what died before start.
func New(start time.Time) *Broker {
	return &Broker{
		Start:  start,
		Totals: map[rabbit.DeathClass]uint64{},
		Deaths: map[rabbit.DeathClass]Rises{},
		DiedAt: map[death.Reason]time.Time{},
		Queues: map[topology.Ref]History{},
		nodes:  map[string]reading{},
	}
}

// Complete reports whether every node's counters were read.
func (b *Broker) Complete() bool { return b.Status.Code == status.OK }

// Cap holds an estimate to the broker's count of a class since then, where that count is complete.
func (b *Broker) Cap(messages int64, class rabbit.DeathClass, since time.Time) int64 {
	if !b.Complete() {
		return messages
	}
	return min(messages, b.Deaths[class].Since(since))
}

// AddCounters takes what the nodes have counted.
func (b *Broker) AddCounters(now time.Time, counters rabbit.Counters) {
	isFirst := b.Now.IsZero()
	b.Now = now
	b.Status = counters.Status
	b.redeliveredByOthers -= counters.Reread - b.counters.Reread
	var untraced Totals
	for name, node := range counters.Nodes {
		last := b.lastReading(name, reading{node, now}, counters.AskedAt)
		b.nodes[name] = reading{node, now}
		for class, total := range node.Deaths {
			b.addDeaths(class, Rise{last.at, now, total - last.Deaths[class]})
		}
		if node.Unroutable > last.Unroutable {
			b.Unroutable.Add(Rise{last.at, now, node.Unroutable - last.Unroutable})
		}
		untraced.Delivered += node.UntracedDelivered - last.UntracedDelivered
		untraced.Redelivered += node.UntracedRedelivered - last.UntracedRedelivered
		b.redeliveredByOthers += node.Redelivered - last.Redelivered
	}
	maps.DeleteFunc(b.nodes, func(_ string, last reading) bool { return now.Sub(last.at) > 24*time.Hour })
	b.Untraced.add(now, Figures{Totals: untraced}, maxSamples)

	if b.redeliveredByOthers > 0 || !b.Complete() && counters.Redelivered != b.counters.Redelivered {
		b.MovedAt = now
	}
	// No node ever shows the reads from before the first counters, or from just before it restarted.
	awaitsReads := counters.Reread > b.counters.Reread && !isFirst && !b.GapAt.Equal(now)
	if b.redeliveredByOthers > 0 || !awaitsReads {
		b.redeliveredByOthers = 0
	}
	b.counters = counters
}

// lastReading is what a node's counters have risen from.
func (b *Broker) lastReading(name string, current reading, askedAt time.Time) reading {
	last, known := b.nodes[name]
	bootedAt := askedAt.Add(-current.Uptime)
	// RabbitMQ can restart within an Erlang VM whose uptime goes on.
	fell := current.Redelivered < last.Redelivered
	for class, total := range current.Deaths {
		fell = fell || total < last.Deaths[class]
	}
	switch {
	case known && !fell && !bootedAt.After(last.at):
		return last
	case known:
		b.GapAt = b.Now
		return reading{at: last.at}
	case bootedAt.After(b.Start):
		return reading{at: bootedAt}
	}
	return current
}

func (b *Broker) addDeaths(class rabbit.DeathClass, rise Rise) {
	b.Totals[class] += uint64(rise.Messages)
	if rise.Messages == 0 {
		return
	}
	rises := b.Deaths[class]
	rises.Add(rise)
	b.Deaths[class] = rises
	b.DiedAt[class.Reason] = rise.At
	if class.Reason == death.DeliveryLimit || class.Reason == death.Rejected {
		b.MovedAt = rise.At
	}
}
