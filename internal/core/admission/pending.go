package admission

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// pendingQueue holds the requests that wait for room or quota. Each leaf queue
// has a line of equivalence classes, and a class has requests that would all get
// the same answer. So ten thousand waiting pods of one Job cost what one does.
type pendingQueue struct {
	clock   *clock.Clock
	lines   map[*queues.Queue]*line
	classes map[classKey]*class
	created uint64

	sleepers sleepers
	// awaited are the resources of which any class has lacked quota.
	awaited map[resources.Name]bool
	// awake are the classes for the next pass. keepers take part in every pass,
	// as they keep something from those behind them.
	awake, keepers []*class
	keeperLeft     bool
	// soon are the events that have yet to wake their sleepers, and soonAll is set if all will be woken.
	soon    map[event]bool
	soonAll bool
	pacer   clock.Pacer
	// reworded are the classes whose pods may have to be told a new reason.
	reworded []*class
}

type line struct {
	leaf    *queues.Queue // nil for the requests that go ahead of all queues
	classes map[*class]struct{}
	// byAge has all its requests, if it sorts by size.
	byAge model.ByAge[*waiter]
	// overQuota counts the classes that wait for quota which may yet free.
	overQuota int
	// overModel is the same for each model's quota, which overQuota leaves out.
	overModel map[string]int
}

type classKey struct {
	leaf     *queues.Queue
	priority int32
	runtime  time.Duration
	endsAt   int64
	shape    string
	user     string
	// app is set if the application's own state matters.
	app   *workload.App
	group *workload.Group
	slice gang.Slice
	// request is set if it is like no other, and then version follows its changes.
	request *workload.Request
	version uint64
	ready   bool
	// hasTaker decides whether it may evict at all, and changes when a replacement comes.
	hasTaker bool
	// These decide on which grounds a request may evict.
	neverPreempts, hasClaims bool
	// These decide from whom it may borrow.
	mayBorrow bool
	lender    *workload.Request
}

// answer is a yes or a no that may not have been worked out.
type answer uint8

const (
	unknown answer = iota
	yes
	no
)

type class struct {
	key     classKey
	serial  uint64
	pending *pendingQueue
	line    *line
	waiters model.ByAge[*waiter]

	refusal Refusal
	// lastTried is the request that was refused for all, in the pass refusedAt.
	lastTried *waiter
	refusedAt uint64
	keeps     keeps
	// inPass is the last pass that it took part in.
	inPass uint64
	// shown is the quota of its requests that autoscalers are shown.
	shown       resources.Vector
	fitsCluster answer
	// under is the key of the choice of models to which that applies, and fitsUnder has the others.
	under     string
	fitsUnder map[string]answer
	// packingFailed is set if there was room for enough pods, and yet no plan.
	packingFailed bool

	alarm           clock.Alarm
	awake, reworded bool
}

// keeps is what a class keeps from the rest of the line.
type keeps struct {
	role role
	// nodes are reserved for it, quota is set aside, and place means that it is the first gang of its queue.
	nodes, quota, place bool
	// loans leave others more of its reserved nodes.
	loans bool
	// models are those on which it keeps them, and plain is set if its quota is not theirs alone.
	models string
	plain  bool
}

func newPendingQueue(clock *clock.Clock) *pendingQueue {
	return &pendingQueue{
		clock: clock, lines: map[*queues.Queue]*line{}, classes: map[classKey]*class{},
		sleepers: sleepers{}, awaited: map[resources.Name]bool{}, soon: map[event]bool{},
	}
}

func (a *Admitter) classKeyOf(r *workload.Request) classKey {
	key := classKey{leaf: r.App.Queue(), priority: r.Priority, runtime: r.Runtime, endsAt: r.EndsAt.Unix(), user: r.App.User}
	key.neverPreempts, key.hasClaims = r.NeverPreempts, !r.IsGang() && r.Single.HasUnplannedClaims()
	key.mayBorrow, key.lender = a.mayBorrow(r), r.App.Lender()
	if r.IsAhead() {
		key.leaf = nil
	}
	if r.IsGang() || r.IsEvicting() || r.IsPromised() {
		key.request, key.version, key.ready = r, r.Version, r.Readiness == workload.Ready
		key.hasTaker = hasTaker(r)
		return key
	}
	key.shape = r.Single.Shape.Key()
	sortedByApp := key.leaf == nil || key.leaf.SortsFairly()
	key.slice = r.Single.Slice()
	dependsOnPeers := r.App.Gang != nil || key.slice != gang.Slice{} || r.Topology().IsSet() || r.HasOwnerPod()
	if sortedByApp || dependsOnPeers {
		key.app = r.App
	}
	if a.Ledger.Models() != nil {
		key.group = r.Single.Group // which may be tied to a model
	}
	return key
}

