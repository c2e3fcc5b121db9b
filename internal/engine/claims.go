package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// claim is what takes a turn: a gang's placeholders, or the one placeholder of
// a solo pod, which is any pod that is not part of a gang's minimum.
type claim struct {
	app  *app
	solo *pod
	age
	// since is when it began to wait.
	since        time.Time
	placeholders []*placeholder
	// version counts the changes in what it wants.
	version uint64

	// What its members say about it.
	priority      int32
	runtime       time.Duration // 0 unless every member has a deadline
	neverPreempts bool
	stuck         bool
	incomplete    bool // members whose shape is a guess are still to come

	class    *class // nil unless it is in line
	joinedAt uint64 // the last pass before it joined
	// whole keeps a started gang from taking room piece by piece.
	whole bool
	// shownSince is set while autoscalers should see what it lacks.
	shownSince time.Time

	round
	backOff
	stake
	standInsAfter time.Time

	due           time.Time
	stale, closed bool
}

func (c *claim) isGang() bool     { return c.solo == nil }
func (c *claim) hasStarted() bool { return c.isGang() && c.app.gang.started }

// isTentative reports whether the claim has something that it could still be
// made to give back whole.
func (c *claim) isTentative() bool {
	return !c.hasStarted() && len(c.placeholders) > 0 && !c.placeholders[0].charge.IsZero() && !c.placeholders[0].isBinding()
}

// isAhead reports whether the claim goes before all queues: it is in none, or
// it was promised room.
func (c *claim) isAhead() bool {
	return c.app.unqueued || c.hasStarted() || c.isEvicting() || !c.promisedUntil.IsZero()
}

// dependsOn reports whether a running pod will stay until the claim has started.
func (c *claim) dependsOn(p *pod) bool {
	return p.app == c.app && !p.isLeaving() && (c.isGang() || c.solo.ownerPod() == p.UID)
}

func (c *claim) policy() gang.Policy {
	if c.isGang() {
		return c.app.gang.policy
	}
	return c.solo.membership.Policy
}

func (c *claim) timeout() time.Duration { return cmp.Or(c.policy().Timeout, gang.DefaultTimeout) }

// demand returns the quota that admitting the claim would add.
func (c *claim) demand() resources.Vector {
	var sum resources.Vector
	for _, ph := range c.placeholders {
		if !ph.isHeld() {
			sum = sum.Add(ph.shape.Request.Beyond(ph.charge))
		}
	}
	switch g := c.app.gang; {
	case g == nil:
		return sum
	case g.padded || !c.isGang():
		return sum.Beyond(g.padding)
	case !g.started:
		return sum.Max(g.declaration.Quota.Beyond(c.app.account.Used()))
	}
	return sum
}

// isWithinQuota reports whether what the claim is charged would be admitted again now.
func (c *claim) isWithinQuota() bool {
	if g := c.app.gang; !c.isGang() && g != nil && g.padded {
		return true // it draws on quota that its gang already has
	}
	var charged resources.Vector
	for _, ph := range c.placeholders {
		charged = charged.Add(ph.charge)
	}
	c.app.account.Refund(charged)
	defer c.app.account.Charge(charged)
	return c.app.account.Check(charged, nil) == nil
}

// outranks reports whether c may use room that is reserved for other. No two
// claims outrank each other, or they would take a node back and forth.
func (c *claim) outranks(other *claim) bool {
	switch {
	case c.isAhead() != other.isAhead():
		return c.isAhead()
	case other.isEvicting():
		return false
	case c.app.unqueued || other.app.unqueued:
		return c.priority > other.priority
	}
	leaf := c.app.queue()
	order := queues.ComparePriority(leaf, c.priority, other.app.queue(), other.priority)
	if order == 0 && !other.isAhead() && leaf == other.app.queue() && !leaf.SortsFairly() {
		return c.age < other.age
	}
	return order > 0
}

