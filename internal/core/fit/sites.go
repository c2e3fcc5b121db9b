package fit

import (
	"sort"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/resources"
)

// FixedPrices is the part of a Site in which taking room changes no other price.
type FixedPrices struct{}

// Object returns the node's labels and taints.
func (FixedPrices) Object(n *ledger.Node) *v1.Node { return n.Object }

// Take makes no other node cheaper.
func (FixedPrices) Take(*ledger.Node, *gang.Shape, resources.Vector) []*ledger.Node { return nil }

// Penalty is the part of a cost that a condition adds.
func Penalty(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// freeSite is the room that may be taken now.
type freeSite struct {
	FixedPrices
	search                *Search
	skipsAvoided, spreads bool
}

func (s freeSite) Cost(n *ledger.Node, shape *gang.Shape, taken resources.Vector) (gang.Cost, bool) {
	if !shape.Request.FitsIn(n.Free()) {
		return gang.Cost{}, false
	}
	view := s.search.View
	avoided := view.Avoids(n)
	if avoided && s.skipsAvoided || !taken.Add(shape.Request).FitsIn(view.Room(n)) {
		return gang.Cost{}, false
	}
	waste := Waste(n, shape.Request, taken, s.search.Sort)
	if s.spreads {
		waste = -waste
	}
	waste += s.search.Scarce.Cost(n, shape.Request)
	reservedForOther := n.Reservation() != nil && !view.Reserves(n)
	return gang.Cost{Penalty(avoided), -float64(shape.Preference(n.Object)), Penalty(reservedForOther), waste}, true
}

// pricedAs is free room at another site's prices.
type pricedAs struct {
	freeSite
	prices interface {
		price(n *ledger.Node, taken resources.Vector) gang.Cost
	}
}

func (s pricedAs) Cost(n *ledger.Node, shape *gang.Shape, taken resources.Vector) (gang.Cost, bool) {
	_, fits := s.freeSite.Cost(n, shape, taken)
	return s.prices.price(n, taken), fits
}

// emptySite is the cluster with every pod gone that can go. It takes the first node that fits.
type emptySite struct {
	FixedPrices
	view View
}

func (emptySite) price(*ledger.Node, resources.Vector) gang.Cost { return gang.Cost{} }

func (s emptySite) Cost(n *ledger.Node, shape *gang.Shape, taken resources.Vector) (gang.Cost, bool) {
	return gang.Cost{}, taken.Add(shape.Request).FitsIn(s.view.Capacity(n))
}

// leastLoadedSite is emptySite, but it prefers the nodes that have least so far.
type leastLoadedSite struct{ emptySite }

func (leastLoadedSite) price(n *ledger.Node, taken resources.Vector) gang.Cost {
	return gang.Cost{taken.ShareOf(n.Allocatable())}
}

func (s leastLoadedSite) Cost(n *ledger.Node, shape *gang.Shape, taken resources.Vector) (gang.Cost, bool) {
	_, fits := s.emptySite.Cost(n, shape, taken)
	return s.price(n, taken), fits
}

// Shortfall returns how much of a need the room does not cover. Room may be overdrawn.
func Shortfall(need, room resources.Vector) resources.Vector {
	return need.Beyond(room.Max(resources.Vector{}))
}

// thriftySite prices a pod by how many of the most numerous shape it keeps off
// its node. For one driver and equal workers, no other choice leaves more room.
type thriftySite struct {
	Site
	workers Batch
}

func (s *Search) thrifty(site Site) thriftySite { return thriftySite{site, s.mostNumerous()} }

func (s thriftySite) Cost(n *ledger.Node, shape *gang.Shape, taken resources.Vector) (gang.Cost, bool) {
	cost, fits := s.Site.Cost(n, shape, taken)
	if !fits || shape == s.workers.Shape {
		return cost, fits
	}
	return gang.Cost{float64(s.slots(n, taken) - s.slots(n, taken.Add(shape.Request)))}, true
}

func (s thriftySite) slots(n *ledger.Node, taken resources.Vector) int {
	shape := s.workers.Shape
	if !shape.Allows(n.Object) {
		return 0
	}
	return sort.Search(s.workers.Count, func(placed int) bool {
		_, fits := s.Site.Cost(n, shape, taken.Add(shape.Request.Times(placed)))
		return !fits
	})
}
