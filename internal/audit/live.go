package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Live audits a broker. It reads no message and declares nothing.
func Live(ctx context.Context, cfg *config.Config) (Result, error) {
	client := rabbit.NewClient(cfg.RabbitMQ)
	defer client.Close()
	vhosts, err := client.Connect(ctx, cfg.VHosts)
	if err != nil {
		return Result{}, err
	}
	result, visible := newResult(), 0
	for _, name := range vhosts {
		v, gaps, err := client.Topology(ctx, name, cfg.Roles(name))
		switch {
		case errors.Is(err, rabbit.ErrInvisible):
			gaps = append(gaps, err)
		case err != nil:
			return Result{}, err
		default:
			visible++
			gaps = append(gaps, result.addLive(ctx, client, cfg, v)...)
		}
		for _, gap := range gaps {
			result.Notes = append(result.Notes, fmt.Sprintf("vhost %s: %s", name, gap))
		}
	}
	if visible == 0 {
		return Result{}, errors.New("no vhost can be checked: the user has no permissions in any, or the filter selects none; grant some with rabbitmqctl set_permissions, and check --vhost and vhosts")
	}
	return result.finished(), ctx.Err()
}

func (r *Result) addLive(ctx context.Context, client *rabbit.Client, cfg *config.Config, v *topology.VHost) (gaps []error) {
	full := map[string]bool{}
	for _, q := range v.Queues {
		rule, described := cfg.For(v.Name, q.Name), describe(q)
		var depth rabbit.Depth
		if q.Role == topology.DeadLetter || q.CanTurnAway() {
			var err error
			if depth, err = client.Depth(ctx, q); err == nil {
				depth, err = client.ConfirmEmpty(ctx, q, depth)
			}
			if errors.Is(err, rabbit.ErrNotFound) {
				continue
			} else if err != nil {
				gaps = append(gaps, fmt.Errorf("whether %q is full is unknown: %w", q.Name, err))
			}
			full[q.Name] = depth.Full(q)
		}
		if q.Role == topology.DeadLetter {
			described.Sampling = status.Of(couldObserve(ctx, client, q, rule, depth))
		}
		if rule.WantsTap(q) {
			described.Tap = liveTapOutlook(ctx, client, v, q)
		}
		r.Queues = append(r.Queues, described)
	}
	r.Problems = append(r.Problems, v.Problems(full)...)
	return gaps
}

func couldObserve(ctx context.Context, client *rabbit.Client, q *topology.Queue, rule config.Rule, depth rabbit.Depth) error {
	if q.Type != topology.Stream {
		return client.CouldSample(ctx, q, rule.Settings, depth)
	}
	if err := screen(q, client.Broker().Version(), rule); err != nil {
		return err
	}
	return client.CouldFollow(ctx, q.VHost, q.Name)
}

func liveTapOutlook(ctx context.Context, client *rabbit.Client, v *topology.VHost, q *topology.Queue) status.Status {
	bindings, err := client.Bindings(ctx, v.Name, q.Name)
	if err != nil {
		return status.Of(err)
	}
	tap, outlook := topology.TapName(q.Name), tapOutlook(v.PlanTap(q, bindings))
	switch {
	case outlook.Code != status.OK:
		return outlook
	case !slices.Contains(v.Taps, tap):
		return status.Status{Code: status.Pending, Detail: "The exporter will declare it. " + status.TapForbidden(tap).Detail}
	}
	if err = client.CouldFollow(ctx, v.Name, tap); status.Of(err).Code == status.Forbidden {
		return status.TapForbidden(tap)
	}
	return status.Of(err)
}
