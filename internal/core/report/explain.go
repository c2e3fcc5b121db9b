package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/core/admission"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// holdersShown are the largest of the first holdersWeighed.
const holdersShown, holdersWeighed = 10, 1000

// Explain says why the pod or the application of that name waits.
func (r *Reporter) Explain(namespace, name string) (Explanation, bool) {
	x := Explanation{Namespace: namespace, Name: name}
	p := r.speakerFor(namespace, name)
	if p == nil {
		return x, false
	}
	if a := p.App; a != nil {
		x.Application, x.Queue = a.Name, a.QueuePath()
	}
	request := requestOf(p, name)
	inLine := request != nil && request.InLine
	switch {
	case !p.IsBound():
		x.Waiting, x.Needs = true, p.Size
		x.Reason = cmp.Or(r.Reason(p), "Berth is not holding it back; see kube-scheduler's events on the pod")
	case inLine:
		x.Waiting, x.Reason = true, r.requestReason(request)
	case p.Group != nil && p.App.Gang.IsDegraded():
		x.Reason = r.degradedReason(p.App.Gang)
		return x, true
	default:
		x.Reason = "it has started"
		return x, true
	}
	if inLine {
		r.explainRequest(&x, request)
	} else {
		x.Remedy = remedyOutOfLine(p.App, request)
	}
	return x, true
}

// speakerFor returns a waiting pod of the gang of that name, or else the named
// pod, or else a pod of the named application: one that waits, if any does.
func (r *Reporter) speakerFor(namespace, name string) *workload.Pod {
	if a := r.workloads.App(namespace, name); a != nil && a.Gang != nil {
		if i := slices.IndexFunc(a.Pods, func(p *workload.Pod) bool { return !p.IsBound() }); i >= 0 {
			return a.Pods[i]
		}
	}
	var named []*workload.Pod
	for _, p := range r.workloads.Pods() {
		if p.Namespace == namespace && (p.Name == name || p.App != nil && p.App.Name == name) {
			named = append(named, p)
		}
	}
	if len(named) == 0 {
		return nil
	}
	return slices.MinFunc(named, func(a, b *workload.Pod) int {
		return cmp.Or(model.TrueFirst(a.Name == name, b.Name == name), model.TrueFirst(!a.IsBound(), !b.IsBound()), cmp.Compare(a.Age, b.Age))
	})
}

func requestOf(p *workload.Pod, asked string) *workload.Request {
	switch {
	case p.Request() != nil:
		return p.Request()
	case p.App == nil || p.App.Gang == nil || p.IsBound() && p.Name == asked:
		return nil
	}
	return p.App.Gang.Request
}

func remedyOutOfLine(a *workload.App, request *workload.Request) string {
	switch {
	case a == nil:
		return ""
	case a.Rejection != "":
		return "remove that cause, or send the pod to another queue"
	case a.Blocker != "":
		return "correct the declaration"
	case request == nil:
		return ""
	case request.Readiness == workload.Incomplete:
		return "create the remaining members"
	case request.IsBackingOff():
		return "remove what kube-scheduler's events on the pods name, or add a node that suits them"
	}
	return ""
}

func (r *Reporter) explainRequest(x *Explanation, request *workload.Request) {
	view, batches := r.admitter.View(request), request.Wants().Batches
	x.Position, x.InLine = view.Position()
	x.Needs = resources.Vector{}
	for _, b := range batches {
		x.Needs = x.Needs.Add(b.Shape.Request.Times(b.Count))
	}
	if shortage := view.Refusal().Shortage; shortage != nil {
		r.explainQuota(x, request, shortage)
	} else {
		r.explainRoom(x, request, batches)
	}
}

