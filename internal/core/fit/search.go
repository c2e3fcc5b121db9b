// Package fit works out where a set of pods can go. It is pure: it reads the
// ledger through a Search, books nothing, and knows neither applications nor queues.
//
// Free room, room that will free and room that evictions would free are all
// searched the same way. Each is a Site, which puts its own price on a node.
package fit

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

const (
	// EnoughNodes is how many nodes with room a plan chooses from. It keeps the
	// cost of a plan from growing with the cluster.
	EnoughNodes = 128
	// EnoughDomains is the same for a search that compares domains by more than their room.
	EnoughDomains = 16
	// reorderings is how often a plan of mixed shapes is tried in a new order.
	reorderings = 3
)

type (
	// Site prices a pod on a node.
	Site = gang.Site[*ledger.Node]
	// Nodes is a part of the cluster.
	Nodes = iter.Seq[*ledger.Node]
)

// Batch is pods of one shape. ID is the caller's, to find the batch in a Plan.
type Batch struct {
	gang.Want[*ledger.Node]
	Slicing
	ID int
}

// Plan has a list of nodes for each of its batches.
type Plan struct {
	gang.Plan[*ledger.Node]
	Batches []Batch
	// pods is for PodAt.
	pods [][]int
}

// NodesByName returns the nodes that the plan uses.
func (p Plan) NodesByName() []*ledger.Node {
	return slices.SortedFunc(maps.Keys(p.Taken), func(a, b *ledger.Node) int { return cmp.Compare(a.Name, b.Name) })
}

// View is the ledger as one request sees it.
type View interface {
	// Room returns what it may take on a node now.
	Room(*ledger.Node) resources.Vector
	// Capacity returns what it could have there once every pod has left that can.
	Capacity(*ledger.Node) resources.Vector
	// Avoids reports whether kube-scheduler has turned the node down before.
	Avoids(*ledger.Node) bool
	// Reserves reports whether the node's reservation is its own.
	Reserves(*ledger.Node) bool
}

// Search is the question of where some batches can go.
type Search struct {
	Ledger *ledger.Ledger
	View
	Batches  []Batch
	Topology Topology
	Sort     queues.NodeSort
	Scarce   Ranking
	// From is the name of the node at which to begin.
	From string
	// Near, unless nil, narrows the search to these nodes, or with a topology to
	// their domains. They must exist.
	Near []*ledger.Node
	// Retry is set if the view avoids any node.
	Retry bool
}

// Place plans batches in the order given. If enough is positive, it stops
// looking when it has that many candidates.
func Place(site Site, batches []Batch, nodes Nodes, enough int) Plan {
	if slices.ContainsFunc(batches, Batch.isSliced) {
		return placeSlices(site, batches, nodes, enough)
	}
	wants := make([]gang.Want[*ledger.Node], len(batches))
	for i, b := range batches {
		wants[i] = b.Want
	}
	return Plan{Plan: gang.Place(site, wants, nodes, enough), Batches: batches}
}

// LargestFirst returns the batches in the order that packs best.
func (s *Search) LargestFirst() []Batch {
	share := func(b Batch) float64 { return b.Shape.Request.ShareOf(s.Ledger.Allocatable()) }
	return slices.SortedStableFunc(slices.Values(s.Batches), func(a, b Batch) int { return cmp.Compare(share(b), share(a)) })
}

// Arrange places the largest shapes first. If a shape gets stuck, the others
// may have taken the only nodes that suit it, so it tries that one first.
func (s *Search) Arrange(site Site, nodes Nodes, enough int) Plan {
	plan := Place(site, s.LargestFirst(), nodes, enough)
	for range reorderings {
		if plan.Missing == 0 || plan.Stuck == 0 {
			break
		}
		stuck := plan.Stuck
		plan = Place(site, slices.Concat(plan.Batches[stuck:stuck+1], plan.Batches[:stuck], plan.Batches[stuck+1:]), nodes, enough)
	}
	return plan
}

func noPlan() Plan { return Plan{Plan: gang.Plan[*ledger.Node]{Missing: math.MaxInt}} }

// OnFreeRoom plans on the room that is free now, or returns the plan that came nearest.
func (s *Search) OnFreeRoom() Plan {
	nearest, tiers := noPlan(), s.Tiers()
	for _, site := range s.freeSites() {
		for _, tier := range tiers {
			for _, domain := range s.tightestFirst(tier) {
				plan := s.Arrange(site, domain, EnoughNodes)
				if plan.Missing == 0 {
					return plan
				}
				if plan.Missing < nearest.Missing {
					nearest = plan
				}
			}
		}
	}
	return nearest
}

// freeSites returns the ways to try free room, best first.
func (s *Search) freeSites() []Site {
	packed := freeSite{search: s}
	var sites []Site
	if s.Retry {
		sites = append(sites, freeSite{search: s, skipsAvoided: true})
	}
	sites = append(sites, packed)
	if len(s.Batches) > 1 {
		// Two large members packed on one node can leave gaps that the small ones
		// do not fill. The last three choose as FitsWhenEmpty does, so that what
		// it promises is found.
		spread := freeSite{search: s, spreads: true}
		sites = append(sites, spread, pricedAs{spread, emptySite{}}, pricedAs{spread, leastLoadedSite{}}, s.thrifty(spread))
	}
	return sites
}

// FitsWhenEmpty reports whether the batches would fit today's nodes if every
// pod left that can.
func (s *Search) FitsWhenEmpty() bool {
	tiers, empty := s.Tiers(), emptySite{view: s.View}
	return slices.ContainsFunc(tiers[len(tiers)-1], func(domain Nodes) bool {
		fits := func(site Site, enough int) bool { return s.Arrange(site, domain, enough).Missing == 0 }
		if fits(empty, 1) {
			return true
		}
		return len(s.Batches) > 1 && (fits(leastLoadedSite{empty}, 0) || fits(s.thrifty(empty), 0))
	})
}

// Cheapest returns the best plan of the narrowest tier of domains that has a
// complete one, or else the plan that came nearest. If enough is positive, it
// stops at that many complete plans.
func (s *Search) Cheapest(enough int, planIn func(Nodes) Plan) Plan {
	best := noPlan()
	for _, tier := range s.Tiers() {
		for _, domain := range tier {
			plan := planIn(domain)
			if cmp.Or(cmp.Compare(plan.Missing, best.Missing), plan.Worst.Compare(best.Worst)) < 0 {
				best = plan
			}
			if plan.Missing == 0 {
				if enough--; enough == 0 {
					return best
				}
			}
		}
		if best.Missing == 0 {
			break
		}
	}
	return best
}

// BestOf returns the best of some nodes for one pod of the first batch, or nil.
func (s *Search) BestOf(nodes []*ledger.Node) *ledger.Node {
	if plan := Place(freeSite{search: s}, s.Batches, slices.Values(nodes), 0); plan.Missing == 0 {
		return plan.Nodes[0][0]
	}
	return nil
}

// Slots returns how many pods of a shape a node has room for now.
func Slots(view View, shape *gang.Shape, n *ledger.Node) int {
	if !n.Exists() || !shape.Allows(n.Object) {
		return 0
	}
	return shape.Request.CountIn(view.Room(n))
}

// mostNumerous returns the batch that has most pods.
func (s *Search) mostNumerous() Batch {
	return slices.MaxFunc(s.Batches, func(a, b Batch) int { return cmp.Compare(a.Count, b.Count) })
}
