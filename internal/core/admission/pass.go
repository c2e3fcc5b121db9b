package admission

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/minheap"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// searchesPerPass bounds the costly looks for reservations and victims.
const searchesPerPass = 8

// pass is one walk along the pending queue.
type pass struct {
	*Admitter
	// freed are the nodes that gained room since the pass before.
	freed []*ledger.Node
	// shown is the quota of the requests that autoscalers are shown.
	shown map[*queues.Queue]resources.Vector
	// gangAhead has the queues in which a gang that could start is waiting.
	gangAhead map[*queues.Queue]bool
	// stuck is the quota of the pods that are stuck terminating, once it is needed.
	stuck    map[*queues.Account]resources.Vector
	searches int
	// firstHasLeft is set once the first in line has been admitted. The next
	// pass fills its place, so that the place goes by queue order.
	firstHasLeft bool
}

// Pass gives room and quota to waiting requests in queue order. Those that have
// to wait may reserve nodes, set quota aside or evict, so that what comes after
// them in this pass, or through filter before the next, cannot starve them.
func (a *Admitter) Pass() {
	p := &pass{Admitter: a, freed: a.Ledger.TakeFreed()}
	if len(p.freed) > 0 {
		a.roomEpoch++
		a.retryDeniedOn(p.freed)
	}
	a.passes++
	a.passWanted, a.Ledger.QuotaFreed, a.aside = false, false, nil
	a.timing, a.asideInLimits, a.Ledger.QuotaChanged = false, queues.Aside{}, false
	if len(a.pending.lines) == 0 {
		return
	}
	p.shown, p.gangAhead = map[*queues.Queue]resources.Vector{}, map[*queues.Queue]bool{}
	if ahead := a.pending.byLeaf[nil]; ahead != nil {
		for order := p.orderOf(ahead); order.Len() > 0; {
			p.tryFirst(order)
		}
	}
	p.improveReservations()
	p.walkQueues()
	for _, w := range slices.Clone(a.reservers) {
		if w.triedAt != a.passes {
			w.dropProtection() // an older request now heads its class
		}
	}
}

func (p *pass) walkQueues() {
	turns := queues.NewTurns(p.Ledger.Allocatable())
	orders := make(map[*queues.Queue]*minheap.Heap[*class], len(p.pending.lines))
	offer := func(leaf *queues.Queue) {
		head := orders[leaf].Peek().head()
		turns.Set(leaf, head.Priority, uint64(head.Age))
	}
	for _, line := range p.pending.lines {
		if line.leaf != nil {
			orders[line.leaf] = p.orderOf(line)
			offer(line.leaf)
		}
	}
	for leaf := turns.Next(); leaf != nil; leaf = turns.Next() {
		if p.tryFirst(orders[leaf]); orders[leaf].Len() > 0 {
			offer(leaf)
		} else {
			turns.Remove(leaf)
		}
	}
}

func (p *pass) orderOf(line *line) *minheap.Heap[*class] {
	line.full = false
	compare := p.orderIn(line.leaf)
	return minheap.New(func(a, b *class) bool { return compare(a.head(), b.head()) < 0 }, slices.Clone(line.classes))
}

// tryFirst tries the first class. If its head has to wait, so does the rest of it.
func (p *pass) tryFirst(order *minheap.Heap[*class]) {
	class := order.Pop()
	if !p.try(class) {
		class.refusedAt = p.passes
	} else if len(class.waiters) > 0 {
		order.Push(class)
	}
}

// try reports whether a request of the class has left the line.
func (p *pass) try(class *class) bool {
	w := p.checkQuota(class)
	w.triedAt = p.passes
	if class.shortage != nil {
		class.missing = 0
		p.waitForQuota(w)
		return false
	}
	if w.IsGang() && !p.gangAhead[w.App.Queue()] {
		w.startTimeout()
	}
	if p.mayFitNow(w) && p.plan(w) {
		return true
	}
	p.waitForRoom(w)
	return false
}

// checkQuota returns the request that speaks for the class.
func (p *pass) checkQuota(class *class) *waiter {
	w := class.head()
	if class.shortage = p.shortageOf(w.Request); !class.waitsOnApplicationCount() {
		return w
	}
	if i := slices.IndexFunc(class.waiters, func(w *waiter) bool { return !w.App.Account.Used().IsZero() }); i > 0 {
		w = class.waiters[i]
		class.shortage = p.shortageOf(w.Request)
	}
	return w
}

