package topology

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// hint is what a queue's name suggests.
type hint uint8

const (
	neutral     hint = iota
	vagueHint        // "error.reports": about failures, perhaps not a store of them
	failureHint      // "orders.failed"
	deadHint         // "orders.dlq"
	delayHint        // "orders.retry.30s"
)

type naming struct {
	word string // that gave the hint
	stem string // the name without that word, where it comes first or last
	// doubt is the evidence that outweighs a weak word.
	doubt doubt
	hint  hint
	last  bool // the word ends the name
	// weak means that the word may as well name an event or an outcome, as in "payment.failed".
	weak bool
	// timed and expired are suggestions too faint for a hint: of a schedule, and of a store of expired messages.
	timed, expired bool
}

type doubt string

const (
	ownRoute doubt = "it has a dead-letter route of its own"
	hasTwin  doubt = "it stands beside a queue for the other outcome"
)

var (
	scheduleWords = []string{"schedule", "schedules", "scheduled", "scheduler", "scheduling", "later", "postpone", "postponed", "defer", "timer", "timers", "snooze", "snoozed", "hold", "holding", "sleep", "ttl"}
	// otherOutcomes stand where a weak word does in the name of its twin.
	otherOutcomes       = []string{"success", "successes", "successful", "succeeded", "succeed", "ok", "done", "complete", "completed", "finished", "processed", "confirmed", "approved", "accepted", "passed", "sent", "delivered", "paid", "info", "warn", "warning"}
	massTransitSuffixes = []string{"_error", "_skipped"}
)

var camelCase = regexp.MustCompile(`(\p{Ll})(\p{Lu})|(\p{Lu})(\p{Lu}\p{Ll}{2})`)

// readName goes by the last telling word: "orders.retry.dlq" is dead, "orders.dlq.retry" a delay.
func readName(name string) naming {
	words := splitWords(name)
	if !slices.ContainsFunc(words, func(word string) bool { return wordHint(word) != neutral }) && name != strings.ToLower(name) {
		words = splitWords(camelCase.ReplaceAllString(name, "$1$3 $2$4"))
	}
	for len(words) > 1 && slices.Contains([]string{"queue", "q", "lot"}, words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	var n naming
	for i, word := range words {
		h, last := wordHint(word), i == len(words)-1
		switch {
		case word == "dead" && !last && strings.HasPrefix(words[i+1], "letter"):
			h, last = deadHint, i == len(words)-2
		case h == vagueHint && last:
			h = failureHint
		}
		// Weaker words only qualify a stronger one: "dlq.failed.orders", "retry.error.mails".
		if h == neutral || h == vagueHint && n.hint != neutral || h == failureHint && n.hint == deadHint {
			continue
		}
		n = naming{hint: h, word: word, last: last, stem: stem(name, word, i == 0 && !last), weak: wordHint(word) == vagueHint}
	}
	n.timed = n.hint == neutral && slices.ContainsFunc(words, func(word string) bool { return slices.Contains(scheduleWords, word) })
	n.expired = slices.Contains(words, "expired")
	switch {
	case name == "error" || name == "EasyNetQ_Default_Error_Queue" || name == "FAILED_MESSAGES" || strings.HasSuffix(name, ".XQ"):
		n.hint, n.last, n.weak = deadHint, true, false
	case strings.HasSuffix(name, ".DQ") || strings.HasPrefix(name, TapPrefix):
		// These are named after another queue. Dramatiq's workers consume <queue>.DQ themselves.
		n = naming{}
	}
	return n
}

// isNamedAfter reports whether a name is another with something before or after it.
func isNamedAfter(name, other string) bool {
	return strings.HasPrefix(name, other) || strings.HasSuffix(name, other)
}

func splitWords(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
}

func wordHint(word string) hint {
	switch word {
	case "dlq", "dlqs", "deadletter", "deadletters", "deadlettered", "deadletterqueue", "parkinglot":
		return deadHint
	case "dead", "dlx", "parking", "parked", "poison", "poisoned", "quarantine":
		return failureHint
	case "error", "errors", "failed", "failure", "failures", "skipped", "exhausted", "xq":
		return vagueHint
	case "delay", "delays", "delayed", "retry", "retries", "wait", "waiting", "backoff", "deferred", "redelivery":
		return delayHint
	}
	return neutral
}

func stem(name, word string, first bool) string {
	const separators = ".-_:/ "
	for i := len(name) - len(word); i >= 0; i-- {
		if !strings.EqualFold(name[i:i+len(word)], word) {
			continue
		}
		if first {
			return strings.TrimLeft(name[i+len(word):], separators)
		}
		return strings.TrimRight(name[:i], separators)
	}
	return ""
}

func (n naming) dead() bool { return n.doubt == "" && (n.hint == deadHint || n.hint == failureHint) }

// doubtWeakNames sets structure above a weak word.
func (v *VHost) doubtWeakNames() {
	names := make(map[string]bool, len(v.Queues))
	for _, q := range v.Queues {
		names[strings.ToLower(q.Name)] = true
	}
	for _, q := range v.Queues {
		if !q.naming.weak || q.naming.hint != failureHint {
			continue
		}
		name := strings.ToLower(q.Name)
		at := strings.LastIndex(name, q.naming.word)
		isTwin := func(word string) bool { return names[name[:at]+word+name[at+len(q.naming.word):]] }
		switch {
		case v.isMassTransitFailures(q):
			q.naming.weak = false
		case q.DeadLetterExchange.Known && !q.catchAll && (q.Route == nil || !includes(q.Route.Certain, q)):
			q.naming.doubt = ownRoute
		case at >= 0 && slices.ContainsFunc(otherOutcomes, isTwin):
			q.naming.doubt = hasTwin
		}
	}
}

// isMassTransitFailures recognises a queue such as "orders_error" that stands beside "orders", behind a fanout exchange
// of its own name, or with a copy of the route of "orders".
func (v *VHost) isMassTransitFailures(q *Queue) bool {
	x, endpoint := v.exchanges[q.Name], v.namesake(q)
	if endpoint == nil || !slices.Contains(massTransitSuffixes, strings.TrimPrefix(q.Name, endpoint.Name)) {
		return false
	}
	copied := q.arguments.exchange && q.DeadLetterExchange == endpoint.DeadLetterExchange && q.DeadLetterKey == endpoint.DeadLetterKey
	return copied || x != nil && x.declaredType == "fanout"
}
