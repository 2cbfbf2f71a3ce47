package rabbit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// journalSegments is how many files a full journal has. Retention drops whole ones, and the default is 500 MB.
	journalSegments = 8
	// inboxLength bounds an inbox of small messages, since the limit in bytes counts bodies only.
	inboxLength = 100_000
	// inboxDeliveries is how often relays may fail on a message before the broker drops it.
	inboxDeliveries = 10
)

// tapBytes has a floor. The broker can close a connection from under which retention takes a segment,
// and the connection serves other taps too.
func tapBytes(limits config.Tap) int64 { return max(1<<20, int64(limits.MaxBytes)) }

func inboxLimits(limits config.Tap, policy topology.Settings) topology.Settings {
	lower := func(own int64, other optional.Value[int64]) optional.Value[int64] {
		return optional.Of(min(own, other.Or(optional.Of(own)).V))
	}
	return topology.Settings{MaxLength: lower(inboxLength, policy.MaxLength), MaxBytes: lower(tapBytes(limits), policy.MaxBytes), TTL: policy.TTL}
}

// declareParts declares what a tap lacks, but for its guard, and binds nothing of the user's. It reports
// whether the journal is new.
func (c *Client) declareParts(ctx context.Context, vhost string, parts topology.TapParts, limits config.Tap) (newJournal bool, err error) {
	hasJournal, err := c.hasPart(ctx, vhost, parts.Journal, topology.IsJournal)
	if err != nil {
		return false, err
	}
	hasInbox, err := c.hasPart(ctx, vhost, parts.Inbox, topology.IsInbox)
	if err != nil {
		return false, err
	}
	missing := map[string]rabbithole.QueueSettings{}
	if !hasJournal {
		missing[parts.Journal] = journalSettings(limits)
	}
	if !hasInbox {
		missing[parts.Inbox] = inboxSettings(limits, parts)
	}
	release, err := c.reserveRoom(ctx, vhost, len(missing))
	if err != nil {
		return false, err
	}
	defer release()

	// These come first because they take all three permissions. Each is its own alternate exchange, or a
	// policy could hand what it cannot route to one of the user's.
	if err = c.declareExchange(ctx, vhost, parts.Relay, ownExchange{Type: "direct"}, parts.Relay); err == nil {
		err = c.declareExchange(ctx, vhost, parts.Out, ownExchange{Type: "fanout", Internal: true}, parts.Out)
	}
	for _, name := range []string{parts.Journal, parts.Inbox} {
		if settings, wanted := missing[name]; wanted && err == nil {
			err = changed(c.hole(ctx).DeclareQueue(vhost, name, settings))
			newJournal = newJournal || err == nil && name == parts.Journal
		}
	}
	for _, b := range plumbing(parts) {
		if err == nil {
			err = c.bind(ctx, vhost, b)
		}
	}
	return newJournal, err
}

func journalSettings(limits config.Tap) rabbithole.QueueSettings {
	return rabbithole.QueueSettings{Type: string(topology.Stream), Durable: true, Arguments: map[string]any{
		"x-max-length-bytes":              tapBytes(limits),
		"x-stream-max-segment-size-bytes": tapBytes(limits) / journalSegments,
		"x-max-age":                       fmt.Sprintf("%ds", max(1, int64(limits.MaxAge.Seconds()))),
	}}
}

func inboxSettings(limits config.Tap, parts topology.TapParts) rabbithole.QueueSettings {
	return rabbithole.QueueSettings{Type: string(topology.Quorum), Durable: true, Arguments: map[string]any{
		"x-single-active-consumer": true,
		"x-expires":                limits.Expires.Milliseconds(),
		"x-max-length":             inboxLength,
		"x-max-length-bytes":       tapBytes(limits),
		"x-overflow":               "drop-head",
		"x-delivery-limit":         inboxDeliveries,
		// This beats a policy's. With no such exchange, the broker drops a message without looking into it.
		"x-dead-letter-exchange": parts.Nowhere,
	}}
}

// hasPart reports whether one of a tap's queues exists. Another type of queue under that name is an error.
func (c *Client) hasPart(ctx context.Context, vhost, name string, isPart func(topology.QueueSpec) bool) (bool, error) {
	var spec topology.QueueSpec
	switch err := c.get(ctx, queuePath(vhost, name)+"?disable_stats=true", &spec); {
	case errors.Is(err, ErrNotFound):
		return false, nil
	case err != nil:
		return false, err
	case !isPart(spec):
		return false, status.NameTaken.Because("%q exists and is another type of queue.", name)
	}
	return true, nil
}

