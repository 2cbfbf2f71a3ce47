package schedule

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func lined(n int, kinds ...Kind) *Scheduler[string] {
	s := &Scheduler[string]{}
	for _, kind := range kinds {
		for i := range n {
			s.Add(kind, fmt.Sprint(kind, "/", i))
		}
	}
	return s
}

func start(s *Scheduler[string], at time.Duration) (started []*Ticket[string]) {
	for t := s.Next(epoch.Add(at)); t != nil; t = s.Next(epoch.Add(at)) {
		started = append(started, t)
	}
	return started
}

// hang lets no job end, and returns how many of each kind have started after a long time.
func hang(s *Scheduler[string]) (running [kinds]int) {
	for at := time.Duration(0); at < time.Minute; at += Patience {
		for _, t := range start(s, at) {
			running[t.kind]++
		}
	}
	return running
}

func TestASlowRequestLetsAnotherStart(t *testing.T) {
	s := lined(20, Request)
	first := start(s, 0)
	if len(first) != Brisk || len(start(s, Patience-1)) != 0 {
		t.Fatalf("%d have started, or more before any was slow", len(first))
	}
	if s.Done(first[0]); len(start(s, Patience-1)) != 1 || len(start(s, Patience)) != Brisk-1 {
		t.Error("the places of those that have ended or are slow are not taken")
	}
}

func TestSlowJobsCountAgainstTheCeiling(t *testing.T) {
	running := hang(lined(100, Login, Request, SlowRequest, ChangedRead, RoutineRead))
	if want := [kinds]int{Login: 1, Request: Ceiling - MaxReads - 1, ChangedRead: MaxReads}; running != want || Ceiling != 16 {
		t.Errorf("got %v, want %v", running, want)
	}
}

func TestQueuesThatAreKnownToBeSlowLeaveRoom(t *testing.T) {
	s := lined(100, SlowRequest)
	hang(s)
	for range 10 {
		s.Add(Request, "healthy")
	}
	if n := len(start(s, time.Hour)); n != Brisk {
		t.Errorf("%d others have started", n)
	}
}

func TestChangedQueuesAreReadFirst(t *testing.T) {
	s := lined(MaxReads+1, RoutineRead)
	running := start(s, 0)
	late := s.Add(RoutineRead, "changed later")
	s.Add(ChangedRead, "changed")
	s.Hurry(late)
	s.Hurry(running[0])
	var order []string
	for _, ticket := range running {
		s.Done(ticket)
		for _, next := range start(s, 0) {
			order = append(order, next.Job)
		}
	}
	if want := []string{"changed", "changed later", fmt.Sprint(RoutineRead, "/", MaxReads)}; !slices.Equal(order, want) {
		t.Errorf("got %q", order)
	}
}

func TestTurnsSpreadEvenlyAndThenKeepTheInterval(t *testing.T) {
	const interval, names = 30 * time.Minute, 3000
	perMinute := map[int]int{}
	for i := range names {
		name := fmt.Sprint("queue.", i)
		first := Turn(name, interval, epoch)
		perMinute[int(first.Sub(epoch)/time.Minute)]++
		if second := Turn(name, interval, first.Add(time.Minute)); second.Sub(first) != interval {
			t.Fatalf("%s: the second turn is %s after the first", name, second.Sub(first))
		}
	}
	for minute := 15; minute < 45; minute++ {
		if n := perMinute[minute]; n < 60 || n > 140 || len(perMinute) != 30 {
			t.Errorf("%d turns in minute %d, and some in %d minutes", n, minute, len(perMinute))
		}
	}
}
