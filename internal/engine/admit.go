package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/minheap"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// pass is one walk along the line.
type pass struct {
	*Engine
	// freed are the nodes that gained room since the pass before.
	freed []*node
	// shown is the quota of the claims that autoscalers are shown.
	shown map[*queues.Queue]resources.Vector
	// gangAhead has the queues in which a gang that could start is waiting.
	gangAhead map[*queues.Queue]bool
	// searches counts the costly looks for reservations and victims.
	searches int
	// vacated is set once the first in line has been admitted. The next pass
	// fills its place, so that the place goes by queue order.
	vacated bool
}

// admit gives room and quota to waiting claims in queue order. Those that have
// to wait may reserve nodes, set quota aside or evict, so that what comes after
// them in this pass, or through filter before the next, cannot starve them.
func (e *Engine) admit() {
	p := &pass{Engine: e, freed: e.ledger.TakeFreed()}
	if len(p.freed) > 0 {
		e.roomEpoch++
		e.rouseDenied(p.freed)
	}
	e.passes++
	e.timing = false
	e.passWanted, e.aside, e.asideInLimits = false, nil, queues.Aside{}
	if len(e.line.lanes) == 0 {
		return
	}
	if ahead := e.line.byLeaf[nil]; ahead != nil {
		for order := e.orderOf(ahead); order.Len() > 0; {
			p.step(order)
		}
	}
	p.tradeUp()
	p.walkQueues()
	for _, c := range slices.Clone(e.reservers) {
		if c.triedAt != e.passes {
			e.dropStake(c) // an older claim now heads its class
		}
	}
}

func (p *pass) walkQueues() {
	turns := queues.NewTurns(p.ledger.Allocatable())
	orders := make(map[*queues.Queue]*minheap.Heap[*class], len(p.line.lanes))
	offer := func(leaf *queues.Queue) {
		head := orders[leaf].Peek().claims[0]
		turns.Set(leaf, head.priority, uint64(head.age))
	}
	for _, lane := range p.line.lanes {
		if lane.leaf != nil {
			orders[lane.leaf] = p.orderOf(lane)
			offer(lane.leaf)
		}
	}
	for leaf := turns.Next(); leaf != nil; leaf = turns.Next() {
		if p.step(orders[leaf]); orders[leaf].Len() > 0 {
			offer(leaf)
		} else {
			turns.Remove(leaf)
		}
	}
}

func (e *Engine) orderOf(lane *lane) *minheap.Heap[*class] {
	lane.full = false
	compare := e.orderIn(lane.leaf)
	return minheap.New(func(a, b *class) bool { return compare(a.claims[0], b.claims[0]) < 0 }, slices.Clone(lane.classes))
}

// orderIn compares two claims of one lane.
func (e *Engine) orderIn(leaf *queues.Queue) func(a, b *claim) int {
	byPriority, fairly := leaf == nil || leaf.SortsByPriority(), leaf != nil && leaf.SortsFairly()
	usage := func(c *claim) float64 { return c.app.account.Used().ShareOf(e.ledger.Allocatable()) }
	return func(a, b *claim) int {
		switch {
		case byPriority && a.priority != b.priority:
			return cmp.Compare(b.priority, a.priority)
		case leaf == nil && a.hasStarted() != b.hasStarted():
			return cmp.Compare(weight(b.hasStarted()), weight(a.hasStarted()))
		case fairly:
			return cmp.Or(cmp.Compare(usage(a), usage(b)), cmp.Compare(a.age, b.age))
		}
		return cmp.Compare(a.age, b.age)
	}
}

// step tries the first class. If its head has to wait, so does the rest of it.
func (p *pass) step(order *minheap.Heap[*class]) {
	class := order.Pop()
	if !p.try(class) {
		class.blockedAt = p.passes
	} else if len(class.claims) > 0 {
		order.Push(class)
	}
}

// try reports whether a claim of the class has left the line.
func (p *pass) try(class *class) bool {
	c := p.checkQuota(class)
	c.triedAt = p.passes
	if class.shortage != nil {
		class.missing = 0
		p.waitForQuota(c)
		return false
	}
	if c.isGang() && !p.gangAhead[c.app.queue()] {
		p.startTimeout(c)
	}
	if p.mayFitNow(c) && p.plan(c) {
		return true
	}
	p.waitForRoom(c)
	return false
}

