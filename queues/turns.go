package queues

import (
	"cmp"
	"container/heap"

	"github.com/berth/berth/internal/resources"
)

// Turns orders the leaves that have waiting work, for one admission pass. It
// mirrors only their paths, with a heap at each level, so idle queues cost
// nothing. It does not outlive a Reload.
type Turns struct {
	// PastShare, if set, gives the largest fraction of basis that a queue has held
	// of late. It orders the children of a queue that sorts by history.
	PastShare func(q *Queue, basis resources.Vector) float64

	cluster resources.Vector
	root    *turn
	// Each queue has a branch. Its own applications are a turn in that branch,
	// since a leaf that became a parent has both them and children.
	branches, own map[*Queue]*turn
}

// turn is one contender among its siblings.
type turn struct {
	queue    *Queue
	parent   *turn
	priority int64
	share    float64
	age      uint64
	index    [2]int // in the parent's heaps

	// The heaps differ in a queue that does not sort by priority, but still
	// shows its highest to its parent.
	inOrder, byPriority turnHeap
}

// NewTurns returns an empty order. Shares without a guarantee or a maximum are
// measured against cluster.
func NewTurns(cluster resources.Vector) *Turns {
	return &Turns{cluster: cluster, branches: map[*Queue]*turn{}, own: map[*Queue]*turn{}}
}

// Set adds a leaf, or sorts it and its ancestors again after its first
// application or its usage changed. A lower age is older, and breaks ties.
func (t *Turns) Set(leaf *Queue, priority int32, age uint64) {
	own := t.own[leaf]
	if own == nil {
		own = &turn{queue: leaf}
		t.own[leaf] = own
		t.branch(leaf).add(own)
	}
	own.priority, own.age = int64(priority), age
	if len(leaf.children) > 0 {
		own.share = leaf.shareOf(leaf.ownUsage(), t.cluster)
	}
	own.parent.fix(own)
	t.update(leaf)
}

// Remove takes a leaf out, if it is in, and sorts its ancestors again.
func (t *Turns) Remove(leaf *Queue) {
	if own := t.own[leaf]; own != nil {
		own.parent.remove(own)
		delete(t.own, leaf)
	}
	t.update(leaf)
}

// Next returns the leaf whose turn it is, or nil.
func (t *Turns) Next() *Queue {
	next := t.root
	if next == nil || next.isEmpty() {
		return nil
	}
	for !next.isEmpty() {
		next = next.inOrder.turns[0]
	}
	return next.queue
}

func (t *Turns) branch(q *Queue) *turn {
	b := t.branches[q]
	if b != nil {
		return b
	}
	b = &turn{queue: q, inOrder: turnHeap{ignoresPriority: !q.SortsByPriority()}, byPriority: turnHeap{slot: 1}}
	t.branches[q] = b
	if q.parent == nil {
		t.root = b
	} else {
		t.branch(q.parent).add(b)
	}
	return b
}

func (t *Turns) update(leaf *Queue) {
	for q := leaf; q.parent != nil; q = q.parent {
		switch b := t.branches[q]; {
		case b == nil:
		case b.isEmpty():
			b.parent.remove(b)
			delete(t.branches, q)
		default:
			b.priority = q.shows(b.byPriority.turns[0].priority)
			b.share, b.age = t.shareOf(q), b.inOrder.turns[0].age
			b.parent.fix(b)
		}
	}
}

func (t *Turns) shareOf(q *Queue) float64 {
	if t.PastShare == nil || !q.parent.SortsByHistory() {
		return q.Share(t.cluster)
	}
	var basis resources.Vector
	for name := range t.cluster.All() {
		basis = basis.Add(resources.Of(name, q.entitlement(name, t.cluster)))
	}
	return t.PastShare(q, basis)
}

func (q *Queue) ownUsage() resources.Vector {
	used := q.used
	for _, child := range q.children {
		used = used.Sub(child.used)
	}
	return used
}

func (b *turn) isEmpty() bool { return len(b.inOrder.turns) == 0 }

func (b *turn) add(child *turn) {
	child.parent = b
	heap.Push(&b.inOrder, child)
	heap.Push(&b.byPriority, child)
}

func (b *turn) fix(child *turn) {
	heap.Fix(&b.inOrder, child.index[0])
	heap.Fix(&b.byPriority, child.index[1])
}

func (b *turn) remove(child *turn) {
	heap.Remove(&b.inOrder, child.index[0])
	heap.Remove(&b.byPriority, child.index[1])
}

// turnHeap implements heap.Interface.
type turnHeap struct {
	turns           []*turn
	slot            int // of turn.index
	ignoresPriority bool
}

func (h *turnHeap) Len() int { return len(h.turns) }

func (h *turnHeap) Less(i, j int) bool {
	a, b := h.turns[i], h.turns[j]
	if a.priority != b.priority && !h.ignoresPriority {
		return a.priority > b.priority
	}
	if order := cmp.Or(cmp.Compare(a.share, b.share), cmp.Compare(a.age, b.age)); order != 0 {
		return order < 0
	}
	return a.queue.path < b.queue.path
}

func (h *turnHeap) Swap(i, j int) {
	h.turns[i], h.turns[j] = h.turns[j], h.turns[i]
	h.turns[i].index[h.slot], h.turns[j].index[h.slot] = i, j
}

func (h *turnHeap) Push(x any) {
	if added, ok := x.(*turn); ok {
		added.index[h.slot] = len(h.turns)
		h.turns = append(h.turns, added)
	}
}

func (h *turnHeap) Pop() any {
	last := h.turns[len(h.turns)-1]
	h.turns = h.turns[:len(h.turns)-1]
	return last
}
