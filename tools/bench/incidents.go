package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/lab"
	"github.com/dlx-exporter/dlx-exporter/internal/scene"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

// The broker's count is of all its vhosts, so each scene has a broker to itself.
const (
	realScenes   = 30
	scenesAtOnce = 6
)

// played is what came of the scenes.
type played struct {
	sync.Mutex
	with, without scene.Score
	// delays are from the first death in a queue to the alert that names it.
	delays []time.Duration
}

func (b bench) incidents() {
	var all played
	var stages sync.WaitGroup
	for stage := range uint64(scenesAtOnce) {
		stages.Go(func() {
			broker := lab.StartBroker(b.t, b.dir, brokerVersion, "")
			defer broker.Close()
			lab.Check(b.t, broker.API("DELETE", "vhosts/%2F", nil, nil))
			for seed := stage; seed < realScenes; seed += scenesAtOnce {
				b.play(broker, seed, &all)
			}
		})
	}
	stages.Wait()
	slices.Sort(all.delays)
	result("With the broker's counters", "%+v", all.with)
	result("Without them", "%+v", all.without)
	result("From a death to its firing alert: median, longest", "%s, %s", all.delays[len(all.delays)/2].Round(time.Second), slices.Max(all.delays).Round(time.Second))
}

func (b bench) play(broker *lab.Broker, seed uint64, all *played) {
	play := scene.New(seed)
	dir, err := os.MkdirTemp(b.dir, "scene")
	lab.Check(b.t, err)
	v := broker.NewVHost(b.t, fmt.Sprint("scene-", seed))
	defer func() {
		v.Close()
		lab.Check(b.t, broker.API("DELETE", v.Path("vhosts", ""), nil, nil))
	}()
	declareScene(v, play)
	start := func(name, settings string) string {
		address := lab.Address(lab.FreePort())
		p := lab.Start(b.t, filepath.Join(dir, name+".log"), v.Monitor("secret"), b.binary, "--web.listen-address", address, "--config.file", lab.WriteFile(b.t, dir, name, "%s", settings))
		p.AwaitReady(b.t, "http://"+address)
		time.AfterFunc(scene.Length+20*time.Second, p.Kill)
		return address
	}
	with, without := start("with", ""), start("without", "counters: {enabled: false}")
	monitoring := lab.StartMonitoring(b.t, dir, lab.MonitoringOptions{Target: with, Interval: "15s", PrometheusPort: lab.FreePort(), AlertmanagerPort: lab.FreePort()})
	defer monitoring.Close()

	var actors sync.WaitGroup
	workers := make([]*lab.Worker, len(play.Sources))
	for i, source := range play.Sources {
		own := broker.NewVHost(b.t, v.Name)
		defer own.Close()
		workers[i] = own.Work(source.Name, source.Prefetch)
		actors.Go(func() { b.act(own, source, workers[i], rand.New(rand.NewPCG(seed, uint64(i)))) })
	}
	if play.PurgeAt > 0 {
		time.AfterFunc(play.PurgeAt, func() { lab.Check(b.t, broker.API("DELETE", v.Path("queues", play.DLQs[0])+"/contents", nil, nil)) })
	}
	firedAt := b.awaitAlerts(monitoring)
	actors.Wait()

	truth, diedAt := tolls(play, workers)
	said := map[scene.Toll]int{}
	all.Lock()
	defer all.Unlock()
	for toll, at := range firedAt {
		if said[toll] = 1; !diedAt[toll].IsZero() {
			all.delays = append(all.delays, at.Sub(diedAt[toll]))
		}
	}
	all.with.Add(truth, said)
	all.without.Add(truth, b.estimates(without))
	fmt.Printf("  scene %d: %v died, and %v was estimated\n", seed, truth, b.estimates(with))
}