// openSolo lets a pod take its turn alone. It stays out of line until it has
// been turned away, so a pod that fits costs the line nothing.
func (e *Engine) openSolo(p *pod) {
	if _, fault := e.declarationOf(p.Pod); p.placeholder != nil || fault != "" && !p.app.foreign {
		return
	}
	c := &claim{app: p.app, solo: p, age: p.age, since: e.waitingSince(p.Pod)}
	c.heard = p.asked
	if e.recovering && p.nominated != "" && p.nominated != p.steeredTo {
		c.promisedUntil = e.now.Add(promiseSpan)
	}
	if p.ownerPod() != "" {
		// Its owner cannot finish without it, so it must not wait behind
		// younger work that waits for the owner's room.
		c.age = p.app.age
	}
	ph := c.open(nil, p.shape)
	ph.member, p.placeholder = p, ph
	e.touch(c)
}

func (e *Engine) waitingSince(record *Pod) time.Time {
	if e.recovering {
		return earlier(record.created, e.now)
	}
	return e.now
}

// unpair takes a waiting pod off its placeholder, which a gang keeps.
func (e *Engine) unpair(p *pod) {
	ph := p.placeholder
	if ph == nil {
		return
	}
	if c := ph.claim; !c.isGang() {
		e.closeClaim(c)
		return
	}
	ph.member, p.placeholder = nil, nil
	if ph.isHeld() {
		ph.node.Touch() // it was exempt from inspection while binding
	}
	e.memberLeft(ph)
}

func (e *Engine) closeClaim(c *claim) {
	for len(c.placeholders) > 0 {
		e.end(c.placeholders[len(c.placeholders)-1], gang.Released)
	}
	e.dequeue(c)
	e.dropStake(c)
	e.resting.remove(c)
	c.closed = true
}

// reviewClaim does whatever a claim's state now calls for.
func (e *Engine) reviewClaim(c *claim) {
	if c.closed {
		return
	}
	e.fitToMembers(c)
	c.readMembers()
	e.watchRound(c)
	e.releaseBarrier(c)
	e.watchStake(c)
	e.takePlaceInLine(c)
	e.tendStandIns(c)
	e.nudgeMembers(c)
}

func (c *claim) readMembers() {
	c.incomplete, c.stuck, c.runtime = false, false, 0
	first, bounded := true, true
	for _, ph := range c.placeholders {
		p := ph.member
		if p == nil {
			c.incomplete = c.incomplete || ph.isGuess() && !c.hasStarted()
			bounded = false
			continue
		}
		if first {
			c.priority, c.neverPreempts, first = p.priority, false, false
		}
		c.priority, c.neverPreempts = min(c.priority, p.priority), c.neverPreempts || p.neverPreempts
		c.stuck = c.stuck || p.isStuck()
		c.runtime, bounded = max(c.runtime, p.runtime), bounded && p.runtime > 0
	}
	if !bounded {
		c.runtime = 0
	}
}

// isWorthWaitingFor reports whether room kept or freed for the claim would be used.
func (c *claim) isWorthWaitingFor() bool { return !c.incomplete && !c.stuck }

func (e *Engine) takePlaceInLine(c *claim) {
	if !c.isWorthWaitingFor() && !c.growing {
		e.dropStake(c)
	}
	if !e.wantsTurn(c) {
		e.dequeue(c)
		e.dropStake(c)
		c.shownSince = time.Time{}
		return
	}
	e.enqueue(c)
}

func (e *Engine) wantsTurn(c *claim) bool {
	if e.isResting(c) || !slices.ContainsFunc(c.placeholders, func(ph *placeholder) bool { return !ph.isHeld() }) {
		return false
	}
	if p := c.solo; p != nil {
		return !c.isTentative() && !c.stuck && (p.unschedulable || p.refused || p.gated)
	}
	return !c.app.gang.evicted && (!c.incomplete || e.isGuessing(c))
}
