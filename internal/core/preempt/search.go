// Package preempt owns whom to evict, and the evictions that are under way.
//
// The search for victims is pure. It takes victims in a dry run of the ledger,
// so every quota rule applies as it stands, and rolls that back. It assumes that
// its caller has decided that the request may evict, and on which grounds.
package preempt

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

const (
	// longestReprieve bounds the victims for which a plan is tried without each.
	longestReprieve = 64
	// enoughCandidates is how many nodes on which evicting would help are compared.
	enoughCandidates = 2 * fit.EnoughNodes
)

// Grounds are why a request may evict. The zero value is none.
type Grounds struct {
	// Priority lets it evict work of lower priority.
	Priority bool
	// PriorityIn lets it do so only in that queue, and to get under a max.
	PriorityIn *queues.Queue
	// Minimum lets a gang evict the members above the minimum of others in its leaf.
	Minimum bool
	// Guarantee lets it evict work that borrows what its queue is guaranteed.
	Guarantee bool
	// Loan lets it evict the work that it has lent to.
	Loan bool
}

// Choice is where a request will go once some victims have gone.
type Choice struct {
	Plan    fit.Plan
	Victims []*Victim
}

// search tries out evictions for one request.
type search struct {
	*Evictor
	request *workload.Request
	demand  resources.Vector
	grounds Grounds
	tx      *ledger.Tx
	// frozen plans take no further victims.
	frozen bool
	// crowded is the nearest parent whose guarantee has no room for the demand.
	// Victims outside it need victims inside it first.
	crowded *queues.Shortage

	targets Impact
	holds   map[*workload.Request]*Victim
	onNode  map[*ledger.Node][]*Victim
	all     []*Victim
	chosen  []*Victim
	spent   disruptions
	// late are the victims that might have helped if they had been taken first.
	late []*Victim
}

// Choose returns the least harmful way to fit the whole request, in the
// narrowest tier of domains that has one. Awaited is the quota that others have
// evicted for, and will take.
func (e *Evictor) Choose(r *workload.Request, where *fit.Search, grounds Grounds, awaited []ledger.Booking) (best Choice, found bool) {
	s := &search{
		Evictor: e, request: r, demand: r.Demand(), grounds: grounds, tx: e.Ledger.DryRun(),
		targets: Impact{}, holds: map[*workload.Request]*Victim{}, onNode: map[*ledger.Node][]*Victim{}, spent: disruptions{},
	}
	defer s.tx.Rollback()
	s.lookAhead(awaited)
	if s.grounds.Guarantee = grounds.Guarantee && r.App.Queue().WithinGuarantee(s.demand); s.grounds == (Grounds{}) {
		return best, false
	}
	if s.grounds.Guarantee {
		s.crowded = r.App.Queue().OverGuarantee(s.demand)
	}
	batches, choices := where.LargestFirst(), 0
	for _, tier := range where.Tiers() {
		for _, domain := range tier {
			choice, fits := s.attempt(batches, domain)
			if !fits {
				continue
			}
			if !found || choice.harmsLessThan(best) {
				best, found = choice, true
			}
			if choices++; choices == fit.EnoughDomains {
				break
			}
		}
		if found {
			break
		}
	}
	// With no victims, priority has nothing to add to a reservation.
	return best, found && (len(best.Victims) > 0 || s.grounds.Guarantee || s.onlyRecalls() || s.grounds.Minimum)
}

func (c Choice) harmsLessThan(other Choice) bool {
	return harmOf(c.Victims).Compare(harmOf(other.Victims)) < 0
}

// lookAhead counts earlier preemptions as done, so that none is made twice.
func (s *search) lookAhead(awaited []ledger.Booking) {
	for entry := range s.Ledger.Leaving() {
		if entry.IsGoing(s.Clock.Now()) {
			s.tx.Free(entry.Booking())
		}
		if p, ok := entry.Owner.(*workload.Pod); ok && !p.Terminating {
			s.spent.add(s.costOf(p), 1) // its budget has yet to count it
		}
	}
	for _, booking := range awaited {
		s.tx.Take(booking)
	}
}

// attempt finds victims that let the whole request fit in a domain, none of whom
// it could do without.
func (s *search) attempt(batches []fit.Batch, domain fit.Nodes) (choice Choice, fits bool) {
	if !s.couldFit(batches, domain) {
		return choice, false
	}
	s.late = nil
	if choice, fits = s.complete(batches, domain); !fits && s.shortage() != nil {
		s.freeQuotaWithRoom(batches, domain)
		choice, fits = s.complete(batches, domain)
	}
	if fits {
		return choice, true
	}
	// Small victims go first, and may use up what a queue can spare without making
	// enough room. So try once more, beginning with a victim that came too late.
	first := s.pick(s.late, s.demand, func(v *Victim) resources.Vector { return v.charge })
	if first == nil {
		return choice, false
	}
	s.set(first, true)
	return s.complete(batches, domain)
}

