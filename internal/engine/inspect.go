package engine

import (
	"slices"

	"github.com/berth/berth/internal/resources"
)

// inspect takes away whatever was promised on a node that the node can no
// longer give.
func (e *Engine) inspect(n *node) {
	if isUnreachable(n) {
		for _, entry := range n.Used.Entries() {
			e.writeOff(entry.Owner)
		}
	}
	e.sizeRequired(n)
	e.checkReservation(n)
	for ph := e.misplacedOn(n); ph != nil; ph = e.misplacedOn(n) {
		e.displace(ph)
	}
	reserved := e.config.MarkReservedNodes && n.Reservation().Owner != nil
	if n.Object != nil && reserved != e.marked[n.Name] {
		if e.marked[n.Name] = reserved; !reserved {
			delete(e.marked, n.Name)
		}
		e.emit(MarkNode{Node: n.Name, Reserved: reserved})
	}
}

// misplacedOn returns the next placeholder that has to leave the node: one of
// a gang that has not started if that helps, and the youngest.
func (e *Engine) misplacedOn(n *node) *placeholder {
	held := n.Held.Entries()
	if len(held) == 0 {
		return nil
	}
	overdraft := resources.Vector{}.Beyond(n.Free())
	if !overdraft.IsZero() {
		overdraft = overdraft.Beyond(sumUsed(n, func(p *pod) bool { return p.dismissed }))
	}
	var last *placeholder
	for _, entry := range slices.Backward(held) {
		switch ph := entry.Owner; {
		case ph.isBinding(): // too late to stop it
		case n.Object == nil || !ph.shape.Allows(n.Object):
			return ph
		case entry.Amount.ShareOf(overdraft) > 0 && (last == nil || last.claim.hasStarted() && !ph.claim.hasStarted()):
			last = ph
		}
	}
	return last
}

func sumUsed(n *node, counts func(*pod) bool) resources.Vector {
	var sum resources.Vector
	for _, entry := range n.Used.Entries() {
		if counts(entry.Owner) {
			sum = sum.Add(entry.Amount)
		}
	}
	return sum
}

// capacity returns what the node could give a claim, or a required-node pod if
// that is nil, once everything that can leave has.
func capacity(n *node, c *claim) resources.Vector {
	return n.Allocatable().Sub(sumUsed(n, func(p *pod) bool { return p.pinned() || c != nil && (p.overstays || c.dependsOn(p)) }))
}

// displace takes a placeholder off its node. A started gang keeps the quota
// and goes to the front of the line; any other holds everything or nothing.
func (e *Engine) displace(ph *placeholder) {
	c, why := ph.claim, "the room held on node "+ph.node.Name+" was lost"
	e.log("placeholder displaced", Field{"application", c.app.String()}, Field{"node", ph.node.Name})
	if ph.member != nil {
		e.turnBack(ph.member, why)
	}
	e.unhold(ph)
	if !c.hasStarted() && !e.relocate(ph) {
		e.withdraw(c, why)
	}
	e.touch(c)
}
