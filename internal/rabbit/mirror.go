package rabbit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// tapCheck is one run of KeepTap.
type tapCheck struct {
	*keptTap
	client *Client
	order  watch.KeepTap
	vhost  string
	parts  topology.TapParts
	result watch.TapChecked
}

// KeepTap carries out a watch.KeepTap. While all is as it should be, it only reads bindings.
func (c *Client) KeepTap(ctx context.Context, order watch.KeepTap) watch.TapChecked {
	q := order.Queue
	t := tapCheck{keptTap: c.tapsIn(q.VHost).tap(q.Name), client: c, order: order, vhost: q.VHost, parts: topology.PartsOf(q.TapName())}
	t.checking.Lock()
	defer t.checking.Unlock()

	w, err := c.recentWiring(ctx, order, t.parts)
	if err == nil && !order.ReadOnly && !t.settled(w) {
		w, err = t.rewire(ctx)
	}
	if err == nil {
		t.judge(w)
		if t.gapOwed && t.result.Bound && t.shape().relayed {
			err = t.recordGap(ctx)
		}
	}
	if order.Gone && err == nil {
		c.tapsIn(q.VHost).forget(q.Name)
	}
	t.staleHistory = !t.result.Declared && (t.staleHistory || t.result.Rebound)
	t.result.StaleHistory, t.result.Err = t.staleHistory, err
	return t.result
}

func (t *tapCheck) plan(w wiring) topology.TapPlan {
	if t.order.Gone {
		w.queue = nil
	}
	return t.order.Topology.PlanTap(t.order.Queue, w.queue)
}

// settled reports whether there is nothing to change, or nothing new to try.
func (t *tapCheck) settled(w wiring) bool {
	plan := t.plan(w)
	if len(w.journal) == 0 && covers(plan.Tolerated, w.route()) && covers(w.relayed(), plan.Bindings) &&
		(len(plan.Bindings) == 0 || t.unguarded && len(w.guard) == 0 || w.anchored && len(w.inbox) == 0) {
		t.left, t.obstacle = nil, status.Status{}
		return true
	}
	return !t.order.Recheck && t.left != nil && t.left.sameAs(w) && t.obstacle != status.Status{}
}

// rewire makes the tap mirror its queue as far as it may, and returns the outcome.
func (t *tapCheck) rewire(ctx context.Context) (wiring, error) {
	look := func() (wiring, error) { return t.client.wiring(ctx, t.vhost, t.order.Queue.Name, t.parts) }
	before, err := look()
	if err != nil || t.settled(before) {
		return before, err
	}
	plan := t.plan(before)
	// What a tap had before it was touched tells whether its history is whole.
	received := slices.Concat(before.relayed(), before.journal)
	t.left, t.obstacle = nil, status.Status{}
	err = t.change(ctx, before, plan)
	if len(plan.Bindings) > 0 && (!covers(received, plan.Bindings) || !covers(plan.Tolerated, received)) {
		t.result.Rebound, t.gapOwed = true, true
	}
	if t.result.Declared {
		t.gapOwed = false
	}
	if err != nil {
		return before, err
	}
	after, err := look()
	if err == nil {
		t.left = &after
	}
	return after, err
}

// change removes what is too much before it adds anything, and binds the user's exchanges last.
func (t *tapCheck) change(ctx context.Context, w wiring, plan topology.TapPlan) error {
	if err := t.tolerate(t.unbind(ctx, topology.Without(slices.Concat(w.route(), w.journal), plan.Tolerated))); err != nil {
		return err
	}
	direct := topology.Without(w.journal, topology.Without(w.journal, plan.Tolerated))
	if len(plan.Bindings) == 0 {
		return t.tolerate(t.unbind(ctx, direct))
	}

	bound, err := t.build(ctx, w, plan)
	if failure := t.tolerate(err); failure != nil || len(direct) == 0 {
		return failure
	}
	if errors.Is(err, ErrRefused) && !covers(bound, direct) {
		// The stream stays as somebody bound it, and no message may reach it both ways.
		return t.tolerate(t.unbind(ctx, bound))
	}
	if unbinding := t.unbind(ctx, direct); unbinding != nil || err != nil {
		return t.tolerate(unbinding)
	}
	// What came while both ways were open is in the journal twice.
	waiting, err := t.client.ready(ctx, topology.Plain(t.vhost, t.parts.Inbox, topology.Quorum))
	if len(w.relayed()) > 0 || err != nil || waiting != optional.Of[int64](0) {
		t.result.Rebound, t.gapOwed = true, true
	}
	return nil
}

// tolerate notes a refusal, which lasts until a person acts, and returns any other error.
func (t *tapCheck) tolerate(err error) error {
	if decided, ok := errors.AsType[status.Status](err); ok && !decided.Code.Failure() {
		t.obstacle = decided
	} else if errors.Is(err, ErrRefused) {
		t.obstacle = t.order.Queue.TapForbidden()
	} else {
		return err
	}
	return nil
}

