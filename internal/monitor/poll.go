package monitor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/infer"
	"github.com/dlx-exporter/dlx-exporter/internal/schedule"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/watch"
)

// verdictAfter is how long slow parts of a poll may put off saying whether the broker is up.
const verdictAfter = 2 * time.Second

// round is one poll: the login, the topologies that are due, and the depths.
type round struct {
	start     time.Time
	connected bool
	// open counts the requests that have not been answered.
	open int
	// glanced has the depths that the Prometheus plugin gave.
	glanced map[infer.Key]int64
	// verdict judges the round if it has not ended by then.
	verdict *time.Timer
}

// poll starts a round. Whatever is still busy from an earlier one is passed over, so that no request
// overlaps its predecessor and nothing slow delays the rest.
func (r *runner) poll() {
	if slices.ContainsFunc(r.rounds, func(earlier *round) bool { return !earlier.connected }) {
		return
	}
	current, selection := &round{start: time.Now(), open: 1}, r.config.VHosts
	r.rounds = append(r.rounds, current)
	r.submit(schedule.Login, job{work: func(ctx context.Context, client Broker) func() {
		names, err := client.Connect(ctx, selection)
		return func() {
			defer r.answered(current)
			if current.connected, r.connectErr = true, err; err != nil {
				r.lostContact()
				return
			}
			names = slices.DeleteFunc(names, func(name string) bool { return !r.config.VHosts.Selects(name) }) // after a reload
			r.selectVHosts(names)
			r.pollHealth()
			if r.mode == watch.Continuous {
				r.look()
			}
			r.glance(current, func() {
				for _, name := range slices.Sorted(maps.Keys(r.vhosts)) {
					r.pollVHost(r.vhosts[name], current)
				}
			})
			current.verdict = r.after(verdictAfter, func() { r.judge(current) })
		}
	}})
}

func (r *runner) lostContact() {
	r.errors[snapshot.StageConnect]++
	r.lastOutage = time.Now()
	for _, v := range r.vhosts {
		r.hideFigures(v)
		// A broker that was shutting down may have left queues out, which come back with their backlog.
		v.listed = v.listed && time.Since(v.lostQueueAt) > recovery
	}
}

func (r *runner) selectVHosts(names []string) {
	info := r.client.Broker()
	upgraded := r.info.Release != info.Release
	r.info = info
	maps.DeleteFunc(r.vhosts, func(name string, v *vhost) bool {
		_, found := slices.BinarySearch(names, name)
		if !found {
			v.forget()
		}
		return !found
	})
	// Without that tag, a vhost also appears when the user is let into it. A broker that is starting may leave some out.
	complete := !r.vhostsAt.IsZero() && info.Monitoring && time.Since(r.lastOutage) > recovery
	r.vhostsAt = time.Now()
	for _, name := range names {
		if r.vhosts[name] == nil {
			if r.vhosts[name] = (&vhost{name: name, loadErr: watch.ErrNotPolled}); complete {
				r.vhosts[name].createdAt = r.vhostsAt
			}
		}
		if upgraded {
			r.vhosts[name].loadedAt = time.Time{}
		}
	}
}

// answered ends a round with its last answer.
func (r *runner) answered(ended *round) {
	if ended == nil {
		return
	}
	if ended.open--; ended.open > 0 {
		return
	}
	if ended.verdict != nil {
		ended.verdict.Stop()
	}
	// While an older round is open, this one was quick only by passing the slow parts over.
	r.pollDuration, r.loaded = time.Since(r.rounds[0].start), r.loaded || ended == r.rounds[0]
	r.rounds = slices.DeleteFunc(r.rounds, func(other *round) bool { return other == ended })
	r.judge(ended)
}

// judge records how a round went, or is going.
func (r *runner) judge(current *round) {
	if current.start.Before(r.polledAt) {
		return // a later one has overtaken it
	}
	r.polledAt = current.start
	url := r.config.RabbitMQ.ManagementURL
	switch err := r.failure(); {
	case errors.Is(err, watch.ErrNotPolled):
	case err != nil:
		if r.said.Changed("up", watch.RootCause(err)) {
			r.log.Error("Cannot poll the broker", "url", url, "err", err)
		}
	default:
		r.lastSuccess = time.Now()
		r.findIdleRules()
		if r.said.Changed("up", "up") {
			r.log.Info("Polling the broker", "url", url, "cluster", r.info.Cluster, "version", r.info.Release)
		}
		if notes := r.brokerNotes(); r.said.Changed("notes", fmt.Sprint(notes)) {
			for _, note := range notes {
				r.log.Warn("Part of the broker cannot be seen", "cause", note)
			}
		}
	}
}

// failure returns why the last poll did not work. One vhost that fails among others is only a note.
func (r *runner) failure() error {
	if r.connectErr != nil {
		return r.connectErr
	}
	var first error
	for _, name := range slices.Sorted(maps.Keys(r.vhosts)) {
		v := r.vhosts[name]
		switch err := v.failure(); {
		case v.invisible():
		case err == nil:
			return nil
		case first == nil:
			first = err
		}
	}
	return first
}

func (r *runner) brokerNotes() (notes []string) {
	if len(r.vhosts) == 0 {
		notes = append(notes, explain.NoVHostWatched)
	}
	switch {
	case r.info.LavinMQ != "":
		notes = append(notes, explain.LavinMQ)
	case r.info.StatisticsOff:
		notes = append(notes, explain.StatisticsOff)
	case r.info.RatesOff:
		notes = append(notes, explain.RatesOff)
	}
	return notes
}
