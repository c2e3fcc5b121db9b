package admission

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/preempt"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// A request lends what it keeps from others, until the moment when it could
// start. Lending must not delay it, so it goes on as if its borrowers were not
// there: it counts their room and quota as free, and so do those whom it keeps out.

// shortestLoan keeps room from being lent when the lender is about to start.
const shortestLoan = time.Minute

// lending is a request's state in recalling its loans.
type lending struct {
	nextRecall  time.Time
	vainRecalls int
}

// mayBorrow reports whether the request could be evicted whole, and run again.
// A pod beyond its gang's minimum may become part of that minimum, and a member
// that does not exist yet may have no controller.
func (a *Admitter) mayBorrow(r *workload.Request) bool {
	isWhole := r.IsForming() && r.App.Bound == 0 || r.App.Gang == nil
	if !isWhole || r.IsAhead() || !r.App.Queue().Lends() || !a.workloads.Controllers.CanRememberMore() {
		return false
	}
	return !slices.ContainsFunc(r.Placeholders, func(ph *workload.Placeholder) bool {
		return ph.Member == nil || !a.evictor.MayRecall(ph.Member)
	})
}

// lendsTo reports whether the waiter would be able to recall a loan to r, and
// would then be sure to start.
func (w *waiter) lendsTo(r *workload.Request) bool {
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
func (w *waiter) yieldsToGuaranteeOf(r *workload.Request) bool {
	leaf := r.App.Queue()
	return leaf != w.App.Queue() && leaf.MayReclaim(r.Demand(), w.App.Queue()) && !w.App.Queue().WithinGuarantee(w.Demand())
}

// borrowing returns the view in which the waiter has all the loans that it could get.
func (w *waiter) borrowing() View {
	view := w.view()
	if w.class.key.mayBorrow {
		view.borrowsFrom = func(owner *waiter) bool { return owner.lendsTo(w.Request) }
	}
	return view
}

func (w *waiter) borrowingFrom(lender *waiter) View {
	view := w.view()
	view.borrowsFrom = func(owner *waiter) bool { return owner == lender }
	return view
}

// planWithLoan takes a search in the borrowing view, and borrows reserved room
// only if it must. The lender is nil if the plan needs none.
func (w *waiter) planWithLoan(search *fit.Search) (plan fit.Plan, lender *waiter) {
	plan = search.OnFreeRoom()
	if plan.Missing > 0 || !w.class.key.mayBorrow {
		return plan, nil
	}
	lenders := w.lendersOf(plan)
	if len(lenders) == 0 {
		return plan, nil
	}
	own := w.search().OnFreeRoom()
	if own.Missing == 0 || !w.stillMayBorrow() {
		return own, nil
	}
	for _, lender := range lenders {
		if len(lenders) > 1 {
			plan = w.borrowingFrom(lender).Search(search.Batches).OnFreeRoom()
		}
		if plan.Missing == 0 {
			return plan, lender
		}
	}
	return own, nil
}

// lendersOf returns those whose reserved room a plan uses, oldest first.
func (w *waiter) lendersOf(plan fit.Plan) []*waiter {
	return slices.DeleteFunc(slices.Clone(w.admitter.reservers), func(owner *waiter) bool {
		return !slices.ContainsFunc(owner.reserved, func(n *ledger.Node) bool { return !plan.Taken[n].FitsIn(w.view().Room(n)) })
	})
}

// stillMayBorrow looks again, as a budget may have come since it joined its class.
func (w *waiter) stillMayBorrow() bool {
	may := w.admitter.mayBorrow(w.Request)
	if !may {
		w.Touch()
	}
	return may
}

// borrowQuota admits a request that lacks only quota which one lender has set
// aside, and reports whether it did.
func (t *turn) borrowQuota() bool {
	w, shortage := t.waiter, t.refusal.Shortage
	lender := t.keeperOf(shortage)
	if shortage.Kind != queues.SetAside || !t.class.key.mayBorrow || lender == nil || !lender.lendsTo(w.Request) {
		return false
	}
	if other := t.check(w.Request, w.Demand(), t.asideWithout(lender)); other != nil {
		t.refusal.endsWith(other)
		return false
	}
	plan := w.borrowingFrom(lender).Search(w.Wants().Batches).OnFreeRoom()
	if plan.Missing > 0 || !w.stillMayBorrow() {
		t.refusal.endsOn(event{kind: anyRoomFreed}, anyLevel)
		return false
	}
	t.grant(plan, lender)
	return true
}

// withoutBorrowers answers a question as if the request's loans had been returned.
func (w *waiter) withoutBorrowers(holds func() bool) bool {
	tx := w.admitter.Ledger.DryRun()
	defer tx.Rollback()
	for _, loan := range w.Loans() {
		for booking := range loan.Bookings() {
			tx.Free(booking)
		}
	}
	return holds()
}

func (w *waiter) hasQuota() bool { return w.admitter.shortageOf(w.Request) == nil }

// lacksOnlyLentQuota is false of a count of applications, which no recall is made for.
func (t *turn) lacksOnlyLentQuota() bool {
	w := t.waiter
	return len(w.Loans()) > 0 && t.refusal.Shortage.Resource != "" && w.withoutBorrowers(w.hasQuota)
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
func (w *waiter) lessLent(need resources.Vector, n *ledger.Node) resources.Vector {
	if lent := w.LentOn(n); !lent.IsZero() {
		return need.Beyond(lent)
	}
	return need
}

// couldStart reports whether only its borrowers are in the request's way. The
// first in line always has the best nodes reserved, so it need look no further.
func (w *waiter) couldStart() bool {
	hasBestNodes := w.role == first && w.look == lookAtGains && !w.Topology().IsSet()
	if hasBestNodes && w.undrained() > 0 {
		return false
	}
	return w.withoutBorrowers(func() bool { return w.hasQuota() && w.search().OnFreeRoom().Missing == 0 })
}

// watchLoans has a lender woken by any change, since the events of other refusals
// count what is lent as taken. It reports whether the request is one.
func (t *turn) watchLoans() bool {
	lends := len(t.waiter.Loans()) > 0
	if lends {
		t.refusal.endsOn(event{kind: victimsChanged}, anyLevel)
	}
	return lends
}

// tryRecalling evicts the borrowers that are in the way, once nothing else is.
func (t *turn) tryRecalling() {
	w := t.waiter
	if !t.watchLoans() || !w.mayPreempt() || t.evictor.IsUndecided() || !w.couldStart() {
		return
	}
	if next := clock.Later(w.nextRecall, w.NoEvictionUntil); !t.Clock.Reached(next) {
		t.class.wakeBy(next)
		return
	}
	w.forgiveUnrecallable()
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
func (w *waiter) forgiveUnrecallable() {
	mustStay := func(p *workload.Pod) bool {
		return !p.IsLeaving() && (!w.admitter.evictor.MayRecall(p) || !w.App.Queue().MayEvictFrom(p.App.Queue()))
	}
	for _, loan := range w.Loans() {
		if slices.ContainsFunc(loan.Pods(), mustStay) {
			loan.Forgive()
			w.look = lookEverywhere // other nodes may now be nearer to free
		}
	}
}
