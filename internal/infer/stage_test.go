package infer_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/estimate"
	"github.com/dlx-exporter/dlx-exporter/internal/infer"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/stats"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// These tests hold the rules to given figures. How well the rules fit real traffic is for the recordings to show.

var (
	epoch    = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	atLimit  = rabbit.DeathClass{Reason: death.DeliveryLimit, Type: topology.Quorum, Strategy: "at_most_once"}
	dropped  = rabbit.DeathClass{Reason: death.DeliveryLimit, Type: topology.Quorum, Strategy: stats.NoExchange}
	rejected = rabbit.DeathClass{Reason: death.Rejected, Type: topology.Quorum, Strategy: "at_most_once"}
	expired  = rabbit.DeathClass{Reason: death.Expired, Type: topology.Quorum, Strategy: "at_most_once"}
)

const poll = 15 * time.Second

// queue is a quorum queue's definition. Its dead letters go to target, unless that is "".
func queue(name, target string, arguments ...string) string {
	arguments = append(arguments, `"x-queue-type": "quorum"`)
	if target != "" {
		arguments = append(arguments, fmt.Sprintf(`"x-dead-letter-exchange": "", "x-dead-letter-routing-key": %q`, target))
	}
	return fmt.Sprintf(`{"name": %q, "durable": true, "arguments": {%s}}`, name, strings.Join(arguments, ", "))
}

// stage is an Engine with the figures that it will be given.
type stage struct {
	*testing.T
	counted    *stats.Broker
	ledger     *estimate.Ledger
	engine     *infer.Engine
	now        time.Time
	vhost      *topology.VHost
	rules      config.Set
	reading    rabbit.NodeCounters
	status     status.Code
	figures    map[string]*stats.Figures
	seen       map[string]*death.Arrivals
	unroutable map[topology.Ref]int64
}

func newStage(t *testing.T, queues ...string) *stage {
	return stageWith(t, `"exchanges": [], "bindings": []`, queues...)
}

func stageWith(t *testing.T, routes string, queues ...string) *stage {
	s := &stage{
		T: t, now: epoch, rules: config.Set{Settings: config.Defaults()}, status: status.OK,
		reading: rabbit.NodeCounters{Deaths: map[rabbit.DeathClass]int64{}}, figures: map[string]*stats.Figures{}, seen: map[string]*death.Arrivals{}, unroutable: map[topology.Ref]int64{},
	}
	s.restart()
	s.declare(routes, queues...)
	s.run(time.Minute)
	return s
}

func (s *stage) restart() {
	s.counted = stats.New(s.now)
	s.ledger = estimate.NewLedger()
	s.engine = infer.New(s.counted, s.ledger)
}

func (s *stage) declare(routes string, queues ...string) {
	specs, err := topology.ParseDefinitions(fmt.Appendf(nil, `{"queues": [%s], %s}`, strings.Join(queues, ","), routes))
	if err != nil {
		s.Fatal(err)
	}
	specs[0].VHost = "/"
	s.vhost = topology.Build(specs[0], func(string) topology.Role { return "" })
	for _, q := range s.vhost.Queues {
		if s.figures[q.Name] == nil {
			s.figures[q.Name] = &stats.Figures{}
		}
		if q.Role == topology.Work {
			s.figures[q.Name].Consumers = 1
		}
	}
}

// run polls for so long, and before each poll lets things happen.
func (s *stage) run(d time.Duration, happenings ...func()) *stage {
	for end := s.now.Add(d); s.now.Before(end); {
		for _, happen := range happenings {
			happen()
		}
		s.now = s.now.Add(poll)
		s.look()
	}
	return s
}

func (s *stage) look() {
	w := infer.NewWorld(&s.rules)
	w.Whole = true
	w.Add(s.vhost, s.now, s.vhost.Problems(nil))
	queues := map[topology.Ref]stats.Figures{}
	counts := rabbit.Counters{AskedAt: s.now, Status: status.Status{Code: s.status}}
	for name, f := range s.figures {
		f.Messages = f.Ready + f.Unacked
		queues[topology.RefTo("/", name)] = *f
		counts.Redelivered += f.Redelivered
		if q := s.vhost.Queue(name); q != nil && q.Role != topology.Work {
			w.Watched[topology.RefTo("/", name)] = infer.Watched{Messages: f.Messages, Consumers: f.Consumers, DepthAt: s.now, Seen: s.seen[name]}
		}
	}
	if s.status == status.OK {
		reading := s.reading
		reading.Uptime = s.now.Sub(epoch) + time.Hour
		reading.Deaths = maps.Clone(reading.Deaths)
		reading.Redelivered = counts.Redelivered + reading.UntracedRedelivered
		counts.Nodes = map[string]rabbit.NodeCounters{"a": reading}
	}
	s.counted.AddCounters(s.now, counts)
	if order, due := s.counted.SurveyDue(s.engine.Interest(s.now, w)); due {
		s.counted.AddSurvey(order, stats.Survey{Nodes: map[string]map[topology.Ref]stats.Figures{"a": queues}, Unroutable: maps.Clone(s.unroutable)})
	}
	s.engine.Judge(w)
}

// deliver adds to a queue's totals.
func (s *stage) deliver(name string, fresh, redelivered, acked int64) {
	f := s.figures[name]
	f.Delivered += fresh + redelivered
	f.Redelivered += redelivered
	f.Acked += acked
	f.Published += fresh
}

// die lets messages die after so many redeliveries each, and arrive in target unless that is "".
func (s *stage) die(class rabbit.DeathClass, source, target string, messages, redeliveries int64) {
	s.deliver(source, messages, messages*redeliveries, 0)
	s.reading.Deaths[class] += messages
	if target != "" {
		s.figures[target].Ready += messages
	}
}

// see lets a sample or a tap count deaths at a limit.
func (s *stage) see(dlq string, source string, total uint64) {
	seen := death.NewArrivals()
	seen.ByOrigin[death.Origin{Source: source, Reason: death.DeliveryLimit}] = total
	s.seen[dlq] = seen
}

func (s *stage) expect(want ...string) {
	s.Helper()
	var got []string
	view := s.ledger.View()
	for _, b := range view.Inferred {
		got = append(got, fmt.Sprintf("%s>%s %s %d %v", b.Source, b.Queue, b.Reason, view.Estimates[b.Series], b.Suspects))
	}
	for _, b := range view.Lost {
		got = append(got, fmt.Sprintf("%s lost %s %d %v", b.Queue, b.Reason, view.Estimates[b.Series], b.Suspects))
	}
	for i := range got {
		got[i] = strings.TrimSuffix(got[i], " []")
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		s.Errorf("got %q, want %q", got, want)
	}
}
