package admission

import (
	"slices"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// searchesPerPass bounds the costly looks for reservations and victims.
const searchesPerPass = 8

// pass is one walk along the classes that are awake.
type pass struct {
	*Admitter
	classes []*class
	freed   []*ledger.Node
	// gangAhead has the lanes in which a gang that could start is waiting.
	gangAhead map[lane]bool
	// stuck is the quota of the pods that are stuck terminating, once it is needed.
	stuck    map[*queues.Account]resources.Vector
	searches int
	// firstHasLeft is set once the first in line has been admitted, or has given up its
	// place, as it does to evict. The next pass fills the place, so that it goes by queue order.
	firstHasLeft bool
}

// lane is the gangs of one queue that wait for the same models.
type lane struct {
	queue  *queues.Queue
	models string
}

func (w *waiter) lane() lane { return lane{w.App.Queue(), w.Models.Choice().ModelsKey()} }

// Pass gives room and quota to waiting requests in queue order. Those that have
// to wait may reserve nodes, set quota aside or evict, so that what comes after
// them in this pass, or through filter before the next, cannot starve them.
//
// Leaving out the classes that sleep changes nothing. None of them could start,
// and none keeps anything from those behind it.
func (a *Admitter) Pass() {
	p := &pass{Admitter: a, freed: a.freed, gangAhead: map[lane]bool{}}
	a.passes++
	a.freed, a.aside = nil, setAside{}
	orders, leaves := p.sortIntoLines(a.pending.takeAwake())
	for ahead := orders[nil]; ahead != nil && ahead.Len() > 0; {
		p.tryFirst(ahead)
	}
	p.improveReservations()
	p.walkQueues(orders, leaves)
	p.noteKeepers()
}

// sortIntoLines returns each line's classes in order, and the leaves that have any.
func (p *pass) sortIntoLines(classes []*class) (orders map[*queues.Queue]*order, leaves []*queues.Queue) {
	orders = map[*queues.Queue]*order{}
	for _, c := range classes {
		leaf := c.line.leaf
		if orders[leaf] == nil {
			orders[leaf], leaves = &order{Heap: heapOf(nil, p.ordering().orderIn(leaf)), line: c.line}, append(leaves, leaf)
		}
		p.enter(orders[leaf], c)
	}
	for _, leaf := range leaves {
		p.enterOldest(orders[leaf])
	}
	return orders, slices.DeleteFunc(leaves, func(leaf *queues.Queue) bool { return leaf == nil })
}

func (p *pass) enter(o *order, c *class) {
	c.awake, c.inPass, p.classes = true, p.passes, append(p.classes, c)
	p.shown.remove(c, c.head()) // what is shown goes by queue order too
	o.Push(c)
}

func (p *pass) walkQueues(orders map[*queues.Queue]*order, leaves []*queues.Queue) {
	turns := queues.NewTurns(p.Ledger.Allocatable())
	turns.PastShare = p.ordering().pastShareOf
	offer := func(leaf *queues.Queue) {
		head := orders[leaf].Peek().head()
		turns.Set(leaf, head.Priority, uint64(head.Age))
	}
	for _, leaf := range leaves {
		offer(leaf)
	}
	for leaf := turns.Next(); leaf != nil; leaf = turns.Next() {
		if p.tryFirst(orders[leaf]); orders[leaf].Len() > 0 {
			offer(leaf)
		} else {
			turns.Remove(leaf)
		}
	}
}

// tryFirst tries the first class. If its head has to wait, so does the rest of it.
func (p *pass) tryFirst(order *order) {
	class := order.Pop()
	t := &turn{pass: p, class: class, passesBySize: order.bySize}
	if left := t.take(); !left {
		class.awake, class.lastTried, class.refusedAt = false, t.waiter, p.passes
		class.refuse(t.refusal)
		p.keep(class, t.keeps)
		p.noteWaiting(order, class)
	} else if len(class.waiters) > 0 {
		order.Push(class)
	}
	p.enterOldest(order)
}

// keep records what a class keeps from the rest of the line, which has to hear of any change.
func (p *pass) keep(c *class, now keeps) {
	p.pending.keeperLeft = p.pending.keeperLeft || c.keeps != now
	p.firstHasLeft = p.firstHasLeft || c.keeps.role == first && now.role != first
	c.keeps = now
}

func (p *pass) noteKeepers() {
	for _, w := range slices.Clone(p.reservers) {
		if w.class == nil || w.class.lastTried != w {
			w.dropProtection() // an older request now heads its class
		}
	}
	for _, c := range p.classes {
		if len(c.waiters) > 0 && c.keeps != (keeps{}) {
			p.pending.keepers = append(p.pending.keepers, c)
		}
	}
	if p.pending.keeperLeft {
		p.pending.keeperLeft = false
		p.pending.wakeAllSoon()
	}
}
