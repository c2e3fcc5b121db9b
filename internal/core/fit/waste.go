package fit

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// maxWaste is more than Waste ever returns.
const maxWaste = 2

// Waste rates a node for a pod by the node sort policy. Lower is better. With
// no policy it packs, so that whole nodes stay free.
func Waste(n *ledger.Node, request, taken resources.Vector, sort queues.NodeSort) float64 {
	var idle, total float64
	weigh := func(name resources.Name, by float64) {
		if size := n.Allocatable().Get(name); size > 0 {
			left := n.Free().Get(name) - taken.Get(name) - request.Get(name)
			idle, total = idle+by*float64(left)/float64(size), total+by
		}
	}
	switch {
	case len(sort.Weights) > 0:
		for _, name := range slices.Sorted(maps.Keys(sort.Weights)) {
			weigh(name, sort.Weights[name])
		}
	case sort.Policy == queues.NodePolicyUnset && UsesDevices(request):
		for name := range request.All() {
			weigh(name, Penalty(resources.IsExtended(name)))
		}
	default:
		weigh(v1.ResourceCPU, 1)
		weigh(v1.ResourceMemory, 1)
	}
	if total > 0 {
		idle /= total
	}
	switch sort.Policy {
	case queues.NodePolicyFair:
		return 1 - idle
	case queues.NodePolicyBinpacking:
		return idle
	default:
		return idle + Penalty(StrandsDevices(n, request))
	}
}

// UsesDevices reports whether an amount includes GPUs or the like.
func UsesDevices(amounts resources.Vector) bool {
	for name, amount := range amounts.All() {
		if amount > 0 && resources.IsExtended(name) {
			return true
		}
	}
	return false
}

// StrandsDevices reports whether a pod that needs no GPU would take CPU and
// memory from a node that has GPUs free.
func StrandsDevices(n *ledger.Node, request resources.Vector) bool {
	return UsesDevices(n.Free()) && !UsesDevices(request)
}
