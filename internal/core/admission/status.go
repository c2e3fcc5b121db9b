package admission

import (
	"slices"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// Refusal returns the answer that a request in line got when it was last tried.
func (v View) Refusal() Refusal {
	if !v.request.InLine {
		return Refusal{}
	}
	return v.admitter.waiters[v.request].class.refusal
}

// AnyReworded reports whether RecheckReworded has anything to do.
func (a *Admitter) AnyReworded() bool { return len(a.pending.reworded) > 0 }

// RecheckReworded marks the pods whose refusal has had a new cause since the last call.
func (a *Admitter) RecheckReworded() {
	for _, class := range a.pending.reworded {
		class.reworded = false
		for _, w := range class.waiters {
			w.Recheck()
		}
	}
	a.pending.reworded = nil
}

// Head returns the request that speaks for the class of a request in line.
func (v View) Head() *workload.Request { return v.admitter.waiters[v.request].class.head().Request }

// Position returns the place of a request in its line, from 1, and the line's length.
func (v View) Position() (position, length int) {
	w := v.admitter.waiters[v.request]
	compare := v.admitter.ordering().standing(w.class.line)
	for class := range w.class.line.classes {
		ahead, _ := slices.BinarySearchFunc(class.waiters, w, compare)
		position, length = position+ahead, length+len(class.waiters)
	}
	return position + 1, length
}

// Reserved returns the nodes that are reserved for the request.
func (v View) Reserved() []*ledger.Node {
	if w := v.admitter.waiters[v.request]; w != nil {
		return w.reserved
	}
	return nil
}

// IsBarredFromReserving reports whether the request has to wait longer than is
// usual before it may keep nodes or quota from others.
func (v View) IsBarredFromReserving() bool {
	return protectsFrom(v.request).After(v.admitter.Clock.In(protectAfter))
}

// SetAside returns the quota that is kept in a queue for a request in line.
func (a *Admitter) SetAside(q *queues.Queue) resources.Vector { return a.aside.inQueues[q] }

// AnyGangReserves reports whether any gang waits for nodes to drain.
func (a *Admitter) AnyGangReserves() bool {
	return slices.ContainsFunc(a.reservers, (*waiter).IsGang)
}
