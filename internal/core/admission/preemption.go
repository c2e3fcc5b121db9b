package admission

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/preempt"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
)

const (
	// A search for victims that finds none is repeated less and less often.
	firstSearchGap, longestSearchGap = 2 * time.Second, 30 * time.Second
	// victimsSeenWithin is how long Berth leaves evicting to kube-scheduler. Until
	// it sees which victims that has chosen, it might choose others as well.
	victimsSeenWithin = 10 * time.Second
)

// preemption is a request's state in evicting others.
type preemption struct {
	// awaited is the quota that it will take once its victims have gone.
	awaited resources.Vector

	nextSearch   time.Time
	vainSearches int
	searched     searchState
}

// searchState is all that a search for victims depends on.
type searchState struct {
	grounds          preempt.Grounds
	cluster, request uint64
}

func (t *turn) tryPreempting() {
	w := t.waiter
	if !w.mayPreempt() {
		return
	}
	if t.class.wakeBy(w.NoEvictionUntil); !t.Clock.Reached(w.NoEvictionUntil) {
		return
	}
	grounds := t.grounds()
	if grounds == (preempt.Grounds{}) {
		return
	}
	state := searchState{grounds, t.Ledger.Revision() + t.victimsRevision, w.Version}
	if state == w.searched || w.view().AwaitsVictims() {
		t.refusal.endsOn(event{kind: victimsChanged}, anyLevel)
		return
	}
	tooSoon := !t.Clock.Reached(w.nextSearch) && grounds.Guarantee == w.searched.grounds.Guarantee
	if tooSoon || t.evictor.IsUndecided() || t.searches >= searchesPerPass {
		t.class.wakeBy(clock.Later(w.nextSearch, t.Clock.In(firstSearchGap/10)))
		return
	}
	t.searches++
	w.searched, w.nextSearch = state, t.Clock.In(clock.BackOff(firstSearchGap, w.vainSearches, longestSearchGap))
	w.vainSearches++
	w.asLender().forgiveUnrecallable()
	grounds.Loan = w.Lent.Any()
	if choice, found := t.evictor.Choose(w.Request, w.search(), grounds, t.awaitedQuota()); found {
		w.overrule(choice.Plan)
		w.preempt(choice)
	} else {
		t.refusal.endsOn(event{kind: victimsChanged}, anyLevel)
	}
}

func (w *waiter) mayPreempt() bool {
	allowed := !w.NeverPreempts && w.App.Class == workload.Queued && w.admitter.workloads.Queues.Tree.PreemptionEnabled()
	return allowed && !w.IsEvicting() && w.Readiness == workload.Ready && hasTaker(w.Request)
}

// hasTaker is false for a started gang unless a pod is waiting for the room.
func hasTaker(r *workload.Request) bool {
	return slices.ContainsFunc(r.Placeholders, func(ph *workload.Placeholder) bool {
		return ph.IsWanted() && (ph.Member != nil || !r.HasStarted())
	})
}

func (t *turn) grounds() preempt.Grounds {
	w, leaf := t.waiter, t.waiter.App.Queue()
	hasWaited := func(delay time.Duration) bool {
		t.class.wakeBy(w.Since.Add(delay))
		return t.Clock.Reached(w.Since.Add(delay))
	}
	withinGuarantee := leaf.WithinGuarantee(w.Demand())
	if over := leaf.OverGuarantee(w.Demand()); !withinGuarantee && over != nil {
		t.refusal.endsWith(over)
	}
	grounds := preempt.Grounds{
		Guarantee: withinGuarantee && hasWaited(leaf.PreemptionDelay()),
		Minimum:   w.IsGang() && leaf.SortsFairly() && hasWaited(leaf.PreemptionDelay()),
	}
	isUrgent := func() bool { return t.workloads.RunsBelow(w.Priority) && hasWaited(protectAfter) }
	// Priority makes up for a lack of quota only where a queue asks for that. And only
	// kube-scheduler knows on which nodes evicting would help a single pod that has volumes.
	if shortage := t.refusal.Shortage; shortage == nil {
		grounds.Priority = (w.IsGang() || !w.Single.HasUnplannedClaims()) && isUrgent()
	} else if scope := leaf.PreemptsWithin(shortage.Queue); scope != nil && isUrgent() {
		grounds.PriorityIn = scope
	}
	return grounds
}

func (a *Admitter) awaitedQuota() []ledger.Booking {
	var awaited []ledger.Booking
	for _, w := range a.reservers {
		if w.IsEvicting() {
			awaited = append(awaited, ledger.Booking{Account: w.App.Account, Charge: w.awaited})
		}
	}
	return awaited
}

// preempt evicts, and keeps the room and quota that this frees until the victims should have gone.
func (w *waiter) preempt(choice preempt.Choice) {
	a := w.admitter
	for _, v := range choice.Victims {
		a.evictor.Evict(v, w.Request)
	}
	w.setReservation(choice.Plan)
	until := a.Clock.Now()
	for entry := range a.Ledger.Leaving() {
		_, onPlannedNode := choice.Plan.Taken[entry.Node()]
		if p, isPod := entry.Owner.(*workload.Pod); onPlannedNode || isPod && p.EvictedFor == w.Request {
			until = clock.Later(until, entry.GoneBy())
		}
	}
	w.EvictingUntil, w.awaited, w.vainSearches = until.Add(ledger.StuckAfter), w.Demand(), 0
	w.NoteEviction(w.reserved, w.EvictingUntil)
	w.role, w.latestStart, w.shortIn = behind, time.Time{}, a.workloads.Queues.Tree.Root()
	w.Touch()
}

func (w *waiter) stopEvicting() {
	w.dropProtection()
	w.searched = searchState{}
}

func (a *Admitter) evictionEnded(by *workload.Request, spared bool) {
	a.VictimsChanged() // the rest of the victim's application can be a victim again
	if w := a.waiters[by]; spared && w != nil && w.IsEvicting() {
		w.stopEvicting()
		w.nextSearch = a.Clock.In(longestSearchGap / 3)
		w.nextRecall = w.nextSearch
	}
}

// Promise puts a single pod ahead of all queues, as kube-scheduler is evicting for it.
func (a *Admitter) Promise(r *workload.Request) {
	r.Promise()
	a.promised.Add(a.waiterFor(r))
	r.NoEvictionUntil = clock.Later(r.NoEvictionUntil, a.Clock.In(victimsSeenWithin))
	r.Touch()
}