// build declares what is missing, and returns the bindings that lead to the inbox by then.
func (t *tapCheck) build(ctx context.Context, w wiring, plan topology.TapPlan) (bound []topology.Binding, err error) {
	c := t.client
	if !w.plumbed {
		if t.result.Declared, err = c.declareParts(ctx, t.vhost, t.parts, t.order.Limits); err != nil {
			return nil, err
		}
	}
	if !w.anchored && (!t.unguarded || len(w.guard) > 0) {
		err = c.declareGuard(ctx, t.vhost, t.order.Queue.Name, t.parts)
		if t.unguarded = errors.Is(err, ErrRefused); err != nil && !t.unguarded {
			return nil, err
		}
		if w.anchored = !t.unguarded; t.unguarded {
			w.guard = nil
		}
	}
	entrance, present := destination{t.parts.Guard, true}, w.guard
	if !w.anchored {
		entrance, present = destination{name: t.parts.Inbox}, w.inbox
	}
	bound, err = slices.Clone(present), nil
	for _, b := range topology.Without(plan.Bindings, present) {
		b.Destination, b.DestinationType = entrance.name, entrance.kind()
		if failure := c.bind(ctx, t.vhost, b); failure != nil {
			err = failure
		} else {
			bound = append(bound, b)
		}
	}
	if err == nil && w.anchored {
		err = t.unbind(ctx, w.inbox) // a queue gets a message once, however many ways lead there
	}
	return bound, err
}

func (t *tapCheck) unbind(ctx context.Context, bindings []topology.Binding) error {
	return t.client.unbind(ctx, t.vhost, bindings)
}

// recordGap sends the news through the inbox, so that it comes after all that is from before the gap.
func (t *tapCheck) recordGap(ctx context.Context) error {
	err := t.client.publishRecord(ctx, t.vhost, t.parts.Relay, toInbox, record{Kind: gapRecord})
	if errors.Is(err, ErrRefused) {
		err = nil // and so is the relay, which says it
	}
	t.gapOwed = err != nil
	return err
}

// judge says what the tap receives.
func (t *tapCheck) judge(w wiring) {
	v, q, result := t.order.Topology, t.order.Queue, &t.result
	plan, received := t.plan(w), w.relayed()
	boundStream := len(received) == 0 && len(w.journal) > 0 && !t.order.Gone
	if boundStream {
		plan, received = v.PlanBoundStream(q, w.queue), w.journal
	}
	missing := topology.Without(plan.Bindings, received)
	// A tap with a binding of its own would count what the queue never got.
	tooWide := !covers(w.queue, slices.Concat(w.route(), w.journal))
	result.Bound, result.Gap = !tooWide && len(missing) < len(plan.Bindings), plan.Gap
	switch {
	case tooWide:
		result.Gap = status.StaleBinding.Status()
	case len(missing) > 0:
		result.Gap = cmp.Or(t.obstacle, status.MissingBinding.Status())
	}
	result.Rebound = result.Rebound || t.order.ReadOnly && (tooWide || len(missing) > 0)

	warnings := []string{v.JournalWarning(q, tapBytes(t.order.Limits))}
	switch {
	case boundStream:
		warnings = append(warnings, "Its tap is a stream that is bound to the queue's exchanges. Some ordinary messages, such as one with a decimal header, "+
			"crash the queue that sends them to a stream. Let the exporter convert the tap. "+status.AddPermissions+q.TapPermissions())
	case len(w.inbox) > 0:
		warnings = append(warnings, fmt.Sprintf("Its tap has no guard, which takes write permission on the queue, and a queue that is not exclusive. If the queue is deleted, the tap swallows its messages "+
			"until the next poll, or for up to %s with no exporter running. Grant that, and reload. %s", t.order.Limits.Expires, status.AddPermissions+q.TapPermissions()))
	}
	if result.Bound {
		result.Warning = strings.TrimSpace(strings.Join(warnings, " "))
	}
	t.setShape(tapShape{relayed: !boundStream, inbox: inboxLimits(t.order.Limits, v.InboxPolicy(q))})
}

// PruneTap removes the bindings of a tap that its queue no longer has, which is right whoever follows the
// tap, and a guard whose inbox has expired. queue is "" where that is gone. done means that there is
// nothing more to look after.
func (c *Client) PruneTap(ctx context.Context, vhost, tap, queue string) (done bool, err error) {
	parts := topology.PartsOf(tap)
	w, err := c.wiring(ctx, vhost, queue, parts)
	if err != nil {
		return false, err
	}
	present := slices.Concat(w.route(), w.journal)
	err = c.unbind(ctx, vhost, topology.Without(present, w.queue))
	if err == nil && !w.plumbed && (w.anchored || len(w.guard) > 0) {
		err = c.deleteExchange(ctx, vhost, parts.Guard)
	}
	// One whose queue is unknown is left alone after one pass: the queue may have been declared since.
	return err == nil && (len(present) == 0 || queue == ""), err
}
