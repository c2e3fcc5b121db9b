package advice

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// holdersWeighed is how many holders of quota the largest are chosen from, if those have enough.
const holdersWeighed = 1000

// tenant is what one holder has on one node.
type tenant struct {
	key            holderKey
	room           resources.Vector
	stuck, leaving bool
}

// freeRoom ends, on each node of the plan, as few holders as will make room.
func (q *inquiry) freeRoom() {
	for _, n := range q.Plan.NodesByName() {
		need := q.Plan.Taken[n]
		if need.FitsIn(n.Free()) {
			continue
		}
		for tenants := q.tenantsOf(n); !need.FitsIn(n.Free()) && len(tenants) > 0; {
			short := fit.Shortfall(need, n.Free())
			best := slices.MinFunc(tenants, func(a, b *tenant) int { return q.compareTenants(a, b, short) })
			tenants = model.Without(tenants, best)
			q.end(best, n)
		}
	}
}

// tenantsOf leaves out the pods that cannot end before the request has started.
func (q *inquiry) tenantsOf(n *ledger.Node) (tenants []*tenant) {
	for e := range n.Entries(ledger.Running, ledger.Stuck, ledger.Held, ledger.Dismissed) {
		var key holderKey
		leaving := !e.GoneBy().IsZero()
		switch owner := e.Owner.(type) {
		case *workload.Pod:
			if key.app = owner.App; owner.App == nil {
				key.pod = owner
			} else if q.dependsOn(owner) {
				continue
			}
		case *workload.Placeholder:
			if key.app = owner.Request.App; key.app == q.request.App {
				continue
			}
		default:
			q.tx.Free(ledger.Booking{Node: n, Room: e.Room()}) // a placeholder pod, which goes at once
			continue
		}
		i := slices.IndexFunc(tenants, func(t *tenant) bool { return t.key == key })
		if i < 0 {
			i, tenants = len(tenants), append(tenants, &tenant{key: key, leaving: true})
		}
		t := tenants[i]
		t.room, t.stuck, t.leaving = t.room.Add(e.Room()), t.stuck || e.Booking().Kind == ledger.Stuck, t.leaving && leaving
	}
	return tenants
}

func (q *inquiry) dependsOn(p *workload.Pod) bool {
	r := q.request
	return p.App == r.App && !p.Terminating && (r.IsGang() || r.Single.OwnerPod() == p.UID)
}

// compareTenants prefers, of those that help, the ones that are ending or must
// end anyway, and then the one that covers most of what is short.
func (q *inquiry) compareTenants(a, b *tenant, short resources.Vector) int {
	left := func(t *tenant) float64 { return shareSum(short.Beyond(t.room), short) }
	helps := func(t *tenant) bool { return !short.Beyond(t.room).Equal(short) }
	isFree := func(t *tenant) bool { return t.leaving && !t.stuck || q.holders[t.key] != nil }
	return cmp.Or(
		model.TrueFirst(helps(a), helps(b)), model.TrueFirst(isFree(a), isFree(b)), model.TrueFirst(!a.stuck, !b.stuck),
		model.TrueFirst(a.key.app != q.request.App, b.key.app != q.request.App),
		cmp.Compare(left(a), left(b)), cmp.Compare(a.room.ShareOf(short), b.room.ShareOf(short)),
	)
}

// shareSum adds up the fractions that an amount is of each resource of a whole.
func shareSum(amount, whole resources.Vector) (sum float64) {
	for name, all := range whole.All() {
		sum += float64(amount.Get(name)) / float64(all)
	}
	return sum
}

func (q *inquiry) end(t *tenant, n *ledger.Node) {
	h, isNew := q.holder(t.key)
	h.Amount, h.Nodes, h.Stuck = h.Amount.Add(t.room), append(h.Nodes, n.Name), h.Stuck || t.stuck
	q.tx.Free(ledger.Booking{Node: n, Room: t.room})
	if a := t.key.app; isNew && a != nil && a != q.request.App {
		q.refund(a)
	}
}

func (q *inquiry) refund(a *workload.App) {
	if a.Account != nil {
		q.tx.Free(ledger.Booking{Account: a.Account, Charge: a.Account.Used()})
	}
}

// freeQuota ends the largest holders of each bound that is still in the way.
func (q *inquiry) freeQuota() {
	for i, bound := range q.Bounds {
		missing := q.stillMissing(bound)
		q.Bounds[i].Never = bound.Never || capsARaise(bound, q.Bounds[:i])
		if q.Bounds[i].Never || missing == 0 {
			continue
		}
		candidates, enough := q.holdersOf(bound, missing)
		if own := q.request.App; !enough && q.mayOutwaitItself(bound) {
			candidates = append(candidates, own)
		} else if !enough {
			q.Bounds[i].Never = true
			continue
		}
		for ; missing > 0 && len(candidates) > 0; missing = q.stillMissing(bound) {
			a := model.Shift(&candidates)
			if h, isNew := q.holder(holderKey{app: a}); isNew {
				h.Amount, h.Stuck = a.Account.Used(), q.hasStuckPod(a)
			}
			q.refund(a)
		}
	}
}

// capsARaise reports whether a max below has to be raised past this one, which queues.yaml forbids.
func capsARaise(bound queues.Excess, below []queues.Excess) bool {
	return bound.Holder == "" && slices.ContainsFunc(below, func(b queues.Excess) bool {
		return b.Never && b.Holder == "" && b.Resource == bound.Resource && b.Bound+b.Missing > bound.Bound
	})
}

// mayOutwaitItself is true of a pod whose application's other pods end without it.
func (q *inquiry) mayOutwaitItself(bound queues.Excess) bool {
	return bound.Resource != "" && !q.request.IsGang() && !q.request.HasOwnerPod()
}

func (q *inquiry) hasStuckPod(a *workload.App) bool {
	return slices.ContainsFunc(a.Pods, func(p *workload.Pod) bool { return p.Entry.Booking().Kind == ledger.Stuck })
}

func (q *inquiry) stillMissing(bound queues.Excess) int64 {
	for _, e := range q.request.App.Account.Excesses(q.demand) {
		if e.Queue == bound.Queue && e.Holder == bound.Holder && e.Resource == bound.Resource {
			return e.Missing
		}
	}
	return 0
}

// holdersOf returns other applications that count against a bound, largest
// first, and whether they have what is missing between them.
func (q *inquiry) holdersOf(bound queues.Excess, missing int64) (apps []*workload.App, enough bool) {
	share := func(a *workload.App) int64 {
		if bound.Resource == "" {
			return min(1, a.Account.Used().Get("pods"))
		}
		return a.Account.Used().Get(bound.Resource)
	}
	for left := []*queues.Queue{bound.Queue}; len(left) > 0; left = append(left[1:], left[0].Children()...) {
		for _, a := range q.workloads.Queues.Apps(left[0]) {
			if len(apps) >= holdersWeighed && missing <= 0 {
				break
			}
			if a != q.request.App && share(a) > 0 && bound.Counts(a.Account) {
				apps, missing = append(apps, a), missing-share(a)
			}
		}
	}
	slices.SortStableFunc(apps, func(a, b *workload.App) int { return cmp.Compare(share(b), share(a)) })
	return apps, missing <= 0
}
