package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/core/advice"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

const createMembers = "create the remaining members"

// Explain says why the pod, the gang or the workload of that name waits. The
// name may begin with a kind, as in "job/train".
func (r *Reporter) Explain(namespace, name string) (Explanation, bool) {
	x := Explanation{Namespace: namespace, Name: name}
	p, asPod := r.speakerFor(namespace, name)
	if p == nil {
		return r.explainFailure(x)
	}
	if a := p.App; a != nil {
		x.Application, x.Queue = a.Name, a.QueuePath()
	}
	request := requestOf(p, asPod)
	switch {
	case !p.IsBound():
		x.Waiting, x.Needs = true, p.Size
		x.Reason = cmp.Or(r.waitReason(p), "Berth is not holding it back; see kube-scheduler's events on the pod")
	case request != nil && request.InLine:
		x.Waiting, x.Reason = true, r.requestReason(request)
	case p.Group != nil && p.App.Gang.IsDegraded():
		x.Reason = r.degradedReason(p.App.Gang)
		return x, true
	default:
		x.Reason = "it has started"
		return x, true
	}
	if request != nil && request.InLine {
		x.Position, x.InLine = r.admitter.View(request).Position()
		x.Start = r.startOf(request)
	}
	if request != nil && len(request.Wants().Batches) > 0 && (request.InLine || request.Readiness != workload.Incomplete) {
		r.advise(&x, request)
	}
	x.Remedy = cmp.Or(x.Remedy, otherRemedy(p, request))
	return x, true
}

// speakerFor returns the pod that stands for a name, and whether the name is its
// own. Whatever waits comes before whatever runs, and then a gang before a pod.
func (r *Reporter) speakerFor(namespace, name string) (speaker *workload.Pod, asPod bool) {
	named := r.workloads.App(namespace, name)
	if named != nil && named.Gang != nil {
		if i := slices.IndexFunc(named.Pods, func(p *workload.Pod) bool { return !p.IsBound() }); i >= 0 {
			return named.Pods[i], false
		}
	}
	kind, bare, _ := strings.Cut(name, "/")
	isPod := func(p *workload.Pod) bool { return p.Name == name || p.Name == bare && strings.EqualFold(kind, "pod") }
	consider := func(p *workload.Pod) {
		if p.Namespace != namespace || !isPod(p) && !isOfWorkload(p, name, kind, bare) {
			return
		}
		if speaker == nil || cmp.Or(model.TrueFirst(isPod(p), isPod(speaker)), cmp.Compare(p.Age, speaker.Age)) < 0 {
			speaker = p
		}
	}
	for _, p := range r.workloads.Waiting() {
		consider(p)
	}
	if speaker == nil && named != nil && named.Gang != nil && len(named.Pods) > 0 {
		return named.Pods[0], false
	}
	if speaker == nil {
		for _, p := range r.workloads.Pods() {
			consider(p)
		}
	}
	return speaker, speaker != nil && isPod(speaker)
}

func isOfWorkload(p *workload.Pod, name, kind, bare string) bool {
	own := workloadName(p)
	if own == name || p.Controller.Name == name {
		return true
	}
	isInferred := p.Inferred().ID != "" // its kind may be that of any of its owners
	return bare != "" && (p.Controller.Name == bare && strings.EqualFold(kind, p.Controller.Kind) || own == bare && (isInferred || strings.EqualFold(kind, "gang")))
}

func (r *Reporter) explainFailure(x Explanation) (Explanation, bool) {
	for _, f := range r.recentFailures() {
		if f.Namespace == x.Namespace && (f.Name == x.Name || f.owner.Name == x.Name) {
			x.Application, x.Queue, x.Reason = f.Name, f.Queue, f.Reason
			x.Remedy = "submit it again, with a longer berth.dev/timeout"
			return x, true
		}
	}
	return x, false
}

// requestOf returns what a pod waits for, which is its gang's request while that holds it back.
func requestOf(p *workload.Pod, asPod bool) *workload.Request {
	switch {
	case p.Request() != nil:
		return p.Request()
	case p.App == nil || p.App.Gang == nil || p.IsBound() && asPod:
		return nil
	}
	return p.App.Gang.Request
}

// otherRemedy is for a pod that lacks neither room nor quota.
func otherRemedy(p *workload.Pod, request *workload.Request) string {
	switch a := p.App; {
	case p.GatedByOthers:
		return "have the controller that set the gate lift it"
	case a == nil:
		return ""
	case a.Rejection != "":
		return "remove that cause, or send the pod to another queue"
	case a.Blocker != "":
		return "correct the declaration"
	case request == nil:
		return ""
	case request.Readiness == workload.Incomplete:
		return createMembers
	case request.IsBackingOff() && request.Failures > 0:
		return "remove what kube-scheduler's events on the pods name, or add a node that suits them"
	}
	return ""
}

func (r *Reporter) advise(x *Explanation, request *workload.Request) {
	found := advice.For(request, r.workloads, r.admitter)
	x.Needs = needsOf(request).Add(found.ByModel)
	x.Lacks, x.LacksOnNodes, x.Repairs = found.Lacks, found.Lacks, found.Repairs
	x.noteBounds(found.Bounds, r.admitter.View(request).Refusal().Shortage)
	for _, pods := range found.Unplaced {
		x.Unplaced = append(x.Unplaced, Unplaced{pods.Count, pods.Shape.Request})
	}
	for _, h := range found.Holders {
		holder := Holder{Amount: h.Amount, Nodes: h.Nodes, Stuck: h.Stuck}
		if h.App == nil {
			holder.Application = h.Pod.String()
		} else {
			holder.Application, holder.Queue = h.App.String(), h.App.QueuePath()
		}
		x.Holders = append(x.Holders, holder)
	}
	x.Ahead = byApplication(found.Ahead)
	if !found.IsEmpty() {
		x.Remedy = r.remedy(x, request, found)
	}
}

func needsOf(request *workload.Request) (needs resources.Vector) {
	for _, b := range request.Wants().Batches {
		needs = needs.Add(b.Shape.Request.Times(b.Count))
	}
	return needs
}

// noteBounds has Lacks say what is short in the nearest queue, if any is.
func (x *Explanation) noteBounds(bounds []queues.Excess, refusal *queues.Shortage) {
	if len(bounds) > 0 {
		x.LacksIn, x.Lacks = bounds[0].Queue.Path(), resources.Vector{}
	} else if refusal != nil { // what is left is set aside for another
		x.LacksIn, x.Lacks = refusal.Queue.Path(), resources.Of(refusal.Resource, refusal.Missing)
	}
	for _, b := range bounds {
		x.Bounds = append(x.Bounds, Bound{b.Queue.Path(), b.Holder, b.Resource, b.Missing, b.Never})
		if b.Queue == bounds[0].Queue && b.Resource != "" {
			x.Lacks = x.Lacks.Max(resources.Of(b.Resource, b.Missing))
		}
	}
}

// byApplication adds up what waiting requests ask for.
func byApplication(requests []*workload.Request) (rivals []Holder) {
	index := map[*workload.App]int{}
	for _, request := range requests {
		a := request.App
		if _, seen := index[a]; !seen {
			index[a], rivals = len(rivals), append(rivals, Holder{Application: a.String(), Queue: a.QueuePath()})
		}
		rivals[index[a]].Amount = rivals[index[a]].Amount.Add(request.Demand())
	}
	return rivals
}
