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
		if v.symfony && (q.Name == "failed" || strings.HasPrefix(q.Name, "failed_")) && !q.arguments.DeadLetterExchange.Known {
			q.naming = naming{hint: deadHint, word: "failed", last: true, stem: q.naming.stem}
		}
	}
}
