package rabbit

import (
	"context"
	"errors"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// mirrored is what the last check of a tap found.
type mirrored struct {
	bindings []topology.Binding
	result   watch.TapChecked
}

// KeepTap carries out a watch.KeepTap. While the queue's bindings stay the same, that takes one request.
func (c *Client) KeepTap(ctx context.Context, order watch.KeepTap) watch.TapChecked {
	q := order.Queue
	key := [2]string{q.VHost, q.Name}
	bindings, err := c.Bindings(ctx, q.VHost, q.Name)
	if err != nil {
		return watch.TapChecked{Err: err}
	}
	stored, known := c.taps.Load(key)
	last, _ := stored.(mirrored)
	if known && !order.Recheck && len(bindings) == len(last.bindings) && len(topology.Without(bindings, last.bindings)) == 0 {
		return last.result
	}
	result := c.mirror(ctx, order, bindings)
	result.StaleHistory = !result.Declared && (result.Rebound || last.result.StaleHistory)
	if result.Err == nil {
		c.taps.Store(key, mirrored{bindings, watch.TapChecked{Bound: result.Bound, Gap: result.Gap, StaleHistory: result.StaleHistory}})
	}
	return result
}

func (c *Client) mirror(ctx context.Context, order watch.KeepTap, bindings []topology.Binding) (result watch.TapChecked) {
	vhost, name := order.Queue.VHost, topology.TapName(order.Queue.Name)
	declares, prunes := !order.ReadOnly && !order.Gone, !order.ReadOnly
	plan := order.Topology.PlanTap(order.Queue, bindings)
	exists, err := c.TapExists(ctx, vhost, name)
	var present []topology.Binding
	if err == nil && exists {
		present, err = c.Bindings(ctx, vhost, name)
	}
	if err != nil {
		return watch.TapChecked{Err: err}
	}
	surplus, missing := topology.Without(present, bindings), topology.Without(plan.Bindings, present)
	if prunes {
		for _, b := range surplus {
			err = errors.Join(err, c.UnbindTap(ctx, vhost, name, b))
		}
	}
	if err == nil && declares && !exists && len(missing) > 0 {
		err = c.DeclareTap(ctx, vhost, name, order.Limits)
		result.Declared = err == nil
	}
	unbound := len(missing)
	for i := 0; err == nil && declares && i < len(missing); i++ {
		if err = c.BindTap(ctx, vhost, name, missing[i]); err == nil {
			unbound--
		}
	}
	if err != nil && !errors.Is(err, ErrRefused) {
		return watch.TapChecked{Err: err}
	}

	result.Rebound, result.Gap = len(surplus)+len(missing) > 0, plan.Gap
	// A tap with a binding of its own would count what the queue never got.
	tooWide := len(surplus) > 0 && (err != nil || !prunes)
	switch {
	case tooWide:
		result.Gap = status.StaleBinding.Status()
	case err != nil:
		result.Gap = order.Queue.TapForbidden()
	case unbound > 0:
		result.Gap = status.MissingBinding.Status()
	}
	result.Bound = !tooWide && unbound < len(plan.Bindings)
	return result
}

// PruneTap removes the bindings of a tap that its queue no longer has, which is right whoever follows the
// tap. queue is "" where that is gone. done means that there is nothing more to look after.
func (c *Client) PruneTap(ctx context.Context, vhost, tap, queue string) (done bool, err error) {
	present, err := c.Bindings(ctx, vhost, tap)
	var wanted []topology.Binding
	if err == nil && len(present) > 0 && queue != "" {
		wanted, err = c.Bindings(ctx, vhost, queue)
	}
	for _, b := range topology.Without(present, wanted) {
		if err == nil {
			err = c.UnbindTap(ctx, vhost, tap, b)
		}
	}
	// One whose queue is unknown is left alone after one pass: the queue may have been declared since.
	return err == nil && (len(present) == 0 || queue == ""), err
}
