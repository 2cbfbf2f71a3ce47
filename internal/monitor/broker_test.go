package monitor

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/depth"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/sample"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

var rejected = death.Letter{Cause: rejection}

// scripted is a Broker whose answers, delays and failures a test sets.
type scripted struct {
	mu sync.Mutex
	// vhosts has the queues of each, as in a definitions file. One with none is invisible.
	vhosts map[string][]string
	depths map[string]int64
	// delays and failures go by request, as in "poll dlq", or by kind, as in "poll".
	delays   map[string]time.Duration
	failures map[string]error

	asked          map[string]int
	busy, mostBusy map[string]int
	logged         bytes.Buffer
	fleet          *Fleet
	connections    int
	// readAt has the start of each read.
	readAt []time.Time
	// hidden is how many of a queue's messages no read sees, since somebody holds them.
	hidden int64

	scriptedInference
	scriptedTaps

	// tagless means that the user lacks the monitoring tag.
	tagless       bool
	statisticsOff bool
	size          rabbit.Size
}

func queueSpec(name, kind string) string {
	return `{"name": "` + name + `", "arguments": {"x-queue-type": "` + kind + `"}}`
}

func newScripted(queues ...string) *scripted {
	b := &scripted{
		vhosts: map[string][]string{"/": queues}, depths: map[string]int64{}, delays: map[string]time.Duration{}, failures: map[string]error{},
		asked: map[string]int{}, busy: map[string]int{}, mostBusy: map[string]int{},
		scriptedInference: newScriptedInference(), scriptedTaps: newScriptedTaps(),
	}
	b.fleet = NewFleet(slog.New(slog.NewTextHandler(b, nil)), nil)
	b.fleet.shared.connect = func(config.RabbitMQ) Broker {
		b.change(func() { b.connections++ })
		return b
	}
	return b
}

