package rabbit

import (
	"context"
	"sync"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// vhostTaps is what a Client keeps for the taps of one vhost.
type vhostTaps struct {
	// quarantine is for relays whose next message may break their connection.
	connections, quarantine sharedConnections
	listing                 listing
	// declaring makes taps take their room under a limit one after the other.
	declaring sync.Mutex

	mu      sync.Mutex
	byQueue map[string]*keptTap
}

// keptTap is what the checks of one tap have found.
type keptTap struct {
	// checking guards the fields down to mu.
	checking sync.Mutex
	// left is the wiring that the last attempt to change it left, and obstacle why that went no further.
	left     *wiring
	obstacle status.Status
	// unguarded means that the user may not bind the guard.
	unguarded bool
	// gapOwed means that the journal has yet to be told of a gap.
	gapOwed      bool
	staleHistory bool

	mu      sync.Mutex
	current tapShape
	// checked is closed after the first check.
	checked chan struct{}
}

// tapShape is what a follower needs to know of a tap.
type tapShape struct {
	// relayed is false for a stream that is bound to the user's exchanges.
	relayed bool
	// inbox has the limits of the inbox.
	inbox topology.Settings
}

func (c *Client) tapsIn(vhost string) *vhostTaps {
	taps, _ := c.taps.LoadOrStore(vhost, &vhostTaps{byQueue: map[string]*keptTap{}})
	return taps.(*vhostTaps)
}

func (c *Client) closeTaps() {
	var closing sync.WaitGroup
	for _, taps := range c.taps.Range {
		closing.Go(taps.(*vhostTaps).connections.closeAll)
		closing.Go(taps.(*vhostTaps).quarantine.closeAll)
	}
	closing.Wait()
}

func (v *vhostTaps) tap(queue string) *keptTap {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.byQueue[queue] == nil {
		v.byQueue[queue] = &keptTap{checked: make(chan struct{})}
	}
	return v.byQueue[queue]
}

func (v *vhostTaps) forget(queue string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.byQueue, queue)
}

func (v *vhostTaps) count() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return len(v.byQueue)
}

func (t *keptTap) setShape(shape tapShape) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current = shape
	select {
	case <-t.checked:
	default:
		close(t.checked)
	}
}

func (t *keptTap) shape() tapShape {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.current
}

// awaitShape waits for the first check, which after a reload can come later than the follower.
func (t *keptTap) awaitShape(ctx context.Context) (tapShape, error) {
	select {
	case <-ctx.Done():
		return tapShape{}, ctx.Err()
	case <-t.checked:
		return t.shape(), nil
	}
}
