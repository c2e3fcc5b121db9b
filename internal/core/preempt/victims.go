package preempt

import (
	"cmp"
	"slices"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
)

// harm ranks victims: the least harmful go first.
type harm int

const (
	unstartedHolds harm = iota
	sparePod
	wholeGang
	wholeApplication
	// protectedHarm is added for a pod that asks not to be preempted.
	protectedHarm
)

// Victim is the least that can be taken from an application in one piece.
type Victim struct {
	*target
	harm     harm
	priority int32
	age      model.Age
	// loss is the work that it would lose.
	loss float64
	pods []*workload.Pod
	// requests lose what they hold.
	requests []*workload.Request

	charge resources.Vector
	// room has what it takes on each of its nodes, unless there is only one.
	nodes       []*ledger.Node
	room        map[*ledger.Node]resources.Vector
	onlyRoom    resources.Vector
	disruptions disruptions
	taken       bool
	// isRecall is set for a borrower, which no guarantee protects from its lender.
	isRecall bool
	// isSurplus is set for a member that only yields to the minimum of another gang.
	isSurplus bool
}

func (e *Evictor) newVictim(t *target, kind harm, pods []*workload.Pod, requests ...*workload.Request) *Victim {
	v := &Victim{target: t, harm: kind, pods: pods, requests: requests, disruptions: e.costOf(pods...)}
	if len(requests) > 0 {
		v.priority, v.age = requests[0].Priority, requests[0].Age
	} else {
		v.priority, v.age = pods[0].Priority, pods[0].Age
	}
	for _, r := range requests {
		v.priority = max(v.priority, r.Priority)
		if r.IsGang() {
			v.charge = v.charge.Add(r.App.Gang.Padding())
		}
		for _, ph := range r.Placeholders {
			v.add(ph.Booking())
			v.loss += e.lossOf(ph.Size(), 0)
		}
	}
	for _, p := range pods {
		v.priority = max(v.priority, p.Priority)
		v.add(p.Entry.Booking())
		v.loss += e.lossOf(p.Size, p.HasRunFor())
		if e.Protects(p) {
			v.harm = kind + protectedHarm
		}
	}
	return v
}

func (v *Victim) add(b ledger.Booking) {
	if v.app != nil {
		v.charge = v.charge.Add(b.Charge)
	}
	switch {
	case b.Node == nil:
		return
	case len(v.nodes) == 0:
		v.nodes, v.onlyRoom = []*ledger.Node{b.Node}, b.Room
		return
	case v.room == nil:
		v.room = map[*ledger.Node]resources.Vector{v.nodes[0]: v.onlyRoom}
	}
	if _, known := v.room[b.Node]; !known {
		v.nodes = append(v.nodes, b.Node)
	}
	v.room[b.Node] = v.room[b.Node].Add(b.Room)
}

// roomOn spares a map for each of the many victims that are a single pod.
func (v *Victim) roomOn(n *ledger.Node) resources.Vector {
	if v.room == nil && slices.Contains(v.nodes, n) {
		return v.onlyRoom
	}
	return v.room[n]
}

// wholeVictim returns nil while a binding or an eviction is in flight: either
// may leave a pod running that this victim would miss.
func (e *Evictor) wholeVictim(t *target) *Victim {
	inFlight := func(p *workload.Pod) bool { return p.IsBinding() || e.inFlight[p.UID].pod != nil }
	if t.whole != nil || slices.ContainsFunc(t.app.Pods, inFlight) {
		return t.whole
	}
	pods := slices.DeleteFunc(slices.Clone(t.app.Pods), func(p *workload.Pod) bool { return !p.Stays() })
	kind := wholeGang
	if slices.ContainsFunc(pods, t.isStayingOwner) {
		kind = wholeApplication
	}
	t.whole = e.newVictim(t, kind, pods, holdingRequests(t.app)...)
	return t.whole
}

// holdingRequests returns the requests that may have room or quota, the gang's first.
func holdingRequests(a *workload.App) []*workload.Request {
	var requests []*workload.Request
	if g := a.Gang; g != nil && (g.HasStarted() || g.Request.IsTentative()) {
		requests = append(requests, g.Request)
	}
	for _, p := range a.Pods {
		if r := p.Request(); r != nil && !r.IsGang() && r.IsTentative() {
			requests = append(requests, r)
		}
	}
	return requests
}

func (v *Victim) isWhole() bool { return v.whole == v }

// isSuperseded reports whether the victim is part of a whole that is taken.
func (v *Victim) isSuperseded() bool { return !v.isWhole() && v.whole != nil && v.whole.taken }

// counts reports whether a victim's room and quota are counted as freed.
func (v *Victim) counts() bool { return v.taken && !v.isSuperseded() }

// lonePod returns the pod of a victim that is just one.
func (v *Victim) lonePod() *workload.Pod {
	if v.isWhole() || len(v.pods) == 0 {
		return nil
	}
	return v.pods[0]
}

func byHarm(a, b *Victim) int {
	return cmp.Or(cmp.Compare(a.harm, b.harm), cmp.Compare(a.priority, b.priority), cmp.Compare(a.loss, b.loss))
}

// harmOf ranks sets of victims: by the worst harm, then the highest priority, then
// the work that they lose, then the number of pods.
func harmOf(victims []*Victim) gang.Cost {
	var cost gang.Cost
	for i, v := range victims {
		if i == 0 {
			cost[1] = float64(v.priority)
		}
		cost = gang.Cost{max(cost[0], float64(v.harm+1)), max(cost[1], float64(v.priority)), cost[2] + v.loss, cost[3] + float64(len(v.pods))}
	}
	return cost
}
