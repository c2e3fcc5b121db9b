package replay

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/trace"
)

// bindBackOff is how long kube-scheduler waits after a failed bind call.
const bindBackOff = time.Second

// scheduler is kube-scheduler. It offers Berth every node that has room, and
// tries a pod again only when Berth wakes it: the retries that cluster events
// would cause get the same refusal until then.
type scheduler struct {
	nodes  []*node
	byName map[string]*node
	active []*pod

	calls    map[engine.CallID]*pod
	lastCall engine.CallID
}

type node struct {
	trace.Node
	name string
	free int
}

func newScheduler(cluster trace.Cluster) scheduler {
	s := scheduler{byName: map[string]*node{}, calls: map[engine.CallID]*pod{}}
	for i, spec := range cluster {
		n := &node{Node: spec, name: nodeName(i), free: spec.GPUs}
		s.nodes, s.byName[n.name] = append(s.nodes, n), n
	}
	return s
}

// enqueue takes nil for a pod that has gone.
func (s *scheduler) enqueue(p *pod) {
	if p != nil && !p.queued {
		p.queued, s.active = true, append(s.active, p)
	}
}

func (w *world) schedulePods() {
	for len(w.active) > 0 {
		p := w.active[0]
		w.active, p.queued = w.active[1:], false
		if p.node == nil && p.DeletionTimestamp == nil {
			w.schedule(p)
			w.carryOutEffects()
		}
	}
}

func (w *world) schedule(p *pod) {
	names := w.feasibleNodes(p.job.Job)
	if len(names) > 0 {
		names = w.engine.Filter(engine.FilterRequest{Pod: engine.ReadPod(p.Pod), Nodes: names}).Nodes
	}
	if len(names) == 0 {
		w.markUnschedulable(p)
		return
	}
	best := 0
	if scores := w.engine.Prioritize(p.UID, names); scores != nil {
		best = slices.Index(scores, slices.Max(scores))
	}
	p.node = w.byName[names[best]]
	p.node.free -= p.job.GPUsPerPod
	w.lastCall++
	w.calls[w.lastCall] = p
	w.engine.Bind(engine.BindRequest{Call: w.lastCall, Pod: engine.PodRef{Namespace: p.Namespace, Name: p.Name, UID: p.UID}, Node: p.node.name})
}

func (s *scheduler) feasibleNodes(job trace.Job) []string {
	var names []string
	for _, n := range s.nodes {
		if n.free >= job.GPUsPerPod && job.Accepts(n.Node) {
			names = append(names, n.name)
		}
	}
	return names
}

func (w *world) markUnschedulable(p *pod) {
	if len(p.Status.Conditions) > 0 {
		return
	}
	p.Status.Conditions = []v1.PodCondition{{
		Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable, Message: "Insufficient " + gpu,
	}}
	w.publish(p)
}

func (w *world) bindAnswered(answer engine.AnswerBind) {
	p := w.calls[answer.Call]
	delete(w.calls, answer.Call)
	if answer.Error != "" {
		p.leaveNode()
		w.after(bindBackOff, func() { w.enqueue(p) })
	}
}

func (p *pod) leaveNode() {
	if p.node != nil {
		p.node.free += p.job.GPUsPerPod
		p.node = nil
	}
}
