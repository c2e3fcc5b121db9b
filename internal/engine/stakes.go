package engine

import (
	"cmp"
	"time"

	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

const (
	// stakeAfter is how long a claim waits before it keeps anything from others.
	stakeAfter = 2 * time.Second
	// A stake that has lapsed pauses for this part of the timeout, and for
	// shortestPause at least.
	pauseDivisor, shortestPause = 15, 5 * time.Second
	// longestPatience is how often the wait may double.
	longestPatience = 8
)

// stake is what a claim in line keeps from those behind it, so that smaller,
// younger work cannot starve it: reserved nodes, and quota set aside. Unless its
// nodes are draining, it lapses at the timeout, in case what it waits for never ends.
type stake struct {
	reservation
	preemption
	// shortIn is the highest queue in which quota is set aside.
	shortIn *queues.Queue
	// shortOf are the limits under which it is.
	shortOf []queues.Limit
	// triedAt is the last pass that looked at the claim.
	triedAt uint64

	lapsesAt, pausedUntil time.Time
	lapses                int
	// lacked is what its reservation lacked when its patience began.
	lacked float64
}

// patience doubles with each lapse, so that it outlasts any job that ends.
func (c *claim) patience() time.Duration {
	return min(c.timeout(), 365*24*time.Hour) << min(c.lapses, longestPatience)
}

func (e *Engine) mayStake(c *claim) bool {
	from := c.pausedUntil
	if !c.isAhead() {
		from = later(from, c.since.Add(stakeAfter))
	}
	e.passBy(from)
	return c.isWorthWaitingFor() && e.reached(from)
}

func (e *Engine) noteStake(c *claim) {
	if c.lapsesAt.IsZero() {
		c.lapsesAt, c.lacked = e.now.Add(c.patience()), e.undrained(c)
		e.reviewBy(c, c.lapsesAt)
	}
}

// extendStake reports whether a stake that is due to lapse goes on instead.
// Giving up half-drained nodes would waste all the time they have stood idle.
func (e *Engine) extendStake(c *claim) bool {
	if !e.isDraining(c) {
		return false
	}
	c.lapses++
	c.lapsesAt = time.Time{}
	e.noteStake(c)
	return true
}

// setQuotaAside goes on once the claim has its quota and waits for room, or it
// would lose each in turn while it waited for the other.
func (e *Engine) setQuotaAside(c *claim) {
	for _, limit := range c.shortOf {
		e.noteStake(c)
		e.asideInLimits.Keep(limit, c.app.account, c.demand())
	}
	if c.shortIn == nil {
		return
	}
	e.noteStake(c)
	if e.aside == nil {
		e.aside = map[*queues.Queue]resources.Vector{}
	}
	demand := c.demand()
	for q := c.app.queue(); q != nil && c.shortIn.Contains(q); q = q.Parent() {
		if _, taken := e.aside[q]; !taken {
			e.aside[q] = demand
		}
	}
}

// shortageOf counts what is set aside as taken. None is kept
// from the pod of an owner that runs by itself: it may be the owner's quota that
// is awaited, and the owner cannot end until its pods have run.
func (e *Engine) shortageOf(c *claim) *queues.Shortage {
	account, demand := c.app.account, c.demand()
	if !c.isGang() && c.solo.ownerPod() != "" && c.app.bound == 1 {
		return account.Check(demand, nil)
	}
	return cmp.Or(account.Check(demand, e.aside), e.asideInLimits.Check(account, demand))
}

func (e *Engine) watchStake(c *claim) {
	if e.overdue(c.lapsesAt) && !e.extendStake(c) {
		e.lapse(c)
	}
	if e.overdue(c.evictingUntil) {
		e.stopEvicting(c)
	}
	if e.overdue(c.promisedUntil) && e.awaitsVictims(c) {
		c.promisedUntil = e.now.Add(promiseSpan)
	}
	if e.overdue(c.promisedUntil) {
		c.promisedUntil = time.Time{}
		e.offerNominatedNode(c.solo)
		c.offerReservedRoom()
	}
	e.reviewBy(c, earlier(c.lapsesAt, earlier(c.evictingUntil, c.promisedUntil)))
}

func (e *Engine) lapse(c *claim) {
	e.dropStake(c)
	c.lapses++
	c.pausedUntil = e.now.Add(max(shortestPause, c.timeout()/pauseDivisor))
	e.passWanted = true
}

func (e *Engine) dropStake(c *claim) {
	e.unreserve(c)
	if c.isEvicting() {
		e.touch(c) // it is ahead no longer
	}
	c.shortIn, c.shortOf, c.lapsesAt, c.evictingUntil = nil, nil, time.Time{}, time.Time{}
}
