package forecast

import (
	"math"
	"slices"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/resources"
)

// reservation stands in for the ledger's, which a dry run cannot move.
type reservation struct {
	reserved map[*ledger.Node]resources.Vector
	// latestStart is zero unless time limits bound the wait on every node.
	latestStart time.Time
	// searchFailed spares a request that fits nowhere a search in every pass.
	searchFailed bool
}

// view is the run's nodes as one contender may use them.
type view struct {
	fit.View
	run *run
	c   *contender
}

func (v view) Room(n *ledger.Node) resources.Vector {
	owner := v.run.reservedFor[n]
	if owner == nil || owner == v.c || v.c.Outranks(owner.Request) {
		return n.Free()
	}
	if backfills := v.c.Runtime > 0 && !v.run.now.Add(v.c.Runtime).After(owner.latestStart); backfills {
		return n.Free()
	}
	return n.Free().Sub(owner.reserved[n])
}

func (v view) Reserves(n *ledger.Node) bool { return v.run.reservedFor[n] == v.c }

// adoptReservation takes over the real nodes of a request that is first for them.
func (r *run) adoptReservation(c *contender) {
	actual := r.admitter.View(c.Request)
	if !actual.IsFirst() && !c.IsEvicting() {
		return
	}
	nodes := map[*ledger.Node]resources.Vector{}
	for _, n := range ledger.Existing(actual.Reserved()) {
		nodes[n] = n.Reservation().Room()
	}
	r.setReservation(c, nodes)
}

// reserve gives the nodes that will free soonest to a contender that is first for them.
func (r *run) reserve(c *contender, search *fit.Search) {
	if len(c.reserved) > 0 || c.searchFailed || slices.ContainsFunc(r.reservers, func(other *contender) bool { return contends(other, c) }) {
		return
	}
	const pricingEffort = 4
	r.Effort += pricingEffort * r.ledger.NodeCount()
	site := soonSite{view: view{search.View, r, c}}
	plan := search.Cheapest(0, func(domain fit.Nodes) fit.Plan { return search.Arrange(site, domain, 0) })
	if c.searchFailed = plan.Missing > 0; !c.searchFailed {
		r.setReservation(c, plan.Taken)
	}
}

// contends reports whether one contender has reserved a node that another could use.
func contends(first, c *contender) bool {
	if c.Outranks(first.Request) {
		return false
	}
	for n := range first.reserved {
		if slices.ContainsFunc(c.class.batches, func(b fit.Batch) bool { return b.Shape.Request.FitsIn(n.Allocatable()) && b.Shape.Allows(n.Object) }) {
			return true
		}
	}
	return false
}

func (r *run) setReservation(c *contender, nodes map[*ledger.Node]resources.Vector) {
	if len(nodes) == 0 {
		return
	}
	c.reserved, c.latestStart, r.reservers = nodes, r.now, append(r.reservers, c)
	isBounded := true
	for n, need := range nodes {
		if owner := r.reservedFor[n]; owner != nil {
			r.unreserve(owner)
		}
		at := r.freeBy(n, need, r.now)
		r.reservedFor[n], c.latestStart, isBounded = c, clock.Later(c.latestStart, at), isBounded && !at.IsZero()
	}
	if !isBounded {
		c.latestStart = time.Time{}
	}
}

func (r *run) unreserve(c *contender) {
	if len(c.reserved) == 0 {
		return
	}
	for n := range c.reserved {
		delete(r.reservedFor, n)
	}
	c.reserved, r.reservers = nil, model.Without(r.reservers, c)
}

// soonSite prices a node by when it will have room, and then by how much must drain.
type soonSite struct {
	fit.FixedPrices
	view view
}

func (s soonSite) Cost(n *ledger.Node, shape *gang.Shape, taken resources.Vector) (gang.Cost, bool) {
	r, need := s.view.run, taken.Add(shape.Request)
	if owner := r.reservedFor[n]; owner != nil && !s.view.c.Outranks(owner.Request) || !need.FitsIn(s.view.Capacity(n)) {
		return gang.Cost{}, false
	}
	wait := math.Inf(1)
	if at := r.freeBy(n, need, r.now); !at.IsZero() {
		wait = max(0, at.Sub(r.now).Seconds())
	}
	return gang.Cost{wait, need.Beyond(n.Free()).ShareOf(n.Allocatable()), fit.Penalty(taken.IsZero())}, true
}
