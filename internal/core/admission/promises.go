package admission

import (
	"slices"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
)

// KeepPromisesOn takes back room that went to another request between an
// eviction by kube-scheduler and its nomination, which tells Berth the node.
func (a *Admitter) KeepPromisesOn(n *ledger.Node) {
	if !n.IsNominated() {
		return
	}
	for _, ph := range slices.Backward(slices.Collect(ledger.Owners[*workload.Placeholder](n, ledger.Held))) {
		r := ph.Request
		if ph.Node() != n || !r.IsTentative() || r.PromisedNode() == n {
			continue
		}
		unpromised, size := r.Unpromised(n), ph.Booking().Room
		if owesRoom := !unpromised.Equal(n.Free()); owesRoom && !size.FitsIn(unpromised.Add(size).Add(n.Going(a.Clock.Now()))) {
			r.Withdraw("kube-scheduler has freed the room on node " + n.Name + " for another pod")
		}
	}
}
