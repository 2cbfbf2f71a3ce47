package status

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
)

// TapForbidden is the status of a queue whose tap the user may not declare, bind or read.
func TapForbidden(tap string) Status {
	return Forbidden.Because("The user needs configure, write and read on %q, and read on the queue's exchanges.", tap)
}
