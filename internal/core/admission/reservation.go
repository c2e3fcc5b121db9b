package admission

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
)

// role is on what terms a request reserves nodes.
type role uint8

const (
	// behind requests are not first in line for their nodes, and share a tenth of the cluster.
	behind role = iota
	// first requests are first in line for their nodes, and reserve all they need.
	first
	// growing gangs are too large for the cluster, and reserve only nodes that are added.
	growing
)

// reservation is a request's claim to nodes that are not free yet.
type reservation struct {
	reserved []*ledger.Node
	role     role
	// latestStart is known if time limits bound the wait on every node.
	latestStart time.Time

	look     look
	lookedAt time.Time
	lookedAs role
	looks    clock.Pacer
	// gained are the nodes that have gained room since then.
	gained map[*ledger.Node]bool
	// needsNodes is how many its last plan had, if that was more than it may reserve.
	needsNodes int
}

// ownerOf returns nil if there is no entry, or its request has closed.
func (a *Admitter) ownerOf(reservation *ledger.Entry) *waiter {
	if reservation == nil {
		return nil
	}
	request, _ := reservation.Owner.(*workload.Request)
	return a.waiters[request]
}

// setReservation reserves the nodes of a plan, and takes them from whoever has them.
func (w *waiter) setReservation(plan fit.Plan) {
	a := w.admitter
	for _, n := range w.reserved {
		if _, kept := plan.Taken[n]; !kept {
			a.Ledger.Release(n.Reservation())
		}
	}
	w.reserved = slices.SortedFunc(maps.Keys(plan.Taken), byName)
	for _, n := range w.reserved {
		if owner := a.ownerOf(n.Reservation()); owner != nil && owner != w {
			owner.loseNode(n)
		}
		a.Ledger.BookRoom(cmp.Or(n.Reservation(), &ledger.Entry{Owner: w.Request}), ledger.Reserved, n, plan.Taken[n])
	}
	if len(w.reserved) == 0 {
		w.unreserve()
		return
	}
	a.reservers.Add(w)
	w.beginPatience()
	if start := w.latestStartOf(plan); !start.Equal(w.latestStart) {
		w.latestStart = start
		w.offerReservedRoom()
	}
}

func byName(a, b *ledger.Node) int { return cmp.Compare(a.Name, b.Name) }

func (w *waiter) latestStartOf(plan fit.Plan) time.Time {
	var latest time.Time
	for n, need := range plan.Taken {
		if need = w.asLender().lessLent(need, n); need.FitsIn(n.Free()) {
			continue
		}
		at := n.FreeBy(need, w.admitter.Clock.Now())
		if at.IsZero() || plan.Missing > 0 {
			return time.Time{}
		}
		latest = clock.Later(latest, at)
	}
	return latest
}

// offerReservedRoom has the line look at the request's nodes again, as the
// terms on which others may use them have changed.
func (r *reservation) offerReservedRoom() {
	for _, n := range r.reserved {
		n.MarkFreed()
	}
}

func (w *waiter) unreserve() {
	for _, n := range w.reserved {
		w.admitter.Ledger.Release(n.Reservation())
		w.look = lookEverywhere
	}
	w.reserved, w.role, w.latestStart = nil, behind, time.Time{}
	w.admitter.reservers.Remove(w)
}

// loseNode takes one node from the request, which may reserve again.
func (w *waiter) loseNode(n *ledger.Node) {
	w.admitter.Ledger.Release(n.Reservation())
	w.reserved = model.Without(w.reserved, n)
	// A DaemonSet's rollout may take one node after another.
	w.admitter.Clock.Pace(&w.looks, w.admitter.Ledger.NodeCount(), func() {
		if w.look = lookEverywhere; w.class != nil {
			w.class.wake()
		}
	})
	if w.IsEvicting() {
		w.stopEvicting()
	} else if len(w.reserved) == 0 {
		w.unreserve()
	}
}

// isDraining reports whether the reserved nodes lack less than when the request's
// patience last began, or are sure to be free at a known time.
func (w *waiter) isDraining() bool {
	if len(w.reserved) == 0 || w.role == growing {
		return false
	}
	return !w.admitter.Clock.Reached(w.latestStart) || w.undrained() < w.lacked
}

// undrained returns the share of the cluster that has yet to free for the reservation.
func (w *waiter) undrained() float64 {
	var lack resources.Vector
	for _, n := range w.reserved {
		lack = lack.Add(w.asLender().lessLent(n.Reservation().Room(), n).Beyond(n.Free()))
	}
	return lack.ShareOf(w.admitter.Ledger.Allocatable())
}

// CheckReservation cancels a reservation that is in a required-node pod's way,
// or whose node no longer suits it.
func (a *Admitter) CheckReservation(n *ledger.Node) {
	w := a.ownerOf(n.Reservation())
	if w == nil {
		return
	}
	switch p := firstRequired(n); {
	case p != nil:
		a.Out.Log("reservation cancelled for a required-node pod", "application", w.App.String(), "node", n.Name, "pod", p.String())
		a.keepCancelled(n)
	case !w.CouldUse(n) || !n.Reservation().Room().FitsIn(n.Allocatable()):
		a.Out.Log("reservation cancelled as its node no longer suits it", "application", w.App.String(), "node", n.Name)
	default:
		return
	}
	a.Out.Counters.ReservationsCancelled++
	w.loseNode(n)
}

func firstRequired(n *ledger.Node) *workload.Pod {
	for p := range ledger.Owners[*workload.Pod](n, ledger.Required) {
		if !p.Entry.Room().IsZero() {
			return p
		}
	}
	return nil
}

// keepCancelled keeps what a required-node pod does not need from younger work
// for the moment that it takes to bind, after which the request reserves again.
// Otherwise each DaemonSet rollout would undo all the draining.
func (a *Admitter) keepCancelled(n *ledger.Node) {
	if earlier := n.CancelledReservation(); earlier != nil {
		a.Ledger.Release(earlier)
	}
	entry := &ledger.Entry{Owner: n.ReservedFor()}
	a.Ledger.BookRoom(entry, ledger.Cancelled, n, n.Reservation().Room())
	a.Clock.After(protectAfter, func() { a.Ledger.Release(entry) })
}
