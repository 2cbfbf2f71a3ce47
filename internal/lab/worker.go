package lab

import (
	"maps"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Job is a message that tells a Worker what to do with it.
type Job struct {
	// Requeues is how often it is given back before it is acknowledged, or else rejected.
	Requeues int
	Rejected bool
	// Takes is how long each attempt lasts.
	Takes time.Duration
}

// Poison is given back for ever.
var Poison = Job{Requeues: 1 << 30, Takes: 5 * time.Millisecond}

// Message is the job as it is published.
func (j Job) Message() amqp.Publishing {
	return amqp.Publishing{Headers: amqp.Table{"requeues": int64(j.Requeues), "rejected": j.Rejected, "takes": int64(j.Takes)}}
}

// Worker is a queue's consumer. It works on all that it holds at once.
type Worker struct {
	vhost    *VHost
	queue    string
	prefetch int
	channel  *amqp.Channel

	mu    sync.Mutex
	fates map[string]Fate
}

// Fate is what a Worker has done with one message.
type Fate struct {
	Deliveries      int
	Acked, Rejected bool
	// At is the end of its last attempt.
	At time.Time
}

// Work starts a Worker.
func (v *VHost) Work(queue string, prefetch int) *Worker {
	w := &Worker{vhost: v, queue: queue, prefetch: prefetch, fates: map[string]Fate{}}
	w.Start()
	return w
}

// Start resumes after Stop.
func (w *Worker) Start() {
	w.channel = w.vhost.NewChannel()
	Check(w.vhost.t, w.channel.Qos(w.prefetch, 0, false))
	deliveries, err := w.channel.Consume(w.queue, "worker", false, false, false, false, nil)
	Check(w.vhost.t, err)
	go func() {
		for delivery := range deliveries {
			go w.attempt(delivery)
		}
	}()
}

// Stop gives back all that it holds, as a crash does.
func (w *Worker) Stop() { w.channel.Close() }

func (w *Worker) attempt(delivery amqp.Delivery) {
	requeues, _ := delivery.Headers["requeues"].(int64)
	takes, _ := delivery.Headers["takes"].(int64)
	time.Sleep(time.Duration(takes))
	w.mu.Lock()
	defer w.mu.Unlock()
	fate := w.fates[delivery.MessageId]
	switch fate.Deliveries, fate.At = fate.Deliveries+1, time.Now(); {
	case int64(fate.Deliveries) <= requeues:
		_ = delivery.Reject(true) // a channel that has closed has given it back
	case delivery.Headers["rejected"] == true:
		fate.Rejected = delivery.Reject(false) == nil
	default:
		fate.Acked = delivery.Ack(false) == nil
	}
	w.fates[delivery.MessageId] = fate
}

// Fates lists those of all messages so far.
func (w *Worker) Fates() []Fate {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.fates))
}
