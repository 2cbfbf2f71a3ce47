package topology

import (
	"slices"
	"strings"
)

// recogniseSymfony goes by what Messenger declares for its retries. Its failure queues are "failed" and "failed_<transport>".
func (v *VHost) recogniseSymfony() {
	v.symfony = v.exchanges["delays"] != nil || slices.ContainsFunc(v.Queues, func(q *Queue) bool {
		return strings.HasPrefix(q.Name, "delay_") && strings.HasSuffix(q.Name, "_retry")
	})
	for _, q := range v.Queues {
		transport, named := strings.CutPrefix(q.Name, "failed_")
		switch {
		case q.arguments.exchange:
		case v.symfony && isFailureTransport(q.Name):
			q.naming = naming{hint: deadHint, word: "failed", last: true, stem: q.naming.stem}
		case named && q.naming.hint == vagueHint && (v.queues[transport] != nil || v.hasOwnFanout(q)):
			// Until its first retry, Messenger has declared only its transports.
			q.naming.hint = failureHint
			q.naming.last = true
		}
	}
}

func isFailureTransport(name string) bool {
	return name == "failed" || strings.HasPrefix(name, "failed_")
}

// hasOwnFanout recognises how Messenger declares a transport, unless it is told otherwise.
func (v *VHost) hasOwnFanout(q *Queue) bool {
	own := v.exchanges[q.Name]
	return own != nil && own.declaredType == "fanout"
}

// symfonyMayFill goes by the queue's name too, since a vhost shows no sign of Messenger before its first retry.
// A dead-letter route is the better explanation of a queue, unless both its name and its surroundings are Symfony's.
func (v *VHost) symfonyMayFill(q, source *Queue) bool {
	if source != nil {
		return isFailureTransport(q.Name) && (v.symfony || v.hasOwnFanout(q) && v.hasOwnFanout(source))
	}
	return v.symfony || isFailureTransport(q.Name) || q.naming.word == "failed" && v.hasOwnFanout(q)
}
