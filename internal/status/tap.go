package status

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The reasons why a tap misses arrivals, or is not there.
var (
	NameTaken = declare("name_taken", "The tap's name belongs to something else.",
		"Delete or rename it.")
	ExchangeType = declare("exchange_type", "It is bound to an exchange where a second binding could take messages away.",
		"Put a fanout exchange between the two.")
	DefaultExchange = declare("default_exchange", "Only the default exchange leads to it, which cannot be bound.",
		"Send its messages through a direct, fanout, topic or headers exchange.")
	StaleBinding = declare("stale_binding", "Its tap has a binding that the queue lacks, which can swallow messages.",
		"Unbind it, or let the exporter do so with write permission on it and read on the exchange.")
	MissingBinding = declare("missing_binding", "Its tap lacks some of the queue's bindings.",
		"Run the exporter with tap.enabled.")
	QueueFull = declare("queue_full", "It refuses arrivals while it is full, and its tap counts those too.",
		"Drain it, or raise its length limit.")
	DirectPublishes = declare("direct_publishes", "Clients publish straight into the queue, past its tap.",
		"Have them use an exchange that the queue is bound to.")
	OddBinding = declare("odd_binding", "One of its bindings has a value that the management API cannot show as it is, so it cannot be copied.",
		"Bind it with text, numbers or booleans only.")
	UnsafePolicy = declare("unsafe_policy", "A policy would make its tap's inbox harm those who send to the queue.", "")
	VHostLimit   = declare("vhost_limit", "Its tap would take queues or connections that the application may need.",
		"Raise the limit with rabbitmqctl set_vhost_limits.")
)

// TapPermissions is the command that grants all that the tap of a queue needs, given the exchanges that the
// queue is bound to. It replaces what the user has in that vhost.
func TapPermissions(vhost, queue string, exchanges ...string) string {
	const own = `^dlx-exporter\.tap\.`
	write := own + "|^" + regexp.QuoteMeta(queue) + "$"
	read := write
	for _, exchange := range slices.Compact(slices.Sorted(slices.Values(exchanges))) {
		read += "|^" + regexp.QuoteMeta(exchange) + "$"
	}
	return fmt.Sprintf("rabbitmqctl set_permissions -p %s USER %s %s %s", ShellWord(vhost), ShellWord(own), ShellWord(write), ShellWord(read))
}

// AddPermissions goes before TapPermissions wherever that is printed.
const AddPermissions = "This command replaces the user's permissions, so add the patterns that it has now: "

// TapForbidden is the status of a queue whose tap the user may not declare, bind or read.
func TapForbidden(vhost, queue string, exchanges ...string) Status {
	return Status{Forbidden, "The user needs configure, write and read on the tap's parts, read on the queue's exchanges, and write on the queue. " +
		AddPermissions + TapPermissions(vhost, queue, exchanges...)}
}

// ShellWord quotes text for a command that is to be pasted.
func ShellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
