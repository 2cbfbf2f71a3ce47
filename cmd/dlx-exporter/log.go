package main

import (
	"bytes"
	"io"
	"time"
)

const (
	// queuedLines leaves room for a line about each of several thousand queues at the start.
	queuedLines  = 16_384
	flushTimeout = time.Second
)

// logQueue writes lines in the background, so that a standard error that nobody reads stops nothing.
// Once it is full, it drops them.
type logQueue struct {
	// lines ends with nil.
	lines   chan []byte
	flushed chan struct{}
}

func newLogQueue(to io.Writer) *logQueue {
	q := &logQueue{make(chan []byte, queuedLines), make(chan struct{})}
	go func() {
		defer close(q.flushed)
		for line := <-q.lines; line != nil; line = <-q.lines {
			_, _ = to.Write(line) // there is nowhere else to say so
		}
	}()
	return q
}

func (q *logQueue) Write(line []byte) (int, error) {
	select {
	case q.lines <- bytes.Clone(line):
	default:
	}
	return len(line), nil
}

// flush waits a moment for the lines so far, and ends the writing.
func (q *logQueue) flush() {
	_, _ = q.Write(nil)
	select {
	case <-q.flushed:
	case <-time.After(flushTimeout):
	}
}
