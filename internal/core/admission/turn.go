package admission

import (
	"slices"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/queues"
)

// turn is one class's turn in a pass. Each check that says no adds to the
// refusal the events that could make it say yes.
type turn struct {
	*pass
	class   *class
	waiter  *waiter
	refusal Refusal
	keeps   keeps
	// passesBySize is set if an older request of its line has had to wait.
	passesBySize bool
}

// take reports whether a request of the class has left the line.
func (t *turn) take() (left bool) {
	if left = t.chooseModels(); left {
		return true
	}
	if t.checkQuota(); t.refusal.Shortage != nil {
		left = t.goWithoutQuota()
	} else if left = t.checkRoom(); !left {
		t.waitForRoom()
	}
	t.keeps.nodes, t.keeps.role = len(t.waiter.reserved) > 0, t.waiter.role
	t.keeps.loans = !left && t.waiter.Lent.Any()
	if t.keeps != (keeps{}) && t.waiter.Models.Choice() != nil {
		t.keeps.models, t.keeps.plain = t.waiter.Models.Choice().ModelsKey(), t.waiter.shortOfPlain
	}
	return left
}

// goWithoutQuota reports whether the request has left the line all the same, on a loan.
func (t *turn) goWithoutQuota() (left bool) {
	switch {
	case t.lacksOnlyLentQuota():
		t.waitForLentQuota()
	case t.borrowQuota():
		return true
	default:
		t.waitForQuota()
	}
	return false
}

// checkQuota also picks the request that speaks for the class, unless the turn has one.
func (t *turn) checkQuota() {
	if t.waiter != nil {
		t.refusal.Shortage = t.aside.shortageOf(t.waiter.Request)
		return
	}
	waiters := t.class.waiters
	t.waiter = waiters[0]
	shortage := t.aside.shortageOf(t.waiter.Request)
	if shortage != nil && shortage.Resource == "" {
		// A count of applications does not hold back one that already runs.
		if i := slices.IndexFunc(waiters, func(w *waiter) bool { return !w.App.Account.Used().IsZero() }); i > 0 {
			t.waiter = waiters[i]
			shortage = t.aside.shortageOf(t.waiter.Request)
		}
	}
	t.refusal.Shortage = shortage
}

// checkRoom admits the request if it fits, and reports whether it has left the line.
func (t *turn) checkRoom() (left bool) {
	w, wants := t.waiter, t.waiter.Wants()
	if w.IsGang() && !t.gangAhead[w.lane()] {
		w.startTimeout()
	}
	search := t.worthSearching()
	if search == nil {
		return false
	}
	switch plan, lender := w.asBorrower().planWithLoan(search); {
	case plan.Missing > 0:
		t.class.packingFailed = true
		if w.takesRoomPiecemeal() && len(plan.Taken) > 0 {
			t.hold(w, wants, plan)
		}
		return false
	case w.lacksMoreThanRoom():
		w.BeginBackOff("")
		w.dequeue()
		if w.Failures == 2 {
			t.Wake(w.Single) // in case kube-scheduler missed the event that freed its room
		}
	default:
		t.grant(plan, lender)
	}
	return true
}

// grant admits the request, on a loan unless the lender is nil.
func (t *turn) grant(plan fit.Plan, lender *waiter) {
	w, wants := t.waiter, t.waiter.Wants()
	t.firstHasLeft = t.firstHasLeft || w.role == first
	if lender != nil {
		w.Borrow(lender.Request)
		lender.class.wake() // it now has to watch for the moment to recall
	}
	w.admit()
	t.hold(w, wants, plan)
}

// worthSearching spares the planner a cluster in which it would fail again.
func (t *turn) worthSearching() *fit.Search {
	w := t.waiter
	if _, short := t.shortBatch(); short && !w.takesRoomPiecemeal() {
		t.class.packingFailed = false
		return nil
	}
	view := w.asBorrower().borrowing()
	search := view.Search(w.Wants().Batches)
	if !t.class.packingFailed {
		return search
	}
	gained := slices.DeleteFunc(slices.Clone(t.freed), func(n *ledger.Node) bool { return !view.fitsAnyOn(n) })
	if len(gained) == 0 {
		return nil
	}
	if search.Topology.Required != "" {
		search.Near = gained // no other domain has more room than it had
	}
	return search
}

// shortBatch returns a batch for which too few pods fit, as far as is known.
func (t *turn) shortBatch() (fit.Batch, bool) {
	for _, b := range t.waiter.Wants().Batches {
		if room := t.roomByShape[b.Shape.Key()]; room != nil && !room.Holds(t.waiter.asBorrower().borrowing(), b.Count) {
			return b, true
		}
	}
	return fit.Batch{}, false
}

// takesRoomPiecemeal is true of a started gang: each member can use its room at once.
func (w *waiter) takesRoomPiecemeal() bool { return w.HasStarted() && !w.Indivisible }

// lacksMoreThanRoom reports whether kube-scheduler turned a single pod away
// although it had room all along. Holding room would not cure that.
func (w *waiter) lacksMoreThanRoom() bool {
	if w.IsGang() || w.IsAhead() {
		return false
	}
	refusedByBerth := w.Heard || w.Single.Gated || w.class.refusedAt > w.joinedAt
	return !refusedByBerth
}