// mayFitNow spares the planner a cluster that has not gained enough room since
// it last failed.
func (p *pass) mayFitNow(w *waiter) bool {
	if w.class.missing > 0 && len(p.freed) > 0 {
		for _, b := range w.Wants().Batches {
			for _, n := range p.freed {
				w.class.missing -= fit.Slots(w.view(), b.Shape, n)
			}
		}
	}
	return w.class.missing <= 0
}

// plan reports whether the request has left the line.
func (p *pass) plan(w *waiter) bool {
	wants := w.Wants()
	plan := w.view().Search(wants.Batches).OnFreeRoom()
	switch {
	case plan.Missing == 0 && w.lacksMoreThanRoom():
		w.BeginBackOff("")
		w.dequeue()
		if w.Failures == 2 {
			p.Wake(w.Single) // in case kube-scheduler missed the event that freed its room
		}
	case plan.Missing == 0:
		p.firstHasLeft = p.firstHasLeft || w.role == first
		w.admit()
		p.hold(w, wants, plan)
	default:
		if w.class.missing = 1; len(plan.Batches) == 1 && !w.Topology().IsSet() {
			w.class.missing = plan.Missing
		}
		if w.HasStarted() && !w.Indivisible && len(plan.Taken) > 0 {
			p.hold(w, wants, plan)
		}
		return false
	}
	return true
}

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
	w.Earned = !w.lapsesAt.IsZero() || w.IsEvicting() || w.IsPromised()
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

func (p *pass) hold(w *waiter, wants workload.Wants, plan fit.Plan) {
	for i, b := range plan.Batches {
		for j, n := range plan.Nodes[i] {
			wants.Placeholders[b.ID][j].Hold(n)
			p.cursor = n.Name
		}
	}
	w.BeginRound()
}

func (p *pass) waitForQuota(w *waiter) {
	shortage := w.class.shortage
	if w.IsGang() {
		w.App.Gang.PauseClock()
	}
	w.class.line.full = w.class.line.full || !shortage.Never
	w.show(false)
	if !w.IsEvicting() {
		w.unreserve()
	}
	if shortage.Never || !w.fitsCluster() || p.needsStuckQuota(w) {
		return
	}
	if shortage.Kind == queues.OverMax {
		if !w.IsEvicting() && w.mayProtect() {
			w.shortIn = shortage.Queue
		}
		p.tryPreempting(w)
	}
	if limit, ok := shortage.Limit(); ok && !slices.Contains(w.shortOf, limit) && w.mayProtect() {
		w.shortOf = append(w.shortOf, limit)
	}
	w.setQuotaAside()
}

func (p *pass) waitForRoom(w *waiter) {
	p.timing = p.timing || w.IsForming() && !w.App.Gang.Deadline.IsZero()
	p.showDemand(w)
	if !w.fitsCluster() {
		w.reserveAddedNodes()
		return
	}
	if w.IsForming() && w.Readiness == workload.Ready {
		p.gangAhead[w.App.Queue()] = true
	}
	p.tryPreempting(w)
	p.reserve(w)
	w.setQuotaAside()
}

// fitsCluster reports whether waiting for today's nodes can help a request in line.
func (w *waiter) fitsCluster() bool {
	if epoch := w.admitter.Ledger.NodeEpoch + 1; w.class.fitsAt != epoch {
		w.class.fitsAt, w.class.fitsCluster = epoch, w.search().FitsWhenEmpty()
	}
	return w.class.fitsCluster
}

// startTimeout is called when a gang is first in line.
func (w *waiter) startTimeout() {
	if g := w.App.Gang; g.Retries() {
		g.StartClock(w.patience())
	} else {
		g.StartClock(w.Timeout())
	}
}

// WatchTimeout times out a gang that has not started by its deadline.
func (a *Admitter) WatchTimeout(g *workload.Gang) {
	if g.Phase != workload.Forming {
		return
	}
	if !a.Clock.Overdue(g.Deadline) {
		g.Request.ReviewBy(g.Deadline)
		return
	}
	w := a.waiterFor(g.Request)
	if g.Retries() && w.isDraining() {
		w.extendProtection()
		g.Deadline = w.lapsesAt
		return
	}
	g.TimeOut()
	w.lapse()
	w.shownSince = time.Time{}
}
