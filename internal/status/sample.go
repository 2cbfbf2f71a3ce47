package status

// The reasons why a queue is not read. None of them advises a tap, which not every queue can have:
// watch.Know gives that advice.
var (
	FromTap = declare("from_tap", "", "")

	NotDeadLetter = declare("not_dead_letter", "Only dead-letter queues are read.",
		"If this is one, give it role: dead_letter.")
	Disabled = declare("disabled", "Sampling is switched off.",
		"Set sample.enabled to read it.")
	UnknownType = declare("unknown_type", "No safe way is known to read a queue of this type.", "")
	Exclusive   = declare("exclusive", "It is exclusive to another connection.",
		"Declare it without that flag.")
	DeliveryLimit = declare("delivery_limit",
		"It is a quorum queue with a delivery limit (20 by default on RabbitMQ 4). Each read counts toward it and would in the end delete messages.", "")
	UnknownLimit = declare("unknown_limit", "The broker gave no proof that this quorum queue has no delivery limit.",
		"That takes management statistics and readable policies.")
	UnknownSettings = declare("unknown_settings", "The broker's description of it is missing or malformed.",
		"Check the queue in the management UI.")
	SingleActiveConsumer = declare("single_active_consumer", "It has a single active consumer, whose place a read could take.", "")
	Expires              = declare("expires", "It has x-expires, and each read would keep it alive.", "")
	Quorum               = declare("quorum", "It is a quorum queue.",
		"sample.unlimited_quorum allows reading it, but each read then counts against a delivery limit that is added later, as an upgrade to RabbitMQ 4 does.")
	HasConsumers = declare("has_consumers", "It has consumers, and a read would hold messages back from them.",
		"sample.with_consumers allows that.")
	TooLarge = declare("too_large", "A quorum queue keeps its order only if each read takes the whole head, and that exceeds sample.max_bytes.",
		"Raise that.")
	WouldReorder = declare("would_reorder", "A read would change the order of its messages.", "")
	MessageTTL   = declare("message_ttl", "It has a dead-letter exchange and messages with their own TTL, so a read could release overdue ones.",
		"If it is a delay queue, give it role: delay.")
	Draining = declare("draining", "Somebody is taking its messages, and a read would hide the rest from them. It is read again once that has stopped.", "")
	Symfony  = declare("symfony", "It looks like the failure transport of Symfony Messenger, which refuses a message that has been read before.",
		"If it is not, give it a rule under queues with sample: {enabled: true}.")
	Changed = declare("changed", "Its type, TTL or dead-letter route changed, so its role is being worked out again.", "")
)
