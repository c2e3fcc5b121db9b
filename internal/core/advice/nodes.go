package advice

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
)

// These are the faults of a node, beside a taint that the request does not tolerate.
const (
	Cordoned = "cordoned"
	NotReady = "not ready"
)

// Repair is one fault of a node on which the request would run.
type Repair struct {
	Node string
	// Fault is Cordoned, NotReady or "tainted KEY=VALUE:EFFECT".
	Fault string
}

// Unplaced is pods of one shape for which nodes have to be added.
type Unplaced struct {
	// Shape's request names the model that the nodes must have, if any.
	Shape *gang.Shape
	Count int
	// SelectsNoNode is set if no node has the labels that they ask for.
	SelectsNoNode bool
}

// mending is how much of what is wrong with nodes a plan may put right.
type mending uint8

const (
	nothing mending = iota
	outages         // cordons, nodes that are not ready, and pods that are stuck terminating
	taints
)

// chooseNodes finds the plan that asks least: of repairs, and then of room to free.
func (q *inquiry) chooseNodes() {
	// This is the only look at every node, unless no plan on healthy nodes is complete.
	for n := range q.workloads.Ledger.Nodes() {
		if q.isPromising(n) {
			q.promising = append(q.promising, n)
		}
	}
	if search := q.view.Search(q.wants.Batches); len(q.promising) > 0 {
		search.Near = q.promising
		if q.Plan = search.OnFreeRoom(); q.Plan.Missing == 0 {
			return
		}
	}
	partial := q.nearest(nothing)
	q.Plan = partial
	for level := outages; level <= taints && q.Plan.Missing > 0; level++ {
		q.Plan = q.nearest(level)
	}
	if q.Plan.Missing > 0 {
		q.Plan = partial
		q.noteUnplaced()
	}
	for n, need := range q.Plan.Taken {
		q.Lacks = q.Lacks.Add(q.workloads.Ledger.Models().Count(fit.Shortfall(need, q.view.Room(n)), n.Model()))
	}
	q.noteRepairs()
}

func (q *inquiry) nearest(level mending) fit.Plan {
	search := q.view.Search(q.wants.Batches)
	return search.Cheapest(fit.EnoughDomains, func(domain fit.Nodes) fit.Plan {
		if !search.Topology.IsSet() {
			domain = q.promisingFirst(domain)
		}
		return search.Arrange(mendedSite{inquiry: q, level: level}, domain, 4*fit.EnoughNodes)
	})
}

// isPromising reports whether a node is reserved for the request, or has room for one of its pods.
func (q *inquiry) isPromising(n *ledger.Node) bool {
	for i := range q.wants.Batches {
		if q.wants.Batches[i].Shape.Request.FitsIn(n.Free()) {
			return true
		}
	}
	return n.Reservation() != nil && q.view.Reserves(n)
}

// promisingFirst reorders all the nodes, since a plan looks at only a few hundred.
func (q *inquiry) promisingFirst(all fit.Nodes) fit.Nodes {
	return func(yield func(*ledger.Node) bool) {
		for _, n := range q.promising {
			if !yield(n) {
				return
			}
		}
		for n := range all {
			if !q.isPromising(n) && !yield(n) {
				return
			}
		}
	}
}

// mendedSite prices a node by whether it needs repair, and by how much would have to free there.
type mendedSite struct {
	fit.FixedPrices
	*inquiry
	level mending
}

func (s mendedSite) Object(n *ledger.Node) *v1.Node { return mended(n.Object, s.level) }

func (s mendedSite) Cost(n *ledger.Node, shape *gang.Shape, taken resources.Vector) (gang.Cost, bool) {
	need, capacity := taken.Add(shape.Request), s.view.Capacity(n).Sub(n.Total(ledger.Required))
	needsRepair := s.level > nothing && (!shape.Allows(n.Object) || !need.FitsIn(capacity))
	if s.level > nothing {
		capacity = capacity.Add(workload.LostToStuckPods(s.request, n))
	}
	lack := fit.Shortfall(need, s.view.Room(n)).ShareOf(n.Allocatable())
	return gang.Cost{fit.Penalty(needsRepair), fit.Penalty(s.view.Avoids(n)), lack, fit.Penalty(!s.view.Reserves(n))}, need.FitsIn(capacity)
}

func mended(node *v1.Node, level mending) *v1.Node {
	if level == nothing || !node.Spec.Unschedulable && len(node.Spec.Taints) == 0 {
		return node
	}
	healthy := &v1.Node{ObjectMeta: node.ObjectMeta}
	if level == outages {
		healthy.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t v1.Taint) bool { return outageOf(t) != "" })
	}
	return healthy
}

func outageOf(taint v1.Taint) string {
	switch taint.Key {
	case v1.TaintNodeUnschedulable:
		return Cordoned
	case v1.TaintNodeNotReady, v1.TaintNodeUnreachable:
		return NotReady
	}
	return ""
}

func (q *inquiry) noteRepairs() {
	repairs := map[Repair]bool{}
	for i, b := range q.Plan.Batches {
		for _, n := range q.Plan.Nodes[i] {
			if b.Shape.Allows(n.Object) {
				continue
			}
			keepsOff := func(spec v1.NodeSpec) bool {
				return !b.Shape.Allows(&v1.Node{ObjectMeta: n.Object.ObjectMeta, Spec: spec})
			}
			if keepsOff(v1.NodeSpec{Unschedulable: n.Object.Spec.Unschedulable}) {
				repairs[Repair{n.Name, Cordoned}] = true
			}
			for _, taint := range n.Object.Spec.Taints {
				if keepsOff(v1.NodeSpec{Taints: []v1.Taint{taint}}) {
					repairs[Repair{n.Name, cmp.Or(outageOf(taint), "tainted "+taint.ToString())}] = true
				}
			}
		}
	}
	q.Repairs = slices.SortedFunc(maps.Keys(repairs), func(a, b Repair) int { return cmp.Or(cmp.Compare(a.Fault, b.Fault), cmp.Compare(a.Node, b.Node)) })
}

func (q *inquiry) noteUnplaced() {
	placed := map[int]int{}
	for i, b := range q.Plan.Batches {
		placed[b.ID] = len(q.Plan.Nodes[i])
	}
	for _, b := range q.wants.Batches {
		if missing := b.Count - placed[b.ID]; missing > 0 {
			size := q.sizeOf(b)
			q.Unplaced = append(q.Unplaced, Unplaced{b.Shape.WithRequest(size), missing, !q.selectsAnyNode(b.Shape)})
			q.Lacks = q.Lacks.Add(size.Times(missing))
		}
	}
}

func (q *inquiry) selectsAnyNode(shape *gang.Shape) bool {
	for n := range q.workloads.Ledger.Nodes() {
		if shape.Allows(mended(n.Object, taints)) {
			return true
		}
	}
	return q.workloads.Ledger.NodeCount() == 0 // then its labels are not to blame
}
