package rabbit

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

type counted struct {
	canned
	requests int
}

func (c *counted) RoundTrip(r *http.Request) (*http.Response, error) {
	c.requests++
	return c.canned.RoundTrip(r)
}

func TestOneListOfBindingsServesAPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker := &counted{canned: canned{"bindings": []byte(`[]`)}}
		c := NewClient(config.RabbitMQ{ManagementURL: "canned://broker", Timeout: time.Minute})
		c.http.RegisterProtocol("canned", broker)
		v, queues := &topology.VHost{Name: "shop"}, []string{"a", "b", "c"}
		for _, name := range queues {
			c.tapsIn(v.Name).tap(name)
		}
		checkAll := func(when string, polledAt time.Time, want int) {
			t.Helper()
			for _, name := range queues {
				order := watch.KeepTap{Topology: v, Queue: topology.Plain(v.Name, name, topology.Classic), PolledAt: polledAt}
				if _, err := c.recentWiring(t.Context(), order, topology.PartsOf(topology.TapName(name))); err != nil {
					t.Fatal(err)
				}
			}
			if broker.requests != want {
				t.Errorf("%s: %d lists so far, want %d", when, broker.requests, want)
			}
		}

		first := time.Now()
		checkAll("the first poll", first, 1)
		time.Sleep(time.Second)
		checkAll("the same poll again, as after a new topology", first, 1)
		second := time.Now()
		checkAll("the next poll", second, 2)
		time.Sleep(listingLifetime + time.Second)
		checkAll("a poll that drags on", second, 3)
	})
}
