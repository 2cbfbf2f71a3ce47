package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// recorder is a channel that writes down what a read does with it.
type recorder struct {
	ready, consumers int
	message          amqp.Delivery
	stateErr         error
	// takenMeanwhile is how many messages somebody else takes at each get.
	takenMeanwhile int

	calls            []string
	delivered, acked int
}

func (c *recorder) note(format string, args ...any) {
	c.calls = slices.Compact(append(c.calls, fmt.Sprintf(format, args...)))
}

func (c *recorder) deliver(autoAck bool) amqp.Delivery {
	if c.ready, c.delivered = c.ready-1, c.delivered+1; autoAck {
		c.acked++
	}
	d := c.message
	d.Acknowledger, d.DeliveryTag, d.MessageCount = acknowledger{c}, uint64(c.delivered), uint32(c.ready)
	return d
}

func (c *recorder) QueueDeclarePassive(string, bool, bool, bool, bool, amqp.Table) (amqp.Queue, error) {
	return amqp.Queue{Messages: c.ready, Consumers: c.consumers}, c.stateErr
}

func (c *recorder) Get(_ string, autoAck bool) (amqp.Delivery, bool, error) {
	c.note("get")
	if c.ready -= c.takenMeanwhile; c.ready <= 0 {
		return amqp.Delivery{}, false, nil
	}
	return c.deliver(autoAck), true, nil
}

func (c *recorder) Qos(prefetch, _ int, _ bool) error {
	c.note("prefetch %d", prefetch)
	return nil
}

func (c *recorder) Consume(_, _ string, autoAck, _, _, _ bool, _ amqp.Table) (<-chan amqp.Delivery, error) {
	c.note("consume")
	deliveries := make(chan amqp.Delivery, topology.QuorumPrefetch)
	for c.ready -= c.takenMeanwhile; c.ready > 0 && len(deliveries) < cap(deliveries); {
		deliveries <- c.deliver(autoAck)
	}
	return deliveries, nil
}

func (c *recorder) Nack(tag uint64, multiple, requeue bool) error {
	c.note("nack %d multiple=%t requeue=%t", tag, multiple, requeue)
	return nil
}

func (c *recorder) Close() error {
	c.note("close")
	return nil
}

// acknowledger catches a read that settles a message through the delivery itself.
type acknowledger struct{ *recorder }

func (a acknowledger) Ack(uint64, bool) error {
	a.acked++
	return nil
}

func (a acknowledger) Reject(tag uint64, requeue bool) error { return a.Nack(tag, false, requeue) }

// readerOf gets its permit as every read does, from the verdict. Each message counts as 100 bytes.
func readerOf(t *testing.T, c *recorder, minor int, arguments string) *reader {
	t.Helper()
	var facts topology.Facts
	reply := `{"name": "dlq", "type": "classic", "arguments": ` + arguments + `, "effective_policy_definition": {}, "messages": 1, "message_bytes": 1`
	if strings.Contains(arguments, "delivery-limit") {
		reply += `, "type": "quorum", "delivery_limit": "unlimited"`
	}
	cfg, err := config.Load(config.Sources{})
	if err = cmp.Or(err, json.Unmarshal([]byte(reply+"}"), &facts.Statistics)); err != nil {
		t.Fatal(err)
	}
	facts.Version, facts.Current, cfg.Sample.UnlimitedQuorum = topology.Version{Major: 4, Minor: minor}, facts.Statistics.QueueSpec, true
	v := topology.Build(topology.Spec{Version: facts.Version, Queues: []topology.QueueSpec{facts.Current, {Name: "work"}}},
		func(string) topology.Role { return topology.DeadLetter })
	permit, err := topology.Judge(v.Queue("dlq"), facts, cfg.Sample.Consent(), optional.Of[int64](0))
	if err != nil {
		t.Fatal(err)
	}
	return &reader{
		reread: new(atomic.Int64),
		permit: permit, order: watch.Read{Settings: cfg.Settings, Depth: watch.Depth{Consumers: optional.Of[int64](0)}},
		open: func() (readChannel, error) { return c, nil }, received: func() int64 { return 100 * int64(c.delivered) }, cut: func() { c.note("cut") },
	}
}

