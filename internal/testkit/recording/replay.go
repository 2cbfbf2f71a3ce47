package recording

import (
	"regexp"
	"strings"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/estimate"
	"github.com/dlx-exporter/dlx-exporter/internal/infer"
	"github.com/dlx-exporter/dlx-exporter/internal/loop"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/stats"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Setup is how the exporter of a replay sees the broker.
type Setup struct {
	// Offset is the frame of its first poll. It polls at every third.
	Offset int
	// NoCounters takes the plugin away, and Filtered makes the vhost one of several.
	NoCounters, Filtered bool
}

// Told is a rise of an estimate. Its Messages are those of the rise.
type Told struct {
	At time.Duration
	estimate.Burst
}

// Outcome is all that a replay has inferred.
type Outcome struct {
	Told  []Told
	Loops map[string]time.Duration
}

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// Replay looks at the frames as the exporter would have looked at the broker, with its default settings.
func (r *Recording) Replay(setup Setup) (Outcome, error) {
	vhost, err := r.topology()
	if err != nil {
		return Outcome{}, err
	}
	defaults := config.Set{Settings: config.Defaults()}
	world := infer.NewWorld(&defaults)
	world.Add(vhost, epoch, vhost.Problems(nil))
	world.Whole = !setup.Filtered
	figures := stats.New(epoch)
	ledger := estimate.NewLedger()
	engine := infer.New(figures, ledger)
	outcome := Outcome{Loops: map[string]time.Duration{}}
	var loops loop.Finder
	var plan infer.Plan
	var before estimate.View
	for i, frame := range r.Frames[setup.Offset:] {
		now := epoch.Add(frame.At)
		polls := i%3 == 0
		if polls || plan.Urgent {
			figures.AddCounters(now, frame.counts(now, setup))
			if order, due := figures.SurveyDue(engine.Interest(now, world)); due {
				figures.AddSurvey(order, r.survey(frame, order))
			}
			plan = engine.Judge(world)
			loops.Update(figures, []*topology.VHost{vhost}, func(*topology.Queue) bool { return false })
			view := ledger.View()
			view.Loops = loops.Loops(now)
			outcome.note(frame.At, before, view)
			before = view
		}
		if polls {
			frame.poll(now, world)
		}
		if plan.Reload[VHost] || i%24 == 0 {
			world.VHosts[VHost] = infer.VHost{VHost: vhost, ListedAt: now.Add(time.Millisecond)}
		}
	}
	return outcome, nil
}

func (o *Outcome) note(at time.Duration, before, view estimate.View) {
	for _, burst := range append(view.Inferred, view.Lost...) {
		burst.Messages = int64(view.Estimates[burst.Series] - before.Estimates[burst.Series])
		if burst.Messages > 0 {
			o.Told = append(o.Told, Told{at, burst})
		}
	}
	for _, loop := range view.Loops {
		o.Loops[loop.Queue] = at
	}
}

func (r *Recording) topology() (*topology.VHost, error) {
	specs, err := topology.ParseDefinitions(r.Definitions)
	if err != nil {
		return nil, err
	}
	spec := specs[0]
	spec.VHost = VHost
	spec.Version = topology.ParseVersion(r.Version)
	spec.HasConsumers = func(queue string) bool { return r.Habits[queue] != "" }
	return topology.Build(spec, func(string) topology.Role { return "" }), nil
}

// poll notes the depths of the queues that the exporter watches.
func (f Frame) poll(now time.Time, world infer.World) {
	for _, q := range world.Queues {
		figures := f.Listed[q.Name]
		if q.Role == topology.Work || !figures.HasDepth {
			continue
		}
		key := topology.RefTo(VHost, q.Name)
		watched := world.Watched[key]
		messages := figures.Ready + figures.Unacked
		if messages > watched.Messages || figures.Consumers > 0 {
			watched.ArrivedAt = now
		}
		if messages < watched.Messages || messages == 0 {
			watched.DrainedAt = now
		}
		watched.Messages = messages
		watched.Consumers = figures.Consumers
		watched.DepthAt = now
		world.Watched[key] = watched
	}
}

var deathSeries = regexp.MustCompile(`^dead_lettered_(\w+)_total\{queue_type="rabbit_(\w+)_queue",dead_letter_strategy="(\w+)"`)

func (f Frame) counts(now time.Time, setup Setup) rabbit.Counters {
	counts := rabbit.Counters{AskedAt: now, Status: status.Status{Code: status.Disabled}, Nodes: map[string]rabbit.NodeCounters{}}
	for _, figures := range f.Listed {
		counts.Redelivered += figures.Redelivered
	}
	if setup.NoCounters {
		return counts
	}
	counts.Status.Code = status.OK
	for name, node := range f.Nodes {
		reading := rabbit.NodeCounters{Uptime: node.Uptime, Deaths: map[rabbit.DeathClass]int64{}}
		for series, n := range node.Counters {
			untraced := !strings.Contains(series, "amqp091")
			switch match := deathSeries.FindStringSubmatch(series); {
			case match != nil:
				reading.Deaths[rabbit.DeathClass{Reason: death.Reason(match[1]), Type: topology.QueueType(match[2]), Strategy: match[3]}] = n
			case strings.HasPrefix(series, "delivered_total") && untraced:
				reading.UntracedDelivered += n
			case strings.HasPrefix(series, "redelivered_total"):
				reading.Redelivered += n
				if untraced {
					reading.UntracedRedelivered += n
				}
			}
		}
		counts.Nodes[name] = reading
	}
	return counts
}

func (r *Recording) survey(f Frame, order stats.Order) stats.Survey {
	survey := stats.Survey{Nodes: map[string]map[topology.Ref]stats.Figures{}, Unroutable: map[topology.Ref]int64{}}
	switch {
	case order.Plugin && topology.ParseVersion(r.Version).Major >= 4:
		for name, node := range f.Nodes {
			survey.Nodes[name] = convert(node.Queues)
		}
	case order.List != nil && f.Listed != nil:
		survey.Nodes[stats.Listing] = convert(f.Listed)
	default:
		survey.Nodes = nil
	}
	return survey
}

func convert(queues map[string]Figures) map[topology.Ref]stats.Figures {
	converted := map[topology.Ref]stats.Figures{}
	for name, f := range queues {
		converted[topology.RefTo(VHost, name)] = stats.Figures{
			Totals:   stats.Totals{Delivered: f.Delivered, Redelivered: f.Redelivered, Acked: f.Acked, Published: f.Published},
			Messages: f.Ready + f.Unacked, Ready: f.Ready, Unacked: f.Unacked, Consumers: f.Consumers,
		}
	}
	return converted
}
