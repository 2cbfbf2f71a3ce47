// Package wire stands in for a broker's AMQP port in short tests of our own consumers: their order, their acknowledgements
// and their reconnects. What a real broker does is tested in e2e.
package wire

import (
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
	"github.com/dlx-exporter/dlx-exporter/internal/testkit/replies"
)

// Poison is the id of a message that crashes the connection to which it is delivered.
const Poison = "poison"

// poisonAttempts is how often a queue that is no stream tries to deliver one.
const poisonAttempts = 3

// Queue is one queue under any name. Its messages have an id, and no body.
type Queue struct {
	// IsStream keeps the messages, and lets each consumer start at an offset.
	IsStream bool

	mu sync.Mutex
	// ready are the messages that no consumer holds, or all those of a stream.
	ready       []message
	consumers   []*consumer
	strangers   int
	sockets     []net.Conn
	poisonTries int
}

type message struct {
	id          string
	redelivered bool
}

// Client listens on loopback until the test ends, and returns a client that has connected.
func (q *Queue) Client(t *testing.T) *rabbit.Client {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go q.accept(listener)
	api := &replies.Broker{Bodies: map[string]string{
		"overview": fmt.Sprintf(`{"cluster_name": %q, "rabbitmq_version": "4.2.5"}`, clusterName),
		"vhosts":   `[]`,
	}}
	settings := config.RabbitMQ{ManagementURL: "http://broker.invalid", AMQPURL: "amqp://" + listener.Addr().String(), Timeout: time.Minute}
	client := rabbit.NewClientOver(api, settings)
	t.Cleanup(func() {
		client.Close()
		listener.Close()
		q.Cut()
	})
	if _, err := client.Connect(t.Context(), config.VHosts{}); err != nil {
		t.Fatal(err)
	}
	return client
}

func (q *Queue) accept(listener net.Listener) {
	for {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		q.change(func() { q.sockets = append(q.sockets, socket) })
		go q.serve(socket)
	}
}

// change holds the lock, and afterwards delivers what can be.
func (q *Queue) change(step func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	step()
	for _, c := range slices.Clone(q.consumers) {
		q.deliver(c)
	}
}

// Publish adds a message for each id.
func (q *Queue) Publish(ids ...string) {
	q.change(func() {
		for _, id := range ids {
			q.ready = append(q.ready, message{id: id})
		}
	})
}

// Cut closes every connection.
func (q *Queue) Cut() {
	q.change(func() {
		for _, socket := range q.sockets {
			q.drop(socket)
			socket.Close()
		}
	})
}

// SetStrangers gives the queue so many other consumers, which take nothing.
func (q *Queue) SetStrangers(n int) { q.change(func() { q.strangers = n }) }

// Messages counts those that are ready or unacknowledged.
func (q *Queue) Messages() (n int) {
	q.change(func() {
		n = len(q.ready)
		for _, c := range q.consumers {
			n += len(c.held)
		}
	})
	return n
}

// Connections counts all that there have been.
func (q *Queue) Connections() (n int) {
	q.change(func() { n = len(q.sockets) })
	return n
}

// consumer is that of one channel.
type consumer struct {
	channel
	prefetch int
	// offset is the next one of a stream.
	offset int
	// held are the unacknowledged messages, of which the newest has lastTag.
	held    []message
	lastTag uint64
}

func (q *Queue) deliver(c *consumer) {
	for len(c.held) < c.prefetch && c.offset < len(q.ready) {
		next := q.ready[c.offset]
		if next.id == Poison {
			q.crash(c)
			return
		}
		c.held = append(c.held, next)
		c.lastTag++
		c.sendDelivery(next, c.lastTag, c.offset)
		if q.IsStream {
			c.offset++
		} else {
			q.ready = q.ready[1:]
		}
	}
}

func (q *Queue) crash(c *consumer) {
	q.poisonTries++
	if !q.IsStream && q.poisonTries == poisonAttempts {
		q.ready = q.ready[1:]
	}
	c.sendCrash()
	q.drop(c.socket)
}

func (q *Queue) drop(socket net.Conn) {
	q.cancel(func(c *consumer) bool { return c.socket == socket })
}

// cancel ends some consumers, and takes back what they hold.
func (q *Queue) cancel(ends func(*consumer) bool) {
	for _, c := range q.consumers {
		if !ends(c) {
			continue
		}
		c.prefetch = 0
		for _, held := range slices.Backward(c.held) {
			if !q.IsStream {
				q.ready = slices.Insert(q.ready, 0, message{id: held.id, redelivered: true})
			}
		}
	}
	q.consumers = slices.DeleteFunc(q.consumers, ends)
}
