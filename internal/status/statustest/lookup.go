package statustest

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/infer"
)

// work is Work or, without it, the gangs of the snapshot.
func (f *Berth) work() []engine.WorkloadView {
	if f.Work != nil {
		return f.Work
	}
	var work []engine.WorkloadView
	for _, g := range f.Shows.Gangs {
		view := engine.WorkloadView{GangView: g, IsGang: true}
		for _, group := range g.Groups {
			view.BoundPods, view.WaitingPods = view.BoundPods+group.Bound, view.WaitingPods+group.Members-group.Bound
		}
		work = append(work, view)
	}
	return work
}

// Workloads keeps the order in which the test gave them.
func (f *Berth) Workloads(query engine.WorkloadQuery) engine.WorkloadList {
	f.mu.Lock()
	defer f.mu.Unlock()
	list := engine.WorkloadList{Time: f.Shows.Time}
	for _, w := range f.work() {
		inQueue := query.Queue == "" || strings.HasPrefix(w.Queue+".", query.Queue+".")
		if !inQueue || query.Namespace != "" && w.Namespace != query.Namespace || !strings.Contains(w.Name, query.Search) {
			continue
		}
		list.Workloads, list.BoundPods, list.WaitingPods = list.Workloads+1, list.BoundPods+w.BoundPods, list.WaitingPods+w.WaitingPods
		switch {
		case !query.All && !w.IsGang && w.State == gang.Running && w.WaitingPods == 0:
		case len(list.Items) < query.Limit:
			list.Items = append(list.Items, w)
		default:
			list.Omitted++
		}
	}
	return list
}

// Node returns a node of the snapshot, with its Claims.
func (f *Berth) Node(name string) (engine.NodeView, []engine.Claim, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if i := slices.IndexFunc(f.Shows.Nodes, func(n engine.NodeView) bool { return n.Name == name }); i >= 0 {
		return f.Shows.Nodes[i], f.Claims[name], true
	}
	return engine.NodeView{}, nil, false
}

// Search gives each workload one pod, NAME-0.
func (f *Berth) Search(text string) (pods, workloads engine.Matches) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, w := range f.work() {
		if strings.Contains(w.Name, text) {
			workloads.Add(text, engine.Match{Namespace: w.Namespace, Name: w.Name})
		}
		if pod := w.Name + "-0"; strings.Contains(pod, text) {
			pods.Add(text, engine.Match{Namespace: w.Namespace, Name: pod, Workload: w.Name})
		}
	}
	return pods, workloads
}

// QueuesRefused returns QueuesFault.
func (f *Berth) QueuesRefused() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.QueuesFault
}

// Preview says that the pods need a core each.
func (*Berth) Preview(namespace string, manifest infer.Manifest, admitted []*v1.Pod) (engine.Explanation, error) {
	return engine.Explanation{Namespace: namespace, Name: manifest[0].GetName(), Needs: Cores(float64(len(admitted)))}, nil
}
