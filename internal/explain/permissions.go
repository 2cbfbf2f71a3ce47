package explain

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// UsualDLQs is the read pattern of the README's login. Read permission also allows a consumer and a purge,
// so it leaves out the words that work queues have too, as in payment.failed, logs.error or parking.events.
const UsualDLQs = `(?i)dlq|dead.?letter|parking.?lot|[._-](dead|dlx|parked|poison)$|_(error|skipped)$|^error$`

var usualDLQ = regexp.MustCompile(UsualDLQs)

// ReadGrant is for the dead-letter queues of a vhost that the user may not read.
type ReadGrant struct {
	VHost string
	// Missed are those, and All includes the others.
	Missed, All []string
	// Tapped means that the user needs more than the README's permissions.
	Tapped bool
}

// Addition grants reading on just the missed queues, beside what the user has. An empty pattern allows nothing, but would allow all if it were joined.
func (g ReadGrant) Addition() string {
	join := fmt.Sprintf(`.read = ([.read, %s] - [""] | join("|"))`, jsonText(exactly(g.Missed)))
	address := apiAddress("permissions", g.VHost, "USER")
	return fmt.Sprintf(`curl -fsSu "$ADMIN" %s | jq %s | %s`, address, shellWord(join), put("@-", address))
}

// Command replaces what the user has, so it also names the queues that an earlier one granted.
func (g ReadGrant) Command() string {
	var unusual []string
	for _, name := range g.All {
		if !usualDLQ.MatchString(name) {
			unusual = append(unusual, name)
		}
	}
	read := UsualDLQs
	if len(unusual) > 0 {
		read += "|" + exactly(unusual)
	}
	return fmt.Sprintf("rabbitmqctl set_permissions -p %s USER '^$' '^$' %s", shellWord(g.VHost), shellWord(read))
}

// Note names the missed queues, and says how to grant them.
func (g ReadGrant) Note() string {
	quoted := make([]string, len(g.Missed))
	for i, name := range g.Missed {
		quoted[i] = fmt.Sprintf("%q", name)
	}
	note := fmt.Sprintf("the user's read pattern misses these dead-letter queues: %s. This adds just those to what USER has, %s: %s",
		strings.Join(quoted, ", "), overHTTP, g.Addition())
	if g.Tapped {
		return note
	}
	return note + " Or this replaces what USER has, with the usual names of dead-letter queues and your others: " + g.Command()
}

// exactly matches these names and no other. It switches off the (?i) of a pattern that it is joined to.
func exactly(names []string) string {
	escaped := make([]string, len(names))
	for i, name := range names {
		escaped[i] = escapeName(name)
	}
	return "(?-i)^(" + strings.Join(escaped, "|") + ")$"
}

// escapeName spells out the bytes of what a terminal would not show, since the broker matches bytes.
func escapeName(name string) string {
	var escaped strings.Builder
	for _, r := range regexp.QuoteMeta(name) {
		if unicode.IsPrint(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, b := range []byte(string(r)) {
			fmt.Fprintf(&escaped, `\x%02x`, b)
		}
	}
	return escaped.String()
}
