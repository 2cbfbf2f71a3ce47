package web

import (
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/report"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// The most sources, and the most targets, that a page names. It says how many more there are.
const (
	maxSources = 1000
	maxTargets = 20
)

// route is the way into one queue, and out of it.
type route struct {
	In     []hop
	MoreIn int
	// Likely are queues with no route to this one, from which its messages may come all the same.
	Likely      []*topology.Queue
	Out         *hop
	Targets     []*topology.Queue
	MoreTargets int

	// involves has the queues whose problems belong on this one's page.
	involves map[string]bool
}

// hop is a queue with a dead-letter exchange.
type hop struct{ *topology.Queue }

func routeOf(v *topology.VHost, name string) route {
	r := route{involves: map[string]bool{name: true}}
	if v == nil || v.Queue(name) == nil {
		return r
	}
	q := v.Queue(name)
	feeders, _ := q.Feeders(len(v.Queues))
	slices.SortFunc(feeders, func(a, b *topology.Queue) int { return byName(a.Name, b.Name) })
	for i, source := range feeders {
		r.involves[source.Name] = true
		if i < maxSources {
			r.In = append(r.In, hop{source})
		}
	}
	r.MoreIn = len(feeders) - len(r.In)
	if q.Role == topology.DeadLetter {
		r.Likely = slices.DeleteFunc(v.Sources(q, maxSources), func(source *topology.Queue) bool { return r.involves[source.Name] })
		for _, source := range r.Likely {
			r.involves[source.Name] = true
		}
	}
	if q.Route != nil {
		r.Out, r.Targets = &hop{q}, q.Route.Possible[:min(len(q.Route.Possible), maxTargets)]
		r.MoreTargets = len(q.Route.Possible) - len(r.Targets)
	}
	return r
}

// Limits names the settings by which the broker dead-letters the queue's messages of its own accord.
func (h hop) Limits() string {
	var limits []string
	if h.TTL.Known {
		limits = append(limits, "TTL "+report.Duration(float64(h.TTL.V)/1000))
	}
	if h.MaxLength.Known {
		limits = append(limits, "length "+report.Number(h.MaxLength.V))
	}
	if h.MaxBytes.Known {
		limits = append(limits, report.Number(h.MaxBytes.V)+" bytes")
	}
	if h.Type == topology.Quorum && h.DeliveryLimit.Known && h.DeliveryLimit.V >= 0 {
		limits = append(limits, "delivery limit "+report.Number(h.DeliveryLimit.V))
	}
	return strings.Join(limits, ", ")
}
