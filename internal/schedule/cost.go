package schedule

import "time"

// What the ways to a depth cost a broker in CPU time, as measured on RabbitMQ 4.2. Only their proportions matter.
const (
	perRequest = time.Millisecond
	// perConsumer is added to a request for one queue, since the broker goes through every consumer for it.
	perConsumer = 700 * time.Nanosecond
	perGlanced  = 15 * time.Microsecond
	// Each page of a listing sifts all queues of the vhost.
	perSifted = 20 * time.Microsecond
	perListed = 300 * time.Microsecond
	// trifle is not worth saving.
	trifle = 50 * time.Millisecond
	// burden is too much for a poll.
	burden = 5 * time.Second
)

// PageSize is the most queues that the management API lists on one page.
const PageSize = 500

// Size is that of a whole broker.
type Size struct{ Queues, Consumers int }

func (s Size) singly(queues int) time.Duration {
	return time.Duration(queues) * (perRequest + time.Duration(s.Consumers)*perConsumer)
}

// Glances reports whether to ask the Prometheus plugin which of so many queues have changed. It must pay even if half of them have.
func (s Size) Glances(queues int) bool {
	return s.singly(queues) > max(trifle, 2*time.Duration(s.Queues)*perGlanced)
}

// Lists reports whether a listing costs less than a request for each of the queues in it that are due.
func (s Size) Lists(f Filter, due int) bool { return s.singly(due) > max(trifle, f.cost()) }

// Bears reports whether a request for each of so many queues can take a listing's place, poll after poll.
func (s Size) Bears(queues int) bool { return s.singly(queues) <= burden }

func (f Filter) cost() time.Duration {
	pages := (f.matching + PageSize - 1) / PageSize
	return time.Duration(pages*f.among)*perSifted + time.Duration(f.matching)*perListed
}

// Rest is the least time between two listings, which holds them to a tenth of one of the broker's cores.
func (f Filter) Rest() time.Duration { return 10 * f.cost() }
