package fit

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/minheap"
	"github.com/berth/berth/internal/resources"
)

// Slices are planned as pods are, one level up: each domain bids the price of its
// cheapest nodes for one slice, and the best bid wins. Any Site can set the prices.

// A slice chooses from domains that have room for enough pods between them, and from fewestBids at least.
const fewestBids = 4

// Slicing says which slice each pod of a batch is in. The zero value is none.
type Slicing struct {
	// Slices has one for each pod. Pods of one slice are adjacent, and all have one topology.
	Slices []gang.Slice
	// Homes returns the label's value for each slice that already runs or holds room.
	Homes func() map[gang.Slice]string
}

func (b Batch) isSliced() bool { return len(b.Slices) > 0 }

// PodAt returns which of a batch's pods goes on the node at an index. A plan
// that is not complete may have skipped a slice.
func (p Plan) PodAt(batch, index int) int {
	if p.pods == nil || p.pods[batch] == nil {
		return index
	}
	return p.pods[batch][index]
}

// slice is the wanted pods of one slice.
type slice struct {
	gang.Slice
	parts []part
	size  int
}

// part is those of them that are in one batch.
type part struct{ batch, first, count int }

func (s *slice) isLike(other *slice) bool {
	return slices.EqualFunc(s.parts, other.parts, func(a, b part) bool { return a.batch == b.batch && a.count == b.count })
}

// slicer makes one plan that has slices.
type slicer struct {
	site   Site
	nodes  Nodes
	enough int
	plan   Plan
	homes  map[gang.Slice]string
	// partitions has the nodes by each slice topology, and used the domains that the plan has entered.
	partitions map[string]*ledger.Partition
	used       map[Label]bool
}

func placeSlices(site Site, batches []Batch, nodes Nodes, enough int) Plan {
	s := &slicer{site: site, nodes: nodes, enough: enough, partitions: map[string]*ledger.Partition{}, used: map[Label]bool{}}
	s.plan.Batches, s.plan.pods = batches, make([][]int, len(batches))
	s.plan.Nodes, s.plan.Taken = make([][]*ledger.Node, len(batches)), map[*ledger.Node]resources.Vector{}
	s.homes = batches[slices.IndexFunc(batches, Batch.isSliced)].Homes()
	startingIn := slicesOf(batches)
	for i, b := range batches {
		if b.isSliced() {
			s.placeAll(startingIn[i])
		} else {
			s.commit([]part{{batch: i, count: b.Count}}, nodes, enough)
		}
	}
	for i, b := range slices.Backward(batches) {
		if missing := b.Count - len(s.plan.Nodes[i]); missing > 0 {
			s.plan.Missing, s.plan.Stuck = s.plan.Missing+missing, i
		}
	}
	return s.plan
}

// slicesOf files each slice under the first batch that has any of its pods.
func slicesOf(batches []Batch) [][]*slice {
	startingIn, known := make([][]*slice, len(batches)), map[gang.Slice]*slice{}
	for i, b := range batches {
		for first, end := 0, 0; first < len(b.Slices); first = end {
			name := b.Slices[first]
			for end < len(b.Slices) && b.Slices[end] == name {
				end++
			}
			found := known[name]
			if found == nil {
				found = &slice{Slice: name}
				known[name], startingIn[i] = found, append(startingIn[i], found)
			}
			found.parts, found.size = append(found.parts, part{i, first, end - first}), found.size+end-first
		}
	}
	return startingIn
}

// placeAll begins with the slices that have no choice, and then takes the largest first.
func (s *slicer) placeAll(all []*slice) {
	var homeless []*slice
	for _, next := range all {
		if home, tied := s.homes[next.Slice]; tied {
			s.commit(next.parts, slices.Values(s.partitionBy(next.Topology).Nodes[home]), s.enough)
		} else {
			homeless = append(homeless, next)
		}
	}
	slices.SortStableFunc(homeless, func(a, b *slice) int { return cmp.Compare(b.size, a.size) })
	for len(homeless) > 0 {
		alike := slices.IndexFunc(homeless, func(other *slice) bool { return !other.isLike(homeless[0]) })
		if alike < 0 {
			alike = len(homeless)
		}
		s.auction(homeless[:alike])
		homeless = homeless[alike:]
	}
}

func (s *slicer) partitionBy(key string) *ledger.Partition {
	if s.partitions[key] == nil {
		s.partitions[key] = ledger.Split(s.nodes, key)
	}
	return s.partitions[key]
}

// domainBid is a domain's price for one slice.
type domainBid struct {
	label Label
	nodes []*ledger.Node
	// trial is how it would place the slice, and its worst cost is the price.
	trial gang.Plan[*ledger.Node]
	// entered domains keep neighbouring slices together, and those with few
	// vacant nodes leave the roomy ones to larger slices.
	entered       bool
	vacant, order int
}

func (b *domainBid) beats(other *domainBid) bool {
	return cmp.Or(
		b.trial.Worst.Compare(other.trial.Worst), cmp.Compare(Penalty(!b.entered), Penalty(!other.entered)),
		cmp.Compare(b.vacant, other.vacant), cmp.Compare(b.order, other.order),
	) < 0
}

