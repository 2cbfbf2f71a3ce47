// Package schedule decides who may talk to the broker now.
package schedule

import (
	"container/list"
	"time"
)

// Kind is a job's claim to the broker. Within a kind, jobs start in the order in which they came.
type Kind int

// The kinds. A job makes one request at a time.
const (
	// Login begins a poll.
	Login Kind = iota
	Request
	// SlowRequest is one whose predecessor was slow. These come last, and leave room for the others.
	SlowRequest
	// ChangedRead is a read of a queue that has changed. It goes before every RoutineRead.
	ChangedRead
	RoutineRead
	kinds
)

// The limits on jobs under way.
const (
	// Brisk is how many requests run while the broker answers promptly. One that takes longer than Patience lets
	// another start, so that a slow queue holds up no other, but never more than maxRequests.
	Brisk       = 4
	Patience    = 500 * time.Millisecond
	maxRequests = 11
	maxSlow     = 6
	// MaxReads has no such allowance, because a read holds messages.
	MaxReads = 4
	// Ceiling is the most jobs of all kinds, however slow they are.
	Ceiling = 1 + maxRequests + MaxReads
)

// Scheduler lines jobs up. The zero Scheduler is ready.
type Scheduler[Job any] struct {
	waiting [kinds]list.List
	running list.List
}

// Ticket is a job's place in a Scheduler.
type Ticket[Job any] struct {
	Job       Job
	kind      Kind
	place     *list.Element
	startedAt time.Time
}

// Slow reports whether the job has been under way for longer than Patience.
func (t *Ticket[Job]) Slow(now time.Time) bool { return now.Sub(t.startedAt) >= Patience }

// Add puts a job in line.
func (s *Scheduler[Job]) Add(kind Kind, job Job) *Ticket[Job] {
	t := &Ticket[Job]{Job: job, kind: kind}
	t.place = s.waiting[kind].PushBack(t)
	return t
}

// Hurry makes a RoutineRead that is still waiting a ChangedRead.
func (s *Scheduler[Job]) Hurry(t *Ticket[Job]) {
	if t.kind == RoutineRead && t.startedAt.IsZero() {
		s.waiting[RoutineRead].Remove(t.place)
		t.kind, t.place = ChangedRead, s.waiting[ChangedRead].PushBack(t)
	}
}

// Next returns a job that is to start now, or nil. Ask again after each Add and Done, and when a job has become slow.
func (s *Scheduler[Job]) Next(now time.Time) *Ticket[Job] {
	var running [kinds]int
	brisk := 0
	for place := s.running.Front(); place != nil; place = place.Next() {
		t := place.Value.(*Ticket[Job])
		if running[t.kind]++; (t.kind == Request || t.kind == SlowRequest) && !t.Slow(now) {
			brisk++
		}
	}
	mayRequest := brisk < Brisk && running[Request]+running[SlowRequest] < maxRequests
	mayRead := running[ChangedRead]+running[RoutineRead] < MaxReads
	for kind, may := range [kinds]bool{
		Login: running[Login] == 0, Request: mayRequest, SlowRequest: mayRequest && running[SlowRequest] < maxSlow,
		ChangedRead: mayRead, RoutineRead: mayRead,
	} {
		if line := &s.waiting[kind]; may && line.Len() > 0 {
			t := line.Remove(line.Front()).(*Ticket[Job])
			t.startedAt, t.place = now, s.running.PushBack(t)
			return t
		}
	}
	return nil
}

// Done frees the place of a job that Next has returned. It lets go of the job, which may refer to a whole topology.
func (s *Scheduler[Job]) Done(t *Ticket[Job]) {
	s.running.Remove(t.place)
	t.Job = *new(Job)
}