func (r *Reporter) explainQuota(x *Explanation, request *workload.Request, shortage *queues.Shortage) {
	x.LacksIn = shortage.Queue.Path()
	if shortage.Resource != "" {
		x.Lacks = resources.Of(shortage.Resource, shortage.Missing)
	}
	held := holdings{}
	for left := []*queues.Queue{shortage.Queue}; len(left) > 0; left = append(left[1:], left[0].Children()...) {
		for _, a := range r.workloads.Queues.Apps(left[0]) {
			if len(held) == holdersWeighed {
				break
			}
			if sharesLimit := shortage.Kind != queues.OverLimit || a.User == request.App.User; sharesLimit && !a.Account.Used().IsZero() {
				held[a] = a.Account.Used()
			}
		}
	}
	x.Holders = held.top(cmp.Or(shortage.Resource, "pods"))
	switch {
	case shortage.Resource == "":
		x.Remedy = "wait for an application of " + x.LacksIn + " to end, or raise maxapplications there"
	case shortage.Never:
		x.Remedy = "ask for less, or raise the limit on " + string(shortage.Resource) + " in " + x.LacksIn
	case shortage.Kind == queues.SetAside:
		x.Remedy = fmt.Sprintf("wait for the work ahead of it to start, or raise the maximum of %s by %s", x.LacksIn, x.Lacks)
	default:
		x.Remedy = fmt.Sprintf("free %s in %s, or raise its limit by as much", x.Lacks, x.LacksIn)
	}
}

func (r *Reporter) explainRoom(x *Explanation, request *workload.Request, batches []fit.Batch) {
	view := r.admitter.View(request)
	search := view.Search(batches)
	if reserved := ledger.Existing(view.Reserved()); len(reserved) > 0 && view.Refusal().Cause == admission.LacksRoom {
		search.Near = reserved
	}
	plan, held := search.Nearest(), holdings{}
	for n, need := range plan.Taken {
		if short := fit.Shortfall(need, view.Room(n)); !short.IsZero() {
			x.Lacks = x.Lacks.Add(short)
			held.addNode(n)
		}
	}
	for i, b := range plan.Batches {
		x.Lacks = x.Lacks.Add(b.Shape.Request.Times(b.Count - len(plan.Nodes[i])))
	}
	if x.Lacks.IsZero() {
		x.Lacks = x.Needs // no node has the label that its topology names
	}
	delete(held, request.App)
	x.Holders = held.top(r.scarcest(x.Lacks))
	x.Remedy = fmt.Sprintf("free %s%s on the nodes that suit it, or add nodes", x.Lacks, inTopology(request))
	if cause := view.Refusal().Cause; cause == admission.TooLarge || cause == admission.BehindStuckPods {
		x.Remedy = "add nodes that suit it" + inTopology(request) + ", or ask for less"
	}
}

func (r *Reporter) scarcest(lacks resources.Vector) resources.Name {
	var scarcest resources.Name
	var most float64
	for name, amount := range lacks.All() {
		if share := float64(amount) / float64(max(1, r.Ledger.Allocatable().Get(name))); share > most {
			scarcest, most = name, share
		}
	}
	return scarcest
}

// holdings files pods that are in no application under nil.
type holdings map[*workload.App]resources.Vector

func (h holdings) addNode(n *ledger.Node) {
	for e := range n.Entries(ledger.Running, ledger.Pinned, ledger.Stuck, ledger.Held, ledger.Reserved) {
		switch owner := e.Owner.(type) {
		case *workload.Pod:
			h[owner.App] = h[owner.App].Add(e.Room())
		case *workload.Placeholder:
			h[owner.Request.App] = h[owner.Request.App].Add(e.Room())
		case *workload.Request:
			keptFree := e.Room().Sub(fit.Shortfall(e.Room(), n.Free()))
			h[owner.App] = h[owner.App].Add(keptFree)
		}
	}
}

func (h holdings) top(of resources.Name) []Holder {
	var holders []Holder
	for a, amount := range h {
		switch {
		case amount.Get(of) <= 0:
		case a == nil:
			holders = append(holders, Holder{Application: "DaemonSets and other schedulers", Amount: amount})
		default:
			holders = append(holders, Holder{a.String(), a.QueuePath(), amount})
		}
	}
	slices.SortFunc(holders, func(a, b Holder) int {
		return cmp.Or(cmp.Compare(b.Amount.Get(of), a.Amount.Get(of)), cmp.Compare(a.Application, b.Application))
	})
	return holders[:min(len(holders), holdersShown)]
}
