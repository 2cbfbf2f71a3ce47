package monitor

import (
	"context"
	"maps"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/estimate"
	"github.com/dlx-exporter/dlx-exporter/internal/infer"
	"github.com/dlx-exporter/dlx-exporter/internal/loop"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/stats"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// hurryPace is multiplied by the number of queues. A broker for which that exceeds a stats.Step gets no looks between polls.
const hurryPace = 5 * time.Millisecond

// inferenceBroker is the part of a Broker that inference asks.
type inferenceBroker interface {
	ChangedSinceCounters(context.Context) bool
	Counters(context.Context, config.Counters) rabbit.Counters
	Survey(context.Context, stats.Order) (stats.Survey, error)
}

func (c client) Survey(ctx context.Context, order stats.Order) (stats.Survey, error) {
	return stats.Fetch(ctx, c.Client, order)
}

// inference is what the looks at the broker's figures have shown. A look is no part of a poll, so it delays none.
type inference struct {
	figures        *stats.Broker
	estimates      *estimate.Ledger
	engine         *infer.Engine
	loops          loop.Finder
	countersStatus status.Status
	looking        bool
	// cancelNext is set while a look between polls is planned.
	cancelNext func()
}

// newInference leaves out what died before start.
func newInference(start time.Time) inference {
	figures := stats.New(start)
	estimates := estimate.NewLedger()
	return inference{figures: figures, estimates: estimates, engine: infer.New(figures, estimates)}
}

// recentInference is for a single look at all that the queues' histories still show.
func recentInference() inference { return newInference(time.Now().Add(2*stats.Step - stats.Span)) }

func (in *inference) View(now time.Time) estimate.View {
	view := in.estimates.View()
	view.Counters = in.countersStatus
	view.Deaths = maps.Clone(in.figures.Totals)
	view.Loops = in.loops.Loops(now)
	return view
}

// look asks for the broker's counters, then for a survey if one is due, and draws the conclusions.
func (m *Monitor) look() {
	if m.inference.looking {
		return
	}
	if !m.config.Counters.Enabled && !m.config.Infers() {
		m.noteCounters(status.Status{Code: status.Disabled})
		return
	}
	m.inference.looking = true
	m.start(func(ctx context.Context) {
		defer func() { m.inference.looking = false }()
		if m.readCounters(ctx) && m.config.Infers() && m.survey(ctx) {
			m.conclude()
		}
	})
}

// readCounters reports whether there are new ones.
func (m *Monitor) readCounters(ctx context.Context) bool {
	in := &m.inference
	settings := m.config.Counters
	calm := in.figures.Calm(time.Now(), in.engine.Interest(time.Now(), m.world()))
	var counters rabbit.Counters
	answered := m.request(ctx, m.limits.request, func() {
		calm = calm && !m.client.ChangedSinceCounters(ctx)
		if !calm {
			counters = m.client.Counters(ctx, settings)
		}
	})
	if !answered || calm {
		return false
	}
	m.noteCounters(counters.Status)
	if m.once {
		counters = rabbit.Counters{} // it takes two readings to show a rise
	}
	in.figures.AddCounters(time.Now(), counters)
	return true
}

func (m *Monitor) noteCounters(now status.Status) {
	before := m.inference.countersStatus.Code
	m.inference.countersStatus = now
	if now.Code == before {
		return
	}
	if now.Detail != "" {
		m.log.Warn("Going on without all of the broker's own counters", "status", now.Code, "detail", now.Detail)
	} else if now.Code == status.OK {
		m.log.Info("Reading the broker's own counters")
	}
	m.outdateViews()
}

// survey reports false if it was cancelled.
func (m *Monitor) survey(ctx context.Context) bool {
	in := &m.inference
	order, due := in.figures.SurveyDue(in.engine.Interest(time.Now(), m.world()))
	if !due {
		return true
	}
	if m.once {
		order.List = nil // a listing has no past
	}
	var found stats.Survey
	var err error
	if !m.request(ctx, m.limits.request, func() { found, err = m.client.Survey(ctx, order) }) {
		return false
	}
	m.noteError(snapshot.StageInference, "Cannot get the statistics that causes are inferred from", err)
	in.figures.AddSurvey(order, found)
	return true
}

func (m *Monitor) conclude() {
	in := &m.inference
	world := m.world()
	plan := in.engine.Judge(world)
	if m.once {
		return
	}
	var vhosts []*topology.VHost
	for _, v := range world.VHosts {
		vhosts = append(vhosts, v.VHost)
	}
	in.loops.Update(in.figures, vhosts, func(q *topology.Queue) bool {
		// Samples read the same messages again and again.
		sampled := world.Watched[q.Ref()].Seen != nil && m.config.ForQueue(q).Sample.WithConsumers
		return sampled || !world.Infers(q)
	})
	for name := range plan.Reload {
		m.vhosts[name].reloadTopology()
	}
	// Each poll starts a look too, so only the latest look may ask for the next.
	if in.cancelNext != nil {
		in.cancelNext()
	}
	if plan.Urgent && m.config.PollInterval > stats.Step && time.Duration(len(world.Queues))*hurryPace <= stats.Step {
		in.cancelNext = m.later(stats.Step, m.look)
	}
}

func (m *Monitor) world() infer.World {
	w := infer.NewWorld(&m.config.Set)
	for _, v := range m.sortedVHosts() {
		if v.topology == nil {
			continue
		}
		w.Add(v.topology, v.listedAt, v.problems())
		for _, q := range v.queues {
			if q.watched {
				w.Watched[q.Ref()] = m.observed(q.view())
			}
		}
	}
	w.Whole = m.info.Monitoring && len(w.VHosts) == m.info.VHosts
	return w
}

func (m *Monitor) observed(q snapshot.Queue) infer.Watched {
	watched := infer.Watched{
		Messages:  q.Messages.V,
		Consumers: q.Consumers.V,
		DepthAt:   q.DepthAt,
		ArrivedAt: q.LastArrival,
		DrainedAt: q.LastDrain,
	}
	if q.Counting.SeesArrivals() || q.Counting == count.BySample {
		watched.Seen = q.Arrivals
	}
	if m.once && q.Messages.V > 0 {
		watched.ArrivedAt = q.DepthAt // for all that a single look knows
	}
	if m.once && q.Sample != nil && q.Sample.Coverage.V == 1 {
		watched.Seen = death.NewArrivals() // it counts nothing, and has seen them all
	}
	return watched
}
