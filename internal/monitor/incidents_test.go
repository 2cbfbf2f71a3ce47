package monitor

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

func expectIncidents(t *testing.T, s *snapshot.Snapshot, want string) {
	t.Helper()
	var got []string
	for _, i := range s.Incidents {
		got = append(got, fmt.Sprint(i.Kind, " ", i.Queue, " messages=", i.Messages, " open=", i.Open, " earlier=", i.BeganOrEarlier))
	}
	slices.Sort(got)
	if fmt.Sprint(got) != want {
		t.Fatalf("got  %v\nwant %s", got, want)
	}
}

func TestIncidentsLastThroughAnOutageAndNewConnectionSettings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newScripted(dlq, queueSpec("parking-lot", "quorum"))
		b.depths["parking-lot"] = 40
		expectIncidents(t, b.run(t, "").after(2*time.Minute), "[]")

		b.change(func() {
			b.depths["dlq"] = 3
			b.depths["parking-lot"] = 42
		})
		b.after(time.Minute)
		b.change(func() { b.failures["connect"] = errDown })
		const both = "[exhausted dlq messages=3 open=%t earlier=false exhausted parking-lot messages=2 open=%[1]t earlier=true]"
		down := b.after(time.Hour)
		expectIncidents(t, down, fmt.Sprintf(both, true))

		b.change(func() { clear(b.failures) })
		b.Reload(configure(t, "rabbitmq: {timeout: 7s}"))
		expectIncidents(t, b.after(10*time.Minute), fmt.Sprintf(both, true))
		expectIncidents(t, b.after(10*time.Minute), fmt.Sprintf(both, false))
	})
}

func TestAnIncidentInAQueueThatWasEmptyAtFirstBeganNoEarlier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newScripted(dlq)
		b.hidden = 2
		b.run(t, "").after(2 * time.Minute)
		b.change(func() { b.depths["dlq"] = 5 })
		expectIncidents(t, b.after(45*time.Second), "[exhausted dlq messages=3 open=true earlier=false]")
	})
}
