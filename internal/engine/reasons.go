package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/gang"
)

const (
	// sweepGap is how long a reason must stand before it is worth an event.
	sweepGap = 500 * time.Millisecond
	// slowRound is how long a round may take before its members are told.
	slowRound = 10 * time.Second
)

// Reasons carry no number that changes while a pod waits: kube-scheduler writes
// the pod's status whenever the text differs.

// reasonOf says why a pod waits, or nothing if Berth is not what keeps it.
func (e *Engine) reasonOf(p *pod) string {
	a := p.app
	switch {
	case p.isBound() || p.isBinding():
		return ""
	case p.membership.Leftover:
		return "it is another scheduler's placeholder pod, which Berth does not schedule"
	case p.gatedByOthers:
		return ""
	case p.requiredNode != "":
		return requiredReason(p, e.ledger.Get(p.requiredNode))
	case a == nil:
		return ""
	}
	if _, fault := e.declarationOf(p.Pod); fault != "" && p.placeholder == nil {
		return fault
	}
	if reason := cmp.Or(a.rejection, a.blocker); reason != "" {
		return reason
	}
	switch ph := p.placeholder; {
	case ph != nil && ph.isHeld():
		return e.heldReason(ph)
	case ph != nil:
		return e.claimReason(ph.claim)
	case a.gang != nil && a.gang.claim.isTentative():
		return "it is not among the minimum members of gang " + a.name + ", which start first"
	case a.gang != nil:
		return e.gangReason(a)
	}
	return ""
}

func requiredReason(p *pod, n *node) string {
	if !p.unschedulable || n == nil || requiredAmount(p, n).IsZero() || p.request.FitsIn(n.Free().Add(p.request)) {
		return ""
	}
	return "node " + n.Name + " is full; this pod gets the first room that frees there"
}

func (e *Engine) heldReason(ph *placeholder) string {
	switch c := ph.claim; {
	case !e.reached(ph.heldAt.Add(slowRound)) || ph.member.call == nil:
		return ""
	case c.isTentative():
		return "room is held for gang " + c.app.name + "; waiting for its other members to reach their nodes"
	}
	return "waiting for a placeholder pod to leave node " + ph.node.Name
}

// gangReason is for the pods that are beyond the minimum, and for the gang itself.
func (e *Engine) gangReason(a *app) string {
	switch g := a.gang; {
	case g.expired == gang.Fail:
		return "gang " + a.name + " timed out, and its pods are failed"
	case g.evicted:
		return "gang " + a.name + " is being preempted"
	default:
		return e.claimReason(g.claim)
	}
}

func (e *Engine) claimReason(c *claim) string {
	class, subject := c.class, "it"
	if c.isGang() {
		subject = "gang " + c.app.name
	}
	switch {
	case class != nil && class.shortage != nil && class.shortage.Never:
		return prefixed(c, class.shortage.Reason())
	case c.incomplete && !c.isTentative():
		return e.incompleteReason(c)
	case class == nil && !c.restUntil.IsZero() && c.isGang():
		return subject + " is backing off: " + cmp.Or(c.failure, "it timed out")
	case class == nil && !c.restUntil.IsZero() && c.heard:
		return c.failure
	case class == nil:
		return ""
	case c.isEvicting():
		return subject + " waits for the pods that were preempted for it to end"
	case class.shortage != nil:
		return prefixed(c, class.shortage.Reason())
	case !e.fitsCluster(c) && slices.ContainsFunc(e.leaving, c.isKeptOffBy):
		return subject + " does not fit" + inTopology(c) + " on the nodes that suit it, where pods are stuck terminating; it waits for those to go, or for more nodes"
	case !e.fitsCluster(c):
		return subject + " does not fit" + inTopology(c) + " on the nodes that suit it, even if they were empty; it waits for more or larger nodes"
	case c.isGang():
		return subject + " waits for room for all its members" + inTopology(c) + ": not enough is free, or it is held or reserved for other work"
	}
	return "waiting for room: the nodes that suit it are full, or their room is held or reserved for other work"
}

func (c *claim) isKeptOffBy(p *pod) bool {
	return p.overstays && p.node.Object != nil && slices.ContainsFunc(c.placeholders, func(ph *placeholder) bool { return ph.shape.Allows(p.node.Object) })
}

// incompleteReason still names a fault that more members would not cure.
func (e *Engine) incompleteReason(c *claim) string {
	if shortage := c.app.account.Check(c.demand(), nil); shortage != nil && shortage.Never {
		return prefixed(c, shortage.Reason())
	}
	members := 0
	for _, g := range c.app.gang.groups {
		members += g.Min
	}
	return fmt.Sprintf("gang %s waits until all %d of its members exist; if one of its pods creates the others, declare them with the annotation berth.dev/task-groups", c.app.name, members)
}

func prefixed(c *claim, reason string) string {
	if c.isGang() {
		return "gang " + c.app.name + ": " + reason
	}
	return reason
}

func inTopology(c *claim) string {
	if required, _ := c.topology(); required != "" {
		return " within one value of " + required
	}
	return ""
}

func (e *Engine) tell(p *pod, reason, message string) {
	e.emit(RecordEvent{Pod: p.PodRef, Warning: true, Reason: reason, Message: message})
}

func (e *Engine) sweepSoon() {
	if len(e.waiting)+len(e.nominees) > 0 {
		e.noLaterThan(e.now.Add(sweepGap), &e.sweepDue, func() { e.sweepWanted = true })
	}
}

// sweep writes an event for each waiting pod whose reason is new. It does not
// rely on filter, which kube-scheduler never calls in a full cluster.
func (e *Engine) sweep() {
	e.sweepWanted = false
	e.nominees = slices.DeleteFunc(e.nominees, e.clearStaleNomination)
	byClass := map[*class]string{}
	for _, p := range e.waiting {
		e.retell(p, e.sharedReason(p, byClass))
	}
}

// sharedReason words the reason once for all the pods of a class.
func (e *Engine) sharedReason(p *pod, byClass map[*class]string) string {
	ph := p.placeholder
	if ph == nil || ph.isHeld() || ph.claim.class == nil {
		return e.reasonOf(p)
	}
	reason, known := byClass[ph.claim.class]
	if !known {
		reason = e.reasonOf(p)
		byClass[ph.claim.class] = reason
	}
	return reason
}

func (e *Engine) retell(p *pod, reason string) {
	settled := reason == p.reason
	p.reason = reason
	switch {
	case reason == "":
		if p.call != nil {
			e.sweepSoon() // its round may turn slow
		}
	case reason == p.told:
	case !settled:
		e.sweepSoon()
	default:
		p.told = reason
		kind := "Waiting"
		if p.app != nil && p.app.account == nil {
			kind = "Rejected"
		}
		e.emit(RecordEvent{Pod: p.PodRef, Warning: true, Reason: kind, Message: reason, WhileWaiting: true})
	}
}
