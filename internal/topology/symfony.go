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
		switch own := v.exchanges[q.Name]; {
		case q.arguments.exchange:
		case v.symfony && isFailureTransport(q.Name):
			q.naming = naming{hint: deadHint, word: "failed", last: true, stem: q.naming.stem}
		case named && q.naming.hint == vagueHint && (v.queues[transport] != nil || own != nil && own.declaredType == "fanout"):
			// Until its first retry, Messenger has declared only its transports.
			q.naming.hint, q.naming.last, q.symfony = failureHint, true, true
		}
	}
}

func isFailureTransport(name string) bool {
	return name == "failed" || strings.HasPrefix(name, "failed_")
}

// symfonyMayFill takes a dead-letter route as the better explanation of a queue, unless both its vhost and its name are Symfony's.
func (v *VHost) symfonyMayFill(q *Queue, fedByRoute bool) bool {
	if fedByRoute {
		return v.symfony && isFailureTransport(q.Name)
	}
	return v.symfony || q.symfony
}
