package broker

import (
	"context"
	"errors"
	"net/http"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// KeepTap carries out a watch.KeepTap.
func (c *Client) KeepTap(ctx context.Context, order watch.KeepTap) watch.TapChecked {
	check := tap.NewCheck(order.Want)
	for steps := check.Plan(); len(steps) > 0; steps = check.Plan() {
		for _, step := range steps {
			var outcome tap.Outcome
			if look, ok := step.(tap.Look); ok {
				outcome.Found, outcome.Err = c.look(ctx, order, look)
			} else if outcome = c.carryOut(ctx, order.Queue.VHost, step); errors.Is(outcome.Err, ErrRefused) {
				outcome.Err = explain.Status(status.Forbidden)
			}
			check.Did(step, outcome)
		}
	}
	return watch.TapChecked(check.Result())
}

// PruneTap carries out tap.Prune. done means that there is nothing more to look after.
func (c *Client) PruneTap(ctx context.Context, vhost, name, queue string) (done bool, err error) {
	parts := topology.PartsOf(name)
	found, err := c.inbound(ctx, vhost, tap.Destinations(queue, parts)...)
	if err != nil {
		return false, err
	}
	steps, last := tap.Prune(queue, parts, found)
	for _, step := range steps {
		err = errors.Join(err, c.carryOut(ctx, vhost, step).Err)
	}
	return last && err == nil, err
}

func (c *Client) carryOut(ctx context.Context, vhost string, step tap.Step) (outcome tap.Outcome) {
	switch step := step.(type) {
	case tap.Plumb:
		outcome.NewJournal, outcome.Err = c.plumb(ctx, vhost, step)
	case tap.DeclareGuard:
		outcome.Err = c.declareExchange(ctx, vhost, step.Exchange)
	case tap.Anchor:
		if outcome.Err = gone(c.bind(ctx, vhost, step.Binding)); errors.Is(outcome.Err, statusError(http.StatusBadRequest)) {
			outcome.Err = ErrRefused // an exclusive queue can be bound only by its owner
		}
	case tap.DeleteGuard:
		outcome.Err = c.deleteExchange(ctx, vhost, step.Name)
	case tap.Bind:
		outcome.Err = c.bind(ctx, vhost, step.Binding)
	case tap.Unbind:
		outcome.Err = c.unbind(ctx, vhost, step.Binding)
	case tap.CountInbox:
		outcome.Waiting, outcome.Err = c.ready(ctx, topology.Plain(vhost, step.Name, topology.Quorum))
	case tap.RecordGap:
		// Through the management API, so that it works before any relay has connected.
		message := carrying(step.Lines)
		outcome.Err = c.sendJSON(ctx, http.MethodPost, exchangePath(vhost, step.Exchange)+"/publish", map[string]any{
			"routing_key": tap.ToInbox, "payload": "", "payload_encoding": "string",
			"properties": map[string]any{"delivery_mode": message.DeliveryMode, "headers": message.Headers},
		})
	}
	return outcome
}
