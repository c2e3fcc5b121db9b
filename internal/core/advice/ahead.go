package advice

import (
	"slices"

	"github.com/berth/berth/internal/core/admission"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// rival is a class in line, and whether its queue's turn comes before the request's now.
type rival struct {
	admission.Class
	goesFirst bool
}

func (q *inquiry) rivalsByOrder() (rivals []rival) {
	for _, class := range q.admitter.Classes() {
		rivals = append(rivals, rival{class, q.queueGoesFirst(class)})
	}
	return rivals
}

func (q *inquiry) leaf() *queues.Queue {
	if q.request.IsAhead() {
		return nil
	}
	return q.request.App.Queue()
}

// queueGoesFirst is false for the request's own line.
func (q *inquiry) queueGoesFirst(class admission.Class) bool {
	ours, theirs := q.leaf(), class.Leaf()
	if ours == theirs || ours == nil || theirs == nil {
		return ours != nil && theirs == nil
	}
	turns := queues.NewTurns(q.workloads.Ledger.Allocatable())
	turns.Set(ours, q.request.Priority, uint64(q.request.Age))
	turns.Set(theirs, class.Head().Priority, uint64(class.Head().Age))
	return turns.Next() == theirs
}

// findAhead is called with the holders gone, which may change the order of
// queues. Withdrawing work that partly runs frees quota, and may let others in.
func (q *inquiry) findAhead(rivals []rival) {
	for refunded := true; refunded; {
		q.Ahead, refunded = q.mayGoFirst(rivals), false
		for _, other := range q.Ahead {
			if !other.App.Account.Used().IsZero() {
				q.refund(other.App)
				refunded = true
			}
		}
	}
}

func (q *inquiry) mayGoFirst(rivals []rival) (ahead []*workload.Request) {
	// Until it has its quota, fits the nodes and may reserve, it can keep nothing from anyone.
	cannotReserve := !q.fitsTodaysNodes() || len(q.Bounds) > 0 && !q.Lacks.IsZero() || q.waitsAfterRaising() || q.view.IsBarredFromReserving()
	order, reservesPlan, planned := q.admitter.Order(q.leaf()), q.reservesPlan(), q.plannedNodes()
	for _, r := range rivals {
		wantsNodes := q.wantsSameNodes(r.Class, planned)
		// Quota that it has now is not kept for it while it waits for room.
		takesQuota := !q.Lacks.IsZero() && q.wouldCrowdOut(r.Class)
		if !wantsNodes && !takesQuota && !q.wantsSameQuota(r.Class) {
			continue
		}
		inSameLine, queueGoesFirst := r.Leaf() == q.leaf(), r.goesFirst || q.queueGoesFirst(r.Class)
		overtakes := takesQuota || wantsNodes && q.mayReclaimFirst(r.Class)
		for other := range r.Requests() {
			precedes := overtakes || queueGoesFirst || inSameLine && order(other, q.request) < 0
			// Room comes free piece by piece, and goes to whoever fits unless it is reserved.
			mayGetThereFirst := wantsNodes && !reservesPlan || other == r.Head() && r.Keeps()
			if !precedes && !cannotReserve && (!mayGetThereFirst || q.request.Outranks(other)) {
				break
			}
			if other.App != q.request.App {
				ahead = append(ahead, other)
			}
		}
	}
	return ahead
}

// waitsAfterRaising reports whether one bound must be raised while the request is still short under another.
func (q *inquiry) waitsAfterRaising() bool {
	return slices.ContainsFunc(q.Bounds, func(b queues.Excess) bool { return b.Never != q.Bounds[0].Never })
}

// mayReclaimFirst reports whether a class's guarantee could win it the room of holders as they leave, reserved or not.
func (q *inquiry) mayReclaimFirst(class admission.Class) bool {
	ours, theirs := q.leaf(), class.Leaf()
	return len(q.Holders) > 0 && ours != nil && theirs != nil && ours != theirs &&
		theirs.WithinGuarantee(class.Head().Demand()) && !ours.WithinGuarantee(q.demand)
}

func (q *inquiry) reservesPlan() bool {
	for n := range q.Plan.Taken {
		if !q.view.Reserves(n) {
			return false
		}
	}
	return true
}

// wantsSameQuota reports whether a class would draw on a bound that the request is short under.
func (q *inquiry) wantsSameQuota(class admission.Class) bool {
	other, theirs := class.Head(), class.Refusal().Shortage
	if class.FitsNoNodes() {
		if len(q.Unplaced) == 0 && !q.repairsNodeOf(other) {
			return false
		}
		// Once it fits the nodes, the quota that it lacks is set aside for it.
		isShared := func(e queues.Excess) bool { return !e.Never && e.Counts(q.request.App.Account) }
		if slices.ContainsFunc(other.App.Account.Excesses(other.Demand()), isShared) {
			return true
		}
	}
	if theirs != nil && theirs.Never {
		isLifted := func(theirs *queues.Shortage) bool {
			return slices.ContainsFunc(q.Bounds, func(b queues.Excess) bool {
				return b.Queue == theirs.Queue && b.Resource == theirs.Resource && other.Demand().Get(b.Resource) <= b.Bound+b.Missing
			})
		}
		return isLifted(theirs) || slices.ContainsFunc(class.Refusal().Shortages, isLifted)
	}
	if ours := q.view.Refusal().Shortage; ours != nil && ours.Kind == queues.SetAside && ours.Queue.Contains(other.App.Queue()) {
		return true
	}
	return slices.ContainsFunc(q.Bounds, func(b queues.Excess) bool { return b.Counts(other.App.Account) })
}

// wouldCrowdOut reports whether the first of a class could start, and leave the request short under one more bound.
func (q *inquiry) wouldCrowdOut(class admission.Class) bool {
	other, account := class.Head(), q.request.App.Account
	if class.FitsNoNodes() || !q.couldAfford(other, other.Demand()) {
		return false
	}
	before, tx := len(account.Excesses(q.demand)), q.workloads.Ledger.DryRun()
	defer tx.Rollback()
	tx.Take(ledger.Booking{Account: other.App.Account, Charge: other.Demand()})
	return len(account.Excesses(q.demand)) > before
}

// plannedNodes has the nodes of the plan by what rivals ask of them, as there may be thousands of each.
type plannedNodes struct {
	byModel   map[string][]*ledger.Node
	reservers map[ledger.Owner]bool
}

func (q *inquiry) plannedNodes() plannedNodes {
	planned := plannedNodes{map[string][]*ledger.Node{}, map[ledger.Owner]bool{}}
	for n := range q.Plan.Taken {
		planned.byModel[n.Model()], planned.reservers[n.ReservedFor()] = append(planned.byModel[n.Model()], n), true
	}
	return planned
}

// wantsSameNodes reports whether a class could take, or has reserved, room on the nodes of the plan.
func (q *inquiry) wantsSameNodes(class admission.Class, planned plannedNodes) bool {
	other := class.Head()
	if planned.reservers[other] {
		return true
	}
	if !q.couldAfford(other, other.Demand().Plain()) {
		return false
	}
	for model, nodes := range planned.byModel {
		if q.couldRunOn(class, model, nodes) {
			return true
		}
	}
	return len(q.Unplaced) > 0 || q.repairsNodeOf(other)
}

// couldRunOn reports whether a class could use one of some nodes of a model, whichever model it waits for now.
func (q *inquiry) couldRunOn(class admission.Class, model string, nodes []*ledger.Node) bool {
	other := class.Head()
	if class.FitsNoNodes() && len(class.Refusal().Shortages) == 0 { // under another choice it may lack only quota
		return false
	}
	return slices.ContainsFunc(other.Wants().Placeholders, func(batch []*workload.Placeholder) bool {
		ph, together := batch[0], len(batch)
		if other.Models.MayMix() {
			together = 1
		}
		suits := func(n *ledger.Node) bool {
			return ph.Shape.Request.FitsIn(n.Allocatable()) && ph.Shape.Allows(n.Object)
		}
		return q.couldAfford(other, ph.SizeOn(model).ByModel().Times(together).Beyond(other.Charged())) && slices.ContainsFunc(nodes, suits)
	})
}

// couldAfford reports whether another request would have some quota, with the request's bounds raised.
func (q *inquiry) couldAfford(other *workload.Request, demand resources.Vector) bool {
	for _, theirs := range other.App.Account.Excesses(demand) {
		isRaised := func(b queues.Excess) bool {
			return b.Queue == theirs.Queue && b.Resource == theirs.Resource && b.Missing >= theirs.Missing
		}
		if !slices.ContainsFunc(q.Bounds, isRaised) {
			return false
		}
	}
	return true
}

// repairsNodeOf reports whether another request could use a node that the advice repairs.
func (q *inquiry) repairsNodeOf(other *workload.Request) bool {
	return slices.ContainsFunc(q.Repairs, func(repair Repair) bool {
		node := mended(q.workloads.Ledger.Node(repair.Node).Object, taints)
		return slices.ContainsFunc(other.Placeholders, func(ph *workload.Placeholder) bool { return ph.Shape.Allows(node) })
	})
}
