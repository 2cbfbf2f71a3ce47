package explain

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"
	"unicode"
)

// Replay is the moving of one source's messages from a dead-letter queue back to it.
type Replay struct {
	VHost, DLQ, Source string
	// Prefix begins the names of its exchanges and its shovel.
	Prefix string
}

// Step is one part of a replay. Ctl is empty where rabbitmqctl cannot do it.
type Step struct{ Title, Note, Ctl, HTTP string }

// Steps are those of the runbook. Each can be pasted by itself, and a shovel starts only where its way back exists.
func (r Replay) Steps() []Step {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", r.DLQ, r.Source))
	name := fmt.Sprintf("%s%x", r.Prefix, sum[:4])
	vhost, rest := pasteable(r.VHost), name+".rest"
	exchange := `{"vhost":%s,"name":"%s","type":"%s","durable":true,"auto_delete":false,"arguments":{%s}}`
	binding := `{"vhost":%s,"source":"%s","destination":%s,"destination_type":"queue","routing_key":"","arguments":{%s}}`
	way := shellWord(fmt.Sprintf(`{"exchanges":[`+exchange+`,`+exchange+`],"bindings":[`+binding+`,`+binding+`]}`,
		vhost, rest, "fanout", "", vhost, name, "headers", `"alternate-exchange":"`+rest+`"`,
		vhost, rest, pasteable(r.DLQ), "", vhost, name, pasteable(r.Source), `"x-match":"all-with-x","x-first-death-queue":`+pasteable(r.Source)))
	declare := fmt.Sprintf(`curl -fsSu "$ADMIN" -H content-type:application/json -d %s "$URL"/api/definitions`, way)
	inVHost := "-p " + shellWord(r.VHost)
	move := func(title, note, howMany string) Step {
		uri := pasteable("amqp:///" + strings.ReplaceAll(url.QueryEscape(r.VHost), "+", "%20"))
		shovel := fmt.Sprintf(`{"src-uri":%s,"src-queue":%s,"src-prefetch-count":1,"src-delete-after":%s,"dest-uri":%[1]s,"dest-exchange":"%[4]s","ack-mode":"on-confirm"}`,
			uri, pasteable(r.DLQ), howMany, name)
		bound := func(exchange string) string {
			return fmt.Sprintf("rabbitmqctl -q list_bindings %s source_name | grep -xF %s >/dev/null &&\n", inVHost, exchange)
		}
		return Step{title, note,
			bound(rest) + bound(name) + fmt.Sprintf("rabbitmqctl set_parameter %s shovel %s %s", inVHost, name, shellWord(shovel)),
			declare + " &&\n" + put(shellWord(`{"value":`+shovel+`}`), apiAddress("parameters/shovel", r.VHost, name)),
		}
	}
	remove := func(exchange string) string {
		return `curl -fsSu "$ADMIN" -X DELETE ` + apiAddress("exchanges", r.VHost, exchange)
	}
	steps := []Step{
		{"Declare a way back", "Other sources' messages go to the back of the queue.", fmt.Sprintf("printf '%%s' %s | rabbitmqctl import_definitions", way), declare},
		move("Replay the oldest message", "It may be another source's. Check that the consumer handles one before you go on.", "1"),
		move("Replay the rest", "The shovel takes as many as the queue holds at its start, and then removes itself.", `"queue-length"`),
		{"Clean up", fmt.Sprintf("Do this only once the shovel has gone. In the management UI, delete the exchange %s, and then %s.", name, rest), "",
			fmt.Sprintf(`[ "$(curl -su "$ADMIN" -o /dev/null -w '%%{http_code}' %s)" = 404 ] &&`+"\n%s &&\n%s", apiAddress("parameters/shovel", r.VHost, name), remove(name), remove(rest))},
	}
	// A page cannot show such a name as a shell needs it.
	for i := 0; i < len(steps) && strings.ContainsFunc(r.VHost, invisible); i++ {
		steps[i].Ctl = ""
	}
	return steps
}

func invisible(r rune) bool { return !unicode.IsPrint(r) }

// pasteable is a JSON string with no character that would steer a page or a terminal.
func pasteable(text string) string {
	var quoted strings.Builder
	for _, r := range string(jsonText(text)) {
		if invisible(r) && r <= 0xffff {
			fmt.Fprintf(&quoted, `\u%04x`, r)
		} else {
			quoted.WriteRune(r)
		}
	}
	return quoted.String()
}
