package topology

import (
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
)

func TestWhatStandsInTheWayOfAReplay(t *testing.T) {
	const (
		work   = "queue work dlx= key=dlq\n"
		quorum = work + "queue dlq queue-type=quorum\n"
		policy = "policy p dlq 0 queues ttl=5000\n"
		capped = "operator o dlq 0 queues max-length=9\n"
		keyed  = "queue dlq\nqueue work dlx=x\nexchange x direct\nbind amq.direct a work\n"
		waits  = "queue dlq\nqueue wait ttl=5 dlx= key=dlq\nqueue work dlx=x\nbind x work wait\n"
	)
	for name, test := range map[string]struct {
		topology string
		want     explain.ReplayObstacle
	}{
		"the default limit":             {quorum, explain.NoObstacle},
		"a policy":                      {quorum + policy, explain.NoObstacle},
		"an operator policy":            {quorum + capped, explain.NoObstacle},
		"both":                          {quorum + policy + capped, explain.NoPolicyFree},
		"both, and no limit":            {quorum + capped + "policy p dlq 0 queues delivery-limit=-1", explain.NoObstacle},
		"a limit by policy":             {quorum + "policy p dlq 0 queues delivery-limit=0", explain.LimitByPolicy},
		"a limit by operator policy":    {quorum + "operator o dlq 0 queues delivery-limit=50", explain.LimitByPolicy},
		"a limit by argument":           {work + "queue dlq queue-type=quorum delivery-limit=50", explain.LimitByArgument},
		"a stream":                      {work + "queue dlq queue-type=stream", explain.DLQIsStream},
		"no source":                     {"queue dlq", explain.NoWayBack},
		"no route":                      {"queue dlq\nqueue work", explain.NoWayBack},
		"a source that expires":         {"queue dlq\nqueue work dlx= key=dlq expires=5000", explain.ShortLivedQueue},
		"each key is routed":            {keyed + "bind x a dlq", explain.NoObstacle},
		"one key is not":                {keyed + "bind x a dlq\nbind amq.direct b work", explain.NoWayBack},
		"a second exchange":             {keyed + "exchange y fanout\nbind x a y\nbind y - dlq", explain.WayUnchecked},
		"a changed key that is needed":  {"exchange x direct\n" + waits, explain.KeyChanged},
		"a changed key that is ignored": {"exchange x fanout\n" + waits, explain.NoObstacle},
	} {
		v := build(t, test.topology)
		replay := v.Replay(v.Queue("dlq"), "work")
		if replay.Obstacle != test.want {
			t.Errorf("%s: got obstacle %d, want %d", name, replay.Obstacle, test.want)
		}
		if hasSteps := len(replay.Steps()) > 0; hasSteps != (replay.Refusal() == "") {
			t.Errorf("%s: steps are %v, with the refusal %q", name, hasSteps, replay.Refusal())
		}
	}
}

func TestOnRabbitMQ3MinusOneIsALimit(t *testing.T) {
	spec := parse(t, "queue work dlx= key=dlq\nqueue dlq queue-type=quorum delivery-limit=-1")
	for version, want := range map[Version]explain.ReplayObstacle{
		{3, 12}: explain.BrokerUnsuited,
		{3, 13}: explain.LimitByArgument,
		{4, 2}:  explain.NoObstacle,
	} {
		spec.Version = version
		v := Build(spec, discovered)
		if got := v.Replay(v.Queue("dlq"), "work").Obstacle; got != want {
			t.Errorf("%v: got obstacle %d, want %d", version, got, want)
		}
	}
}
