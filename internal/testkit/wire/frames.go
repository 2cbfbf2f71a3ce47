package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/rabbit"
)

const clusterName = "wire"

// method is a class and a method of AMQP 0-9-1. The answer to one is the next.
type method uint32

const (
	connectionStart method = 10<<16 | 10
	connectionTune  method = 10<<16 | 30
	connectionOpen  method = 10<<16 | 40
	connectionClose method = 10<<16 | 50
	channelOpen     method = 20<<16 | 10
	channelClose    method = 20<<16 | 40
	queueDeclare    method = 50<<16 | 10
	basicQos        method = 60<<16 | 10
	basicConsume    method = 60<<16 | 20
	basicDeliver    method = 60<<16 | 60
	basicAck        method = 60<<16 | 80
)

const (
	methodFrame = 1
	headerFrame = 2
)

var order = binary.BigEndian

type channel struct {
	socket net.Conn
	number uint16
}

func (q *Queue) serve(socket net.Conn) {
	defer socket.Close()
	defer q.change(func() { q.drop(socket) })
	in := bufio.NewReader(socket)
	_, _ = in.Discard(len("AMQP0091"))
	properties := slices.Concat(short("cluster_name"), []byte("S"), long([]byte(clusterName)))
	channel{socket, 0}.send(connectionStart, []byte{0, 9}, long(properties), long([]byte("PLAIN")), long([]byte("en_US")))
	prefetches := map[channel]int{}
	for {
		var head struct {
			Kind    byte
			Channel uint16
			Size    uint32
		}
		if binary.Read(in, order, &head) != nil {
			return
		}
		payload := make([]byte, head.Size+1)
		if _, err := io.ReadFull(in, payload); err != nil {
			return
		}
		if head.Kind == methodFrame {
			q.change(func() { q.answer(channel{socket, head.Channel}, payload[:head.Size], prefetches) })
		}
	}
}

func (q *Queue) answer(ch channel, payload []byte, prefetches map[channel]int) {
	asked := method(order.Uint32(payload))
	arguments := payload[4:]
	onChannel := func(c *consumer) bool { return c.channel == ch }
	switch asked {
	case connectionStart + 1:
		ch.send(connectionTune, order.AppendUint16(nil, 100), order.AppendUint32(nil, 1<<17), []byte{0, 0})
	case connectionOpen:
		ch.send(asked+1, short(""))
	case connectionClose:
		ch.send(asked + 1)
	case channelOpen:
		ch.send(asked+1, long(nil))
	case channelClose:
		q.cancel(onChannel)
		ch.send(asked + 1)
	case queueDeclare:
		ch.send(asked+1, short(""), order.AppendUint32(nil, uint32(len(q.ready))), order.AppendUint32(nil, uint32(len(q.consumers)+q.strangers)))
	case basicQos:
		prefetches[ch] = int(order.Uint16(arguments[4:]))
		ch.send(asked + 1)
	case basicConsume:
		q.consumers = append(q.consumers, &consumer{channel: ch, prefetch: prefetches[ch], offset: q.offsetIn(arguments)})
		ch.send(asked+1, short(rabbit.ConsumerTag))
	case basicAck:
		if i := slices.IndexFunc(q.consumers, onChannel); i >= 0 {
			c := q.consumers[i]
			newer := int(c.lastTag - order.Uint64(arguments))
			c.held = c.held[len(c.held)-newer:]
		}
	}
}

// offsetIn reads x-stream-offset, which ends the arguments of a consumer. Each chunk has one message.
func (q *Queue) offsetIn(arguments []byte) int {
	switch {
	case !q.IsStream || bytes.HasSuffix(arguments, []byte("first")):
		return 0
	case bytes.HasSuffix(arguments, []byte("last")):
		return max(0, len(q.ready)-1)
	case bytes.HasSuffix(arguments, []byte("next")):
		return len(q.ready)
	}
	return int(order.Uint64(arguments[len(arguments)-8:]))
}

func (ch channel) sendDelivery(m message, tag uint64, offset int) {
	const hasHeadersAndID = 0x2080
	redelivered := []byte{0}
	if m.redelivered {
		redelivered[0] = 1
	}
	ch.send(basicDeliver, short(rabbit.ConsumerTag), order.AppendUint64(nil, tag), redelivered, short(""), short(""))
	headers := slices.Concat(short("x-stream-offset"), []byte("l"), order.AppendUint64(nil, uint64(offset)))
	ch.write(headerFrame, []byte{0, 60, 0, 0}, make([]byte, 8), order.AppendUint16(nil, hasHeadersAndID), long(headers), short(m.id))
}

func (ch channel) sendCrash() {
	const internalError = 541
	channel{ch.socket, 0}.send(connectionClose, order.AppendUint16(nil, internalError), short("INTERNAL_ERROR"), make([]byte, 4))
}

func (ch channel) send(m method, arguments ...[]byte) {
	ch.write(methodFrame, order.AppendUint32(nil, uint32(m)), slices.Concat(arguments...))
}

func (ch channel) write(kind byte, payload ...[]byte) {
	const frameEnd = 0xCE
	frame := slices.Concat([]byte{kind}, order.AppendUint16(nil, ch.number), long(slices.Concat(payload...)), []byte{frameEnd})
	_, _ = ch.socket.Write(frame) // a client that has gone ends serve
}

func short(text string) []byte { return append([]byte{byte(len(text))}, text...) }

func long(data []byte) []byte { return append(order.AppendUint32(nil, uint32(len(data))), data...) }