// declareGuard leaves no guard behind that it may not bind to the queue, since nothing would delete that.
func (c *Client) declareGuard(ctx context.Context, vhost, queue string, parts topology.TapParts) error {
	if err := c.declareExchange(ctx, vhost, parts.Guard, ownExchange{Type: "direct", Internal: true}, parts.Out); err != nil {
		return err
	}
	err := c.bind(ctx, vhost, anchor(parts, queue))
	if errors.Is(err, statusError(http.StatusBadRequest)) {
		err = ErrRefused // an exclusive queue can be bound only by its owner
	}
	if errors.Is(err, ErrRefused) || errors.Is(err, ErrNotFound) {
		return errors.Join(err, c.deleteExchange(ctx, vhost, parts.Guard))
	}
	return err
}

// ownExchange has the internal flag, which rabbit-hole's type lacks.
type ownExchange struct {
	Type       string            `json:"type"`
	Internal   bool              `json:"internal"`
	Durable    bool              `json:"durable"`
	AutoDelete bool              `json:"auto_delete"`
	Arguments  map[string]string `json:"arguments"`
}

// declareExchange declares one that goes with the last queue that it is bound to.
func (c *Client) declareExchange(ctx context.Context, vhost, name string, x ownExchange, alternate string) error {
	x.Durable, x.AutoDelete, x.Arguments = true, true, map[string]string{"alternate-exchange": alternate}
	return c.sendJSON(ctx, http.MethodPut, exchangePath(vhost, name), x)
}

func (c *Client) deleteExchange(ctx context.Context, vhost, name string) error {
	return deleted(changed(c.hole(ctx).DeleteExchange(vhost, name)))
}

// publishRecord goes through the management API, so that it works before any relay has connected.
func (c *Client) publishRecord(ctx context.Context, vhost, exchange, key string, r record) error {
	message := carrying(r.line(minFrameSize))
	return c.sendJSON(ctx, http.MethodPost, exchangePath(vhost, exchange)+"/publish", map[string]any{
		"routing_key": key, "payload": "", "payload_encoding": "string",
		"properties": map[string]any{"delivery_mode": message.DeliveryMode, "headers": message.Headers},
	})
}

// minFrameSize is the least that AMQP allows.
const minFrameSize = 4096

func (c *Client) sendJSON(ctx context.Context, method, path string, body any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.config.ManagementURL+"/api/"+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	_, err = c.send(ctx, request)
	return err
}

func (d destination) kind() string {
	if d.exchange {
		return "exchange"
	}
	return "queue"
}

func (c *Client) bind(ctx context.Context, vhost string, b topology.Binding) error {
	return changed(c.hole(ctx).DeclareBinding(vhost, holeBinding(b)))
}

// unbind tries all the bindings. It refuses one that does not lead to a part of a tap.
func (c *Client) unbind(ctx context.Context, vhost string, bindings []topology.Binding) (err error) {
	for _, b := range bindings {
		switch {
		case !strings.HasPrefix(b.Destination, topology.TapPrefix):
			err = errors.Join(err, fmt.Errorf("%q is no part of a tap", b.Destination))
		case (b.RoutingKey == "." || b.RoutingKey == "..") && len(b.Arguments) == 0:
			err = errors.Join(err, c.unbindOverAMQP(ctx, vhost, b))
		default:
			err = errors.Join(err, deleted(changed(c.hole(ctx).DeleteBinding(vhost, holeBinding(b)))))
		}
	}
	return err
}

// unbindOverAMQP is for the keys that cannot be the last part of a URL.
func (c *Client) unbindOverAMQP(ctx context.Context, vhost string, b topology.Binding) error {
	err := c.withConnection(ctx, vhost, func(_ context.Context, conn *connection) error {
		channel, err := conn.amqp.Channel()
		if err != nil {
			return err
		}
		defer channel.Close()
		if b.ToQueue() {
			return channel.QueueUnbind(b.Destination, b.RoutingKey, b.Source, nil)
		}
		return channel.ExchangeUnbind(b.Destination, b.RoutingKey, b.Source, false, nil)
	})
	if status.Is(err, status.Forbidden) {
		return ErrRefused
	}
	return err
}

func holeBinding(b topology.Binding) rabbithole.BindingInfo {
	return rabbithole.BindingInfo{
		Source: b.Source, Destination: b.Destination, DestinationType: destination{exchange: !b.ToQueue()}.kind(),
		RoutingKey: b.RoutingKey, Arguments: b.Arguments, PropertiesKey: b.PropertiesKey,
	}
}

func changed(response *http.Response, err error) error {
	if err != nil {
		return holeError(err)
	}
	return response.Body.Close()
}

// deleted is for the error of deleting something that may be gone already.
func deleted(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