func (w *waiter) enqueue() {
	a, key := w.admitter, w.admitter.classKeyOf(w.Request)
	if w.class != nil && w.class.key == key {
		return
	}
	w.dequeue()
	class := a.pending.classFor(key)
	if class.waiters.Add(w); class.line.sortsBySize() {
		class.line.byAge.Add(w)
	}
	w.class, w.InLine, w.joinedAt, w.look = class, true, a.passes, lookEverywhere
	if class.head() == w || w.Single.Gated || class.waitsOnApplicationCount() {
		class.wake()
	} else if !class.awake {
		w.joinedAt = 0 // the refusal that stands is its own too
	}
}

func (w *waiter) dequeue() {
	class := w.class
	if class == nil {
		return
	}
	spoke := class.head() == w || class.lastTried == w
	class.waiters.Remove(w)
	class.line.byAge.Remove(w)
	w.class, w.InLine = nil, false
	if len(class.waiters) == 0 {
		if ceiling := w.App.Account.Ceiling(); ceiling != nil && !class.shown.IsZero() {
			class.pending.wakeSoonOn(event{kind: quotaChanged, queue: ceiling}) // others may be shown in its place
		}
		w.admitter.shown.remove(class, w)
		class.drop()
	} else if spoke {
		// Its next request is younger, so an older one that sleeps may have the right to what it kept.
		class.pending.keeperLeft = class.pending.keeperLeft || class.keeps != keeps{}
		class.packingFailed = false
		class.wake()
	}
}

func (c *class) head() *waiter { return c.waiters[0] }

// waitsOnApplicationCount is true of a limit that does not hold back the pods
// of an application that already runs.
func (c *class) waitsOnApplicationCount() bool {
	return c.refusal.Shortage != nil && c.refusal.Shortage.Resource == ""
}

func (q *pendingQueue) classFor(key classKey) *class {
	if q.classes[key] == nil {
		if q.lines[key.leaf] == nil {
			q.lines[key.leaf] = &line{leaf: key.leaf, classes: map[*class]struct{}{}, overModel: map[string]int{}}
		}
		q.created++
		c := &class{key: key, serial: q.created, pending: q, line: q.lines[key.leaf]}
		q.classes[key], c.line.classes[c] = c, struct{}{}
	}
	return q.classes[key]
}

func (c *class) drop() {
	q := c.pending
	c.refuse(Refusal{})
	q.keeperLeft = q.keeperLeft || c.keeps != keeps{}
	delete(q.classes, c.key)
	if delete(c.line.classes, c); len(c.line.classes) == 0 {
		delete(q.lines, c.line.leaf)
	}
}

// refuse has the class sleep on a new answer.
func (c *class) refuse(next Refusal) {
	q, last := c.pending, c.refusal
	if !slices.Equal(last.hints, next.hints) {
		q.sleepers.remove(c, last.hints)
		q.sleepers.add(c, next.hints)
		for _, h := range next.hints {
			if h.kind == quotaFreed {
				q.awaited[h.resource] = true
			}
		}
	}
	c.line.countShortages(last, -1)
	c.line.countShortages(next, 1)
	if c.refusal = next; !c.reworded && len(c.waiters) > 0 && !last.readsAs(next) {
		c.reworded, q.reworded = true, append(q.reworded, c)
	}
}

// wake puts the class in the next pass.
func (c *class) wake() {
	if !c.awake && len(c.waiters) > 0 {
		c.awake, c.pending.awake = true, append(c.pending.awake, c)
	}
}

// wakeBy is for a refusal that time alone will change. It ignores a time that has come.
func (c *class) wakeBy(at time.Time) { c.pending.clock.NoLaterThan(at, &c.alarm, c.wake) }

// wakeSoonOn and wakeAllSoon are for events that touch many classes and seldom
// let one start, so a long line hears of them in batches.
func (q *pendingQueue) wakeSoonOn(e event) {
	q.soon[e] = true
	q.clock.Pace(&q.pacer, len(q.classes), q.wakeBatch)
}

func (q *pendingQueue) wakeAllSoon() {
	q.soonAll = true
	q.clock.Pace(&q.pacer, len(q.classes), q.wakeBatch)
}

func (q *pendingQueue) wakeBatch() {
	for e := range q.soon {
		q.sleepers.wake(e, 0)
	}
	if q.soonAll {
		for _, c := range q.classes {
			c.wake()
		}
	}
	clear(q.soon)
	q.soonAll = false
}

// takeAwake returns the classes for a pass, in the order in which they were made.
func (q *pendingQueue) takeAwake() []*class {
	for _, c := range q.keepers {
		c.wake()
	}
	classes := slices.DeleteFunc(q.awake, func(c *class) bool { return len(c.waiters) == 0 })
	q.awake, q.keepers = nil, nil
	slices.SortFunc(classes, bySerial)
	return slices.Compact(classes) // one may have joined a pass after it was woken for the next
}

func bySerial(a, b *class) int { return cmp.Compare(a.serial, b.serial) }
