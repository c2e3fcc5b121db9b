package admission

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/preempt"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
)

// A request lends what it keeps from others, until the moment when it could
// start. Lending must not delay it, so it goes on as if its borrowers were not
// there: it counts their room and quota as free, and so do those whom it keeps out.

// shortestLoan keeps room from being lent when the lender is about to start.
const shortestLoan = time.Minute

// lender is a waiter in its dealings with those that use what it keeps.
type lender struct{ *waiter }

func (w *waiter) asLender() lender { return lender{w} }

// lending is a request's state in recalling its loans.
type lending struct {
	nextRecall  time.Time
	vainRecalls int
}

// lendsTo reports whether the waiter would be able to recall a loan to r, and
// would then be sure to start.
func (w lender) lendsTo(r *workload.Request) bool {
	a := w.admitter
	// Only kube-scheduler knows where a single pod with volumes can run.
	inDoubt := w.Failures > 0 || w.role == growing || !w.IsGang() && w.Single.HasClaims
	startsSoon := !w.latestStart.IsZero() && w.latestStart.Before(a.Clock.In(shortestLoan))
	if inDoubt || startsSoon || !w.InLine || w.IsAhead() || !w.mayPreempt() || w.App == r.App {
		return false
	}
	// With two lenders, the second could not recall a job that the first already had.
	if cmp.Or(r.App.Lender(), w.Request) != w.Request {
		return false
	}
	leaf := w.App.Queue()
	return leaf.Lends() && leaf.MayEvictFrom(r.App.Queue()) && !w.yieldsToGuaranteeOf(r)
}

// yieldsToGuaranteeOf reports whether r can have the room outright, by preemption.
func (w lender) yieldsToGuaranteeOf(r *workload.Request) bool {
	leaf := r.App.Queue()
	return leaf != w.App.Queue() && leaf.MayReclaim(r.Demand(), w.App.Queue()) && !w.App.Queue().WithinGuarantee(w.Demand())
}

// withoutBorrowers answers a question as if the request's loans had been returned.
func (w lender) withoutBorrowers(holds func() bool) bool {
	tx := w.admitter.Ledger.DryRun()
	defer tx.Rollback()
	for _, loan := range w.Lent.Open() {
		for booking := range loan.Bookings() {
			tx.Free(booking)
		}
	}
	return holds()
}

func (w *waiter) hasQuota() bool { return w.admitter.aside.shortageOf(w.Request) == nil }

// lacksOnlyLentQuota is false of a count of applications, which no recall is made for.
func (t *turn) lacksOnlyLentQuota() bool {
	w := t.waiter
	return w.Lent.Any() && t.refusal.Shortage.Resource != "" && w.asLender().withoutBorrowers(w.hasQuota)
}

// waitForLentQuota lets the request keep its nodes, which one that is short of quota gives up.
func (t *turn) waitForLentQuota() {
	w := t.waiter
	if w.IsGang() {
		w.App.Gang.PauseClock()
	}
	t.class.packingFailed = false
	w.claimQuota(t.refusal.Shortage)
	t.refusal.endsWith(t.refusal.Shortage)
	t.waitForRoom()
	t.refusal.Cause = LacksQuota
}

// lessLent returns how much of a need has to be free on a node, beside what the
// request's borrowers will give back.
func (w lender) lessLent(need resources.Vector, n *ledger.Node) resources.Vector {
	if lent := w.Lent.On(n); !lent.IsZero() {
		return need.Beyond(lent)
	}
	return need
}

// couldStart reports whether only its borrowers are in the request's way. The
// first in line always has the best nodes reserved, so it need look no further.
func (w lender) couldStart() bool {
	hasBestNodes := w.role == first && w.look == lookAtGains && !w.Topology().IsSet()
	if hasBestNodes && w.undrained() > 0 {
		return false
	}
	return w.withoutBorrowers(func() bool { return w.hasQuota() && w.search().OnFreeRoom().Missing == 0 })
}

// watchLoans has a lender woken by any change, since the events of other refusals
// count what is lent as taken. It reports whether the request is one.
func (t *turn) watchLoans() bool {
	lends := t.waiter.Lent.Any()
	if lends {
		t.refusal.endsOn(event{kind: victimsChanged}, anyLevel)
	}
	return lends
}

// tryRecalling evicts the borrowers that are in the way, once nothing else is.
func (t *turn) tryRecalling() {
	w := t.waiter
	if !t.watchLoans() || !w.mayPreempt() || t.evictor.IsUndecided() || !w.asLender().couldStart() {
		return
	}
	if next := clock.Later(w.nextRecall, w.NoEvictionUntil); !t.Clock.Reached(next) {
		t.class.wakeBy(next)
		return
	}
	w.asLender().forgiveUnrecallable()
	if choice, found := t.evictor.Choose(w.Request, w.search(), preempt.Grounds{Loan: true}, t.awaitedQuota()); found {
		w.vainRecalls = 0
		w.preempt(choice)
		return
	}
	w.nextRecall = t.Clock.In(clock.BackOff(firstSearchGap/4, w.vainRecalls, longestSearchGap))
	w.vainRecalls++
	t.class.wakeBy(w.nextRecall)
}

// forgiveUnrecallable ends the loans of work that would no longer survive a
// recall, or that its owner has since protected.
func (w lender) forgiveUnrecallable() {
	mustStay := func(p *workload.Pod) bool {
		return !p.IsLeaving() && (!w.admitter.evictor.MayRecall(p) || !w.App.Queue().MayEvictFrom(p.App.Queue()))
	}
	for _, loan := range w.Lent.Open() {
		if slices.ContainsFunc(loan.Pods(), mustStay) {
			loan.Forgive()
			w.look = lookEverywhere // other nodes may now be nearer to free
		}
	}
}
