// Package clock owns the core's time: the present, and the timers that are
// set. It never reads the machine's clock. Time moves only when Advance is called.
package clock

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth/berth/internal/minheap"
)

// Clock never runs backwards.
type Clock struct {
	now       time.Time
	timers    *minheap.Heap[timer]
	timersSet uint64
}

// A timer is never cancelled. Whatever it runs looks at the present state, so
// firing for a deadline that no longer holds does nothing.
type timer struct {
	at    time.Time
	order uint64
	run   func()
}

func (t timer) before(other timer) bool {
	return cmp.Or(t.at.Compare(other.at), cmp.Compare(t.order, other.order)) < 0
}

// New returns a clock that stands at now.
func New(now time.Time) *Clock { return &Clock{now: now, timers: minheap.New(timer.before, nil)} }

// Now returns the present.
func (c *Clock) Now() time.Time { return c.now }

// In returns the time that lies a delay ahead.
func (c *Clock) In(delay time.Duration) time.Time { return c.now.Add(delay) }

// Reached reports whether a time has come. The zero time has.
func (c *Clock) Reached(t time.Time) bool { return !c.now.Before(t) }

// Overdue reports whether a deadline is set and has come.
func (c *Clock) Overdue(deadline time.Time) bool { return !deadline.IsZero() && c.Reached(deadline) }

// Advance moves the clock, and runs the timers that are due, earliest first.
func (c *Clock) Advance(now time.Time) {
	c.now = Later(c.now, now)
	for c.timers.Len() > 0 && c.Reached(c.timers.Peek().at) {
		c.timers.Pop().run()
	}
}

// Next returns when the first timer is due.
func (c *Clock) Next() (time.Time, bool) {
	if c.timers.Len() == 0 {
		return time.Time{}, false
	}
	return c.timers.Peek().at, true
}

// After sets a timer.
func (c *Clock) After(delay time.Duration, run func()) {
	c.timersSet++
	c.timers.Push(timer{c.In(delay), c.timersSet, run})
}

// Alarm remembers the timer that is set for one purpose, so that asking for it
// again costs nothing.
type Alarm struct{ due time.Time }

// NoLaterThan makes run happen by a time. It ignores a time that has come, or is unset.
func (c *Clock) NoLaterThan(at time.Time, alarm *Alarm, run func()) {
	alreadySet := !c.Reached(alarm.due) && !alarm.due.After(at)
	if !c.Reached(at) && !alreadySet {
		alarm.due = at
		c.After(at.Sub(c.now), run)
	}
}

// Later returns the last of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Earlier returns the first of two deadlines, either of which may be unset.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// BackOff returns a delay that has doubled with each failure, up to a limit.
func BackOff(first time.Duration, failures int, limit time.Duration) time.Duration {
	delays := wait.Backoff{Duration: min(first, limit), Factor: 2, Steps: failures, Cap: limit}
	for delays.Steps > 0 {
		delays.Step()
	}
	return delays.Duration
}
