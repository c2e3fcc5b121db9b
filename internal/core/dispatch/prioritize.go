package dispatch

import (
	"math"
	"slices"

	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

const bestScore = 10

// Prioritize scores nodes from 0 to 10, or returns nil to leave the choice to
// kube-scheduler. Unless nodesortpolicy says more, Berth only keeps pods away
// from what gangs and GPU jobs need.
func (d *Dispatcher) Prioritize(p *workload.Pod, names []string) []int64 {
	waitsInQueue := p != nil && !p.IsBound() && p.App != nil && p.App.Class != workload.Foreign
	if !waitsInQueue || len(names) < 2 {
		return nil
	}
	sort := d.workloads.Queues.Tree.NodeSort()
	packs := sort.Policy != queues.NodePolicyUnset || fit.UsesDevices(p.Size) || d.admitter.AnyGangReserves()
	scarce := d.workloads.ScarceNodes()
	awaited := 2 + scarce.Worst(p.Size)
	costs := make([]float64, len(names))
	for i, name := range names {
		n := d.Ledger.Node(name)
		if n == nil {
			continue
		}
		costs[i] = awaited*fit.Penalty(isAwaitedByOthers(n, p)) + scarce.Cost(n, p.Size)
		if packs {
			costs[i] += fit.Waste(n, p.Size, ownRoom(p, n).Negated(), sort)
		} else {
			costs[i] += fit.Penalty(fit.StrandsDevices(n, p.Size))
		}
	}
	return scores(costs)
}

// ownRoom returns what the pod's own placeholder holds on the node.
func ownRoom(p *workload.Pod, n *ledger.Node) resources.Vector {
	if ph := p.Placeholder; ph != nil && ph.Node() == n {
		return ph.Size()
	}
	return resources.Vector{}
}

// isAwaitedByOthers reports whether the node is reserved for another, or has room held for a gang.
func isAwaitedByOthers(n *ledger.Node, p *workload.Pod) bool {
	if r, reserved := n.ReservedFor().(*workload.Request); reserved && r.Single != p {
		return true
	}
	if n.Total(ledger.Held).IsZero() {
		return false
	}
	for ph := range ledger.Owners[*workload.Placeholder](n, ledger.Held) {
		if ph.Request.IsGang() {
			return true
		}
	}
	return false
}

func scores(costs []float64) []int64 {
	least, most := slices.Min(costs), slices.Max(costs)
	if least == most {
		return nil
	}
	scores := make([]int64, len(costs))
	for i, cost := range costs {
		// Rounding up keeps the best score for the best nodes alone.
		scores[i] = bestScore - int64(math.Ceil(bestScore*((cost-least)/(most-least))))
	}
	return scores
}
