package preempt

import (
	"slices"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// victimsOn returns the victims that the request has grounds against on a node.
func (s *search) victimsOn(n *ledger.Node) []*Victim {
	victims, known := s.onNode[n]
	if known {
		return victims
	}
	add := func(v *Victim) {
		if v != nil && (v.isRecall || s.mayHaveGrounds(v.app, v.priority)) && !slices.Contains(victims, v) {
			victims = append(victims, v)
		}
	}
	for p := range ledger.Owners[*workload.Pod](n, ledger.Running) {
		switch {
		case p.IsLeaving() || p.IsPinned():
		case s.hasLent(p.Lender()):
			add(s.borrowerAt(p))
		case s.outranksOutsider(p):
			victims = append(victims, s.newVictim(&target{}, sparePod, []*workload.Pod{p}))
		case s.mayHaveGrounds(p.App, p.Priority):
			t := s.targets.of(p.App)
			if !t.owners[p.UID] {
				add(s.newVictim(t, sparePod, []*workload.Pod{p}))
			}
			if t.isMember(p) || !t.canLose(p) {
				add(s.wholeVictim(t))
			}
		case s.isSurplus(p):
			v := s.newVictim(s.targets.of(p.App), sparePod, []*workload.Pod{p})
			v.isSurplus, victims = true, append(victims, v)
		}
	}
	for ph := range ledger.Owners[*workload.Placeholder](n, ledger.Held) {
		if r := ph.Request; s.hasLent(r.Lender()) {
			add(s.borrowerOf(r))
		} else if s.mayHaveGrounds(r.App, r.Priority) {
			add(s.holdsOf(r))
			if t := s.targets.of(r.App); t.interdependent {
				add(s.wholeVictim(t))
			}
		}
	}
	s.onNode[n] = victims
	return victims
}

// allVictims adds to those on nodes the holds that a whole victim includes,
// some of which have quota but no node yet.
func (s *search) allVictims() []*Victim {
	if s.all != nil {
		return s.all
	}
	opened := map[*Victim]bool{}
	for n := range s.Ledger.Nodes() {
		for _, v := range s.victimsOn(n) {
			if s.all = append(s.all, v); !v.isWhole() || opened[v] {
				continue
			}
			opened[v] = true
			for _, r := range v.requests {
				if holds := s.holdsOf(r); holds != nil {
					s.all = append(s.all, holds)
				}
			}
		}
	}
	return s.all
}

// holdsOf returns what a request that has not started holds, as a victim, or nil.
func (s *search) holdsOf(r *workload.Request) *Victim {
	if s.holds[r] == nil && r.IsTentative() {
		s.holds[r] = s.newVictim(s.targets.of(r.App), unstartedHolds, nil, r)
	}
	return s.holds[r]
}

// hasGrounds reports whether the request may evict some work, as the victims
// taken so far leave the guarantees.
func (s *search) hasGrounds(a *workload.App, priority int32) bool {
	if !s.reaches(a, priority) {
		return false
	}
	r, leaf := s.request, s.request.App.Queue()
	outranks := priority < r.Priority && queues.ComparePriority(leaf, r.Priority, a.Queue(), priority) > 0
	byPriority := s.grounds.Priority || s.grounds.PriorityIn != nil && s.grounds.PriorityIn.Contains(a.Queue())
	return byPriority && outranks || s.grounds.Guarantee && leaf.MayReclaim(s.demand, a.Queue())
}

// mayHaveGrounds adds the work that it could reclaim once its crowded parent has room.
func (s *search) mayHaveGrounds(a *workload.App, priority int32) bool {
	return s.hasGrounds(a, priority) || s.crowded != nil && s.reaches(a, priority) && !s.crowded.Queue.Contains(a.Queue())
}

// reaches never allows work of higher priority, as seen where the two paths part.
// With isBorrowed and InvadesGuarantee, that keeps evictions from going in a loop.
func (s *search) reaches(a *workload.App, priority int32) bool {
	if a == nil || a == s.request.App || a.QueuePath() == "" {
		return false
	}
	leaf := s.request.App.Queue()
	return queues.ComparePriority(leaf, s.request.Priority, a.Queue(), priority) >= 0 && leaf.MayEvictFrom(a.Queue())
}

func (s *search) lacksGrounds(v *Victim) bool {
	return s.crowded != nil && v.app != nil && !v.isRecall && !v.isSurplus && !s.hasGrounds(v.app, v.priority)
}

func (s *search) isEntitledToAll() bool { return !slices.ContainsFunc(s.chosen, s.lacksGrounds) }

// outranksOutsider ranks another scheduler's pod as if it were in the root queue.
func (s *search) outranksOutsider(p *workload.Pod) bool {
	r, root := s.request, s.workloads.Queues.Tree.Root()
	isOutsider := (p.App == nil || p.App.Class == workload.Foreign) && !s.Config.IsSystem(p.Namespace)
	if !isOutsider || !s.grounds.Priority || p.Priority >= r.Priority {
		return false
	}
	return r.App.Queue().MayEvictFrom(root) && queues.ComparePriority(r.App.Queue(), r.Priority, root, p.Priority) > 0
}

// mayTake reports whether a victim can be spared, beside those already taken.
func (s *search) mayTake(v *Victim) bool {
	if p := v.lonePod(); v.isSuperseded() || p != nil && !v.canLose(p) || s.isTooNew(v) {
		return false
	}
	if v.isWhole() {
		s.count(v.parts, -1)
		defer s.count(v.parts, 1)
	}
	return s.spent.affords(v.disruptions) && !s.lacksGrounds(v) && s.isBorrowed(v)
}

// isBorrowed reports whether no guarantee protects the victim. One that is too
// small for it does not, as it could never reclaim that room itself.
func (s *search) isBorrowed(v *Victim) bool {
	if v.app == nil || v.isRecall {
		return true
	}
	leaf, taker := v.app.Queue(), s.request.App.Queue()
	if !v.isWhole() {
		return leaf.CanSpareWhole(v.charge, v.charge, nil, taker)
	}
	olderGangs := func(yield func(*queues.Queue, resources.Vector) bool) {
		for _, a := range s.workloads.Gangs() {
			if a.Age >= v.app.Age {
				return
			}
			t := s.targets.of(a)
			stays := a.Gang.HasStarted() && (t.whole == nil || !t.whole.taken)
			if stays && !yield(a.Queue(), t.core) {
				return
			}
		}
	}
	return leaf.CanSpareWhole(v.charge, v.core, olderGangs, taker)
}

// belowGuarantee returns the victims whose queue would end below its guarantee, by
// whether that protects them. Each is judged as if it were taken last: a pod that
// borrows beside a gang too large for the guarantee does not once that gang goes.
func (s *search) belowGuarantee() (protected, unprotected []*Victim) {
	for _, v := range s.chosen {
		if !v.counts() || v.app == nil {
			continue
		}
		s.count([]*Victim{v}, -1)
		switch {
		case !s.isBorrowed(v):
			protected = append(protected, v)
		case !v.app.Queue().CanSpare(v.charge, s.request.App.Queue()):
			unprotected = append(unprotected, v)
		}
		s.count([]*Victim{v}, 1)
	}
	return protected, unprotected
}

func reserverOf(n *ledger.Node) *workload.Request {
	r, _ := n.ReservedFor().(*workload.Request)
	return r
}

// mayUse lets a guarantee override the reservation of a queue that borrows.
func (s *search) mayUse(n *ledger.Node) bool {
	r, owner := s.request, reserverOf(n)
	switch {
	case n.IsRequired() || r.Avoided[n.Name]:
		return false
	case owner == nil || owner == r || r.Outranks(owner) || s.evictsPast(owner) || s.wouldBeSurplus(owner):
		return true
	}
	ownerWouldBorrow := !owner.IsAhead() && !owner.App.Queue().WithinGuarantee(owner.Demand())
	return s.grounds.Guarantee && ownerWouldBorrow && s.hasGrounds(owner.App, owner.Priority)
}

// evictsPast reports whether the request may evict on a node that is reserved
// for another, to whom it leaves what has drained. That one is ahead only by age
// and would never evict there itself, or only a crowded parent shields it.
func (s *search) evictsPast(owner *workload.Request) bool {
	r := s.request
	if owner == nil || owner.IsAhead() || r.Outranks(owner) {
		return false
	}
	if owner.NeverPreempts {
		return queues.ComparePriority(r.App.Queue(), r.Priority, owner.App.Queue(), owner.Priority) >= 0
	}
	isShielded := s.crowded != nil && s.mayHaveGrounds(owner.App, owner.Priority) && !s.hasGrounds(owner.App, owner.Priority)
	return isShielded && !owner.App.Queue().WithinGuarantee(owner.Demand())
}
