package web

import (
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/search"
)

// messageList is a table of single dead letters.
type messageList struct {
	Rows []message
	Now  time.Time
	// NameQueues is for a list that is not of one queue.
	NameQueues bool
}

// message has a key by which a refresh finds its row again.
type message struct {
	search.Hit
	Key string
}

// listOf numbers equal messages from the oldest on, so that an arrival changes no key.
func listOf(hits []search.Hit, now time.Time, nameQueues bool) messageList {
	rows, equals := make([]message, len(hits)), map[uint64]int{}
	for i, m := range slices.Backward(hits) {
		hash := fnv.New64a()
		fmt.Fprint(hash, m.Time.UnixNano(), m.Queue, m.Source, m.Reason, *m.Details)
		equals[hash.Sum64()]++
		rows[i] = message{m, fmt.Sprintf("%x-%d", hash.Sum64(), equals[hash.Sum64()])}
	}
	return messageList{rows, now, nameQueues}
}
