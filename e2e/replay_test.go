package e2e

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/lab"
)

var withShovel = []string{"rabbitmq_shovel"}

// replay follows the runbook's steps for the messages of one source.
func replay(t *testing.T, v *lab.VHost, dlq, source string, awaitWay func()) {
	runbook, err := os.ReadFile("../docs/runbook.md")
	lab.Check(t, err)
	text := strings.NewReplacer(`"shop.dlq"`, `"`+dlq+`"`, `"emails"`, `"`+source+`"`, `"shop"`, `"`+v.Name+`"`, "amqp:///shop", "amqp:///"+url.PathEscape(v.Name),
		`"src-delete-after": 1`, `"src-delete-after": "queue-length"`).Replace(string(runbook))
	between := func(pattern string) json.RawMessage {
		return json.RawMessage(regexp.MustCompile(pattern).FindStringSubmatch(text)[1])
	}
	lab.Check(t, v.Broker.API(http.MethodPost, "definitions", between(`(?s)<<'JSON'\n(.*?)JSON`), nil))
	awaitWay()
	path := v.Path("parameters/shovel", "replay")
	lab.Check(t, v.Broker.API(http.MethodPut, path, map[string]any{"value": between(`(?s)shovel replay '(.*?)'`)}, nil))
	lab.Until(t, func() error {
		return difference("the shovel is there", v.Broker.API(http.MethodGet, path, nil, nil) == nil, false)
	})
}

func TestWhatAReplayPutsBackIsNoNewDeadLetter(t *testing.T) {
	onNewest(t, withStreams, func(t *testing.T, shared *lab.VHost) {
		v := newVHost(t, ownBrokerWith(t, lab.Setup{Version: shared.Broker.Version, Plugins: withShovel}))
		route := v.DLQ("dlq", limitedQuorum)
		v.Queue("emails", route)
		v.Queue("others", route)
		e := watch(t, v, "max_deaths: 1\ntap: {enabled: true}")
		e.expect(series{"counting_info dlq tap": 1})
		v.Fail("others", 3)
		ids := v.Fail("emails", 2)
		e.expectOnly("retries_exhausted_total", series{"dlq emails": 2, "dlq others": 3})
		replay(t, v, "dlq", "emails", func() {
			lab.Until(t, func() error {
				var bindings []struct{ Destination string }
				lab.Check(t, v.Broker.API(http.MethodGet, v.Path("exchanges", "replay.rest")+"/bindings/source", nil, &bindings))
				return difference("the queue and its tap", len(bindings), 2)
			})
		})
		v.AwaitReady("emails", len(ids))
		v.AwaitReady("dlq", 3)
		v.Reject("emails", 1)
		e.expectOnly("retries_exhausted_total", series{"dlq emails": 3, "dlq others": 3})
	})
}
