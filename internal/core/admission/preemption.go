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

	nextSearch    time.Time
	vainSearches  int
	searchedOn    preempt.Grounds
	searchedEpoch uint64
}

func (p *pass) tryPreempting(w *waiter) {
	if !w.mayPreempt() || w.view().AwaitsVictims() {
		return
	}
	if p.PassBy(w.NoEvictionUntil); !p.Clock.Reached(w.NoEvictionUntil) {
		return
	}
	grounds, epoch := w.grounds(), p.Ledger.UsageEpoch+p.Ledger.NodeEpoch+p.roomEpoch+w.Version+1
	if grounds == (preempt.Grounds{}) || grounds == w.searchedOn && epoch == w.searchedEpoch {
		return
	}
	tooSoon := !p.Clock.Reached(w.nextSearch) && grounds.Guarantee == w.searchedOn.Guarantee
	if tooSoon || p.evictor.IsUndecided() || p.searches >= searchesPerPass {
		p.PassBy(clock.Later(w.nextSearch, p.Clock.In(firstSearchGap/10)))
		return
	}
	p.searches++
	w.searchedOn, w.searchedEpoch = grounds, epoch
	w.nextSearch = p.Clock.In(clock.BackOff(firstSearchGap, w.vainSearches, longestSearchGap))
	w.vainSearches++
	if choice, found := p.evictor.Choose(w.Request, w.search(), grounds, p.awaitedQuota()); found {
		w.preempt(choice)
	}
}

// mayPreempt is false for a started gang unless a pod is waiting for the room.
func (w *waiter) mayPreempt() bool {
	allowed := !w.NeverPreempts && w.App.Class == workload.Queued && w.admitter.workloads.Queues.Tree.PreemptionEnabled()
	if !allowed || w.IsEvicting() || w.Readiness != workload.Ready {
		return false
	}
	return slices.ContainsFunc(w.Placeholders, func(ph *workload.Placeholder) bool {
		return ph.IsWanted() && (ph.Member != nil || !w.HasStarted())
	})
}

func (w *waiter) grounds() preempt.Grounds {
	a, leaf := w.admitter, w.App.Queue()
	hasWaited := func(delay time.Duration) bool {
		a.PassBy(w.Since.Add(delay))
		return a.Clock.Reached(w.Since.Add(delay))
	}
	// Priority never makes up for a lack of quota. And only kube-scheduler knows
	// on which nodes evicting would help a single pod that has volumes.
	lacksOnlyRoom := w.class.shortage == nil && (w.IsGang() || !w.Single.HasClaims)
	return preempt.Grounds{
		Priority:  lacksOnlyRoom && a.workloads.RunsBelow(w.Priority) && hasWaited(protectAfter),
		Guarantee: leaf.WithinGuarantee(w.Demand()) && hasWaited(leaf.PreemptionDelay()),
	}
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
	w.AfterEvicting, w.EvictingUntil, w.awaited, w.vainSearches = true, until.Add(ledger.StuckAfter), w.Demand(), 0
	w.role, w.latestStart, w.shortIn = behind, time.Time{}, a.workloads.Queues.Tree.Root()
	a.Ledger.UsageEpoch++
	w.Touch()
}

func (w *waiter) stopEvicting() {
	w.dropProtection()
	w.searchedOn = preempt.Grounds{}
	w.admitter.passWanted = true
}

func (a *Admitter) evictionEnded(by *workload.Request, spared bool) {
	a.VictimsChanged() // the rest of the victim's application can be a victim again
	if w := a.waiters[by]; spared && w != nil && w.IsEvicting() {
		w.stopEvicting()
		w.nextSearch = a.Clock.In(longestSearchGap / 3)
	}
}

// VictimsChanged is called when pods may have become evictable.
func (a *Admitter) VictimsChanged() {
	a.Ledger.UsageEpoch++
	a.passWanted = true
}

// Promise puts a single pod ahead of all queues, as kube-scheduler is evicting for it.
func (a *Admitter) Promise(r *workload.Request) {
	r.Promise()
	r.NoEvictionUntil = clock.Later(r.NoEvictionUntil, a.Clock.In(victimsSeenWithin))
	r.Touch()
}