func declareScene(v *lab.VHost, play scene.Scene) {
	v.Exchange(scene.UnboundExchange, "fanout")
	routes := map[string]amqp.Table{scene.MissingExchange: lab.To(scene.MissingExchange, ""), scene.UnboundExchange: lab.To(scene.UnboundExchange, "")}
	for _, name := range play.DLQs {
		routes[name] = v.DLQ(name, lab.Type("quorum"))
	}
	for _, source := range play.Sources {
		v.Queue(source.Name, lab.Type("quorum"), lab.DeliveryLimit(source.Limit), routes[source.DLQ])
	}
}

// act plays one source's part.
func (b bench) act(v *lab.VHost, s scene.Source, worker *lab.Worker, random *rand.Rand) {
	const tick = 50 * time.Millisecond
	channel, sent, ticks := v.NewChannel(), 0, time.Tick(tick)
	send := func(job lab.Job) {
		message := job.Message()
		message.MessageId = fmt.Sprint(random.Uint64())
		lab.Check(b.t, channel.Publish("", s.Name, false, false, message))
	}
	for now := tick; now < scene.Length-5*time.Second; now += tick {
		<-ticks
		if random.Float64() < s.Rate*tick.Seconds() {
			job := lab.Job{Takes: s.Work, Rejected: random.Float64() < s.Strict}
			if !job.Rejected && random.Float64() < s.Flaky {
				job.Requeues = s.Requeues
			}
			send(job)
		}
		for i := s.Incident; sent < i.Due(now); sent++ {
			job := lab.Job{Takes: i.Work, Requeues: lab.Poison.Requeues}
			if i.Rejected {
				job = lab.Job{Takes: i.Work, Rejected: true}
			}
			send(job)
		}
		switch now {
		case s.RestartAt.Truncate(tick):
			worker.Stop()
		case (s.RestartAt + s.Downtime).Truncate(tick):
			worker.Start()
		case s.PurgeAt.Truncate(tick):
			_, err := channel.QueuePurge(s.Name, false)
			lab.Check(b.t, err)
		}
	}
}

// tolls has the count-maxed and the lost messages, going by what the consumers did.
func tolls(play scene.Scene, workers []*lab.Worker) (truth map[scene.Toll]int, first map[scene.Toll]time.Time) {
	truth, first = map[scene.Toll]int{}, map[scene.Toll]time.Time{}
	for i, s := range play.Sources {
		for _, fate := range workers[i].Fates() {
			if toll, pages := s.Toll(fate.Rejected); pages && (fate.Rejected || !fate.Acked && fate.Deliveries > s.Limit) {
				if truth[toll]++; truth[toll] == 1 || fate.At.Before(first[toll]) {
					first[toll] = fate.At
				}
			}
		}
	}
	return truth, first
}

func (b bench) awaitAlerts(monitoring *lab.Monitoring) map[scene.Toll]time.Time {
	firedAt := map[scene.Toll]time.Time{}
	for end := time.Now().Add(scene.Length); time.Now().Before(end); time.Sleep(time.Second) {
		alerts, err := monitoring.Query(`ALERTS{alertname=~"DLXRetriesExhausted|DLXMessagesLost", alertstate="firing"}`)
		lab.Check(b.t, err)
		for _, labels := range alerts {
			toll := scene.Toll{Source: labels["source_queue"], DLQ: labels["queue"]}
			if labels["alertname"] == "DLXMessagesLost" {
				toll = scene.Toll{Source: labels["queue"], Lost: true}
			}
			if firedAt[toll].IsZero() {
				firedAt[toll] = time.Now()
			}
		}
	}
	return firedAt
}

func (b bench) estimates(address string) map[scene.Toll]int {
	var s snapshot.Snapshot
	lab.Check(b.t, json.Unmarshal(b.get("http://"+address+"/api/v1/status"), &s))
	said := map[scene.Toll]int{}
	for _, burst := range s.Lost {
		said[scene.Toll{Source: burst.Queue, Lost: true}] += int(burst.Messages)
	}
	for _, burst := range s.Inferred {
		if burst.Reason == death.DeliveryLimit {
			said[scene.Toll{Source: burst.Source, DLQ: burst.Queue}] += int(burst.Messages)
		}
	}
	return said
}
