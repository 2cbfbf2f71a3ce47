package explain

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const tapNames = `^dlx-exporter\.tap\.`

// TapGrant is what the permissions for a queue's tap depend on.
type TapGrant struct {
	VHost, Queue string
	// Exchanges are those that the queue is bound to.
	Exchanges []string
}

// Command grants all that the tap needs. It replaces what the user has in that vhost.
func (g TapGrant) Command() string {
	write := tapNames + "|^" + regexp.QuoteMeta(g.Queue) + "$"
	read := write
	for _, exchange := range slices.Compact(slices.Sorted(slices.Values(g.Exchanges))) {
		read += "|^" + regexp.QuoteMeta(exchange) + "$"
	}
	return fmt.Sprintf("rabbitmqctl set_permissions -p %s USER %s %s %s", shellWord(g.VHost), shellWord(tapNames), shellWord(write), shellWord(read))
}

func (g TapGrant) advice() string {
	return "This command replaces the user's permissions, so add the patterns that it has now: " + g.Command()
}

// Policy is one that matches a part of a tap.
type Policy struct {
	VHost, Name string
	Priority    int64
	Operator    bool
}

func (p Policy) outranking(name, applyTo, definition string) string {
	command := "set_policy"
	if p.Operator {
		command = "set_operator_policy"
	}
	return fmt.Sprintf(`rabbitmqctl %s -p %s --priority %d --apply-to %s dlx-exporter-%s %s %s`,
		command, shellWord(p.VHost), p.Priority+1, applyTo, name, shellWord(tapNames), shellWord(definition))
}

// shellWord quotes text for a command that is to be pasted.
func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
