package engine

import (
	"cmp"
	"iter"
	"slices"

	"github.com/berth/berth/gang"
)

// deniedKept is enough for a pod that its volumes tie to a few nodes.
const deniedKept = 8

// Filter says which of the offered nodes a pod may use.
func (e *Engine) Filter(request FilterRequest) FilterResult {
	e.trustOffer(request.Pod, slices.Values(request.Nodes))
	p := e.podFor(request.Pod)
	switch {
	case p == nil:
		return FilterResult{Reason: "the pod is gone"}
	case p.isBound():
		return only(p.node, request.Nodes, "the pod is already bound")
	case p.isBinding():
		p.refused = !slices.Contains(request.Nodes, p.bindingTo.Name)
		return only(p.bindingTo, request.Nodes, "the pod is being bound")
	case p.requiredNode != "":
		return FilterResult{Nodes: request.Nodes}
	}
	e.noteAttempt(p)
	if usable := e.offer(p, request.Nodes); len(usable) > 0 {
		p.refused, p.missed, p.denied, p.vacated, p.passedAt = false, nil, nil, nil, e.now
		e.advanceStage(p, filtered)
		return FilterResult{Nodes: usable}
	}
	p.denied = slices.Clone(request.Nodes[:min(len(request.Nodes), deniedKept)])
	p.vacated = e.vacatedFor(p, request.Nodes)
	return FilterResult{Reason: e.refuse(p)}
}

// trustOffer learns of resources that nodes do not list, as where a DRA driver
// provides the GPUs. kube-scheduler counts those, so Berth takes them as plentiful.
func (e *Engine) trustOffer(record *Pod, offered iter.Seq[string]) {
	if !usesDevices(record.request) {
		return
	}
	for name := range offered {
		if n := e.ledger.Get(name); n != nil && n.Assume(record.request) {
			e.nodeEpoch++
		}
	}
}

func only(n *node, offered []string, otherwise string) FilterResult {
	if slices.Contains(offered, n.Name) {
		return FilterResult{Nodes: []string{n.Name}}
	}
	return FilterResult{Reason: otherwise}
}

// noteAttempt learns what a filter call tells about kube-scheduler.
func (e *Engine) noteAttempt(p *pod) {
	wasStuck := p.isStuck()
	if p.asked = true; !p.dequeued {
		p.dequeued, e.frontier = true, frontier{e.now, p.queuedAt}
	}
	ph := p.placeholder
	if ph == nil {
		return
	}
	c := ph.claim
	if p.call != nil {
		e.answer(p, "kube-scheduler has begun another attempt")
		e.touch(c)
	}
	if wasStuck {
		e.touch(c)
	}
	if !c.heard {
		// If its round failed, kube-scheduler had no node for it. Now it has.
		e.rouse(c, e.now)
	}
	e.settle()
	c.heard = true
}

func (e *Engine) offer(p *pod, offered []string) []string {
	ph := p.placeholder
	if ph == nil {
		return nil
	}
	if c := ph.claim; !ph.isHeld() && !c.isGang() {
		if usable := e.passThrough(c, offered); len(usable) > 0 {
			return usable
		}
		e.refuse(p) // it joins the line, where it may be first
		c.heard = true
	}
	switch {
	case p.placeholder != ph || !ph.isHeld():
		return nil
	case !ph.claim.isGang():
		if usable := e.usable(ph, offered); len(usable) > 0 {
			return usable
		}
	case e.seat(ph, offered):
		// One node spares kube-scheduler its scoring.
		return []string{ph.node.Name}
	}
	p.missed = ph.node
	return nil
}

// mayPass reports whether a solo pod may go without taking a turn. The last
// pass has already kept, by reservations and quota set aside, whatever those
// in line are owed.
func (e *Engine) mayPass(c *claim) bool {
	return !c.isGang() && c.class == nil && e.shortageOf(c) == nil
}

// passThrough leaves the choice of node to kube-scheduler. It charges the
// quota now, or many pods at once would pass filter only to fail at bind.
func (e *Engine) passThrough(c *claim, offered []string) []string {
	ph := c.placeholders[0]
	var usable []string
	if e.mayPass(c) {
		usable = e.usable(ph, offered)
	}
	if len(usable) == 0 {
		if c.isTentative() {
			e.withdraw(c, "")
		}
		return nil
	}
	if !c.isTentative() {
		e.chargePlaceholder(ph, ph.size())
		e.beginRound(c)
		c.heard = true
		e.touch(c)
	}
	return usable
}

func (e *Engine) usable(ph *placeholder, offered []string) []string {
	domain := e.domainOf(ph.claim)
	usable := make([]string, 0, len(offered))
	for _, name := range offered {
		// kube-scheduler has vouched for the node's labels and taints.
		n := e.ledger.Get(name)
		if n != nil && n.Object != nil && (n == ph.node || ph.shape.Request.FitsIn(e.room(ph.claim, n)) && domain.contains(n)) {
			usable = append(usable, name)
		}
	}
	return usable
}

// seat gets a member's placeholder onto an offered node. The plan was a guess;
// the offer is the truth.
func (e *Engine) seat(ph *placeholder, offered []string) bool {
	if slices.Contains(offered, ph.node.Name) {
		return true
	}
	domain := e.domainOf(ph.claim)
	candidates := make([]*node, 0, len(offered))
	for _, name := range offered {
		if n := e.ledger.Get(name); n != nil && n.Object != nil && domain.contains(n) {
			candidates = append(candidates, n)
		}
	}
	plan := gang.Place(e.freeRoom(ph.claim), []want{wantOf(ph)}, slices.Values(candidates), 0)
	if plan.Missing == 0 {
		e.hold(ph, plan.Nodes[0][0])
		return true
	}
	return slices.ContainsFunc(candidates, func(n *node) bool { return e.swapOnto(ph, n) })
}

// swapOnto trades nodes with a placeholder of the same gang that no member is
// heading for yet.
func (e *Engine) swapOnto(ph *placeholder, n *node) bool {
	c, from := ph.claim, ph.node
	for _, entry := range n.Held.Entries() {
		other := entry.Owner
		if other.claim != c || ph.standIn != nil || other.standIn != nil {
			continue
		}
		if p := other.member; p != nil && (p.stage != pending || p.nomination != "") {
			continue
		}
		if e.fitsInstead(ph, other) && e.fitsInstead(other, ph) {
			e.hold(ph, n)
			e.hold(other, from)
			return true
		}
	}
	return false
}

func (e *Engine) fitsInstead(ph, of *placeholder) bool {
	return ph.shape.Allows(of.node.Object) && ph.size().Beyond(of.size()).FitsIn(e.room(ph.claim, of.node))
}

// refuse notes that kube-scheduler will set the pod aside, and says why.
func (e *Engine) refuse(p *pod) string {
	if ph := p.placeholder; ph != nil && (!p.refused || ph.isHeld()) {
		p.refused = true
		if c := ph.claim; !c.isGang() || ph.isHeld() {
			e.touch(c)
			e.settle()
		}
	} else {
		p.refused = true
	}
	return cmp.Or(e.reasonOf(p), "waiting for the node on which its room is held")
}
