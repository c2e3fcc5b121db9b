package engine

import (
	"cmp"
	"iter"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

const (
	// stuckAfter is how long past its grace period a pod is still expected to go.
	stuckAfter = 30 * time.Second
	// longestReprieve bounds the victims for which a plan is tried without each.
	longestReprieve = 64
)

// trial tries out evictions for one claim. It refunds the victims it takes in
// the real queue tree, so every quota rule applies as it stands; close undoes that.
type trial struct {
	*Engine
	claim  *claim
	demand resources.Vector
	// outranks and reclaims are the claim's grounds to evict.
	outranks, reclaims bool
	// frozen plans take no further victims.
	frozen bool
	// crowded is the nearest parent whose guarantee has no room for the demand.
	// Victims outside it need victims inside it first.
	crowded *queues.Shortage

	crews   crews
	holders map[*claim]*victim
	onNode  map[*node][]*victim
	chosen  []*victim
	spent   spending
}

// openTrial counts earlier preemptions as done, so that none is made twice.
func (e *Engine) openTrial(c *claim) *trial {
	t := &trial{Engine: e, claim: c, demand: c.demand(), crews: crews{}, holders: map[*claim]*victim{}, onNode: map[*node][]*victim{}, spent: spending{}}
	t.lookAhead((*queues.Account).Refund, (*queues.Account).Charge)
	for _, p := range e.leaving {
		if !p.isLeaving() {
			t.spent.add(e.spendingOn(p), 1)
		}
	}
	return t
}

func (t *trial) close() {
	t.reset()
	t.lookAhead((*queues.Account).Charge, (*queues.Account).Refund)
}

func (t *trial) lookAhead(leave, arrive func(*queues.Account, resources.Vector)) {
	for _, p := range t.leaving {
		if t.isGoing(p) && !p.charge.IsZero() {
			leave(p.app.account, p.charge)
		}
	}
	for _, c := range t.reservers {
		if c.isEvicting() {
			arrive(c.app.account, c.awaited)
		}
	}
}

func (e *Engine) isGoing(p *pod) bool { return p.isDoomed() && !e.reached(p.goneBy.Add(stuckAfter)) }

func (t *trial) reset() {
	for len(t.chosen) > 0 {
		t.set(t.chosen[len(t.chosen)-1], false)
	}
}

// set takes a victim or gives it back.
func (t *trial) set(v *victim, taken bool) {
	affected := []*victim{v}
	if v.whole {
		affected = append(affected, v.singles...)
	}
	t.apply(affected, -1)
	if v.taken = taken; taken {
		t.chosen = append(t.chosen, v)
	} else {
		t.chosen = without(t.chosen, v)
	}
	if !v.whole {
		if v.singles = without(v.singles, v); taken {
			v.singles = append(v.singles, v)
		}
	}
	t.apply(affected, 1)
}

func (t *trial) apply(victims []*victim, sign int) {
	for _, v := range victims {
		if !v.counts() {
			continue
		}
		if !v.isOutsider() {
			v.app.account.Refund(v.charge.Times(sign))
		}
		t.spent.add(v.spending, sign)
		if !v.whole && len(v.pods) > 0 {
			v.lose(v.pods[0], sign)
		}
	}
}

// victimsOn returns the victims that the claim has grounds against on a node.
func (t *trial) victimsOn(n *node) []*victim {
	victims, known := t.onNode[n]
	if known {
		return victims
	}
	add := func(v *victim) {
		if v != nil && t.hasGrounds(v.app, v.priority) && !slices.Contains(victims, v) {
			victims = append(victims, v)
		}
	}
	for _, entry := range n.Used.Entries() {
		p := entry.Owner
		if t.outranksOutsider(p) {
			victims = append(victims, t.outsider(p))
		}
		if p.isDoomed() || p.pinned() || !t.hasGrounds(p.app, p.priority) {
			continue
		}
		c := t.crews.of(p.app)
		if !c.owners[p.UID] {
			add(t.newVictim(c, sparePod, []*pod{p}))
		}
		if _, isMember := c.spare[p.group]; isMember || c.owners[p.UID] || p.app.indivisible {
			add(t.wholeVictim(c))
		}
	}
	for _, entry := range n.Held.Entries() {
		if c := entry.Owner.claim; t.hasGrounds(c.app, c.priority) {
			add(t.holder(c))
			if crew := t.crews.of(c.app); crew.interdependent {
				add(t.wholeVictim(crew))
			}
		}
	}
	t.onNode[n] = victims
	return victims
}

// allVictims adds to those on nodes the holds that a whole victim includes,
// some of which have quota but no node yet.
func (t *trial) allVictims() []*victim {
	var victims []*victim
	opened := map[*victim]bool{}
	for n := range t.ledger.All() {
		for _, v := range t.victimsOn(n) {
			if victims = append(victims, v); !v.whole || opened[v] {
				continue
			}
			opened[v] = true
			for _, c := range v.claims {
				if holder := t.holder(c); holder != nil {
					victims = append(victims, holder)
				}
			}
		}
	}
	return victims
}

func (t *trial) holder(c *claim) *victim {
	if t.holders[c] == nil && c.isTentative() {
		t.holders[c] = t.newVictim(t.crews.of(c.app), unstartedHolds, nil, c)
	}
	return t.holders[c]
}

// hasGrounds never allows a pod of higher priority, as seen where the two paths
// part. With CanSpare and invadesGuarantee, that keeps evictions from going in a loop.
func (t *trial) hasGrounds(a *app, priority int32) bool {
	return t.hasGroundsIf(t.crowded != nil, a, priority)
}

// isEntitled is hasGrounds as the victims taken so far leave the guarantees.
func (t *trial) isEntitled(v *victim) bool {
	return t.crowded == nil || v.isOutsider() || t.hasGroundsIf(false, v.app, v.priority)
}

func (t *trial) hasGroundsIf(uncrowded bool, a *app, priority int32) bool {
	c := t.claim
	if a == nil || a == c.app || a.unqueued || a.account == nil {
		return false
	}
	leaf := c.app.queue()
	order := queues.ComparePriority(leaf, c.priority, a.queue(), priority)
	reclaims := t.reclaims && (leaf.MayReclaim(t.demand, a.queue()) || uncrowded && !t.crowded.Queue.Contains(a.queue()))
	return order >= 0 && leaf.MayEvictFrom(a.queue()) && (t.outranks && order > 0 && priority < c.priority || reclaims)
}

// outranksOutsider ranks another scheduler's pod as if it were in the root queue.
func (t *trial) outranksOutsider(p *pod) bool {
	c, root := t.claim, t.tree.Root()
	if !t.outranks || p.priority >= c.priority || p.app != nil && !p.app.foreign || p.isDoomed() || p.pinned() || t.isSystem(p.Namespace) {
		return false
	}
	return c.app.queue().MayEvictFrom(root) && queues.ComparePriority(c.app.queue(), c.priority, root, p.priority) > 0
}

// outsider makes a victim of a pod that is in no queue, and so frees no quota.
func (t *trial) outsider(p *pod) *victim {
	v := t.newVictim(&crew{app: &app{key: appKey{namespace: p.Namespace}, name: p.Name}}, sparePod, []*pod{p})
	v.charge = resources.Vector{}
	return v
}

func (t *trial) mayTake(v *victim) bool {
	if v.taken || v.all != nil && v.all.taken || !v.whole && len(v.pods) > 0 && !v.canLose(v.pods[0]) {
		return false
	}
	if v.whole {
		t.apply(v.singles, -1)
		defer t.apply(v.singles, 1)
	}
	return t.spent.affords(v.spending) && t.isEntitled(v) && (v.isOutsider() || t.isBorrowed(v))
}

// isBorrowed reports whether no guarantee protects the victim. One that is too
// small for it does not, as it could never reclaim that room itself.
func (t *trial) isBorrowed(v *victim) bool {
	leaf, taker := v.app.queue(), t.claim.app.queue()
	if !v.whole {
		return leaf.CanSpareWhole(v.charge, v.charge, nil, taker)
	}
	olderGangs := func(yield func(*queues.Queue, resources.Vector) bool) {
		for _, a := range t.gangs {
			if a.age >= v.app.age {
				return
			}
			if c := t.crews.of(a); a.gang.started && (c.all == nil || !c.all.taken) && !yield(a.queue(), c.core) {
				return
			}
		}
	}
	return leaf.CanSpareWhole(v.charge, v.core, olderGangs, taker)
}

func (t *trial) roomOn(n *node) resources.Vector {
	room := n.Free().Add(sumUsed(n, t.isGoing)).Sub(t.promisedOn(n, t.claim))
	if r := n.Reservation(); t.evictsPast(r.Owner) {
		room = room.Sub(r.Amount.Sub(r.Amount.Beyond(room.Max(resources.Vector{})))) // what has drained stays the owner's
	}
	for _, v := range t.victimsOn(n) {
		if v.counts() {
			room = room.Add(v.room[n])
		}
	}
	return room
}

// pick returns the least harmful victim that frees some of what is short: the
// smallest that frees it all, or else the one that frees most.
func (t *trial) pick(victims []*victim, short resources.Vector, frees func(*victim) resources.Vector) *victim {
	var best *victim
	var bestCost gang.Cost
	for _, v := range victims {
		if v.taken {
			continue
		}
		freed := frees(v)
		if v.whole {
			for _, single := range v.singles {
				freed = freed.Sub(frees(single))
			}
		}
		if freed.ShareOf(short) <= 0 {
			continue
		}
		cost := gang.Cost{float64(v.harm), float64(v.priority), short.Beyond(freed).ShareOf(short), v.charge.ShareOf(t.ledger.Allocatable())}
		if (best == nil || cmp.Or(cost.Compare(bestCost), cmp.Compare(best.age, v.age)) < 0) && t.mayTake(v) {
			best, bestCost = v, cost
		}
	}
	return best
}

// clear takes victims until a node has room, and returns those it took.
func (t *trial) clear(n *node, need resources.Vector) (taken []*victim, fits bool) {
	enough := func() bool { return need.FitsIn(t.roomOn(n)) }
	for !enough() {
		var v *victim
		if !t.frozen {
			v = t.pick(t.victimsOn(n), need.Beyond(t.roomOn(n)), func(v *victim) resources.Vector { return v.room[n] })
		}
		if v == nil {
			return taken, false
		}
		t.set(v, true)
		taken = append(taken, v)
	}
	if len(taken) > 1 {
		taken = t.reprieve(taken, enough)
	}
	return taken, true
}

// reprieve gives back the victims that are not needed, the most harmful first.
func (t *trial) reprieve(victims []*victim, enough func() bool) (needed []*victim) {
	for _, v := range slices.Backward(slices.SortedStableFunc(slices.Values(victims), byHarm)) {
		if t.set(v, false); !enough() {
			t.set(v, true)
			needed = append(needed, v)
		}
	}
	return needed
}

func byHarm(a, b *victim) int {
	return cmp.Or(cmp.Compare(a.harm, b.harm), cmp.Compare(a.priority, b.priority), cmp.Compare(len(a.pods), len(b.pods)))
}

func harmOf(victims []*victim) gang.Cost {
	var cost gang.Cost
	for i, v := range victims {
		if i == 0 {
			cost[1] = float64(v.priority)
		}
		cost = gang.Cost{max(cost[0], float64(v.harm+1)), max(cost[1], float64(v.priority)), cost[2] + float64(len(v.pods))}
	}
	return cost
}

// Object, Cost and Take make the trial a site.

func (t *trial) Object(n *node) *v1.Node { return n.Object }

func (t *trial) Cost(n *node, shape *gang.Shape, planned resources.Vector) (gang.Cost, bool) {
	need := planned.Add(shape.Request)
	if !need.FitsIn(n.Allocatable()) || isRequired(n) || t.claim.shunned[n.Name] || !t.mayTakeOver(n.Reservation().Owner) {
		return gang.Cost{}, false
	}
	taken, fits := t.clear(n, need)
	for _, v := range taken {
		t.set(v, false)
	}
	cost := harmOf(taken)
	cost[3] = weight(planned.IsZero())
	return cost, fits
}

func (t *trial) Take(n *node, shape *gang.Shape, planned resources.Vector) (cheaper []*node) {
	taken, _ := t.clear(n, planned.Add(shape.Request))
	for _, v := range taken {
		cheaper = append(cheaper, v.nodes...)
	}
	return cheaper
}

// mayTakeOver lets a guarantee override the reservation of a queue that borrows.
func (t *trial) mayTakeOver(owner *claim) bool {
	c := t.claim
	if owner == nil || owner == c || c.outranks(owner) || t.evictsPast(owner) {
		return true
	}
	return t.reclaims && !owner.isAhead() && t.hasGroundsIf(false, owner.app, owner.priority) && !owner.app.queue().WithinGuarantee(owner.demand())
}

// evictsPast reports whether the claim may evict on a node that is reserved for
// one that is ahead of it only by age, and would never evict there itself.
func (t *trial) evictsPast(owner *claim) bool {
	c := t.claim
	return owner != nil && owner.neverPreempts && !owner.isAhead() && !c.outranks(owner) &&
		queues.ComparePriority(c.app.queue(), c.priority, owner.app.queue(), owner.priority) >= 0
}

// freeQuota takes victims from under the queue whose maximum is in the way.
func (t *trial) freeQuota() bool {
	var candidates []*victim
	for {
		shortage := t.claim.app.account.Check(t.demand, nil)
		if shortage == nil || shortage.Kind != queues.OverMax || t.frozen {
			return shortage == nil
		}
		if candidates == nil {
			candidates = t.allVictims()
		}
		if !t.takeUnder(shortage, candidates) {
			return false
		}
	}
}

// freeGuarantees takes victims from under crowded parents, for as long as there are any.
func (t *trial) freeGuarantees() {
	for candidates := t.allVictims(); ; {
		if shortage := t.claim.app.queue().OverGuarantee(t.demand); shortage == nil || !t.takeUnder(shortage, candidates) {
			return
		}
	}
}

func (t *trial) takeUnder(shortage *queues.Shortage, candidates []*victim) bool {
	v := t.pick(candidates, resources.Of(shortage.Resource, shortage.Missing), func(v *victim) resources.Vector {
		return v.charge.Times(int(weight(!v.isOutsider() && shortage.Queue.Contains(v.app.queue()))))
	})
	if v != nil {
		t.set(v, true)
	}
	return v != nil
}

func (t *trial) isEntitledToAll() bool {
	return !slices.ContainsFunc(t.chosen, func(v *victim) bool { return !t.isEntitled(v) })
}

// attempt finds victims that let the whole claim fit in a domain, none of whom
// it could do without.
func (t *trial) attempt(batches []batch, nodes iter.Seq[*node]) (found layout, victims []*victim, ok bool) {
	if found, victims, ok = t.complete(batches, nodes); ok || t.crowded == nil {
		return found, victims, ok
	}
	t.freeGuarantees()
	return t.complete(batches, nodes)
}

// complete adds to the victims taken so far, and then gives all back.
func (t *trial) complete(batches []batch, nodes iter.Seq[*node]) (found layout, victims []*victim, ok bool) {
	defer t.reset()
	t.frozen = false
	if !t.freeQuota() {
		return found, nil, false
	}
	if found = place(t, batches, nodes, 0); found.Missing > 0 || !t.isEntitledToAll() {
		return found, nil, false
	}
	t.frozen = true
	if len(t.chosen) <= longestReprieve {
		near := t.nodesInPlay(found, nodes)
		t.reprieve(t.chosen, func() bool {
			other := place(t, batches, slices.Values(near), 0)
			if other.Missing > 0 || !t.freeQuota() || !t.isEntitledToAll() {
				return false
			}
			found = other
			return true
		})
	}
	return found, slices.DeleteFunc(slices.Clone(t.chosen), func(v *victim) bool { return !v.counts() }), true
}

func (t *trial) nodesInPlay(found layout, nodes iter.Seq[*node]) []*node {
	var near []*node
	for n := range nodes {
		if _, planned := found.Taken[n]; planned || slices.ContainsFunc(t.onNode[n], (*victim).counts) {
			near = append(near, n)
		}
	}
	return near
}
