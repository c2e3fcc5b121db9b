package admission

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
)

// View is the cluster as one request may use it.
type View struct {
	admitter *Admitter
	request  *workload.Request
	// borrowsFrom is set while a pass tries out loans.
	borrowsFrom func(*waiter) bool
}

// View returns the request's view.
func (a *Admitter) View(r *workload.Request) View { return View{admitter: a, request: r} }

func (w *waiter) view() View { return w.admitter.View(w.Request) }

func (w *waiter) search() *fit.Search { return w.view().Search(w.Wants().Batches) }

// Search returns the question of where some of the request's pods can go.
func (v View) Search(batches []fit.Batch) *fit.Search {
	return &fit.Search{
		Ledger:   v.admitter.Ledger,
		View:     v,
		Batches:  batches,
		Topology: v.request.Topology(),
		Sort:     v.admitter.workloads.Queues.Tree.NodeSort(),
		Scarce:   v.admitter.workloads.ScarceNodes(),
		From:     v.admitter.cursor,
		Retry:    len(v.request.Avoided) > 0,
	}
}

// Room returns what the request may take on a node now.
func (v View) Room(n *ledger.Node) resources.Vector {
	reserved := cmp.Or(n.Reservation(), n.CancelledReservation())
	owner, free := v.admitter.ownerOf(reserved), v.request.Unpromised(n)
	switch {
	case v.mayUseRoomOf(owner, n):
		return free
	case owner.IsEvicting(): // it has chosen which borrowers go
		return free.Sub(reserved.Room())
	}
	return free.Sub(owner.asLender().lessLent(reserved.Room(), n))
}

// mayUseRoomOf has every reason for which a reservation lets another request in.
func (v View) mayUseRoomOf(owner *waiter, n *ledger.Node) bool {
	if owner == nil || !owner.InLine || owner.Request == v.request {
		return true
	}
	if v.request.PromisedNode() == n && v.request.Priority >= owner.Priority && (!owner.IsEvicting() || v.leavesEnoughOn(n)) {
		return true // the owner must leave it this room, so keeping it out would deadlock the two
	}
	// A cancelled reservation lends nothing, as its owner could not recall the loan.
	borrows := n.Reservation() != nil && v.borrows(owner)
	return borrows || v.request.Outranks(owner.Request) || v.endsBefore(owner.latestStart) || v.holdsUp(owner)
}

func (v View) borrows(owner *waiter) bool {
	if v.borrowsFrom != nil {
		return v.borrowsFrom(owner)
	}
	return v.request.Lender() == owner.Request && !owner.IsEvicting()
}

// leavesEnoughOn reports whether a node will have room for both a single pod and
// its reservation, once the pods that are leaving have gone.
func (v View) leavesEnoughOn(n *ledger.Node) bool {
	reserved := n.Reservation()
	return reserved != nil && reserved.Room().Add(v.request.Single.Size).FitsIn(n.Free().Add(n.Going(v.admitter.Clock.Now())))
}

// endsBefore is the test for backfill.
func (v View) endsBefore(start time.Time) bool {
	r, now := v.request, v.admitter.Clock
	// A deadline that has passed without effect promises nothing.
	if r.EndsAt.After(now.Now()) && !r.EndsAt.After(start) {
		return true
	}
	return r.Runtime > 0 && !now.In(r.Runtime).After(start)
}

// holdsUp reports whether other has reserved the node of the pod that owns this
// request's. That pod cannot end until this one has run, so each would wait for the other.
func (v View) holdsUp(other *waiter) bool {
	if !v.request.HasOwnerPod() {
		return false
	}
	owner := v.admitter.workloads.Pod(v.request.Single.OwnerPod())
	return owner != nil && owner.IsBound() && owner.Host().ReservedFor() == other.Request
}

// AwaitsVictims reports whether the pods that are leaving its promised node will make room for the request.
func (v View) AwaitsVictims() bool {
	n := v.request.PromisedNode()
	if !n.Exists() {
		return false
	}
	going := n.Going(v.admitter.Clock.Now())
	return !going.IsZero() && v.request.Single.Size.FitsIn(v.Room(n).Add(going))
}

// Capacity returns what a node could give the request once every pod has left that can.
func (v View) Capacity(n *ledger.Node) resources.Vector { return v.request.Capacity(n) }

// Avoids reports whether kube-scheduler has failed to offer the node before.
func (v View) Avoids(n *ledger.Node) bool { return v.request.Avoided[n.Name] }

// Reserves reports whether the node is reserved for the request.
func (v View) Reserves(n *ledger.Node) bool { return n.ReservedFor() == v.request }

// Fits reports whether a node suits a placeholder, and has room for it now.
func (v View) Fits(ph *workload.Placeholder, n *ledger.Node) bool {
	return n.Exists() && ph.Shape.Request.FitsIn(v.Room(n)) && v.suits(ph, n)
}

func (v View) suits(ph *workload.Placeholder, n *ledger.Node) bool {
	return n.Exists() && ph.Shape.Allows(n.Object) && v.MayTake(ph, n)
}

// Domain returns where a placeholder may move without spreading its gang.
func (v View) Domain() fit.Domain {
	if len(v.request.Avoided) > 0 {
		// kube-scheduler may have no node for it where it would like to be.
		return v.request.Topology().RequiredDomain()
	}
	return v.request.Topology().NarrowestDomain()
}

// Relocate moves one placeholder to free room, and reports whether there was any.
func (v View) Relocate(ph *workload.Placeholder) bool {
	plan := v.Search([]fit.Batch{ph.Batch()}).OnFreeRoom()
	if plan.Missing == 0 {
		ph.Hold(plan.Nodes[0][0])
	}
	return plan.Missing == 0
}

func (v View) fitsAnyOn(n *ledger.Node) bool {
	return slices.ContainsFunc(v.request.Placeholders, func(ph *workload.Placeholder) bool { return v.Fits(ph, n) })
}
