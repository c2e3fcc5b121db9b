package sim

// excuse is a reason for which a check lets Berth off. Every use is counted,
// so that an excuse which swallows its check shows.
type excuse string

const (
	// Room that is owed to a gang, and not held.
	restarted          excuse = "Berth has restarted since it last held all of a gang's room"
	nodeTaken          excuse = "a node with held room was closed, shrunk or overfilled"
	daemonWaits        excuse = "a DaemonSet's pod needs held room"
	noRoomLeft         excuse = "a member left no room for its replacement"
	largerThanDeclared excuse = "a member is larger than declared"
	sharesName         excuse = "a gang ran beside an earlier use of its name"
	memberLostEarly    excuse = "a gang lost a member before it was whole"

	// Room that is held, and not owed.
	bindingInFlight excuse = "a gang has shrunk while its members were being bound"

	// A start that is not whole, and a binding past a limit.
	gangResumes   excuse = "a completing gang still holds room for each member"
	driverGone    excuse = "executors have outlived the driver that declared them"
	keepsItsPlace excuse = "a job had started before its limit was passed"

	// A gang that is shown as running after a loss.
	lossMadeUp excuse = "a pod from beyond the minimum has made up for a lost member"

	// Evictions.
	finishesGang       excuse = "an eviction takes what is left of a gang"
	ownerIsGone        excuse = "a gang whose workload has been deleted has no minimum"
	budgetHolds        excuse = "a disruption budget keeps what is left of a gang"
	roomWasTaken       excuse = "room that was freed for a job went to one with a right to it"
	heldRoomLost       excuse = "a pod in no queue took held room from a gang that had evicted"
	nomineeFirst       excuse = "victims also make room for a nominee that has none of its own"
	paysOnlyQuota      excuse = "a sibling is evicted to bring a parent within its guarantee, and not for its room"
	preemptedByAnother excuse = "a round that the preempt hook ended let a third job preempt"
	hiddenNeeds        excuse = "a job needs what Berth cannot see"

	// Waiting, and restarts.
	nodeIsBack     excuse = "a new Berth cannot tell that a pod's node was unreachable"
	keptForNominee excuse = "kube-scheduler keeps the room for a pod whose victims are stuck"
	reservedInTurn excuse = "a job reserved its nodes while it was still ahead"
	keptForAnother excuse = "what a job could take is kept for another that waits"
)

// excuses counts a use of the excuse if it is earned. Ask only once the check
// would otherwise apply.
func (w *world) excuses(e excuse, earned bool) bool {
	if earned {
		w.seen["excuse: "+string(e)]++
	}
	return earned
}
