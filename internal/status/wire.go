package status

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/internal/status/api"
)

const aheadShown = 50

// convert never returns nil, so that an empty list is [] on the wire.
func convert[From, To any](items []From, one func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = one(item)
	}
	return converted
}

func baseUnits(name resources.Name, amount int64) float64 {
	if plain, _ := resources.SplitModel(name); plain == v1.ResourceCPU {
		return float64(amount) / 1000
	}
	return float64(amount)
}

func wireAmounts(v resources.Vector) api.Amounts {
	amounts := api.Amounts{}
	for name, amount := range v.All() {
		amounts[string(name)] = baseUnits(name, amount)
	}
	return amounts
}

// wireLimits keeps zeros, which a Vector would drop.
func wireLimits(limits v1.ResourceList) api.Amounts {
	amounts := api.Amounts{}
	for name, quantity := range limits {
		amounts[string(name)] = baseUnits(name, resources.Amount(name, quantity))
	}
	return amounts
}

func wireQueue(q engine.QueueView) api.Queue {
	return api.Queue{
		Path: q.Path, Leaf: q.Leaf, Draining: q.Draining, Created: q.Created,
		Guaranteed: wireLimits(q.Guaranteed), Max: wireLimits(q.Max),
		Used: wireAmounts(q.Used), Waiting: wireAmounts(q.Waiting), SetAside: wireAmounts(q.SetAside),
		Applications: q.Applications, WaitingPods: q.WaitingPods,
		OverGuarantee: convert(q.OverGuarantee, resources.Name.String), AtMax: convert(q.AtMax, resources.Name.String),
		RunningApplications: q.Running, MaxApplications: q.MaxApplications, Full: q.MaxApplications > 0 && q.Running >= q.MaxApplications,
		LimitsReached: q.LimitsReached,
	}
}

func wireOutside(o engine.Outside) api.Outside {
	return api.Outside{Cause: o.Cause, Pods: o.Pods, Waiting: wireAmounts(o.Waiting)}
}

func wireWorkloads(list engine.WorkloadList) api.Workloads {
	states := map[string]int{}
	for state, count := range list.States {
		states[string(state)] = count
	}
	return api.Workloads{
		List:    api.List[api.Workload]{Time: list.Time.UTC(), Items: convert(list.Items, wireWorkload)},
		Omitted: list.Omitted, Totals: api.Totals{Workloads: list.Workloads, BoundPods: list.BoundPods, WaitingPods: list.WaitingPods, States: states},
	}
}

func wireWorkload(w engine.WorkloadView) api.Workload {
	return api.Workload{
		Gang: wireGang(w.GangView), IsGang: w.IsGang, Owner: w.Owner,
		BoundPods: w.BoundPods, WaitingPods: w.WaitingPods, Used: wireAmounts(w.Used), Waiting: wireAmounts(w.Waiting),
	}
}

func wireGang(g engine.GangView) api.Gang {
	return api.Gang{
		Namespace: g.Namespace, Name: g.Name, Queue: g.Queue,
		State: string(g.State), Reason: g.Reason,
		Created: g.Created.UTC(), Deadline: g.Deadline.UTC(),
		Groups:        convert(g.Groups, wireGroup),
		ReservedNodes: append([]string{}, g.ReservedNodes...),
	}
}

func wireGroup(g engine.GroupView) api.Group {
	p := g.Placeholders
	return api.Group{
		Name: g.Name, Min: g.Min, Members: g.Members, Bound: g.Bound,
		Placeholders: api.Placeholders{Waiting: p.Waiting, Held: p.Held, Replaced: p.Replaced, TimedOut: p.TimedOut, Released: p.Released},
	}
}

func wireNode(n engine.NodeView) api.Node {
	return api.Node{
		Name: n.Name, Cordoned: n.Cordoned,
		Allocatable: wireAmounts(n.Allocatable), Used: wireAmounts(n.Used), Held: wireAmounts(n.Held),
		Reserved: wireAmounts(keptFree(n)), ReservedFor: n.ReservedFor,
		NotReady: n.NotReady, Free: wireAmounts(usable(n)),
	}
}

func wireClaim(c engine.Claim) api.Claim {
	return api.Claim{Use: string(c.Use), Namespace: c.Namespace, Name: c.Name, Queue: c.Queue, Pods: c.Pods, Amount: wireAmounts(c.Amount)}
}

// usable returns the room that new work could have on a node.
func usable(n engine.NodeView) resources.Vector {
	if n.Cordoned || n.NotReady {
		return resources.Vector{}
	}
	return n.Allocatable.Beyond(n.Used.Add(n.Held).Add(keptFree(n)))
}

// keptFree returns the part of a node's reservation that nothing else takes.
func keptFree(n engine.NodeView) resources.Vector {
	free := n.Allocatable.Beyond(n.Used.Add(n.Held))
	return n.Reserved.Sub(n.Reserved.Beyond(free))
}

func wireExplanation(e engine.Explanation) api.Explanation {
	return api.Explanation{
		Namespace: e.Namespace, Name: e.Name, Application: e.Application, Queue: e.Queue,
		Waiting: e.Waiting, Reason: e.Reason, Position: e.Position, InLine: e.InLine,
		Needs: wireAmounts(e.Needs), Lacks: wireAmounts(e.Lacks), LacksIn: e.LacksIn,
		Holders: convert(e.Holders, wireHolder), Remedy: e.Remedy,
		LacksOnNodes: wireAmounts(e.LacksOnNodes), Bounds: convert(e.Bounds, wireBound),
		Repairs: convert(e.Repairs, func(r engine.Repair) api.Repair { return api.Repair(r) }),
		Ahead:   convert(e.Ahead[:min(len(e.Ahead), aheadShown)], wireHolder), AheadOmitted: max(0, len(e.Ahead)-aheadShown),
		Start: api.Start{By: e.Start.By.UTC(), Unknown: e.Start.Unknown}, Nodes: e.Nodes, Victims: convert(e.Victims, wireHolder),
	}
}

func wireBound(b engine.Bound) api.Bound {
	return api.Bound{Queue: b.Queue, Holder: b.Holder, Resource: string(b.Resource), Missing: baseUnits(b.Resource, b.Missing), Never: b.Never}
}

func wireHolder(h engine.Holder) api.Holder {
	return api.Holder{Application: h.Application, Queue: h.Queue, Amount: wireAmounts(h.Amount), Nodes: h.Nodes}
}
