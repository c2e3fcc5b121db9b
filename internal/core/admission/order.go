package admission

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/minheap"
	"github.com/berth/berth/queues"
)

// order is the classes of one line that a pass has yet to try.
//
// A line that sorts by size still begins with its oldest request, and goes by age
// until one has to wait. That one reserves, and only the rest go smallest first.
// So a request is passed by smaller ones only until it is the oldest.
type order struct {
	*minheap.Heap[*class]
	line   *line
	bySize bool
}

type comparison func(x, y *waiter) int

// ordering makes the comparisons that the sort policies call for.
type ordering struct{ *workload.Set }

func (a *Admitter) ordering() ordering { return ordering{a.workloads} }

func heapOf(classes []*class, compare comparison) *minheap.Heap[*class] {
	return minheap.New(func(a, b *class) bool { return cmp.Or(compare(a.head(), b.head()), bySerial(a, b)) < 0 }, classes)
}

func (l *line) sortsBySize() bool { return l.leaf != nil && l.leaf.SortsBySize() }

// enterOldest brings the line's oldest request into the pass even if it sleeps,
// as it marks the point from which the rest go by size.
func (p *pass) enterOldest(o *order) {
	if o.bySize {
		return
	}
	if w := o.line.oldest(); w != nil && w.class.inPass != p.passes {
		p.enter(o, w.class)
	}
}

// oldest passes over the requests that waiting cannot help. It is nil unless the line sorts by size.
func (l *line) oldest() *waiter {
	if i := slices.IndexFunc(l.byAge, func(w *waiter) bool { return w.class.couldEverStart() }); i >= 0 {
		return l.byAge[i]
	}
	return nil
}

func (c *class) couldEverStart() bool {
	overEveryLimit := c.refusal.Shortage != nil && c.refusal.Shortage.Never
	return !overEveryLimit && c.fitsCluster != no && c.head().Readiness == workload.Ready
}

// noteWaiting is called for each class that has to wait.
func (p *pass) noteWaiting(o *order, c *class) {
	if o.bySize || !o.line.sortsBySize() || !c.couldEverStart() {
		return
	}
	rest := make([]*class, 0, o.Len())
	for o.Len() > 0 {
		rest = append(rest, o.Pop())
	}
	o.Heap, o.bySize = heapOf(rest, p.ordering().smallestFirst(o.line.leaf)), true
}

// orderIn compares two requests of one line, leaving size aside.
func (o ordering) orderIn(leaf *queues.Queue) comparison {
	byPriority, fairly := leaf == nil || leaf.SortsByPriority(), leaf != nil && leaf.SortsFairly()
	byUser := o.lightestUserIn(leaf)
	usage := func(w *waiter) float64 { return w.App.Account.Used().ShareOf(o.Ledger.Allocatable()) }
	return func(x, y *waiter) int {
		switch {
		case byPriority && x.Priority != y.Priority:
			return cmp.Compare(y.Priority, x.Priority)
		case leaf == nil && x.HasStarted() != y.HasStarted():
			return model.TrueFirst(x.HasStarted(), y.HasStarted())
		case fairly:
			return cmp.Or(byUser(x, y), cmp.Compare(usage(x), usage(y)), cmp.Compare(x.Age, y.Age))
		}
		return cmp.Or(byUser(x, y), cmp.Compare(x.Age, y.Age))
	}
}

// smallestFirst goes by the largest share of any resource of the cluster that a request needs.
func (o ordering) smallestFirst(leaf *queues.Queue) comparison {
	byUser := o.lightestUserIn(leaf)
	size := func(w *waiter) float64 { return w.Demand().ShareOf(o.Ledger.Allocatable()) }
	return func(x, y *waiter) int {
		if leaf.SortsByPriority() && x.Priority != y.Priority {
			return cmp.Compare(y.Priority, x.Priority)
		}
		return cmp.Or(byUser(x, y), cmp.Compare(size(x), size(y)), cmp.Compare(x.Age, y.Age))
	}
}

// standing compares two requests as the next pass would try them, if none could start.
func (o ordering) standing(l *line) comparison {
	compare := o.orderIn(l.leaf)
	if !l.sortsBySize() {
		return compare
	}
	oldest, bySize := slices.MinFunc(l.byAge, compare), o.smallestFirst(l.leaf)
	return func(x, y *waiter) int { return cmp.Or(model.TrueFirst(x == oldest, y == oldest), bySize(x, y)) }
}

// isOnlyQueue reports whether no other queue has a request in line.
func (q *pendingQueue) isOnlyQueue(l *line) bool {
	return len(q.lines) == 1 || len(q.lines) == 2 && q.lines[nil] != nil && l.leaf != nil
}
