package admission

import (
	"maps"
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

// look is how far a request has to search for the nodes on which it will fit soonest.
type look uint8

const (
	lookEverywhere look = iota
	// lookAtGains is enough once it has a plan: only a node that has gained room can be better.
	lookAtGains
	// lookAgain is for a search that failed, and is worth repeating once any room frees.
	lookAgain
)

// reserve has a request reserve the nodes on which it will fit soonest.
func (t *turn) reserve() {
	w := t.waiter
	switch {
	case w.IsEvicting():
		return
	case w.view().AwaitsVictims():
		w.unreserve()
		t.refusal.endsOn(event{kind: victimsChanged}, anyLevel)
		return
	case !w.mayProtect():
		return
	case t.passesBySize && w.isContended():
		w.unreserve() // its turn to reserve comes when it is the oldest
		return
	}
	as := behind
	if w.role == first || t.firstPlaceIsOpen() && !w.isContended() {
		as = first
	} else if len(w.reserved) == 0 && (t.allowanceFor(w) < max(1, w.needsNodes) || t.searches >= searchesPerPass) {
		return
	}
	if as == first && w.lookedAs != first {
		w.look = lookEverywhere // it may take nodes that it could not
	}
	if t.isTimeToLook() {
		t.searches++
		t.reserveSoonest(as)
	}
	if as == first || len(w.reserved) > 0 {
		t.refusal.endsOn(event{kind: anyRoomFreed}, anyLevel)
	}
}

// firstPlaceIsOpen is false if the first in line has left in this pass, unless
// this request is sure to be next.
func (t *turn) firstPlaceIsOpen() bool {
	return !t.firstHasLeft || t.pending.isOnlyQueue(t.class.line) && t.class.line.oldest() == t.waiter
}

func (t *turn) reserveSoonest(as role) {
	w := t.waiter
	switch plan := w.soonest(as); {
	case plan.Missing > 0:
		w.look = lookAgain
	case as == behind && len(plan.Taken) > t.allowanceFor(w):
		w.look, w.needsNodes = lookAgain, len(plan.Taken)
	default:
		w.setReservation(plan)
		w.role, w.look = as, lookAtGains
	}
}

// improveReservations lets a request that is first in line swap its reserved nodes
// for better ones that have just gained room, before other queues fill them again.
func (p *pass) improveReservations() {
	for _, w := range slices.Clone(p.reservers) {
		if w.role != first || !w.InLine || w.IsPromised() || len(p.freed) == 0 {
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
func (t *turn) reserveAddedNodes() {
	w := t.waiter
	if w.role != growing {
		w.dropProtection()
	}
	if !w.IsGang() || w.Readiness == workload.Incomplete || !w.predates(t.Ledger.LastJoined()) {
		return
	}
	t.refusal.endsOn(event{kind: anyRoomFreed}, anyLevel)
	if t.class.wakeBy(w.NoReservationUntil); t.Clock.Reached(w.NoReservationUntil) && t.isTimeToLook() {
		if w.setReservation(w.soonest(growing)); len(w.reserved) > 0 {
			w.role = growing
		}
		w.look = lookAgain
	}
}

func (w *waiter) predates(joined time.Time) bool { return joined.After(w.Since.Add(joinSkew)) }

// isTimeToLook spaces the looks that freed room calls for. It is true at once
// after a node has changed, as younger pods would take a new one.
func (t *turn) isTimeToLook() bool {
	w := t.waiter
	for _, n := range t.freed {
		if w.gained == nil {
			w.gained = map[*ledger.Node]bool{}
		}
		w.gained[n] = true
	}
	if w.look == lookEverywhere {
		return true
	}
	next := w.lookedAt.Add(lookGap)
	if len(w.reserved) == 0 {
		next = w.lookedAt.Add(lookGap / 10)
	}
	if len(w.gained) > 0 {
		t.class.wakeBy(next)
	}
	return len(w.gained) > 0 && t.Clock.Reached(next)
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
		if other == w || other.role != first || w.Outranks(other.Request) {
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
	if w.look == lookAtGains {
		gained := slices.SortedFunc(maps.Keys(w.gained), byName)
		search.Near = slices.Collect(w.reservedThen(slices.Values(ledger.Existing(gained))))
	}
	w.lookedAt, w.lookedAs, w.gained = w.admitter.Clock.Now(), as, nil
	return search.Cheapest(0, func(domain fit.Nodes) fit.Plan {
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
	lack := s.waiter.asLender().lessLent(need, n)
	if lack.FitsIn(n.Free()) {
		return gang.Cost{fit.Penalty(view.Avoids(n)), 0, 0, novelty}, true
	}
	capacity := view.Capacity(n)
	blocked := view.Avoids(n) || !lack.FitsIn(capacity.Sub(n.Lasting()))
	now, wait := s.waiter.admitter.Clock.Now(), math.Inf(1)
	if at := n.FreeBy(lack, now); !at.IsZero() {
		wait = max(0, at.Sub(now).Seconds())
	}
	return gang.Cost{fit.Penalty(blocked), wait, lack.Beyond(n.Free()).ShareOf(n.Allocatable()), novelty}, need.FitsIn(capacity)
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
