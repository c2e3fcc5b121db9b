package replay

import (
	"cmp"
	"time"

	"github.com/berth/berth/internal/minheap"
)

// clock is simulated time. Events that are due together run in the order in
// which they were set, so a replay always gives the same result.
type clock struct {
	now    time.Duration
	events *minheap.Heap[event]
	set    uint64
}

type event struct {
	at    time.Duration
	order uint64
	run   func()
}

func newClock(now time.Duration) clock {
	before := func(a, b event) bool { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.order, b.order)) < 0 }
	return clock{now: now, events: minheap.New(before, nil)}
}

func (c *clock) at(at time.Duration, run func()) {
	c.set++
	c.events.Push(event{at, c.set, run})
}

func (c *clock) after(delay time.Duration, run func()) { c.at(c.now+delay, run) }

// next returns when the next event is due, if there is one.
func (c *clock) next() (time.Duration, bool) {
	if c.events.Len() == 0 {
		return 0, false
	}
	return c.events.Peek().at, true
}

// runDue runs every event whose time has come.
func (c *clock) runDue() {
	for c.events.Len() > 0 && c.events.Peek().at <= c.now {
		c.events.Pop().run()
	}
}
