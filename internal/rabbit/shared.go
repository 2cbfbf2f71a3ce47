package rabbit

import (
	"context"
	"slices"
	"sync"
	"time"
)

// sharedConnections are those of one vhost's taps. One serves them all, unless it has too few channels.
type sharedConnections struct {
	// dialing is held for a whole dial, and mu only for a moment.
	dialing  sync.Mutex
	failure  error
	failedAt time.Time

	mu    sync.Mutex
	conns []*sharedConnection
}

type sharedConnection struct {
	*connection
	users int
}

const (
	// channelsPerUser is how many channels a user of a shared connection has open at most.
	channelsPerUser = 3
	// failureMemory spares the broker a dial for each tap when none can succeed.
	failureMemory = time.Second
)

// share returns a connection without bodies that others use too. It is the caller's until ctx ends, and
// closes with its last user.
func (c *Client) share(ctx context.Context, vhost string, pool *sharedConnections) (*connection, error) {
	pool.dialing.Lock()
	defer pool.dialing.Unlock()
	conn := pool.join()
	if conn == nil {
		if time.Since(pool.failedAt) < failureMemory {
			return nil, pool.failure
		}
		dialed, err := c.dialBodiless(ctx, vhost)
		if err != nil {
			if ctx.Err() == nil {
				pool.failure, pool.failedAt = err, time.Now()
			}
			return nil, err
		}
		conn = pool.add(dialed)
	}
	context.AfterFunc(ctx, func() { pool.leave(conn) })
	return conn.connection, nil
}

func (p *sharedConnections) join() *sharedConnection {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		if conn.users > 0 && !conn.amqp.IsClosed() && (conn.users+1)*channelsPerUser <= int(conn.amqp.Config.ChannelMax) {
			conn.users++
			return conn
		}
	}
	return nil
}

func (p *sharedConnections) add(dialed *connection) *sharedConnection {
	p.mu.Lock()
	defer p.mu.Unlock()
	conn := &sharedConnection{dialed, 1}
	p.conns = append(p.conns, conn)
	return conn
}

func (p *sharedConnections) leave(conn *sharedConnection) {
	p.mu.Lock()
	conn.users--
	unused := conn.users == 0
	p.mu.Unlock()
	if !unused {
		return
	}
	conn.close()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = slices.DeleteFunc(p.conns, func(other *sharedConnection) bool { return other == conn })
}

// closeAll lets the program end with a goodbye, which leave may not get the time for.
func (p *sharedConnections) closeAll() {
	p.mu.Lock()
	conns := slices.Clone(p.conns)
	p.mu.Unlock()
	for _, conn := range conns {
		conn.close()
	}
}
