package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/resources"
)

const (
	// lookGap spaces a claim's searches for better nodes to reserve.
	lookGap = 2 * time.Second
	// Those who are not first in line share one node in othersShare.
	othersShare = 10
	// searchesPerPass bounds the searches made for them.
	searchesPerPass = 8
	// joinSkew allows for nodes and pods reaching Berth on separate watches.
	joinSkew = 100 * time.Millisecond
)

// reservation is a claim's hold on nodes that are not free yet.
type reservation struct {
	reserved []*node
	// first means that it was first in line for these nodes, and growing that
	// it reserves only nodes that were added for it.
	first, growing bool
	// latestStart is known if deadlines bound the wait on every node.
	latestStart time.Time

	lookedAt            time.Time
	seenNodes, seenRoom uint64
}

// waitsForOwnerOf reports whether other has reserved the node of the pod that
// owns c's. That pod cannot end until c has run, so each would wait for the other.
func (e *Engine) waitsForOwnerOf(other, c *claim) bool {
	if c.isGang() || c.solo.ownerPod() == "" {
		return false
	}
	owner := e.pods[c.solo.ownerPod()]
	return owner != nil && owner.isBound() && owner.node.Reservation().Owner == other
}

func (p *pass) reserve(c *claim) {
	if !c.isEvicting() && p.awaitsVictims(c) {
		p.unreserve(c)
		return
	}
	if c.isEvicting() || !p.mayStake(c) {
		return
	}
	promoted := !c.first && !p.vacated && !p.isContended(c)
	first := c.first || promoted
	if !first && (p.othersAllowance(c) == 0 || p.searches >= searchesPerPass) {
		return
	}
	if !p.shouldLook(c, promoted && len(c.reserved) > 0) {
		return
	}
	p.searches++
	found := p.soonest(soonSite{engine: p.Engine, claim: c, first: first})
	if found.Missing == 0 && (first || len(found.Taken) <= p.othersAllowance(c)) {
		p.setReservation(c, found)
		c.first, c.growing = first, false
	}
}

// tradeUp lets a gang that is first in line swap its reserved nodes for better
// ones that have just gained room, before other queues fill them again.
func (p *pass) tradeUp() {
	for _, c := range slices.Clone(p.reservers) {
		if !c.first || !c.isGang() || c.class == nil || len(p.freed) == 0 {
			continue
		}
		elsewhere := func(n *node) bool { return !c.sharesDomain(n) }
		candidates := reservedFirst(c, slices.Values(slices.DeleteFunc(existing(p.freed), elsewhere)))
		if found := p.arrange(soonSite{engine: p.Engine, claim: c, first: true}, batchesOf(c), candidates, 0); found.Missing == 0 {
			p.setReservation(c, found)
		}
	}
}

// isDraining reports whether the reserved nodes lack less than when the claim's
// patience last began, or are sure to be free at a known time.
func (e *Engine) isDraining(c *claim) bool {
	return len(c.reserved) > 0 && !c.growing && (!e.reached(c.latestStart) || e.undrained(c) < c.lacked)
}

// undrained returns the share of the cluster that has yet to free for a reservation.
func (e *Engine) undrained(c *claim) float64 {
	var lack resources.Vector
	for _, n := range c.reserved {
		lack = lack.Add(n.Reservation().Amount.Beyond(n.Free()))
	}
	return lack.ShareOf(e.ledger.Allocatable())
}

// reserveAddedNodes lets a gang that is too large keep the nodes that an
// autoscaler adds for it one by one. It blocks nothing that was there before.
func (p *pass) reserveAddedNodes(c *claim) {
	if !c.growing {
		p.dropStake(c)
	}
	addedAfter := c.since.Add(joinSkew)
	if !c.isGang() || c.incomplete || !p.lastJoined.After(addedAfter) {
		return
	}
	if p.passBy(c.pausedUntil); p.reached(c.pausedUntil) && p.shouldLook(c, false) {
		p.setReservation(c, p.soonest(soonSite{engine: p.Engine, claim: c, addedAfter: addedAfter}))
		c.growing = len(c.reserved) > 0
	}
}

// shouldLook answers at once for a new node, which younger pods would take.
func (e *Engine) shouldLook(c *claim, urgent bool) bool {
	if !urgent && c.seenNodes == e.nodeEpoch+1 {
		next := c.lookedAt.Add(lookGap)
		if c.seenRoom == e.roomEpoch {
			return false
		}
		if !e.reached(next) && len(c.reserved) > 0 || c.lookedAt.Add(lookGap/10).After(e.now) {
			e.passBy(next)
			return false
		}
	}
	c.lookedAt, c.seenNodes, c.seenRoom = e.now, e.nodeEpoch+1, e.roomEpoch
	return true
}

