package admission

import (
	"slices"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// Shortage returns the quota that a request in line lacked when it was last tried, or nil.
func (v View) Shortage() *queues.Shortage {
	if !v.request.InLine {
		return nil
	}
	return v.admitter.waiters[v.request].class.shortage
}

// FitsCluster reports whether waiting for today's nodes can help a request in line.
func (v View) FitsCluster() bool { return v.admitter.waiters[v.request].fitsCluster() }

// Head returns the request that speaks for the class of a request in line.
func (v View) Head() *workload.Request { return v.admitter.waiters[v.request].class.head().Request }

// Position returns the place of a request in its line, from 1, and the line's length.
func (v View) Position() (position, length int) {
	w := v.admitter.waiters[v.request]
	compare := v.admitter.orderIn(w.class.line.leaf)
	for _, class := range w.class.line.classes {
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

// SetAside returns the quota that is kept in a queue for a request in line.
func (a *Admitter) SetAside(q *queues.Queue) resources.Vector { return a.aside[q] }

// AnyGangReserves reports whether any gang waits for nodes to drain.
func (a *Admitter) AnyGangReserves() bool {
	return slices.ContainsFunc(a.reservers, (*waiter).IsGang)
}
