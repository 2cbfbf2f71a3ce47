package web

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// The limits of the exporter's port. docs/pages.md lists them.
const (
	maxConnections  = 256
	maxHeaderBytes  = 32 << 10
	maxAddressBytes = 4 << 10
	maxUnsentBytes  = 16 << 20

	readTimeout = 10 * time.Second
	// turnTimeout is how long a request waits for its turn to be answered.
	turnTimeout = 20 * time.Second
	sendTimeout = 30 * time.Second
	// idleTimeout outlasts a scrape interval of a minute.
	idleTimeout = 75 * time.Second
	// requestTimeout has room for a turn, a search and the sending.
	requestTimeout = 90 * time.Second
)

// NewServer returns a server whose connections are bounded in number, size and time.
func NewServer(routes http.Handler) *http.Server {
	return &http.Server{
		Handler:        routes,
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    readTimeout,
		WriteTimeout:   requestTimeout,
		IdleTimeout:    idleTimeout,
		ConnState:      (&connections{}).track,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          8,
			MaxReadFrameSize:              maxHeaderBytes,
			MaxReceiveBufferPerConnection: 64 << 10,
			WriteByteTimeout:              sendTimeout,
		},
	}
}

// connections makes room for a new one by closing the one that has been silent longest. A listener that stopped
// accepting at the limit, as netutil.LimitListener does, would let silent clients shut out scrapes and probes.
type connections struct {
	mu sync.Mutex
	// open has those first whose last request began or ended longest ago.
	open []net.Conn
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	// Closing a TLS connection would wait to send its last record.
	if secured, isTLS := conn.(*tls.Conn); isTLS {
		conn = secured.NetConn()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	at := slices.Index(c.open, conn)
	if at >= 0 {
		c.open = slices.Delete(c.open, at, at+1)
	}
	if state == http.StateNew || at >= 0 && state != http.StateClosed {
		c.open = append(c.open, conn)
	}
	if len(c.open) > maxConnections {
		c.open[0].Close()
		c.open = slices.Delete(c.open, 0, 1)
	}
}

// Replies bounds the work and the memory that go into replies. Each is built in full before any of it is sent,
// so a client that does not read holds up nobody else.
type Replies struct {
	mu sync.Mutex
	// unsent has the oldest first.
	unsent      []*reply
	unsentBytes int
}

// Limit lets a handler build so many replies at once. Further requests wait for their turn.
func (all *Replies) Limit(atOnce int, handler http.Handler) http.Handler {
	building := &turns{free: atOnce}
	build := func(built *reply, r *http.Request) {
		waiting, cancel := context.WithTimeout(r.Context(), turnTimeout)
		defer cancel()
		if !building.take(waiting) {
			http.Error(built, "Too many requests are waiting. Try again in a moment.", http.StatusServiceUnavailable)
			return
		}
		defer building.release()
		handler.ServeHTTP(built, r)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.RequestURI) > maxAddressBytes {
			http.Error(w, fmt.Sprintf("The address is longer than the limit of %d bytes.", maxAddressBytes), http.StatusRequestURITooLong)
			return
		}
		built := &reply{header: w.Header().Clone(), code: http.StatusOK, client: http.NewResponseController(w)}
		build(built, r)
		all.add(built)
		defer all.remove(built)
		maps.Copy(w.Header(), built.header)
		w.WriteHeader(built.code)
		_, _ = w.Write(built.body.Bytes()) // it fails only if the client has gone, or was dropped
	})
}

// add makes room by dropping the clients that have been slowest to take their replies.
func (all *Replies) add(newest *reply) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.unsentBytes += newest.body.Cap()
	for all.unsentBytes > maxUnsentBytes && len(all.unsent) > 0 {
		oldest := all.unsent[0]
		oldest.sendWithin(-time.Second)
		all.unsentBytes -= oldest.body.Cap()
		all.unsent = slices.Delete(all.unsent, 0, 1)
	}
	newest.sendWithin(sendTimeout)
	all.unsent = append(all.unsent, newest)
}

func (all *Replies) remove(sent *reply) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if at := slices.Index(all.unsent, sent); at >= 0 {
		all.unsentBytes -= sent.body.Cap()
		all.unsent = slices.Delete(all.unsent, at, at+1)
	}
}

// reply is an http.ResponseWriter that writes to memory.
type reply struct {
	header http.Header
	code   int
	body   bytes.Buffer
	client *http.ResponseController
}

func (r *reply) Header() http.Header            { return r.header }
func (r *reply) WriteHeader(code int)           { r.code = code }
func (r *reply) Write(data []byte) (int, error) { return r.body.Write(data) }

func (r *reply) sendWithin(limit time.Duration) {
	_ = r.client.SetWriteDeadline(time.Now().Add(limit)) // it fails only if the client has gone
}
