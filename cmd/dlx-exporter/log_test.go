package main

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
)

func TestLogQueueDropsOnlyWhatDoesNotFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		q := newLogQueue(writer)
		var want strings.Builder
		for i := range 2 * queuedLines {
			fmt.Fprintln(q, i)
			synctest.Wait()
			if i <= queuedLines { // one more is stuck in the pipe
				fmt.Fprintln(&want, i)
			}
		}
		var got []byte
		go func() { got, _ = io.ReadAll(reader) }()
		synctest.Wait()
		fmt.Fprintln(io.MultiWriter(q, &want), "last")
		q.flush()
		writer.Close()
		synctest.Wait()
		if string(got) != want.String() {
			t.Errorf("got %d bytes, want %d", len(got), want.Len())
		}
	})
}
