package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/minheap"
	"github.com/berth/berth/internal/resources"
)

// These are the states of work that has no place in line.
const (
	Rejected gang.State = "Rejected" // no queue takes it
	Invalid  gang.State = "Invalid"  // its gang is mis-declared
	Gated    gang.State = "Gated"    // another controller holds it back
)

// WorkloadQuery selects workloads. An empty field selects all.
type WorkloadQuery struct {
	Namespace string
	// Queue includes the queues below it.
	Queue string
	// Search is any part of a workload's name or its owner's.
	Search string
	State  gang.State
	// All also lists the plain workloads of which nothing waits.
	All   bool
	Limit int
}

// WorkloadList is the first workloads that a query selects: those that wait, and then the oldest.
type WorkloadList struct {
	Time  time.Time
	Items []WorkloadView
	// Omitted counts those that the limit cut off.
	Omitted int
	// These count all that match, listed or not.
	Workloads, BoundPods, WaitingPods int
	// States counts all that would match if the query named no state.
	States map[gang.State]int
}

// WorkloadView is a gang, or the plain pods of one owner.
type WorkloadView struct {
	GangView
	IsGang bool
	// Owner is the controller of its first pod, as "Job/train".
	Owner                  string
	BoundPods, WaitingPods int
	Used, Waiting          resources.Vector
}

// work is an application, the waiting pods that are kept out of one, or both.
type work struct {
	app    *workload.App
	strays []*workload.Pod
}

func (w work) pods() []*workload.Pod {
	if w.app == nil {
		return w.strays
	}
	return slices.Concat(w.app.Pods, w.strays)
}

func (w work) age() model.Age {
	if w.app == nil {
		return w.strays[0].Age
	}
	return w.app.Age
}

func (w work) counts() (bound, waiting int) {
	if w.app == nil {
		return 0, len(w.strays)
	}
	return w.app.Bound, len(w.app.Pods) - w.app.Bound + len(w.strays)
}

func (w work) waits() bool {
	_, waiting := w.counts()
	return waiting > 0
}

func (w work) isNotable() bool { return w.waits() || w.app.Gang != nil }

func (w work) identity() (namespace, name, queue string, owner model.Controller) {
	if w.app == nil {
		key, name := workload.KeyOf(w.strays[0].Pod.Pod)
		return key.Namespace, name, "", w.strays[0].Controller
	}
	if len(w.app.Pods) > 0 {
		owner = w.app.Pods[0].Controller
	}
	return w.app.Key.Namespace, w.app.Name, w.app.QueuePath(), owner
}

// eachWork visits everything that names one of Berth's profiles, but for
// DaemonSets' bound pods, in no fixed order.
func (r *Reporter) eachWork(visit func(work)) {
	strays := map[workload.Key][]*workload.Pod{}
	for _, p := range r.workloads.Waiting() {
		if p.App == nil {
			key, _ := workload.KeyOf(p.Pod.Pod)
			strays[key] = append(strays[key], p)
		}
	}
	for key, a := range r.workloads.Apps() {
		if a.Class != workload.Foreign {
			visit(work{a, strays[key]})
			delete(strays, key)
		}
	}
	for _, pods := range strays {
		visit(work{strays: pods})
	}
}

func (q WorkloadQuery) matches(namespace, name, queue string, owner model.Controller) bool {
	inQueue := q.Queue == "" || queue == q.Queue || strings.HasPrefix(queue, q.Queue+".")
	named := strings.Contains(name, q.Search) || strings.Contains(owner.Name, q.Search)
	return (q.Namespace == "" || namespace == q.Namespace) && inQueue && named
}

func (q WorkloadQuery) wants(state gang.State) bool { return q.State == "" || q.State == state }

// Workloads looks at every application once, and copies only those that it lists.
func (r *Reporter) Workloads(query WorkloadQuery) WorkloadList {
	s := newSelection(query)
	r.eachWork(func(w work) {
		if !query.matches(w.identity()) {
			return
		}
		state := r.stateOf(w)
		s.list.States[state]++
		if query.wants(state) {
			s.add(w)
		}
	})
	return r.list(s)
}

// selection keeps the first of the work that it is given.
type selection struct {
	query WorkloadQuery
	list  WorkloadList
	// kept has the last in order on top.
	kept *minheap.Heap[work]
}

