package admission

import (
	"slices"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
)

// A guarantee may take the nodes that a queue beyond its own guarantee has
// reserved. While guarantees are in demand that happens again and again, so the
// reservation never completes, and all the rest of it stands idle for nothing.
// Its owner therefore gives it up, and tries again less and less often.

// longestPause is in timeouts.
const longestPause = 16

// overrule ends the reservations of other queues that the request's guarantee breaks into.
func (w *waiter) overrule(plan fit.Plan) {
	isTaken := func(n *ledger.Node) bool { return !plan.Taken[n].IsZero() }
	for _, owner := range slices.Clone(w.admitter.reservers) {
		if w.overrules(owner) && slices.ContainsFunc(owner.reserved, isTaken) {
			owner.pause()
		}
	}
}

// overrules is false of an owner that gives way for another cause, such as priority.
func (w *waiter) overrules(owner *waiter) bool {
	if owner.IsAhead() || w.Outranks(owner.Request) {
		return false
	}
	leaf := owner.App.Queue()
	return w.App.Queue().MayReclaim(w.Demand(), leaf) && !leaf.WithinGuarantee(owner.Demand())
}

func (w *waiter) pause() {
	timeout := min(w.Timeout(), longestTimeout)
	w.dropProtection()
	w.NoReservationUntil = w.admitter.Clock.In(clock.BackOff(timeout, w.overruled, longestPause*timeout))
	w.overruled++
	w.class.wake()
}
