package engine

import (
	"time"

	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// shownPerClass bounds the work of a pass, and how far ahead of free room the
// gates of a backlog are lifted.
const shownPerClass = 100

// ShouldPark reports whether a new pod's queue already has more waiting than
// it can start, so that kube-scheduler is better off not seeing the pod yet.
func (e *Engine) ShouldPark(record *Pod) bool {
	if !e.serves(record) || record.Node != "" || record.daemonNode != "" || e.isSystem(record.Namespace) {
		return false
	}
	leaf := e.leafFor(record)
	lane := e.line.byLeaf[leaf]
	return leaf != nil && lane != nil && lane.full
}

// leafFor returns nil for a pod that has no queue, or whose room is held.
func (e *Engine) leafFor(record *Pod) *queues.Queue {
	key, _ := keyOf(record)
	if a := e.apps[key]; a != nil && a.account != nil {
		if g := a.gang; g != nil && len(g.claim.placeholders) > 0 && g.claim.placeholders[0].isHeld() {
			return nil
		}
		return a.queue()
	}
	request, err := e.requestOf(record)
	if err != nil {
		return nil
	}
	return e.tree.Peek(request)
}

// showDemand lets autoscalers see claims that lack only room, by lifting their
// gates and through pending placeholder pods. It stops where their queue could
// not take them all, so that no node is bought for work that is over quota.
func (p *pass) showDemand(head *claim) {
	if !head.isGang() && p.gated == 0 {
		return
	}
	claims := head.class.claims
	for _, c := range claims[:min(len(claims), shownPerClass)] {
		demand := c.demand()
		fits := !c.incomplete && c.app.account.Check(demand, p.shown) == nil
		if p.show(c, fits); !fits {
			return
		}
		if p.shown == nil {
			p.shown = map[*queues.Queue]resources.Vector{}
		}
		for q := c.app.queue(); q != nil; q = q.Parent() {
			p.shown[q] = p.shown[q].Add(demand)
		}
	}
}

func (e *Engine) show(c *claim, shown bool) {
	if shown == c.shownSince.IsZero() {
		if c.shownSince = e.now; !shown {
			c.shownSince = time.Time{}
		}
		e.touch(c)
	}
}