// isContended reports whether another claim is first in line for nodes that c could use.
func (e *Engine) isContended(c *claim) bool {
	var batches []batch
	for _, other := range e.reservers {
		if !other.first || c.outranks(other) {
			continue
		}
		if batches == nil {
			batches = batchesOf(c)
		}
		for _, n := range other.reserved {
			if n.Object != nil && slices.ContainsFunc(batches, func(b batch) bool {
				return b.Shape.Request.FitsIn(n.Allocatable()) && b.Shape.Allows(n.Object)
			}) {
				return true
			}
		}
	}
	return false
}

func (e *Engine) othersAllowance(c *claim) int {
	allowance := e.ledger.Len() / othersShare
	for _, other := range e.reservers {
		if other != c && !other.first && !other.growing && !other.isEvicting() {
			allowance -= len(other.reserved)
		}
	}
	return max(0, allowance)
}

func (e *Engine) setReservation(c *claim, found layout) {
	for _, n := range c.reserved {
		if _, kept := found.Taken[n]; !kept {
			n.Reserve(reservedEntry{})
		}
	}
	c.reserved = slices.SortedFunc(maps.Keys(found.Taken), func(a, b *node) int { return cmp.Compare(a.Name, b.Name) })
	for _, n := range c.reserved {
		if owner := n.Reservation().Owner; owner != nil && owner != c {
			e.loseReservation(n)
		}
		n.Reserve(reservedEntry{Owner: c, Amount: found.Taken[n]})
	}
	if len(c.reserved) == 0 {
		e.unreserve(c)
		return
	}
	e.reservers.add(c)
	e.noteStake(c)
	if start := e.latestStartOf(found); !start.Equal(c.latestStart) {
		c.latestStart = start
		c.offerReservedRoom()
	}
}

// offerReservedRoom has the line look at the claim's nodes again, as the terms
// on which others may use them have changed.
func (c *claim) offerReservedRoom() {
	for _, n := range c.reserved {
		n.MarkFreed()
	}
}

func (e *Engine) unreserve(c *claim) {
	for _, n := range c.reserved {
		n.Reserve(reservedEntry{})
	}
	if len(c.reserved) > 0 {
		c.seenNodes = 0
	}
	c.reserved, c.first, c.growing, c.latestStart = nil, false, false, time.Time{}
	e.reservers.remove(c)
}

// loseReservation takes one node from its claim, which may reserve again.
func (e *Engine) loseReservation(n *node) {
	c := n.Reservation().Owner
	n.Reserve(reservedEntry{})
	c.reserved, c.seenNodes = without(c.reserved, n), 0
	if c.isEvicting() {
		e.stopEvicting(c)
	} else if len(c.reserved) == 0 {
		e.unreserve(c)
	}
}

// checkReservation cancels a reservation that is in a required-node pod's way,
// or whose node no longer suits it.
func (e *Engine) checkReservation(n *node) {
	r := n.Reservation()
	if r.Owner == nil {
		return
	}
	fields := []Field{{"application", r.Owner.app.String()}, {"node", n.Name}}
	suits := func(ph *placeholder) bool { return ph.shape.Allows(n.Object) }
	switch {
	case isRequired(n):
		i := slices.IndexFunc(n.Required.Entries(), func(entry usedEntry) bool { return !entry.Amount.IsZero() })
		e.log("reservation cancelled for a required-node pod", append(fields, Field{"pod", n.Required.Entries()[i].Owner.String()})...)
		e.keepLeftovers(n, r)
	case n.Object == nil || !r.Amount.FitsIn(n.Allocatable()) || !slices.ContainsFunc(r.Owner.placeholders, suits):
		e.log("reservation cancelled as its node no longer suits it", fields...)
	default:
		return
	}
	e.counters.ReservationsCancelled++
	e.loseReservation(n)
}

// keepLeftovers keeps what a required-node pod does not need from younger work
// for the moment that it takes to bind, after which the claim reserves again.
// Otherwise each DaemonSet rollout would undo all the draining.
func (e *Engine) keepLeftovers(n *node, r reservedEntry) {
	e.cancelled[n] = r
	e.after(stakeAfter, func() {
		delete(e.cancelled, n)
		n.MarkFreed()
	})
}