// couldFit is a cheap test that spares the choosing of victims in a domain where
// not even all of them would make room.
func (s *search) couldFit(batches []fit.Batch, domain fit.Nodes) bool {
	for _, b := range batches {
		slots := 0
		for n := range domain {
			if b.Shape.Allows(n.Object) && b.Shape.Request.FitsIn(n.Capacity()) {
				slots += b.Shape.Request.CountIn(s.mostRoomOn(n))
			}
			if slots >= b.Count {
				break
			}
		}
		if slots < b.Count {
			return false
		}
	}
	return true
}

func (s *search) mostRoomOn(n *ledger.Node) resources.Vector {
	room := n.Free().Add(n.Total(ledger.Held))
	for p := range ledger.Owners[*workload.Pod](n, ledger.Running) {
		if s.hasLent(p.Lender()) || s.outranksOutsider(p) || s.mayHaveGrounds(p.App, p.Priority) || s.isSurplus(p) {
			room = room.Add(p.Size)
		}
	}
	return room
}

// complete adds to the victims taken so far, and then gives all back.
func (s *search) complete(batches []fit.Batch, domain fit.Nodes) (choice Choice, fits bool) {
	defer s.giveAllBack()
	if s.frozen = false; !s.freeQuota() {
		return choice, false
	}
	if choice.Plan = fit.Place(s, batches, domain, enoughCandidates); choice.Plan.Missing > 0 || !s.isEntitledToAll() {
		return choice, false
	}
	if s.frozen = true; len(s.chosen) <= longestReprieve {
		inPlay := s.nodesInPlay(choice.Plan, domain)
		s.reprieve(s.chosen, func() bool {
			plan := fit.Place(s, batches, slices.Values(inPlay), 0)
			if plan.Missing > 0 || !s.freeQuota() || !s.isEntitledToAll() {
				return false
			}
			choice.Plan = plan
			return true
		})
	}
	if protected, unprotected := s.belowGuarantee(); len(protected) > 0 {
		s.late = append(s.late, unprotected...)
		return choice, false
	}
	choice.Victims = slices.DeleteFunc(slices.Clone(s.chosen), (*Victim).isSuperseded)
	return choice, true
}

func (s *search) nodesInPlay(plan fit.Plan, domain fit.Nodes) []*ledger.Node {
	var inPlay []*ledger.Node
	for n := range domain {
		if _, planned := plan.Taken[n]; planned || slices.ContainsFunc(s.onNode[n], (*Victim).counts) {
			inPlay = append(inPlay, n)
		}
	}
	return inPlay
}

// freeRoom takes victims until a node has room, and returns those it took.
func (s *search) freeRoom(n *ledger.Node, need resources.Vector) (taken []*Victim, fits bool) {
	enough := func() bool { return need.FitsIn(s.roomOn(n)) }
	for !enough() {
		var v *Victim
		if !s.frozen {
			v = s.pick(s.victimsOn(n), need.Beyond(s.roomOn(n)), func(v *Victim) resources.Vector { return v.roomOn(n) })
		}
		if v == nil {
			return taken, false
		}
		s.set(v, true)
		taken = append(taken, v)
	}
	if len(taken) > 1 {
		taken = s.reprieve(taken, enough)
	}
	return taken, true
}

func (s *search) roomOn(n *ledger.Node) resources.Vector {
	room := s.request.UnpromisedSoon(n)
	// What has drained stays the owner's, unless the request has paid for it.
	if s.evictsPast(reserverOf(n)) && !s.request.HasPaidFor(n, s.Clock.Now()) {
		reserved := n.Reservation().Room()
		room = room.Sub(reserved).Add(fit.Shortfall(reserved, room))
	}
	if s.sharesWithReserver(n) {
		room = room.Sub(n.Reservation().Room())
	}
	for _, v := range s.victimsOn(n) {
		if v.counts() {
			room = room.Add(v.roomOn(n))
		}
	}
	return room
}

// Object, Cost and Take make the search a site, whose price for a node is the
// harm of making room there.

func (s *search) Object(n *ledger.Node) *v1.Node { return n.Object }

func (s *search) Cost(n *ledger.Node, shape *gang.Shape, planned resources.Vector) (gang.Cost, bool) {
	need := planned.Add(shape.Request)
	if !need.FitsIn(n.Allocatable()) || !s.mayUse(n) && !s.sharesWithReserver(n) {
		return gang.Cost{}, false
	}
	taken, fits := s.freeRoom(n, need)
	for _, v := range taken {
		s.set(v, false)
	}
	cost := harmOf(taken)
	cost[4] = fit.Penalty(planned.IsZero())
	return cost, fits
}

func (s *search) Take(n *ledger.Node, shape *gang.Shape, planned resources.Vector) (cheaper []*ledger.Node) {
	taken, _ := s.freeRoom(n, planned.Add(shape.Request))
	for _, v := range taken {
		cheaper = append(cheaper, v.nodes...)
	}
	return cheaper
}
