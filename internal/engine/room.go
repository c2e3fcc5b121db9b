package engine

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// room returns what a claim may take on a node now.
func (e *Engine) room(c *claim, n *node) resources.Vector {
	free := n.Free()
	if len(e.nominatedTo) > 0 {
		free = free.Sub(e.promisedOn(n, c))
	}
	r := n.Reservation()
	if r.Owner == nil {
		r = e.cancelled[n]
	}
	if r.Owner == nil || r.Owner == c || r.Owner.class == nil || c.outranks(r.Owner) || e.backfills(c, r.Owner) || e.waitsForOwnerOf(r.Owner, c) {
		return free
	}
	if e.promisedNode(c) == n && c.priority >= r.Owner.priority && !r.Owner.isEvicting() {
		return free // or each would wait for the other
	}
	return free.Sub(r.Amount)
}

func (e *Engine) fitsOn(ph *placeholder, n *node) bool {
	return n.Object != nil && ph.shape.Request.FitsIn(e.room(ph.claim, n)) && ph.shape.Allows(n.Object)
}

// fixedSite is the part of a site in which taking room changes no other price.
type fixedSite struct{}

func (fixedSite) Object(n *node) *v1.Node                           { return n.Object }
func (fixedSite) Take(*node, *gang.Shape, resources.Vector) []*node { return nil }

// freeSite is the room that a claim may take now.
type freeSite struct {
	fixedSite
	engine *Engine
	claim  *claim
	sort   queues.NodeSort
	// wary leaves shunned nodes out, and contrary spreads where it should pack.
	wary, contrary bool
}

func (e *Engine) freeRoom(c *claim) freeSite {
	return freeSite{engine: e, claim: c, sort: e.tree.NodeSort()}
}

func (s freeSite) Cost(n *node, shape *gang.Shape, taken resources.Vector) (gang.Cost, bool) {
	if !shape.Request.FitsIn(n.Free()) {
		return gang.Cost{}, false
	}
	shunned := s.claim.shunned[n.Name]
	if shunned && s.wary || !taken.Add(shape.Request).FitsIn(s.engine.room(s.claim, n)) {
		return gang.Cost{}, false
	}
	waste := wasteOn(n, shape.Request, taken, s.sort)
	if s.contrary {
		waste = -waste
	}
	owner := n.Reservation().Owner
	return gang.Cost{weight(shunned), -float64(shape.Preference(n.Object)), weight(owner != nil && owner != s.claim), waste}, true
}

// within is free room at another site's prices.
type within struct {
	freeSite
	prices site
}

func (s within) Cost(n *node, shape *gang.Shape, taken resources.Vector) (gang.Cost, bool) {
	_, fits := s.freeSite.Cost(n, shape, taken)
	cost, _ := s.prices.Cost(n, shape, taken)
	return cost, fits
}

// emptySite is the cluster with every pod gone that can go.
type emptySite struct {
	fixedSite
	claim *claim
}

func (s emptySite) Cost(n *node, shape *gang.Shape, taken resources.Vector) (gang.Cost, bool) {
	need := taken.Add(shape.Request)
	return gang.Cost{}, need.FitsIn(n.Allocatable()) && need.FitsIn(capacity(n, s.claim))
}

// spreadSite is emptySite, but it prefers the nodes that have least so far.
type spreadSite struct{ emptySite }

func (s spreadSite) Cost(n *node, shape *gang.Shape, taken resources.Vector) (gang.Cost, bool) {
	_, fits := s.emptySite.Cost(n, shape, taken)
	return gang.Cost{taken.ShareOf(n.Allocatable())}, fits
}

// thriftySite prices a pod by how many of a gang's most numerous shape it keeps
// off its node. For one driver and equal workers, no other choice leaves more room.
type thriftySite struct {
	site
	bulk want
}

func thrifty(s site, batches []batch) thriftySite {
	return thriftySite{s, slices.MaxFunc(batches, func(a, b batch) int { return cmp.Compare(a.Count, b.Count) }).want}
}

func (s thriftySite) Cost(n *node, shape *gang.Shape, taken resources.Vector) (gang.Cost, bool) {
	cost, fits := s.site.Cost(n, shape, taken)
	if !fits || shape == s.bulk.Shape {
		return cost, fits
	}
	return gang.Cost{float64(s.slots(n, taken) - s.slots(n, taken.Add(shape.Request)))}, true
}

func (s thriftySite) slots(n *node, taken resources.Vector) int {
	if !s.bulk.Shape.Allows(n.Object) {
		return 0
	}
	return sort.Search(s.bulk.Count, func(placed int) bool {
		_, fits := s.site.Cost(n, s.bulk.Shape, taken.Add(s.bulk.Shape.Request.Times(placed)))
		return !fits
	})
}

// fitsCluster reports whether waiting for today's nodes can help a claim in line.
func (e *Engine) fitsCluster(c *claim) bool {
	class := c.class
	if class.fitsAt != e.nodeEpoch+1 {
		batches, tiers := batchesOf(c), e.domainsOf(c)
		class.fitsAt = e.nodeEpoch + 1
		class.fitsCluster = slices.ContainsFunc(tiers[len(tiers)-1], func(d iter.Seq[*node]) bool {
			empty := emptySite{claim: c}
			fits := func(s site, enough int) bool { return e.arrange(s, batches, d, enough).Missing == 0 }
			return fits(empty, 1) || len(batches) > 1 && (fits(spreadSite{empty}, 0) || fits(thrifty(empty, batches), 0))
		})
	}
	return class.fitsCluster
}