// checkQuota returns the claim that speaks for the class.
func (p *pass) checkQuota(class *class) *claim {
	c := class.claims[0]
	if class.shortage = p.shortageOf(c); !class.isCapped() {
		return c
	}
	if i := slices.IndexFunc(class.claims, func(c *claim) bool { return !c.app.account.Used().IsZero() }); i > 0 {
		c = class.claims[i]
		class.shortage = p.shortageOf(c)
	}
	return c
}

// mayFitNow spares the planner a cluster that has not gained enough room since
// it last failed.
func (p *pass) mayFitNow(c *claim) bool {
	class := c.class
	if class.missing > 0 && len(p.freed) > 0 {
		for _, b := range batchesOf(c) {
			for _, n := range p.freed {
				if n.Object != nil && b.Shape.Allows(n.Object) {
					class.missing -= b.Shape.Request.CountIn(p.room(c, n))
				}
			}
		}
	}
	return class.missing <= 0
}

func (p *pass) plan(c *claim) bool {
	found := p.planFree(c, batchesOf(c))
	switch {
	case found.Missing == 0 && p.isHopeless(c):
		p.rest(c, "")
		if c.failures == 2 {
			p.wake(c.solo) // in case kube-scheduler missed the event that freed its room
		}
	case found.Missing == 0:
		p.vacated = p.vacated || c.first
		p.grant(c, found)
	default:
		if c.class.missing = 1; len(found.batches) == 1 && !c.hasTopology() {
			c.class.missing = found.Missing
		}
		if c.hasStarted() && !c.whole && len(found.Taken) > 0 {
			p.holdAll(c, found)
		}
		return false
	}
	return true
}

// isHopeless reports whether kube-scheduler turned a solo pod away although it
// had room all along. The cause is then one that holding room would not cure.
func (p *pass) isHopeless(c *claim) bool {
	return !c.isGang() && !c.heard && !c.solo.gated && !c.isAhead() && c.class.blockedAt <= c.joinedAt
}

func (e *Engine) grant(c *claim, found layout) {
	e.dequeue(c)
	e.dropStake(c)
	c.whole, c.shownSince = false, time.Time{}
	if g := c.app.gang; c.isGang() && !g.started {
		e.resumeTimeout(c)
		g.deadline = earlier(g.deadline, e.now.Add(c.timeout()))
		if c.lapses > 0 && g.retries() {
			// Members that the last timeout turned back are in kube-scheduler's back-off.
			g.deadline = later(g.deadline, e.now.Add(longestStall))
		}
		g.padded = !g.declaration.Quota.IsZero()
	}
	e.holdAll(c, found)
}

func (e *Engine) holdAll(c *claim, found layout) {
	for i, b := range found.batches {
		for j, n := range found.Nodes[i] {
			e.hold(b.placeholders[j], n)
			e.cursor = n.Name
		}
	}
	e.beginRound(c)
	e.touch(c)
}

func (p *pass) waitForQuota(c *claim) {
	shortage := c.class.shortage
	p.pauseTimeout(c)
	c.class.lane.full = c.class.lane.full || !shortage.Never
	p.show(c, false)
	if !c.isEvicting() {
		p.unreserve(c)
	}
	if shortage.Never || !p.fitsCluster(c) {
		return
	}
	if shortage.Kind == queues.OverMax {
		if !c.isEvicting() && p.mayStake(c) {
			c.shortIn = shortage.Queue
		}
		p.tryEvicting(c)
	}
	if limit, ok := shortage.Limit(); ok && !slices.Contains(c.shortOf, limit) && p.mayStake(c) {
		c.shortOf = append(c.shortOf, limit)
	}
	p.setQuotaAside(c)
}

func (p *pass) waitForRoom(c *claim) {
	p.timing = p.timing || c.isGang() && c.app.gang.isForming() && !c.app.gang.deadline.IsZero()
	p.showDemand(c)
	if !p.fitsCluster(c) {
		p.reserveAddedNodes(c)
		return
	}
	if c.isGang() && c.isWorthWaitingFor() && !c.hasStarted() {
		if p.gangAhead == nil {
			p.gangAhead = map[*queues.Queue]bool{}
		}
		p.gangAhead[c.app.queue()] = true
	}
	p.tryEvicting(c)
	p.reserve(c)
	p.setQuotaAside(c)
}

func weight(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
