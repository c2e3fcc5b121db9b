package engine

import "github.com/berth/berth/internal/resources"

// kube-scheduler nominates the node on which it has evicted for a pod, and keeps
// the room there from pods of no higher priority. Berth does the same, or the
// pod would lose the room and be paid for twice.

// promisedNode returns the node on which kube-scheduler has evicted for the claim.
func (e *Engine) promisedNode(c *claim) *node {
	if c.promisedUntil.IsZero() || c.solo.nominated == c.solo.steeredTo {
		return nil
	}
	return e.ledger.Get(c.solo.nominated)
}

// promisedOn returns the room on a node that c must leave to others.
func (e *Engine) promisedOn(n *node, c *claim) (promised resources.Vector) {
	for _, p := range e.nominatedTo[n.Name] {
		if ph := p.placeholder; ph != nil && ph.claim != c && ph.node != n && p.priority >= c.priority && e.promisedNode(ph.claim) == n {
			promised = promised.Add(p.request)
		}
	}
	return promised
}

// awaitsVictims reports whether the pods that are leaving its promised node will make room for c.
func (e *Engine) awaitsVictims(c *claim) bool {
	n := e.promisedNode(c)
	if n == nil || n.Object == nil {
		return false
	}
	going := sumUsed(n, e.isGoing)
	return !going.IsZero() && c.solo.request.FitsIn(e.room(c, n).Add(going))
}

func (e *Engine) noteNomination(p *pod) {
	if p.nominated != "" {
		e.nominatedTo[p.nominated] = append(e.nominatedTo[p.nominated], p)
		e.offerNominatedNode(p)
	}
}

func (e *Engine) dropNomination(p *pod) {
	if e.nominatedTo[p.nominated] = without(e.nominatedTo[p.nominated], p); len(e.nominatedTo[p.nominated]) == 0 {
		delete(e.nominatedTo, p.nominated)
	}
	e.offerNominatedNode(p)
}

// offerNominatedNode has the line look at the node again, as its promises have changed.
func (e *Engine) offerNominatedNode(p *pod) {
	if n := e.ledger.Get(p.nominated); n != nil {
		n.MarkFreed()
	}
}
