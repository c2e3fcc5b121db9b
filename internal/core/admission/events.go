package admission

import (
	"maps"
	"slices"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/queues"
)

// WakeRefused turns what has changed in the ledger into events, wakes the
// classes whose refusals those end, and reports whether a pass is due.
func (a *Admitter) WakeRefused() (passDue bool) {
	changes := a.Ledger.TakeChanges()
	if changes.Nodes {
		a.retryAll()
		a.capacityChanged()
	} else if changes.Capacity {
		a.Clock.Pace(&a.capacityChanges, a.Ledger.NodeCount()+len(a.pending.classes), a.capacityChanged)
	}
	a.retryDeniedOn(changes.Freed)
	a.roomFreed(changes.Freed)
	for _, account := range changes.Charged {
		a.quotaChanged(account.Queue())
	}
	if a.revision != a.Ledger.Revision() {
		a.revision = a.Ledger.Revision()
		a.VictimsChanged()
	}
	return len(a.pending.awake) > 0 || a.pending.keeperLeft
}

// capacityChanged makes every request ask again whether it fits the cluster, and where soonest.
func (a *Admitter) capacityChanged() {
	for _, class := range a.pending.classes {
		class.fitsCluster, class.packingFailed, class.head().look = unknown, false, lookEverywhere
		clear(class.fitsUnder)
		class.wake()
	}
}

func (a *Admitter) roomFreed(nodes []*ledger.Node) {
	if nodes = ledger.Existing(nodes); len(nodes) == 0 {
		return
	}
	sleepers := a.pending.sleepers
	sleepers.wake(event{kind: anyRoomFreed}, 0)
	for key, room := range a.roomByShape {
		byNode, bySlots := event{kind: roomFreed, shape: key}, event{kind: slotsFreed, shape: key}
		if sleepers[byNode] == nil && sleepers[bySlots] == nil {
			delete(a.roomByShape, key)
		} else if gained := room.Add(nodes); gained {
			sleepers.wake(byNode, 0)
			if sleepers[bySlots] != nil {
				sleepers.wake(bySlots, int64(room.Unreserved()))
			}
		}
	}
	if len(a.pending.awake) == 0 {
		return
	}
	if len(a.freed) > 0 {
		nodes = slices.DeleteFunc(nodes, func(n *ledger.Node) bool { return slices.Contains(a.freed, n) })
	}
	a.freed = append(a.freed, nodes...)
}

func (a *Admitter) quotaChanged(leaf *queues.Queue) {
	sleepers := a.pending.sleepers
	for q := leaf; q != nil && len(sleepers) > 0; q = q.Parent() {
		for name := range a.pending.awaited {
			sleepers.wake(event{kind: quotaFreed, queue: q, resource: name}, -q.Used().Get(name))
		}
		if changed := (event{kind: quotaChanged, queue: q}); sleepers[changed] != nil {
			a.pending.wakeSoonOn(changed)
		}
	}
}

// VictimsChanged is called when pods may have become evictable.
func (a *Admitter) VictimsChanged() {
	a.victimsRevision++
	a.pending.sleepers.wake(event{kind: victimsChanged}, 0)
}

// ProtectionsChanged is called when a budget or a PriorityClass may have stopped
// protecting pods. They can then be evicted, and so may borrow.
func (a *Admitter) ProtectionsChanged() {
	for _, class := range slices.SortedFunc(maps.Values(a.pending.classes), bySerial) {
		for _, w := range class.waiters {
			w.Touch()
		}
	}
	a.VictimsChanged()
}

// PriorityAdded may have given any request grounds to evict.
func (a *Admitter) PriorityAdded() { a.pending.wakeAllSoon() }
