package death

import (
	"time"
)

// brokerCause reads x-death, which has one entry per queue and reason, newest first.
func brokerCause(headers Table) Cause {
	header, present := headers["x-death"]
	if !present {
		return Cause{Reason: None}
	}
	entries, _ := header.([]any)
	if len(entries) == 0 {
		return Cause{Reason: Other}
	}
	entry := decisiveEntry(entries)
	count, _ := wireCount(entry["count"])
	at, _ := entry["time"].(time.Time)
	return Cause{
		Source: Label(wireText(entry["queue"])),
		Reason: entryReason(entry),
		Count:  count,
		Time:   plausible(at),
	}
}

// newestEntry returns the message's last death, or nil.
func newestEntry(headers Table) Table {
	entries, _ := headers["x-death"].([]any)
	if len(entries) == 0 {
		return nil
	}
	entry, _ := entries[0].(Table)
	return entry
}

// decisiveEntry passes over queues in which the message only ever expired, because
// those are the waiting half of a retry loop. An entry that is no table comes back nil.
func decisiveEntry(entries []any) Table {
	newest, _ := entries[0].(Table)
	if len(entries) == 1 || entryReason(newest) != Expired {
		return newest
	}

	// Walking from oldest to newest meets a queue's failure before the expiries that followed it.
	decisive := newest
	failedIn := map[string]bool{}
	for i := len(entries) - 1; i >= 0; i-- {
		entry, _ := entries[i].(Table)
		queue := wireText(entry["queue"])
		if entryReason(entry) != Expired {
			failedIn[queue] = true
			decisive = entry
		} else if queue != "" && failedIn[queue] {
			decisive = entry
		}
	}
	return decisive
}

func entryReason(entry Table) Reason {
	switch reason := Reason(wireText(entry["reason"])); reason {
	case Rejected, Expired, MaxLen, DeliveryLimit:
		return reason
	default:
		return Other
	}
}
