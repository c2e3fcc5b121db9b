package admission

import (
	"math"
	"slices"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
)

const (
	// lookGap spaces a request's searches for better nodes to reserve.
	lookGap = 2 * time.Second
	// Those who are not first in line share one node in othersShare.
	othersShare = 10
	// joinSkew allows for nodes and pods reaching Berth on separate watches.
	joinSkew = 100 * time.Millisecond
)

// reserve has a request reserve the nodes on which it will fit soonest.
func (p *pass) reserve(w *waiter) {
	if !w.IsEvicting() && w.view().AwaitsVictims() {
		w.unreserve()
		return
	}
	if w.IsEvicting() || !w.mayProtect() {
		return
	}
	promoted := w.role != first && !p.firstHasLeft && !w.isContended()
	as := behind
	if w.role == first || promoted {
		as = first
	} else if p.allowanceFor(w) == 0 || p.searches >= searchesPerPass {
		return
	}
	if !w.isTimeToLook(promoted && len(w.reserved) > 0) {
		return
	}
	p.searches++
	if plan := w.soonest(as); plan.Missing == 0 && (as == first || len(plan.Taken) <= p.allowanceFor(w)) {
		w.setReservation(plan)
		w.role = as
	}
}

// improveReservations lets a gang that is first in line swap its reserved nodes
// for better ones that have just gained room, before other queues fill them again.
func (p *pass) improveReservations() {
	for _, w := range slices.Clone(p.reservers) {
		if w.role != first || !w.IsGang() || !w.InLine || len(p.freed) == 0 {
			continue
		}
		domain := w.Topology().SharedDomain(slices.Values(ledger.Existing(w.reserved)))
		nearby := slices.DeleteFunc(ledger.Existing(p.freed), func(n *ledger.Node) bool { return !domain.Contains(n) })
		if plan := w.search().Arrange(soonSite{waiter: w, as: first}, w.reservedThen(slices.Values(nearby)), 0); plan.Missing == 0 {
			w.setReservation(plan)
		}
	}
}

// reserveAddedNodes lets a gang that is too large keep the nodes that an
// autoscaler adds for it one by one. It blocks nothing that was there before.
func (w *waiter) reserveAddedNodes() {
	a := w.admitter
	if w.role != growing {
		w.dropProtection()
	}
	if !w.IsGang() || w.Readiness == workload.Incomplete || !w.predates(a.Ledger.LastJoined()) {
		return
	}
	if a.PassBy(w.NoReservationUntil); a.Clock.Reached(w.NoReservationUntil) && w.isTimeToLook(false) {
		if w.setReservation(w.soonest(growing)); len(w.reserved) > 0 {
			w.role = growing
		}
	}
}

func (w *waiter) predates(joined time.Time) bool { return joined.After(w.Since.Add(joinSkew)) }

// isTimeToLook is true at once for a new node, which younger pods would take.
func (w *waiter) isTimeToLook(urgent bool) bool {
	a := w.admitter
	if !urgent && w.seenNodes == a.Ledger.NodeEpoch+1 {
		next := w.lookedAt.Add(lookGap)
		if w.seenRoom == a.roomEpoch {
			return false
		}
		if !a.Clock.Reached(next) && len(w.reserved) > 0 || !a.Clock.Reached(w.lookedAt.Add(lookGap/10)) {
			a.PassBy(next)
			return false
		}
	}
	w.lookedAt, w.seenNodes, w.seenRoom = a.Clock.Now(), a.Ledger.NodeEpoch+1, a.roomEpoch
	return true
}

// isContended reports whether another request is first in line for nodes that this one could use.
func (w *waiter) isContended() bool {
	var batches []fit.Batch
	couldUse := func(n *ledger.Node) bool {
		return n.Exists() && slices.ContainsFunc(batches, func(b fit.Batch) bool {
			return b.Shape.Request.FitsIn(n.Allocatable()) && b.Shape.Allows(n.Object)
		})
	}
	for _, other := range w.admitter.reservers {
		if other.role != first || w.Outranks(other.Request) {
			continue
		}
		if batches == nil {
			batches = w.Wants().Batches
		}
		if slices.ContainsFunc(other.reserved, couldUse) {
			return true
		}
	}
	return false
}

// allowanceFor returns how many nodes a request that is not first may reserve.
func (a *Admitter) allowanceFor(w *waiter) int {
	allowance := a.Ledger.NodeCount() / othersShare
	for _, other := range a.reservers {
		if other != w && other.role == behind && !other.IsEvicting() {
			allowance -= len(other.reserved)
		}
	}
	return max(0, allowance)
}

func (w *waiter) soonest(as role) fit.Plan {
	search, site := w.search(), soonSite{waiter: w, as: as}
	return search.Cheapest(func(domain fit.Nodes) fit.Plan {
		if w.IsGang() || search.Topology.IsSet() {
			return search.Arrange(site, domain, 0)
		}
		return search.Arrange(site, w.reservedThen(domain), 2*fit.EnoughNodes)
	})
}

// reservedThen yields the request's reserved nodes, and then the others.
func (w *waiter) reservedThen(others fit.Nodes) fit.Nodes {
	return func(yield func(*ledger.Node) bool) {
		for _, n := range w.reserved {
			if n.Exists() && !yield(n) {
				return
			}
		}
		for n := range others {
			if !w.view().Reserves(n) && !yield(n) {
				return
			}
		}
	}
}

// soonSite is the room that will free by itself.
type soonSite struct {
	fit.FixedPrices
	waiter *waiter
	as     role
}

// Cost prefers nodes that are ready, then those that no service blocks, then
// those that time limits will free soonest, then those with least to drain. A
// reserved node only ever gets cheaper, so a reservation does not wander.
func (s soonSite) Cost(n *ledger.Node, shape *gang.Shape, taken resources.Vector) (gang.Cost, bool) {
	view, need := s.waiter.view(), taken.Add(shape.Request)
	if !need.FitsIn(n.Allocatable()) || !s.mayReserve(n) {
		return gang.Cost{}, false
	}
	novelty := fit.Penalty(!view.Reserves(n)) + fit.Penalty(taken.IsZero())
	if need.FitsIn(n.Free()) {
		return gang.Cost{fit.Penalty(view.Avoids(n)), 0, 0, novelty}, true
	}
	capacity := view.Capacity(n)
	blocked := view.Avoids(n) || !need.FitsIn(capacity.Sub(lastingOn(n)))
	now, wait := s.waiter.admitter.Clock.Now(), math.Inf(1)
	if at := n.FreeBy(need, now); !at.IsZero() {
		wait = max(0, at.Sub(now).Seconds())
	}
	return gang.Cost{fit.Penalty(blocked), wait, need.Beyond(n.Free()).ShareOf(n.Allocatable()), novelty}, need.FitsIn(capacity)
}

// lastingOn returns the room of the pods that are not expected to finish.
func lastingOn(n *ledger.Node) resources.Vector {
	var sum resources.Vector
	for p := range ledger.Owners[*workload.Pod](n, ledger.Running) {
		if p.IsService() && !p.Terminating {
			sum = sum.Add(p.Size)
		}
	}
	return sum
}

func (s soonSite) mayReserve(n *ledger.Node) bool {
	w := s.waiter
	if n.IsRequired() || s.as == growing && !w.predates(n.Joined) {
		return false
	}
	owner := w.admitter.ownerOf(n.Reservation())
	if owner == nil || owner == w || w.Outranks(owner.Request) {
		return true
	}
	yieldsToFirst := owner.role == behind && !owner.IsEvicting() && !owner.Outranks(w.Request)
	return s.as == first && yieldsToFirst
}
