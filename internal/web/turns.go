package web

import (
	"context"
	"slices"
	"sync"
)

// turns is a semaphore that serves the newest waiter first. In the order of arrival, a scrape would have to wait
// until a reply had been built for each of the clients that have filled the port before it.
type turns struct {
	mu      sync.Mutex
	free    int
	waiting []chan struct{}
}

// take reports whether it got a turn before ctx ended.
func (t *turns) take(ctx context.Context) bool {
	granted := make(chan struct{})
	t.mu.Lock()
	t.waiting = append(t.waiting, granted)
	t.grant()
	t.mu.Unlock()

	select {
	case <-granted:
	case <-ctx.Done():
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	at := slices.Index(t.waiting, granted)
	if at >= 0 {
		t.waiting = slices.Delete(t.waiting, at, at+1)
	}
	return at < 0
}

func (t *turns) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.free++
	t.grant()
}

func (t *turns) grant() {
	if t.free == 0 || len(t.waiting) == 0 {
		return
	}
	newest := len(t.waiting) - 1
	close(t.waiting[newest])
	t.waiting = t.waiting[:newest]
	t.free--
}
