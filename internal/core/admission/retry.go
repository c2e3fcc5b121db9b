package admission

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
)

// These cut a back-off short when what made the round fail may have changed.

// retryAll is called when a node is added, or admits other pods than it did.
func (a *Admitter) retryAll() {
	for _, r := range a.workloads.BackingOff() {
		r.RetryBy(a.Clock.Now())
	}
}

// PodLeft is for the gangs that could use room that a pod has left. They
// still wait a little, or on a busy cluster they would hold room all the time.
func (a *Admitter) PodLeft(n *ledger.Node) {
	for _, r := range a.workloads.BackingOff() {
		if r.IsGang() && a.View(r).fitsAnyOn(n) {
			r.RetryBy(r.FailedAt.Add(min(time.Second*time.Duration(r.Failures), workload.StallLimit)))
		}
	}
}

// retryDeniedOn is for the single pods that were refused a node which now has
// room. Releasing held or reserved room is no event that kube-scheduler would see.
func (a *Admitter) retryDeniedOn(freed []*ledger.Node) {
	if len(freed) == 0 {
		return
	}
	for _, r := range a.workloads.BackingOff() {
		wasDeniedIt := func(n *ledger.Node) bool { return slices.Contains(r.Single.Denied, n.Name) && a.View(r).fitsAnyOn(n) }
		if !r.IsGang() && slices.ContainsFunc(freed, wasDeniedIt) {
			r.Single.Denied = nil
			r.RetryBy(a.Clock.Now())
		}
	}
}
