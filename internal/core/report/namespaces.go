package report

import (
	"slices"

	"github.com/berth/berth/internal/core/forecast"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/queues"
)

// podsNamed bounds the waiting pods that a NamespaceView names for one workload.
const podsNamed = 1000

// NamespaceView is one namespace's part of the books.
type NamespaceView struct {
	WorkloadList
	// Queues are those that its work is in, by path.
	Queues []string
	// WaitingNames has the names of waiting pods, by their workload's.
	WaitingNames map[string][]string
}

// Namespaces returns a view of each namespace that has any work, with up to limit workloads listed.
func (r *Reporter) Namespaces(limit int) map[string]NamespaceView {
	selections, paths := map[string]*selection{}, map[string][]string{}
	r.eachWork(func(w work) {
		namespace, _, queue, _ := w.identity()
		if selections[namespace] == nil {
			selections[namespace] = newSelection(WorkloadQuery{Namespace: namespace, Limit: limit})
		}
		selections[namespace].add(w)
		if i, known := slices.BinarySearch(paths[namespace], queue); !known && queue != "" {
			paths[namespace] = slices.Insert(paths[namespace], i, queue)
		}
	})
	for _, f := range r.recentFailures() {
		if selections[f.Namespace] == nil {
			selections[f.Namespace] = newSelection(WorkloadQuery{Namespace: f.Namespace, Limit: limit})
		}
	}
	views := map[string]NamespaceView{}
	for namespace, s := range selections {
		view := NamespaceView{WorkloadList: r.list(s), Queues: paths[namespace], WaitingNames: map[string][]string{}}
		for _, w := range view.Items {
			view.WaitingNames[w.Name] = nil
		}
		views[namespace] = view
	}
	for _, p := range r.workloads.Waiting() {
		names, name := views[p.Namespace].WaitingNames, workloadName(p)
		if named, isListed := names[name]; isListed && len(named) < podsNamed {
			names[name] = append(named, p.Name)
		}
	}
	return views
}

// Place is where one waiting pod stands.
type Place struct {
	Pod   model.PodRef
	Queue string
	// Position counts from 1 in its queue's line, and Member from 0 among its application's pods.
	Position, Member int
	Start            forecast.Start
}

// Places returns the place of every pod that is in a queue's line.
func (r *Reporter) Places() (places []Place) {
	lines := map[*queues.Queue][]*workload.Request{}
	for _, class := range r.admitter.Classes() {
		lines[class.Leaf()] = slices.AppendSeq(lines[class.Leaf()], class.Requests())
	}
	if len(lines) == 0 {
		return nil
	}
	expected, members := forecast.Run(r.Env, r.admitter, nil), map[*workload.App]int{}
	for leaf, line := range lines {
		slices.SortFunc(line, r.admitter.Order(leaf))
		for i, request := range line {
			a := request.App
			for _, ph := range request.Placeholders {
				if ph.Member != nil && a.QueuePath() != "" {
					places = append(places, Place{ph.Member.PodRef, a.QueuePath(), i + 1, members[a], expected.StartOf(request)})
					members[a]++
				}
			}
		}
	}
	return places
}