func TestARead(t *testing.T) {
	const (
		classic = `{}`
		quorum  = `{"x-delivery-limit": -1}`
		leadsOn = `{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work"}`
	)
	refused := &amqp.Error{Code: amqp.AccessRefused}
	type outcome struct {
		calls        string
		code         status.Code
		seen, hidden int
		end          count.End
	}
	for name, test := range map[string]struct {
		channel   recorder
		minor     int
		arguments string
		change    func(*reader)
		want      outcome
	}{
		"classic":                {recorder{ready: 3}, 2, classic, nil, outcome{"get, close", status.OK, 3, 0, count.AtTheEnd}},
		"classic on 4.3":         {recorder{ready: 3}, 3, classic, nil, outcome{"get, nack 3 multiple=true requeue=true, close", status.OK, 3, 0, count.AtTheEnd}},
		"empty on 4.3":           {recorder{}, 3, classic, nil, outcome{"get, close", status.OK, 0, 0, count.AtTheEnd}},
		"deep":                   {recorder{ready: 5000}, 2, classic, nil, outcome{"get, close", status.OK, 1000, 0, count.AtTheBudget}},
		"heavy":                  {recorder{ready: 9}, 2, classic, func(r *reader) { r.order.Settings.Sample.MaxBytes = 450 }, outcome{"get, close", status.OK, 4, 0, count.AtTheBudget}},
		"quorum":                 {recorder{ready: 3}, 2, quorum, nil, outcome{"prefetch 1000, consume, close", status.OK, 3, 0, count.AtTheEnd}},
		"deep quorum":            {recorder{ready: 5000}, 2, quorum, nil, outcome{"prefetch 1000, consume, close", status.OK, 1000, 0, count.AtTheBudget}},
		"heavy quorum":           {recorder{ready: 9}, 2, quorum, func(r *reader) { r.order.Settings.Sample.MaxBytes = 450 }, outcome{"prefetch 1000, consume, cut, close", status.TooLarge, 0, 0, 0}},
		"quorum, raced":          {recorder{ready: 3, takenMeanwhile: 1}, 2, quorum, nil, outcome{"prefetch 1000, consume, close", status.OK, 2, 0, count.Disturbed}},
		"quorum, not weighed":    {recorder{ready: 3}, 2, quorum, func(r *reader) { r.blank = true }, outcome{"close", status.Pending, 0, 0, 0}},
		"no permit":              {recorder{ready: 3}, 2, classic, func(r *reader) { r.permit = topology.Permit{} }, outcome{"", status.Error, 0, 0, 0}},
		"a new consumer":         {recorder{ready: 3, consumers: 1}, 2, classic, nil, outcome{"close", status.HasConsumers, 0, 0, 0}},
		"being drained":          {recorder{ready: 3}, 2, classic, func(r *reader) { r.order.Expected = optional.Of[int64](4) }, outcome{"close", status.Draining, 0, 0, 0}},
		"a replay starts":        {recorder{ready: 50, takenMeanwhile: 1}, 2, classic, nil, outcome{"get, close", status.OK, 2, 0, count.Disturbed}},
		"somebody holds two":     {recorder{ready: 3}, 2, classic, func(r *reader) { r.live.Messages = optional.Of[int64](5) }, outcome{"get, close", status.OK, 3, 2, count.AtTheEnd}},
		"and the broker is 3.12": {recorder{ready: 3}, 2, classic, func(r *reader) { r.order.Depth.Messages = optional.Of[int64](5) }, outcome{"get, close", status.OK, 3, 2, count.AtTheEnd}},
		"and returns them":       {recorder{ready: 5}, 2, classic, func(r *reader) { r.live.Messages, r.live.Unacknowledged = optional.Of[int64](5), 2 }, outcome{"get, close", status.OK, 5, 0, count.Disturbed}},
		"a TTL of its own":       {recorder{ready: 3, message: amqp.Delivery{Expiration: "5"}}, 2, leadsOn, nil, outcome{"get, close", status.MessageTTL, 0, 0, 0}},
		"may not ask":            {recorder{ready: 3, stateErr: refused}, 2, classic, nil, outcome{"get, close", status.OK, 3, 0, count.AtTheEnd}},
		"may not ask quorum":     {recorder{ready: 3, stateErr: refused}, 2, quorum, nil, outcome{"close", status.Forbidden, 0, 0, 0}},
		"may not ask, and then the link drops": {recorder{ready: 3, stateErr: refused}, 2, classic, func(r *reader) {
			first := r.open
			r.open = func() (readChannel, error) {
				r.open = func() (readChannel, error) { return nil, errors.New("connection reset") }
				return first()
			}
		}, outcome{"close", status.Error, 0, 0, 0}},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := readerOf(t, &test.channel, test.minor, test.arguments)
			if test.change != nil {
				test.change(r)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			pass, err := r.read(ctx)
			got := outcome{strings.Join(test.channel.calls, ", "), status.Of(err).Code, len(pass.Messages), int(pass.Hidden), pass.End}
			if got != test.want || test.channel.acked > 0 {
				t.Errorf("%s: got %+v, with %d acknowledged: %v", name, got, test.channel.acked, err)
			}
		})
	}
}

func TestAFingerprintSurvivesADeliveryAndNotAnotherDeath(t *testing.T) {
	died := func(count int64) []any { return []any{amqp.Table{"queue": "work", "count": count}} }
	first := messageOf(&amqp.Delivery{Body: []byte("a"), Headers: amqp.Table{"x-death": died(1)}}).Fingerprint()
	again := messageOf(&amqp.Delivery{Body: []byte("a"), Redelivered: true, Headers: amqp.Table{"x-death": died(1), "x-delivery-count": 4}}).Fingerprint()
	replayed := messageOf(&amqp.Delivery{Body: []byte("a"), Headers: amqp.Table{"x-death": died(2)}}).Fingerprint()
	other := messageOf(&amqp.Delivery{Body: []byte("b"), Headers: amqp.Table{"x-death": died(1)}}).Fingerprint()
	if first != again || first == replayed || first == other {
		t.Error(first, again, replayed, other)
	}
}

func TestAReadThatIsStoppedGivesItsMessagesBack(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), time.Hour)
	defer stop()
	channel := &recorder{ready: 900}
	r := readerOf(t, channel, 3, `{}`)
	r.received = func() int64 {
		if channel.delivered == 139 {
			stop()
		}
		return 0
	}
	_, err := r.read(ctx)
	if got := strings.Join(channel.calls, ", "); !errors.Is(err, context.Canceled) || got != "get, nack 139 multiple=true requeue=true, close" {
		t.Errorf("got %s and %v", got, err)
	}
}
