package watch

import (
	"fmt"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
)

// happens applies what somebody does to the queue, unless the broker is down.
func (w *world) happens(what string, n int, do func()) *world {
	if !w.down() {
		w.diary = append(w.diary, fmt.Sprint(w.now.Sub(epoch), ": ", what, " ", n))
		do()
		w.changed(w.now)
	}
	return w
}

func (w *world) die(n int, cause death.Cause) *world {
	return w.happens("die", n, func() { w.add(n, cause, false, false) })
}

func (w *world) dieAlike(n int) *world {
	return w.happens("die alike", n, func() { w.add(n, rejected, true, false) })
}

func (w *world) dieUntapped(n int) *world {
	return w.happens("die past the tap", n, func() { w.add(n, rejected, false, true) })
}

func (w *world) publish(n int) *world {
	return w.happens("publish", n, func() {
		w.add(n, published, false, true)
		w.published += int64(n)
	})
}

func (w *world) take(n int) *world {
	return w.happens("take", n, func() { w.taken += int64(w.remove(n)) })
}

// purge stands for expiry too: neither shows in the running totals.
func (w *world) purge(n int) *world { return w.happens("purge", n, func() { w.remove(n) }) }

// peek holds messages for a while, and requeues them. It spares a broker that is recovering: no figure of
// a quorum queue would then show what is held, so that an exporter which starts just then misjudges the backlog.
func (w *world) peek(n int, hold time.Duration) *world {
	if w.now.Before(w.recoveredAt) {
		return w
	}
	w.after(hold, func() { w.happens("requeue", w.held, func() { w.held = 0 }) })
	return w.happens("peek", n, func() { w.held = min(len(w.messages), w.held+n) })
}

func (w *world) restartBroker(outage time.Duration) *world {
	return w.happens("restart for seconds:", int(outage.Seconds()), func() {
		w.upAt = w.now.Add(outage)
		w.recoveredAt = w.upAt.Add(w.upTo(30 * time.Second))
		w.held, w.taken, w.published, w.past = 0, 0, 0, nil
	})
}

func (w *world) reload(change func(*Described)) *world {
	return w.happens("reload", 0, func() {
		w.run++
		clear(w.underWay)
		w.tell(Restarted{})
		change(&w.about)
		w.tell(w.about)
	})
}

// failFor makes a kind of request fail for a while.
func (w *world) failFor(requests *error, err error, d time.Duration) *world {
	w.after(d, func() { *requests = nil })
	return w.happens(fmt.Sprintf("fail (%.30v) for seconds:", err), int(d.Seconds()), func() { *requests = err })
}