func configure(t *testing.T, text string) *config.Config {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(config.Sources{File: path})
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// run keeps the monitor running until the test ends.
func (b *scripted) run(t *testing.T, configuration string) *scripted {
	b.Reload(configure(t, configuration))
	t.Cleanup(b.fleet.Close)
	return b
}

func (b *scripted) Reload(cfg *config.Config) { b.fleet.Apply([]*config.Config{cfg}) }

func (b *scripted) snapshot() *snapshot.Snapshot { return b.fleet.Snapshots()[0] }

// after lets fake time pass.
func (b *scripted) after(d time.Duration) *snapshot.Snapshot {
	time.Sleep(d)
	synctest.Wait()
	return b.snapshot()
}

func (b *scripted) change(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

func (b *scripted) times(request string) (n int) {
	b.change(func() { n = b.asked[request] })
	return n
}

func (b *scripted) lines(text string) (n int) {
	b.change(func() { n = strings.Count(b.logged.String(), text) })
	return n
}

func (b *scripted) Write(line []byte) (n int, err error) {
	b.change(func() { n, err = b.logged.Write(line) })
	return n, err
}

func (b *scripted) serve(ctx context.Context, kind, name string) (messages int64, err error) {
	request := kind + " " + name
	var delay time.Duration
	b.change(func() {
		for _, key := range []string{"all", kind, request} {
			b.asked[key]++
			b.busy[key]++
			b.mostBusy[key], delay = max(b.mostBusy[key], b.busy[key]), max(delay, b.delays[key])
		}
	})
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	b.change(func() {
		b.busy["all"]--
		b.busy[kind]--
		b.busy[request]--
		if messages, err = b.depths[name], b.failures[request]; err == nil {
			err = b.failures[kind]
		}
	})
	return messages, err
}

func (b *scripted) Connect(ctx context.Context, selection config.VHosts) (vhosts []string, err error) {
	_, err = b.serve(ctx, "connect", "")
	b.change(func() { vhosts = slices.Sorted(maps.Keys(b.vhosts)) })
	return slices.DeleteFunc(vhosts, func(name string) bool { return !selection.Selects(name) }), err
}

func (b *scripted) Broker() (info rabbit.Broker) {
	b.change(func() {
		info = rabbit.Broker{Cluster: "test", Release: "4.2.5", Monitoring: !b.tagless, VHosts: len(b.vhosts), Size: b.size, StatisticsOff: b.statisticsOff}
	})
	return info
}

func (b *scripted) Topology(ctx context.Context, vhost string, roles func(string) topology.Role, _ *topology.VHost) (*topology.VHost, []error, error) {
	if _, err := b.serve(ctx, "topology", vhost); err != nil {
		return nil, nil, err
	}
	var queues string
	if b.change(func() { queues = strings.Join(b.vhosts[vhost], ",") }); queues == "" {
		return nil, nil, rabbit.ErrInvisible
	}
	specs, err := topology.ParseDefinitions([]byte(`{"queues": [` + queues + `]}`))
	if err != nil {
		return nil, nil, err
	}
	specs[0].VHost, specs[0].Version = vhost, b.Broker().Version()
	return topology.Build(specs[0], roles), nil, nil
}

func (b *scripted) PluginDepths(ctx context.Context, queues map[topology.Ref]bool, _ []depth.Filter) (map[topology.Ref]int64, error) {
	if _, err := b.serve(ctx, "plugin", ""); err != nil || ctx.Err() != nil {
		return nil, cmp.Or(err, ctx.Err())
	}
	depths := map[topology.Ref]int64{}
	b.change(func() {
		for key := range queues {
			depths[key] = b.depths[key.Name]
		}
	})
	return depths, nil
}

func (b *scripted) List(ctx context.Context, v *topology.VHost, filter depth.Filter) (map[string]depth.Figures, error) {
	if _, err := b.serve(ctx, "list", v.Name); err != nil {
		return nil, err
	}
	depths := map[string]depth.Figures{}
	b.change(func() {
		for _, q := range v.Queues {
			if filter.Covers(q.Name) {
				depths[q.Name] = depth.Figures{Messages: optional.Of(b.depths[q.Name]), Ready: optional.Of(b.depths[q.Name])}
			}
		}
	})
	return depths, nil
}

func (b *scripted) Poll(ctx context.Context, request depth.Request) (depth.Figures, error) {
	if request.Listed.Known {
		return request.Listed.V, nil
	}
	messages, err := b.serve(ctx, "poll", request.Queue.Name)
	if request.Queue.DelayedRetry {
		return depth.Figures{Messages: optional.Of(messages), Delayed: messages, CanDelay: true}, err
	}
	return depth.Figures{Messages: optional.Of(messages), Ready: optional.Of(messages)}, err
}

func (b *scripted) Count(ctx context.Context, q *topology.Queue) (depth.OwnCount, error) {
	messages, err := b.serve(ctx, "count", q.Name)
	return depth.OwnCount{Ready: optional.Of(messages)}, err
}

func (b *scripted) Read(ctx context.Context, request sample.Request) (count.Pass, error) {
	began := time.Now()
	b.change(func() { b.readAt = append(b.readAt, began) })
	messages, err := b.serve(ctx, "read", request.Queue.Name)
	if request.Withdrawn() {
		b.change(func() { b.asked["withdrawn"]++ })
		return count.Pass{}, sample.ErrWithdrawn
	}
	ready := max(0, messages-b.hidden)
	seen := slices.Repeat([]count.Sampled{{Letter: rejected}}, int(ready))
	return count.Pass{Began: began, Messages: seen, Ready: ready, Hidden: messages - ready}, err
}

func (b *scripted) ForgetRefusals() { b.change(func() { b.asked["forget refusals"]++ }) }

func (b *scripted) Close() {}

func counted(q snapshot.Queue) (n uint64) {
	for _, arrived := range q.Arrivals.ByOrigin {
		n += arrived
	}
	return n
}
