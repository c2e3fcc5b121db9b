package engine

import (
	"time"

	"github.com/berth/berth/internal/resources"
)

const (
	// A search for victims that finds none is repeated less and less often.
	firstSearchGap, longestSearchGap = 2 * time.Second, 30 * time.Second
)

// preemption is a claim's state in evicting others.
type preemption struct {
	// evictingUntil is set while the room that victims free is kept for it,
	// and awaited is the quota that it will then take.
	evictingUntil time.Time
	awaited       resources.Vector
	// promisedUntil is set when kube-scheduler evicts for it.
	promisedUntil time.Time

	// hasEvicted is set until the round that follows. If that fails, room was
	// not what the claim lacked, and it evicts nobody for a while.
	hasEvicted bool
	evictAfter time.Time

	nextSearch time.Time
	searchGap  time.Duration
	searched   grounds
}

// grounds are why a claim may evict, and the state of the cluster then.
type grounds struct {
	outranks, reclaims bool
	epoch              uint64
}

func (c *claim) isEvicting() bool { return !c.evictingUntil.IsZero() }

func (p *pass) tryEvicting(c *claim) {
	if c.isEvicting() || !c.mayEvict() || !p.tree.PreemptionEnabled() || p.awaitsVictims(c) {
		return
	}
	if p.passBy(c.evictAfter); !p.reached(c.evictAfter) {
		return
	}
	now := p.groundsOf(c)
	if !now.outranks && !now.reclaims || now == c.searched {
		return
	}
	// A search would count holds that are already promised to another.
	mustWait := len(p.holdsInDoubt) > 0 || p.searches >= searchesPerPass
	if mustWait || !p.reached(c.nextSearch) && now.reclaims == c.searched.reclaims {
		p.passBy(later(c.nextSearch, p.now.Add(firstSearchGap/10)))
		return
	}
	p.searches++
	c.searchGap = min(max(firstSearchGap, 2*c.searchGap), longestSearchGap)
	c.searched, c.nextSearch = now, p.now.Add(c.searchGap)
	if found, victims, ok := p.findVictims(c, now); ok {
		p.evictFor(c, found, victims)
	}
}

// mayEvict is false for a started gang unless a pod is waiting for the room.
func (c *claim) mayEvict() bool {
	if !c.isWorthWaitingFor() || c.neverPreempts || c.app.unqueued {
		return false
	}
	for _, ph := range c.placeholders {
		if !ph.isHeld() && (ph.member != nil || !c.hasStarted()) {
			return true
		}
	}
	return false
}

func (e *Engine) groundsOf(c *claim) grounds {
	waited := func(delay time.Duration) bool {
		e.passBy(c.since.Add(delay))
		return e.reached(c.since.Add(delay))
	}
	leaf := c.app.queue()
	return grounds{
		// Priority never makes up for a lack of quota. And only kube-scheduler
		// knows on which nodes evicting would help a solo pod that has volumes.
		outranks: c.class.shortage == nil && (c.isGang() || !c.solo.hasClaims) && e.runsBelow(c.priority) && waited(stakeAfter),
		reclaims: leaf.WithinGuarantee(c.demand()) && waited(leaf.PreemptionDelay()),
		epoch:    e.usageEpoch + e.nodeEpoch + e.roomEpoch + c.version + 1,
	}
}

func (e *Engine) runsBelow(priority int32) bool {
	for other := range e.running {
		if other < priority {
			return true
		}
	}
	return false
}

// findVictims returns the least harmful way to fit the whole claim, in the
// narrowest tier of domains that has one.
func (e *Engine) findVictims(c *claim, why grounds) (best layout, victims []*victim, ok bool) {
	t := e.openTrial(c)
	defer t.close()
	t.outranks, t.reclaims = why.outranks, why.reclaims && c.app.queue().WithinGuarantee(t.demand)
	if !t.outranks && !t.reclaims {
		return best, nil, false
	}
	if t.reclaims {
		t.crowded = c.app.queue().OverGuarantee(t.demand)
	}
	batches := e.largestFirst(batchesOf(c))
	for _, tier := range e.domainsOf(c) {
		for _, d := range tier {
			if found, chosen, fits := t.attempt(batches, d); fits && (!ok || harmOf(chosen).Compare(harmOf(victims)) < 0) {
				best, victims, ok = found, chosen, true
			}
		}
		if ok {
			break
		}
	}
	// With no victims, priority has nothing to add to a reservation.
	return best, victims, ok && (len(victims) > 0 || t.reclaims)
}

func (e *Engine) evictFor(c *claim, found layout, victims []*victim) {
	for _, v := range victims {
		e.evict(v, c)
	}
	e.setReservation(c, found)
	until := e.now
	for _, p := range e.leaving {
		if _, planned := found.Taken[p.node]; planned || p.eviction != nil && p.eviction.by == c {
			until = later(until, p.goneBy)
		}
	}
	c.hasEvicted = true
	c.evictingUntil, c.awaited, c.searchGap = until.Add(stuckAfter), c.demand(), 0
	c.first, c.growing, c.latestStart, c.shortIn = false, false, time.Time{}, e.tree.Root()
	e.usageEpoch++
	e.touch(c)
}

func (e *Engine) stopEvicting(c *claim) {
	e.dropStake(c)
	c.searched = grounds{}
	e.passWanted = true
}
