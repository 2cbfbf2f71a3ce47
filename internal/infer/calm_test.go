package infer

import (
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

func TestNoLookIsLeftOutWhileADeathCouldHide(t *testing.T) {
	began := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	world := World{VHosts: map[string]VHost{"/": {VHost: &topology.VHost{Queues: make([]*topology.Queue, 5000)}}}}
	for name, disturb := range map[string]func(*Engine){
		"":                               func(*Engine) {},
		"an AMQP 1.0 delivery":           func(e *Engine) { e.tally.foreignAt = began },
		"a node that has just come back": func(e *Engine) { e.uncountedSince = began },
		"a death that moved no queue": func(e *Engine) {
			e.classes[Class{}] = &deaths{past: []rise{{from: began.Add(-time.Minute), at: began, deaths: 1}}}
		},
	} {
		e := New(time.Time{})
		e.began, e.status = began, status.Of(nil)
		if disturb(e); e.Calm(began.Add(15*time.Second), world) != (name == "") {
			t.Errorf("wrong after %q", name)
		}
	}
}
