package admission

import (
	"slices"

	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/queues"
)

// borrower is a waiter that looks for room or quota which is kept for another.
type borrower struct{ *waiter }

func (w *waiter) asBorrower() borrower { return borrower{w} }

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

// borrowing returns the view in which the waiter has all the loans that it could get.
func (w borrower) borrowing() View {
	view := w.view()
	if w.class.key.mayBorrow {
		view.borrowsFrom = func(owner *waiter) bool { return owner.asLender().lendsTo(w.Request) }
	}
	return view
}

func (w borrower) borrowingFrom(lender *waiter) View {
	view := w.view()
	view.borrowsFrom = func(owner *waiter) bool { return owner == lender }
	return view
}

// planWithLoan takes a search in the borrowing view, and borrows reserved room
// only if it must. The lender is nil if the plan needs none.
func (w borrower) planWithLoan(search *fit.Search) (plan fit.Plan, lender *waiter) {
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
func (w borrower) lendersOf(plan fit.Plan) []*waiter {
	return slices.DeleteFunc(slices.Clone(w.admitter.reservers), func(owner *waiter) bool {
		return !slices.ContainsFunc(owner.reserved, func(n *ledger.Node) bool { return !plan.Taken[n].FitsIn(w.view().Room(n)) })
	})
}

// stillMayBorrow looks again, as a budget may have come since it joined its class.
func (w borrower) stillMayBorrow() bool {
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
	lender := t.aside.keeperOf(shortage)
	if shortage.Kind != queues.SetAside || !t.class.key.mayBorrow || lender == nil || !lender.asLender().lendsTo(w.Request) {
		return false
	}
	if other := t.aside.check(w.Request, w.Demand(), t.aside.without(lender)); other != nil {
		t.refusal.endsWith(other)
		return false
	}
	plan := w.asBorrower().borrowingFrom(lender).Search(w.Wants().Batches).OnFreeRoom()
	if plan.Missing > 0 || !w.asBorrower().stillMayBorrow() {
		t.refusal.endsOn(event{kind: anyRoomFreed}, anyLevel)
		return false
	}
	t.grant(plan, lender)
	return true
}
