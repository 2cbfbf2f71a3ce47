// Package status declares each reason why a queue is not sampled or not tapped, once, with its remedy.
package status

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Code is a label value from a closed set. docs/statuses.md lists them all.
type Code string

// Status is a Code with its cause and its remedy, as they apply to one queue.
type Status struct {
	Code   Code   `json:"status"`
	Detail string `json:"detail,omitempty"`
}

type advice struct{ cause, remedy string }

var declared = map[Code]advice{}

func declare(code Code, cause, remedy string) Code {
	declared[code] = advice{cause, remedy}
	return code
}

// All lists the declared codes.
func All() []Code { return slices.Sorted(maps.Keys(declared)) }

// The codes of both samples and taps.
var (
	OK      = declare("ok", "", "")
	Pending = declare("pending", "It has not been looked at yet.", "")
	Error   = declare("error", "", "")

	Forbidden = declare("forbidden", "The user lacks read permission on it.",
		"Grant that with rabbitmqctl set_permissions.")
	Unavailable = declare("unavailable", "The queue is down, or was just deleted.",
		"Check its node.")
	Unreadable = declare("unreadable", "A message's headers exceed the AMQP frame size or nest too deeply, which ends every read.",
		"Remove that message, or raise frame_max on the broker.")
	OldBroker = declare("old_broker", "Following a stream needs RabbitMQ 3.13 or later.",
		"Upgrade the broker.")
	WrongCluster = declare("wrong_cluster", "AMQP and the management API lead to different clusters.",
		"Point amqp_url at the same cluster.")
)

// Status gives the code with its usual cause.
func (c Code) Status() Status { return c.Because("%s", declared[c].cause) }

// Because gives the code with a cause that is particular to one queue.
func (c Code) Because(format string, args ...any) Status {
	return Status{c, strings.TrimSpace(fmt.Sprintf(format, args...) + " " + declared[c].remedy)}
}

// Failure tells what went wrong from what was decided.
func (c Code) Failure() bool { return c == Error || c == Unreadable || c == Unavailable }

// Error lets a refusal travel as an error.
func (s Status) Error() string { return s.Detail }

// Of returns the Status in err, Error for any other error, and OK for nil.
func Of(err error) Status {
	if status, ok := errors.AsType[Status](err); ok {
		return status
	}
	if err == nil {
		return OK.Status()
	}
	return Error.Because("%s", err)
}

// Is reports whether err carries the code.
func Is(err error, code Code) bool { return Of(err).Code == code }
