package topology

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// hint is what a queue's name suggests.
type hint int

const (
	neutral     hint = iota
	vagueHint        // "error.reports": about failures, perhaps not a store of them
	failureHint      // "orders.failed"
	deadHint         // "orders.dlq"
	delayHint        // "orders.retry.30s"
)

type naming struct {
	hint hint
	word string // that gave the hint
	last bool   // the word ends the name
	stem string // the name without that word, where it comes first or last
}

var camelCase = regexp.MustCompile(`(\p{Ll})(\p{Lu})|(\p{Lu})(\p{Lu}\p{Ll}{2})`)

// readName goes by the last telling word: "orders.retry.dlq" is dead, "orders.dlq.retry" a delay.
func readName(name string) naming {
	words := splitWords(name)
	if !slices.ContainsFunc(words, func(word string) bool { return wordHint(word) != neutral }) {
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
		n = naming{hint: h, word: word, last: last, stem: stem(name, word, i == 0 && !last)}
	}
	switch {
	case name == "error" || name == "EasyNetQ_Default_Error_Queue" || name == "FAILED_MESSAGES" || strings.HasSuffix(name, ".XQ"):
		n.hint, n.last = deadHint, true
	case strings.HasSuffix(name, ".DQ") || strings.HasPrefix(name, TapPrefix):
		// These are named after another queue. Dramatiq's workers consume <queue>.DQ themselves.
		n = naming{}
	}
	return n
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

func (n naming) dead() bool { return n.hint == deadHint || n.hint == failureHint }
