package e2e

import (
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/lab"
)

func TestInspect(t *testing.T) {
	inVHosts(t, anyVersion, func(t *testing.T, v *lab.VHost) {
		const hostile = "\x1b[2J\u202eevil"
		v.Queue(hostile, v.DLQ("dlq"))
		v.Queue("other", v.DLQ("other.dlq"))
		v.Queue("locked", v.DLQ("locked.dlq", limitedQuorum))
		v.Fail(hostile, 3)
		other, locked, working := v.Fail("other", 1), v.Fail("locked", 2), v.Send("other", 1)
		v.AwaitReady("dlq", 3)
		e := prepare(t, v, tapped)

		output, code := e.command("inspect", "dlq", "--vhost", v.Name)
		expectEqual(t, "exit code", code, 0)
		expectText(t, output, `^dlq \(vhost .*, classic\): depth 3`, `\n  \\x1b\[2J\\u202eevil +rejected +3 +1 +0 `, `^[^\x1b\x{202e}]*$`)
		output, _ = e.command("inspect", "locked.dlq")
		expectText(t, output, `Not sampled \(delivery_limit\)`, `tap\.enabled`)
		output, _ = e.command("inspect", "other")
		expectText(t, output, `NEVER READ\n.*\n +other .* work `)
		output, code = e.command("inspect", "nothing")
		expectEqual(t, "exit code for "+output, code, 2)

		type group struct {
			Source   string `json:"source_queue"`
			Reason   string
			Messages int
		}
		var result struct {
			Queues []struct{ Sample struct{ Groups []group } }
		}
		e.commandJSON(&result, "inspect", "dlq")
		expectEqual(t, "groups", result.Queues[0].Sample.Groups, []group{{hostile, "rejected", 3}})
		expectEqual(t, "queues", len(queuesOf(v)), 6)
		expectUntouched(t, v, "other.dlq", other)
		expectUntouched(t, v, "locked.dlq", locked)
		expectUntouched(t, v, "other", working)
	})
}
