package e2e

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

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

var command = regexp.MustCompile(`(?s)<small>(rabbitmqctl|HTTP)[^<]*</small>.*?<pre>(.*?)</pre>`)

// replaySteps returns the commands on a queue's page, by their form.
func (e *exporter) replaySteps(dlq, source string) map[string][]string {
	steps := map[string][]string{}
	for _, match := range command.FindAllStringSubmatch(e.get("/queue?"+url.Values{"name": {dlq}, "replay": {source}}.Encode()), -1) {
		steps[match[1]] = append(steps[match[1]], html.UnescapeString(match[2]))
	}
	return steps
}

func TestReplays(t *testing.T) {
	onNewest(t, withStreams, func(t *testing.T, shared *lab.VHost) {
		b := ownBrokerWith(t, lab.Setup{Version: shared.Broker.Version, Plugins: withShovel})
		t.Run("the runbook", func(t *testing.T) { whatIsPutBackIsNoNewDeadLetter(t, newVHost(t, b)) })
		t.Run("a shovel's key", func(t *testing.T) { aShovelPublishesUnderTheQueuesName(t, newVHost(t, b)) })
		for _, form := range []string{"rabbitmqctl", "HTTP"} {
			t.Run(form, func(t *testing.T) {
				t.Parallel()
				v := b.NewVHost(t, form+` a/b'c"$(exit 1)%2F é`)
				defer v.Close()
				thePagesStepsLoseNothing(t, v, form)
			})
		}
	})
}

func thePagesStepsLoseNothing(t *testing.T, v *lab.VHost, form string) {
	dlq, source := `it's a "dlq" $(exit 1); \ !! %s`, "`exit 1` '\t\u202e</pre> {a,b} * \\u0041 ü"
	v.Queue(dlq, limitedQuorum)
	v.Queue(source, lab.To("", dlq))
	v.Queue("others", lab.To("", dlq))
	ids := v.Fail(source, 3)
	others := v.Fail("others", 2)
	ids = append(ids, v.Fail(source, 2)...)
	awaitStatistics(t, v, map[string]int{dlq: 7})
	e := watch(t, v, "")
	page := "/queue?name=" + url.QueryEscape(dlq)
	e.awaitWords(page, "Depth 7")
	steps := e.replaySteps(dlq, source)
	paste := func(lines string) { lab.Until(t, func() error { return v.Broker.Paste(lines) }) }
	paste(steps[form][0])
	paste(steps[form][1])
	v.AwaitReady(source, 1)
	lab.Until(t, func() error {
		var shovels []struct{ Name string }
		lab.Check(t, v.Broker.API(http.MethodGet, v.Path("parameters/shovel", ""), nil, &shovels))
		return difference("shovels", len(shovels), 0)
	})
	paste(steps[form][2])
	v.AwaitReady(source, len(ids))
	paste(steps["HTTP"][3])
	v.Reject(source, 1)
	e.awaitWords(page, "5 left this queue and 1 came back")
	expectContents(t, v, source, ids[1:])
	expectContents(t, v, dlq, append(others, ids[0]))
	var exchanges []struct{ Name string }
	lab.Check(t, v.Broker.API(http.MethodGet, v.Path("exchanges", ""), nil, &exchanges))
	expectEqual(t, "exchanges are left", strings.Contains(fmt.Sprint(exchanges), "replay"), false)
}

func whatIsPutBackIsNoNewDeadLetter(t *testing.T, v *lab.VHost) {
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
}

func aShovelPublishesUnderTheQueuesName(t *testing.T, v *lab.VHost) {
	v.Queue("old")
	v.Queue("dlq")
	v.Queue("carts", amqp.Table{"x-dead-letter-exchange": "amq.direct"})
	v.Bind("amq.topic", "saved", "carts")
	v.Bind("amq.direct", "saved", "dlq")
	expectProblems(t, v)
	uri := "amqp:///" + url.PathEscape(v.Name)
	v.API(http.MethodPut, "parameters/shovel", "import", map[string]any{"value": amqp.Table{"src-uri": uri, "src-queue": "old", "dest-uri": uri, "dest-queue": "carts"}}, nil)
	expectProblems(t, v, "warning carts key_not_routed")
	v.Send("old", 1)
	v.Reject("carts", 1)
	expectNextAlone(t, v, "carts")
	expectNextAlone(t, v, "dlq")
}