func newSelection(query WorkloadQuery) *selection {
	return &selection{query: query, list: WorkloadList{States: map[gang.State]int{}}, kept: minheap.New(func(a, b work) bool { return compareWork(a, b) > 0 }, nil)}
}

func compareWork(a, b work) int {
	return cmp.Or(model.TrueFirst(a.waits(), b.waits()), model.TrueFirst(a.isNotable(), b.isNotable()), cmp.Compare(a.age(), b.age()))
}

func (s *selection) add(w work) {
	bound, waiting := w.counts()
	s.list.Workloads++
	s.list.BoundPods += bound
	s.list.WaitingPods += waiting
	switch {
	case !s.query.All && !w.isNotable():
	case s.kept.Len() < s.query.Limit:
		s.kept.Push(w)
	default:
		if s.list.Omitted++; s.kept.Len() > 0 && compareWork(w, s.kept.Peek()) < 0 {
			s.kept.Pop()
			s.kept.Push(w)
		}
	}
}

func (r *Reporter) list(s *selection) WorkloadList {
	list := s.list
	list.Time = r.Clock.Now()
	for s.kept.Len() > 0 {
		list.Items = append(list.Items, r.viewWork(s.kept.Pop()))
	}
	slices.Reverse(list.Items)
	for _, f := range r.recentFailures() {
		if !s.query.matches(f.Namespace, f.Name, f.Queue, f.owner) || r.workloads.Apps()[f.key] != nil {
			continue
		}
		list.States[f.State]++
		if !s.query.wants(f.State) {
			continue
		}
		if list.Workloads++; len(list.Items) < s.query.Limit {
			list.Items = append(list.Items, f.WorkloadView)
		} else {
			list.Omitted++
		}
	}
	return list
}

func (r *Reporter) viewWork(w work) WorkloadView {
	var view WorkloadView
	var owner model.Controller
	view.Namespace, view.Name, view.Queue, owner = w.identity()
	view.BoundPods, view.WaitingPods = w.counts()
	if owner.Name != "" {
		view.Owner = owner.Kind + "/" + owner.Name
	}
	var firstWaiting *workload.Pod
	for i, p := range w.pods() {
		if i == 0 {
			view.Created = p.Created
		}
		view.IsGang = view.IsGang || p.MentionsGang()
		if p.IsBound() {
			view.Used = view.Used.Add(p.Size)
		} else {
			view.Waiting, firstWaiting = view.Waiting.Add(p.Size), cmp.Or(firstWaiting, p)
		}
	}
	if w.app != nil && w.app.Gang != nil {
		view.GangView, view.IsGang = r.viewGang(w.app.Gang), true
	} else {
		view.State = r.plainState(w, firstWaiting)
	}
	if len(w.strays) > 0 && view.State == gang.Waiting {
		view.Reason = cmp.Or(r.waitReason(w.strays[0]), view.Reason)
	}
	if view.Reason == "" && firstWaiting != nil {
		view.Reason = r.waitReason(firstWaiting)
	}
	return view
}

// stateOf is the state that viewWork would give, for far less work.
func (r *Reporter) stateOf(w work) gang.State {
	if w.app != nil && w.app.Gang != nil {
		return w.app.Gang.State()
	}
	if bound, waiting := w.counts(); bound > 0 || waiting == 0 {
		return gang.Running
	}
	return r.plainState(w, w.pods()[0])
}

func (r *Reporter) plainState(w work, firstWaiting *workload.Pod) gang.State {
	switch bound, _ := w.counts(); {
	case firstWaiting == nil || bound > 0:
		return gang.Running
	case firstWaiting.GatedByOthers || firstWaiting.IsHeldByOwner():
		return Gated
	case w.app == nil:
		return gang.Waiting
	}
	if _, fault := r.workloads.DeclarationOf(firstWaiting.Pod.Pod); fault != "" || w.app.Blocker != "" {
		return Invalid
	}
	if w.app.Account == nil {
		return Rejected
	}
	return gang.Waiting
}

// waitReason adds to Reason what Berth shows, but does not write on a pod.
func (r *Reporter) waitReason(p *workload.Pod) string {
	if p.GatedByOthers {
		return "pod " + p.Name + " has another controller's scheduling gate; Berth gives it a place in line once that is lifted"
	}
	return r.Reason(p)
}
