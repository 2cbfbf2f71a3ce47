package death

import "time"

// Explain says why a message that sits in queue died. Any publisher can write any
// header, so whatever is malformed comes back as Other or as an unknown field.
//
// A usable number in attemptsHeader, if that is named, replaces the count.
func Explain(headers Table, queue, attemptsHeader string, now time.Time) Cause {
	cause := decide(brokerCause(headers).asOf(now), frameworkCause(headers, queue).asOf(now))
	for _, amend := range amendments {
		if cause.Reason != Application {
			cause = amend(cause, headers, queue).asOf(now)
		}
	}
	cause = cause.diedAtLeast(replays(headers, queue) + 1)
	if attemptsHeader != "" {
		if attempts, ok := wireCount(headers[attemptsHeader]); ok {
			cause.Count = attempts
		}
	}
	return cause
}

// asOf forgets a time of death that lies in the future.
func (c Cause) asOf(now time.Time) Cause {
	if c.Time.Unix() > now.Add(maxClockSkew).Unix() {
		c.Time = time.Time{}
	}
	return c
}

// diedAtLeast raises a known count. Two counts are never added, because either may include the other.
func (c Cause) diedAtLeast(times int) Cause {
	if c.Count > 0 {
		c.Count = max(c.Count, min(times, MaxCount))
	}
	return c
}

// decide picks one of the two records. A framework usually acts after the broker's
// retry loop, so it wins unless the times show that the message died again later.
func decide(broker, framework Cause) Cause {
	switch {
	case broker.Reason == None:
		return framework
	case framework.Reason != Application:
		return broker
	case !framework.Time.IsZero() && broker.Time.After(framework.Time):
		return broker
	default:
		return framework
	}
}
