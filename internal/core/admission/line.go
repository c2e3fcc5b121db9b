package admission

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/queues"
)

// Class is a read-only view of the requests in line that get the same answer.
type Class struct{ class *class }

// Classes returns all that wait in line, in the order in which they were made.
func (a *Admitter) Classes() []Class {
	classes := make([]Class, 0, len(a.pending.classes))
	for _, c := range slices.SortedFunc(maps.Values(a.pending.classes), bySerial) {
		classes = append(classes, Class{c})
	}
	return classes
}

// Leaf is nil for the requests that go ahead of all queues.
func (c Class) Leaf() *queues.Queue { return c.class.line.leaf }

// Head returns the request that speaks for the class.
func (c Class) Head() *workload.Request { return c.class.head().Request }

// Refusal returns the class's last answer.
func (c Class) Refusal() Refusal { return c.class.refusal }

// Keeps reports whether it has nodes reserved or quota set aside.
func (c Class) Keeps() bool { return c.class.keeps.nodes || c.class.keeps.quota }

// FitsNoNodes reports whether it is known not to fit today's nodes, however empty.
func (c Class) FitsNoNodes() bool {
	cause := c.class.refusal.Cause
	return cause == TooLarge || cause == BehindStuckPods || c.class.fitsCluster == no
}

// Requests yields the class's requests, oldest first.
func (c Class) Requests() iter.Seq[*workload.Request] {
	return func(yield func(*workload.Request) bool) {
		for _, w := range c.class.waiters {
			if !yield(w.Request) {
				return
			}
		}
	}
}

// Order compares the requests of one line as the next pass would. They need not be in line.
func (a *Admitter) Order(leaf *queues.Queue) func(x, y *workload.Request) int {
	compare := a.ordering().orderIn(leaf)
	if line := a.pending.lines[leaf]; line != nil {
		compare = a.ordering().standing(line)
	}
	waiterOf := func(r *workload.Request) *waiter {
		if w := a.waiters[r]; w != nil {
			return w
		}
		return &waiter{Request: r, admitter: a}
	}
	return func(x, y *workload.Request) int {
		return cmp.Or(compare(waiterOf(x), waiterOf(y)), cmp.Compare(x.Age, y.Age))
	}
}

// IsFirst reports whether the request is first in line for the nodes that it has reserved.
func (v View) IsFirst() bool {
	w := v.admitter.waiters[v.request]
	return w != nil && w.role == first
}
