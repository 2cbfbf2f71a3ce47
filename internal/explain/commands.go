package explain

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const tapNames = `^dlx-exporter\.tap\.`

// overHTTP introduces a command for a broker that has no rabbitmqctl.
const overHTTP = "with the management URL in $URL and an administrator's user:password in $ADMIN"

func byAnyMeans(command, resource string) string {
	return fmt.Sprintf("in the management UI, by PUT /api/%s, or with rabbitmqctl %s", resource, command)
}

// TapGrant is what the permissions for a queue's tap depend on.
type TapGrant struct {
	VHost, Queue string
	// Exchanges are those that the queue is bound to.
	Exchanges []string
}

func (g TapGrant) patterns() (configure, write, read string) {
	write = tapNames + "|^" + regexp.QuoteMeta(g.Queue) + "$"
	read = write
	for _, exchange := range slices.Compact(slices.Sorted(slices.Values(g.Exchanges))) {
		read += "|^" + regexp.QuoteMeta(exchange) + "$"
	}
	return tapNames, write, read
}

// Command grants all that the tap needs. It replaces what the user has in that vhost.
func (g TapGrant) Command() string {
	configure, write, read := g.patterns()
	return fmt.Sprintf("rabbitmqctl set_permissions -p %s USER %s %s %s", shellWord(g.VHost), shellWord(configure), shellWord(write), shellWord(read))
}

// Addition grants the same beside what the user has. An empty pattern allows nothing, but would allow all if it were joined.
func (g TapGrant) Addition() string {
	configure, write, read := g.patterns()
	join := fmt.Sprintf(`. as $has | {configure: %s, write: %s, read: %s} | with_entries(.value = ([$has[.key], .value] - [""] | join("|")))`,
		jsonText(configure), jsonText(write), jsonText(read))
	address := apiAddress("permissions", g.VHost, "USER")
	return fmt.Sprintf(`curl -fsSu "$ADMIN" %s | jq %s | %s`, address, shellWord(join), put("@-", address))
}

func (g TapGrant) advice() string {
	return fmt.Sprintf("This adds them to what USER has, %s: %s For a user who needs nothing else, this replaces them: %s", overHTTP, g.Addition(), g.Command())
}

// Policy is one that matches a part of a tap.
type Policy struct {
	VHost, Name string
	Priority    int64
	Operator    bool
}

func (p Policy) outranking(name, applyTo, definition string) string {
	command := "set_policy"
	resource := "policies"
	if p.Operator {
		command = "set_operator_policy"
		resource = "operator-policies"
	}
	name = "dlx-exporter-" + name
	body := fmt.Sprintf(`{"pattern":%s,"priority":%d,"apply-to":"%s","definition":%s}`, jsonText(tapNames), p.Priority+1, applyTo, definition)
	return fmt.Sprintf(`Outrank it for taps: rabbitmqctl %s -p %s --priority %d --apply-to %s %s %s %s Or, %s: %s`,
		command, shellWord(p.VHost), p.Priority+1, applyTo, name, shellWord(tapNames), shellWord(definition),
		overHTTP, put(shellWord(body), apiAddress(resource, p.VHost, name)))
}

func put(data, address string) string {
	return fmt.Sprintf(`curl -fsSu "$ADMIN" -X PUT -H content-type:application/json -d %s %s`, data, address)
}

func apiAddress(resource, vhost, name string) string {
	return `"$URL"` + shellWord("/api/"+resource+"/"+url.PathEscape(vhost)+"/"+name)
}

func jsonText(text string) []byte {
	quoted, _ := json.Marshal(text) // no string can fail
	return quoted
}

// shellWord quotes text for a command that is to be pasted.
func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
