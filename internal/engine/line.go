package engine

import (
	"slices"
	"time"

	"github.com/berth/berth/queues"
)

// line holds the claims that wait for room or quota. Each leaf queue has a
// lane of classes, and each class has claims that would all get the same
// answer, so a pass costs the same for ten waiting pods as for ten thousand.
type line struct {
	lanes   []*lane
	byLeaf  map[*queues.Queue]*lane
	classes map[classKey]*class
}

type lane struct {
	leaf    *queues.Queue // nil for the claims that go ahead of all queues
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
	app *app
	// claim is set if it is like no other, and then version follows its changes.
	claim   *claim
	version uint64
	worthy  bool
	// These decide on which grounds a claim may evict.
	neverPreempts, hasClaims bool
}

type class struct {
	key    classKey
	lane   *lane
	claims byAge[*claim]
	verdict
}

// verdict is what the passes have learned about a class.
type verdict struct {
	// blockedAt is the last pass in which it could not be admitted.
	blockedAt uint64
	// shortage is nil if it had quota then.
	shortage *queues.Shortage
	// missing is how many more pods must fit before planning can succeed.
	missing int
	// fitsCluster holds for as long as nodeEpoch is fitsAt-1.
	fitsCluster bool
	fitsAt      uint64
}

func newLine() line {
	return line{byLeaf: map[*queues.Queue]*lane{}, classes: map[classKey]*class{}}
}

func (c *claim) classKey() classKey {
	a := c.app
	key := classKey{leaf: a.queue(), priority: c.priority, runtime: c.runtime, user: a.user}
	key.neverPreempts, key.hasClaims = c.neverPreempts, !c.isGang() && c.solo.hasClaims
	if c.isAhead() {
		key.leaf = nil
	}
	switch {
	case c.isGang() || c.isEvicting() || !c.promisedUntil.IsZero():
		key.claim, key.version, key.worthy = c, c.version, c.isWorthWaitingFor()
	case key.leaf == nil || key.leaf.SortsFairly() || a.gang != nil || c.hasTopology() || c.solo.ownerPod() != "":
		key.shape, key.app = c.solo.shape.Key(), a
	default:
		key.shape = c.solo.shape.Key()
	}
	return key
}

func (e *Engine) enqueue(c *claim) {
	key := c.classKey()
	if c.class != nil && c.class.key == key {
		return
	}
	e.dequeue(c)
	c.class, c.joinedAt, c.seenNodes = e.line.classFor(key), e.passes, 0
	c.class.claims.add(c)
	e.passWanted = e.passWanted || c.class.claims[0] == c || c.solo.gated || c.class.isCapped()
}

func (e *Engine) dequeue(c *claim) {
	class := c.class
	if class == nil {
		return
	}
	if class.claims[0] == c || c.triedAt == e.passes {
		class.missing, e.passWanted = 0, true
	}
	class.claims.remove(c)
	c.class = nil
	if len(class.claims) == 0 {
		e.line.drop(class)
	}
}

// isCapped reports whether the class waits on a count of applications, which
// does not hold back the pods of one that already runs.
func (c *class) isCapped() bool { return c.shortage != nil && c.shortage.Resource == "" }

func (l *line) classFor(key classKey) *class {
	if class := l.classes[key]; class != nil {
		return class
	}
	if l.byLeaf[key.leaf] == nil {
		l.byLeaf[key.leaf] = &lane{leaf: key.leaf}
		l.lanes = append(l.lanes, l.byLeaf[key.leaf])
	}
	class := &class{key: key, lane: l.byLeaf[key.leaf]}
	class.lane.classes = append(class.lane.classes, class)
	l.classes[key] = class
	return class
}

func (l *line) drop(class *class) {
	delete(l.classes, class.key)
	lane := class.lane
	if lane.classes = without(lane.classes, class); len(lane.classes) == 0 {
		delete(l.byLeaf, lane.leaf)
		l.lanes = without(l.lanes, lane)
	}
}

func (l *line) claims() []*claim {
	var claims []*claim
	for _, lane := range l.lanes {
		claims = append(claims, lane.claims()...)
	}
	return claims
}

// claims lists each class youngest first, the cheap order to remove them in.
func (l *lane) claims() []*claim {
	var claims []*claim
	for _, class := range l.classes {
		claims = append(claims, class.claims...)
	}
	slices.Reverse(claims)
	return claims
}
