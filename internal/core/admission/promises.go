package admission

import (
	"slices"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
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
		if owesRoom := !unpromised.Equal(n.Free()); owesRoom && !size.FitsIn(unpromised.Add(size).Add(a.goingOn(n))) {
			r.Withdraw("kube-scheduler has freed the room on node " + n.Name + " for another pod")
		}
	}
}

// goingOn returns the room of the pods that are still expected to leave a node.
func (a *Admitter) goingOn(n *ledger.Node) (going resources.Vector) {
	for entry := range n.Entries(ledger.Running, ledger.Pinned, ledger.Dismissed) {
		if entry.IsGoing(a.Clock.Now()) {
			going = going.Add(entry.Room())
		}
	}
	return going
}
