package admission

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/queues"
)

// pendingQueue holds the requests that wait for room or quota. Each leaf queue
// has a line of equivalence classes, and a class has requests that would all get
// the same answer. So ten thousand waiting pods of one Job cost what one does.
type pendingQueue struct {
	lines   []*line
	byLeaf  map[*queues.Queue]*line
	classes map[classKey]*class
}

type line struct {
	leaf    *queues.Queue // nil for the requests that go ahead of all queues
	classes []*class
	// full is set if the last pass left something waiting for quota.
	full bool
}

type classKey struct {
	leaf     *queues.Queue
	priority int32
	runtime  time.Duration
	shape    string
	user     string
	// app is set if the application's own state matters.
	app *workload.App
	// request is set if it is like no other, and then version follows its changes.
	request *workload.Request
	version uint64
	ready   bool
	// These decide on which grounds a request may evict.
	neverPreempts, hasClaims bool
}

type class struct {
	key     classKey
	line    *line
	waiters model.ByAge[*waiter]

	// refusedAt is the last pass in which it could not be admitted.
	refusedAt uint64
	// shortage is nil if it had quota then.
	shortage *queues.Shortage
	// missing is how many more pods must fit before planning can succeed.
	missing int
	// fitsCluster holds for as long as the ledger's NodeEpoch is fitsAt-1.
	fitsCluster bool
	fitsAt      uint64
}

func newPendingQueue() pendingQueue {
	return pendingQueue{byLeaf: map[*queues.Queue]*line{}, classes: map[classKey]*class{}}
}

func classKeyOf(r *workload.Request) classKey {
	key := classKey{leaf: r.App.Queue(), priority: r.Priority, runtime: r.Runtime, user: r.App.User}
	key.neverPreempts, key.hasClaims = r.NeverPreempts, !r.IsGang() && r.Single.HasClaims
	if r.IsAhead() {
		key.leaf = nil
	}
	if r.IsGang() || r.IsEvicting() || r.IsPromised() {
		key.request, key.version, key.ready = r, r.Version, r.Readiness == workload.Ready
		return key
	}
	key.shape = r.Single.Shape.Key()
	sortedByApp := key.leaf == nil || key.leaf.SortsFairly()
	dependsOnPeers := r.App.Gang != nil || r.Topology().IsSet() || r.HasOwnerPod()
	if sortedByApp || dependsOnPeers {
		key.app = r.App
	}
	return key
}

func (w *waiter) enqueue() {
	a, key := w.admitter, classKeyOf(w.Request)
	if w.class != nil && w.class.key == key {
		return
	}
	w.dequeue()
	w.class, w.InLine, w.joinedAt, w.seenNodes = a.pending.classFor(key), true, a.passes, 0
	w.class.waiters.Add(w)
	if w.class.head() == w || w.Single.Gated || w.class.waitsOnApplicationCount() {
		a.passWanted = true
	}
}

func (w *waiter) dequeue() {
	a, class := w.admitter, w.class
	if class == nil {
		return
	}
	if class.head() == w || w.triedAt == a.passes {
		class.missing, a.passWanted = 0, true
	}
	class.waiters.Remove(w)
	w.class, w.InLine = nil, false
	if len(class.waiters) == 0 {
		a.pending.drop(class)
	}
}

func (c *class) head() *waiter { return c.waiters[0] }

// waitsOnApplicationCount is true of a limit that does not hold back the pods
// of an application that already runs.
func (c *class) waitsOnApplicationCount() bool { return c.shortage != nil && c.shortage.Resource == "" }

func (q *pendingQueue) classFor(key classKey) *class {
	if class := q.classes[key]; class != nil {
		return class
	}
	if q.byLeaf[key.leaf] == nil {
		q.byLeaf[key.leaf] = &line{leaf: key.leaf}
		q.lines = append(q.lines, q.byLeaf[key.leaf])
	}
	class := &class{key: key, line: q.byLeaf[key.leaf]}
	class.line.classes = append(class.line.classes, class)
	q.classes[key] = class
	return class
}

func (q *pendingQueue) drop(class *class) {
	delete(q.classes, class.key)
	line := class.line
	if line.classes = model.Without(line.classes, class); len(line.classes) == 0 {
		delete(q.byLeaf, line.leaf)
		q.lines = model.Without(q.lines, line)
	}
}

func (q *pendingQueue) waiters() []*waiter {
	var waiters []*waiter
	for _, line := range q.lines {
		for _, class := range slices.Backward(line.classes) {
			for _, w := range slices.Backward(class.waiters) {
				waiters = append(waiters, w)
			}
		}
	}
	return waiters
}

// orderIn compares two requests of one line.
func (a *Admitter) orderIn(leaf *queues.Queue) func(x, y *waiter) int {
	byPriority, fairly := leaf == nil || leaf.SortsByPriority(), leaf != nil && leaf.SortsFairly()
	usage := func(w *waiter) float64 { return w.App.Account.Used().ShareOf(a.Ledger.Allocatable()) }
	return func(x, y *waiter) int {
		switch {
		case byPriority && x.Priority != y.Priority:
			return cmp.Compare(y.Priority, x.Priority)
		case leaf == nil && x.HasStarted() != y.HasStarted():
			return model.TrueFirst(x.HasStarted(), y.HasStarted())
		case fairly:
			return cmp.Or(cmp.Compare(usage(x), usage(y)), cmp.Compare(x.Age, y.Age))
		}
		return cmp.Compare(x.Age, y.Age)
	}
}