// auction places slices that are alike. It asks further domains for bids only
// while it has too few, and takes the next slice's price from the domain that won.
func (s *slicer) auction(alike []*slice) {
	sample, bids := alike[0], minheap.New((*domainBid).beats, nil)
	partition, asked := s.partitionBy(sample.Topology), 0
	for len(alike) > 0 {
		for ; asked < len(partition.Values) && (s.enough <= 0 || bids.Len() < max(fewestBids, s.enough/sample.size)); asked++ {
			value := partition.Values[asked]
			s.offer(bids, &domainBid{label: Label{sample.Topology, value}, nodes: partition.Nodes[value], order: asked}, sample)
		}
		if bids.Len() == 0 {
			return
		}
		best := bids.Pop()
		switch {
		case s.bidsHold(sample):
			s.record(alike[0].parts, best.trial)
		case s.canPlace(best, sample):
			s.commit(alike[0].parts, slices.Values(best.nodes), s.enough)
		default:
			continue
		}
		s.used[best.label], alike = true, alike[1:]
		s.offer(bids, best, sample)
	}
}

// bidsHold reports whether a slice placed in one domain leaves the bids of the others as they were.
func (s *slicer) bidsHold(sample *slice) bool {
	_, isFixed := s.site.(interface{ hasFixedPrices() })
	return isFixed && !slices.ContainsFunc(sample.parts, func(p part) bool { return len(s.plan.Batches[p.batch].Shape.ApartBy()) > 0 })
}

func (FixedPrices) hasFixedPrices() {}

func (s *slicer) offer(bids *minheap.Heap[*domainBid], bid *domainBid, sample *slice) {
	if s.canPlace(bid, sample) {
		bids.Push(bid)
	}
}

// canPlace brings a bid up to date, and reports whether its domain has room for the slice.
func (s *slicer) canPlace(bid *domainBid, sample *slice) bool {
	request := s.plan.Batches[sample.parts[0].batch].Shape.Request
	bid.entered, bid.vacant = s.used[bid.label], 0
	for _, n := range bid.nodes {
		if request.FitsIn(n.Free()) {
			bid.vacant++
		}
	}
	bid.trial = gang.Place(beside{s.site, s.plan.Taken, true}, s.wantsOf(sample.parts), slices.Values(bid.nodes), s.enough)
	return bid.trial.Missing == 0
}

func (s *slicer) wantsOf(parts []part) []gang.Want[*ledger.Node] {
	wants := make([]gang.Want[*ledger.Node], len(parts))
	for i, p := range parts {
		wants[i] = s.plan.Batches[p.batch].Want
		if wants[i].Count = p.count; len(wants[i].Shape.ApartBy()) > 0 {
			wants[i].Beside = slices.Concat(wants[i].Beside, s.plan.Nodes[p.batch])
		}
	}
	return wants
}

// commit adds to the plan as many of the parts' pods as fit on some nodes.
func (s *slicer) commit(parts []part, nodes Nodes, enough int) {
	s.record(parts, gang.Place(beside{s.site, s.plan.Taken, false}, s.wantsOf(parts), nodes, enough))
}

func (s *slicer) record(parts []part, placed gang.Plan[*ledger.Node]) {
	for i, p := range parts {
		s.plan.Nodes[p.batch] = append(s.plan.Nodes[p.batch], placed.Nodes[i]...)
		for pod := range placed.Nodes[i] {
			s.plan.pods[p.batch] = append(s.plan.pods[p.batch], p.first+pod)
		}
	}
	for n, room := range placed.Taken {
		s.plan.Taken[n] = s.plan.Taken[n].Add(room)
	}
	if placed.Worst.Compare(s.plan.Worst) > 0 {
		s.plan.Worst = placed.Worst
	}
}

// beside is a site as earlier slices have left it. A trial takes nothing from it.
type beside struct {
	site    Site
	earlier map[*ledger.Node]resources.Vector
	isTrial bool
}

func (b beside) Object(n *ledger.Node) *v1.Node { return b.site.Object(n) }

func (b beside) Cost(n *ledger.Node, shape *gang.Shape, taken resources.Vector) (gang.Cost, bool) {
	return b.site.Cost(n, shape, taken.Add(b.earlier[n]))
}

func (b beside) Take(n *ledger.Node, shape *gang.Shape, taken resources.Vector) []*ledger.Node {
	if b.isTrial {
		return nil
	}
	return b.site.Take(n, shape, taken.Add(b.earlier[n]))
}

// withSliceDomains adds to some nodes the rest of their slices' domains, without which no slice could move there.
func (s *Search) withSliceDomains(near []*ledger.Node) Nodes {
	if !slices.ContainsFunc(s.Batches, Batch.isSliced) {
		return slices.Values(near)
	}
	all, listed := slices.Clone(near), map[*ledger.Node]bool{}
	for _, n := range near {
		listed[n] = true
	}
	for _, b := range s.Batches {
		if !b.isSliced() {
			continue
		}
		key := b.Slices[0].Topology
		for _, value := range ledger.Split(slices.Values(near), key).Values {
			for _, n := range s.Ledger.PartitionBy(key).Nodes[value] {
				if !listed[n] {
					all, listed[n] = append(all, n), true
				}
			}
		}
	}
	return slices.Values(all)
}
