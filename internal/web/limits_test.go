package web

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// pipes is a listener whose connections have no buffers, and follow the clock of synctest.
type pipes chan net.Conn

func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p pipes) Close() error {
	close(p)
	return nil
}

func (p pipes) Accept() (net.Conn, error) {
	conn, open := <-p
	if !open {
		return nil, net.ErrClosed
	}
	return conn, nil
}

// port has replies of 1 MiB at /large, and of two bytes at /small. Those at /slow take a minute, and those at /busy a second.
type port struct {
	listener pipes
	open     atomic.Int64
}

func onPort(t *testing.T, test func(*testing.T, *port)) {
	synctest.Test(t, func(t *testing.T) {
		var replies Replies
		mux := http.NewServeMux()
		mux.Handle("/slow", replies.Limit(1, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Minute) })))
		mux.Handle("/busy", replies.Limit(1, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second) })))
		mux.Handle("/", replies.Limit(1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/large" {
				_, _ = w.Write(make([]byte, 1<<20))
				return
			}
			fmt.Fprint(w, "ok")
		})))
		p := &port{listener: make(pipes)}
		server := NewServer(mux)
		track := server.ConnState
		server.ConnState = func(conn net.Conn, state http.ConnState) {
			track(conn, state)
			p.open.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
		}
		go func() { _ = server.Serve(p.listener) }()
		test(t, p)
		server.Close()
		time.Sleep(requestTimeout)
	})
}

func (p *port) send(text string) net.Conn {
	client, server := net.Pipe()
	p.listener <- server
	go func() { _, _ = io.WriteString(client, text) }()
	synctest.Wait()
	return client
}

func request(address string) string { return "GET " + address + " HTTP/1.1\r\nHost: x\r\n\r\n" }

// expectReply also fails if the reply had to wait.
func expectReply(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	got := make([]byte, 1024)
	deadline := conn.SetReadDeadline(time.Now().Add(time.Millisecond))
	n, err := conn.Read(got)
	if err := errors.Join(deadline, err); err != nil {
		t.Fatal(err)
	}
	expect(t, string(got[:n]), want)
}

func TestSilentClientsAreDroppedAndShutNobodyOut(t *testing.T) {
	for name, silent := range map[string]struct {
		sends   string
		kept    int64
		timeout time.Duration
	}{
		"never sends":          {"", maxConnections, readTimeout},
		"never ends a request": {"GET / HTTP/1.1\r\n", maxConnections, readTimeout},
		"never sends its body": {"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n", maxConnections, sendTimeout},
		"never reads a little": {request("/small"), maxConnections, sendTimeout},
		"never reads a lot":    {request("/large"), maxUnsentBytes >> 20, sendTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			onPort(t, func(t *testing.T, p *port) {
				for range maxConnections + 50 {
					p.send(silent.sends)
				}
				if open := p.open.Load(); open != silent.kept {
					t.Errorf("%d connections are open, want %d", open, silent.kept)
				}
				expectReply(t, p.send(request("/small")), `(?s)200 OK.*ok$`)
				time.Sleep(silent.timeout + time.Second)
				if open := p.open.Load(); open != 1 {
					t.Errorf("%d connections are open, want only the one that was served", open)
				}
				time.Sleep(idleTimeout)
				if p.open.Load() != 0 {
					t.Error("an idle connection stays")
				}
			})
		})
	}
}

func TestAScrapeDoesNotWaitForAllWhoFilledThePort(t *testing.T) {
	onPort(t, func(t *testing.T, p *port) {
		for range maxConnections + 50 {
			p.send(request("/busy"))
		}
		scrape := p.send(request("/busy"))
		time.Sleep(2 * time.Second)
		expectReply(t, scrape, "200 OK")
	})
}

func TestLongRequestsAreRefusedAtOnce(t *testing.T) {
	onPort(t, func(t *testing.T, p *port) {
		expectReply(t, p.send(request("/?q="+strings.Repeat("w+", 2000))), "200 OK")
		expectReply(t, p.send(request("/?q="+strings.Repeat("w+", 2100))), "(?s)414 .*limit of 4096 bytes")
		expectReply(t, p.send(request("/?q="+strings.Repeat("w+", 400_000))), "431 ")
	})
}

func TestARequestWaitsOnlyForItsOwnKindAndNotForEver(t *testing.T) {
	onPort(t, func(t *testing.T, p *port) {
		p.send(request("/slow"))
		waiting := p.send(request("/slow"))
		expectReply(t, p.send(request("/small")), "200 OK")
		time.Sleep(turnTimeout)
		expectReply(t, waiting, "(?s)503 .*Try again")
	})
}