func (w *waiter) admit() {
	// kube-scheduler's back-off grows with the wait, so only a long wait can make it outlast a round.
	waitedLong := w.Failures == 0 && w.admitter.Clock.Reached(w.Since.Add(workload.StallLimit))
	w.Earned = waitedLong || !w.lapsesAt.IsZero() || w.IsEvicting() || w.IsPromised()
	w.leaveLine()
	w.Indivisible = false
	if !w.IsForming() {
		return
	}
	g, now := w.App.Gang, w.admitter.Clock
	g.ResumeClock()
	g.Deadline = clock.Earlier(g.Deadline, now.In(w.Timeout()))
	if w.lapses > 0 && g.Retries() {
		// Members that the last timeout turned back are in kube-scheduler's back-off.
		g.Deadline = clock.Later(g.Deadline, now.In(workload.LongestStall))
	}
	g.Pad()
}

func (p *pass) hold(w *waiter, wants *workload.Wants, plan fit.Plan) {
	for i, b := range plan.Batches {
		for j, n := range plan.Nodes[i] {
			wants.Placeholders[b.ID][plan.PodAt(i, j)].Hold(n)
			p.cursor = n.Name
		}
	}
	w.BeginRound()
}

func (t *turn) waitForQuota() {
	w, shortage := t.waiter, t.refusal.Shortage
	t.refusal.Cause, t.class.packingFailed = LacksQuota, false
	if w.IsGang() {
		w.App.Gang.PauseClock()
	}
	w.show(false)
	if !w.IsEvicting() {
		w.unreserve()
	}
	if shortage.Never {
		return
	}
	if shortage.Kind == queues.SetAside && w.HasOwnerPod() {
		// Nothing is kept from it once its owner runs by itself.
		t.refusal.endsWithAnyChangeIn(w.App.Queue())
	}
	if t.refusal.endsWith(shortage); !t.fitsCluster() || t.needsStuckQuota(w) {
		return
	}
	if w.claimQuota(shortage); shortage.Kind == queues.OverMax {
		t.tryPreempting()
	}
	t.watchLoans()
	t.setQuotaAside()
}

func (t *turn) waitForRoom() {
	w := t.waiter
	if ceiling := w.App.Account.Ceiling(); ceiling != nil {
		t.refusal.endsOn(event{kind: quotaChanged, queue: ceiling}, anyLevel) // it may lose the quota that it has
	}
	t.awaitRoom()
	t.showDemand()
	if !t.fitsCluster() {
		if t.refusal.Cause = TooLarge; w.isBehindStuckPods() {
			t.refusal.Cause = BehindStuckPods
		}
		t.reserveAddedNodes()
		return
	}
	t.refusal.Cause = LacksRoom
	if w.IsForming() && w.Readiness == workload.Ready && !t.gangAhead[w.lane()] {
		t.gangAhead[w.lane()], t.keeps.place = true, true
	}
	t.tryPreempting()
	t.reserve()
	t.tryRecalling()
	t.setQuotaAside()
}

func (w *waiter) isBehindStuckPods() bool {
	for entry := range w.admitter.Ledger.Leaving() {
		if entry.Booking().Kind == ledger.Stuck && w.CouldUse(entry.Node()) {
			return true
		}
	}
	return false
}

// awaitRoom has the class woken when enough pods of the shape that it lacks
// would fit. If no such count tells, any node with room for one wakes it.
func (t *turn) awaitRoom() {
	w := t.waiter
	for _, b := range w.Wants().Batches {
		if t.roomByShape[b.Shape.Key()] == nil {
			t.roomByShape[b.Shape.Key()] = fit.NewRoomFor(b.Shape, t.Ledger)
		}
	}
	if b, short := t.shortBatch(); short && !w.mayUseReservedRoom() {
		t.class.packingFailed = false
		t.refusal.endsOn(event{kind: slotsFreed, shape: b.Shape.Key()}, int64(b.Count))
		return
	}
	for _, b := range w.Wants().Batches {
		t.refusal.endsOn(event{kind: roomFreed, shape: b.Shape.Key()}, anyLevel)
	}
}

// mayUseReservedRoom reports whether any reservation may let the request in, its own included.
func (w *waiter) mayUseReservedRoom() bool {
	hasTimeLimit := w.Runtime > 0 || !w.EndsAt.IsZero()
	if w.IsAhead() || hasTimeLimit || w.HasOwnerPod() {
		return true
	}
	return slices.ContainsFunc(w.admitter.reservers, func(other *waiter) bool {
		return other == w || w.Outranks(other.Request) || w.class.key.mayBorrow || other.Lent.Any()
	})
}

// fitsCluster reports whether waiting for today's nodes can help.
func (t *turn) fitsCluster() bool {
	if t.class.fitsCluster == unknown {
		if t.class.fitsCluster = no; t.waiter.search().FitsWhenEmpty() {
			t.class.fitsCluster = yes
		}
	}
	return t.class.fitsCluster == yes
}
