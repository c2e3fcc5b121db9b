package report

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// verdictWithin is how long a working kube-scheduler may take to try a pod.
const verdictWithin = 5 * time.Second

// Snapshot copies the books.
func (r *Reporter) Snapshot() Snapshot {
	s := Snapshot{Time: r.Clock.Now(), Counters: r.Out.Counters, WaitingPods: len(r.workloads.Waiting())}
	s.Queues = r.viewQueues(nil, r.workloads.Queues.Tree.Root(), r.backlogs())
	for _, p := range r.workloads.Waiting() {
		decided := p.Unschedulable || p.Gated || p.GatedByOthers
		if !decided && r.Clock.Reached(p.QueuedAt.Add(verdictWithin)) {
			s.UndecidedPods++
		}
		if p.App == nil || p.App.QueuePath() == "" {
			s.countOutside(p)
		}
	}
	for _, a := range r.workloads.Gangs() {
		s.Gangs = append(s.Gangs, r.viewGang(a.Gang))
	}
	s.Nodes = make([]NodeView, 0, r.Ledger.NodeCount())
	for n := range r.Ledger.Nodes() {
		s.Nodes = append(s.Nodes, r.viewNode(n))
	}
	return s
}

func (s *Snapshot) countOutside(p *workload.Pod) {
	cause := "system"
	if p.GatedByOthers || p.IsHeldByOwner() {
		cause = "gated"
	} else if p.Membership.Leftover || p.App != nil && p.App.Account == nil {
		cause = "rejected"
	}
	i := slices.IndexFunc(s.Outside, func(o Outside) bool { return o.Cause == cause })
	if i < 0 {
		i, s.Outside = len(s.Outside), append(s.Outside, Outside{Cause: cause})
	}
	s.Outside[i].Pods++
	s.Outside[i].Waiting = s.Outside[i].Waiting.Add(p.Size)
}

type backlog struct {
	pods   int
	demand resources.Vector
}

// backlogs sums what waits in each queue and below it.
func (r *Reporter) backlogs() map[*queues.Queue]backlog {
	backlogs := map[*queues.Queue]backlog{}
	add := func(a *workload.App, pods int, demand resources.Vector) {
		if a == nil || a.QueuePath() == "" {
			return
		}
		for q := a.Queue(); q != nil; q = q.Parent() {
			backlogs[q] = backlog{backlogs[q].pods + pods, backlogs[q].demand.Add(demand)}
		}
	}
	for _, p := range r.workloads.Waiting() {
		if p.Placeholder == nil {
			add(p.App, 1, p.Size)
		} else {
			add(p.App, 1, p.Placeholder.Unmet(p.Size))
		}
	}
	for _, a := range r.workloads.Gangs() {
		for _, ph := range a.Gang.Request.Placeholders {
			if ph.Member == nil && ph.IsWanted() {
				add(a, 0, ph.Unmet(ph.Shape.Request))
			}
		}
	}
	return backlogs
}

func (r *Reporter) viewQueues(views []QueueView, q *queues.Queue, backlogs map[*queues.Queue]backlog) []QueueView {
	views = append(views, QueueView{
		Path:         q.Path(),
		Leaf:         q.IsLeaf(),
		Draining:     q.Draining(),
		Created:      q.Created(),
		Guaranteed:   q.Guaranteed(),
		Max:          q.Max(),
		Used:         q.Used(),
		Waiting:      backlogs[q].demand,
		SetAside:     r.admitter.SetAside(q),
		Applications: q.Applications(),
		WaitingPods:  backlogs[q].pods,
		Standing:     q.Standing(),
	})
	for _, child := range q.Children() {
		views = r.viewQueues(views, child, backlogs)
	}
	return views
}

func (r *Reporter) viewGang(g *workload.Gang) GangView {
	a := g.App
	view := GangView{Namespace: a.Key.Namespace, Name: a.Name, Queue: a.QueuePath(), State: g.State(), Reason: r.gangReason(g), Created: g.Founder.Created}
	if !g.Progress.Filled && !r.Clock.Reached(g.Deadline) {
		view.Deadline = g.Deadline
	}
	if g.IsDegraded() && !g.Evicted {
		view.Reason, view.Deadline = r.degradedReason(g), g.Health().EvictsAt()
	}
	members, bound := map[*workload.Group]int{}, map[*workload.Group]int{}
	for _, p := range a.Pods {
		if members[p.Group]++; p.IsBound() {
			bound[p.Group]++
		}
	}
	for _, group := range g.Groups {
		view.Groups = append(view.Groups, GroupView{group.Name, group.Min, members[group], bound[group], group.Tally})
	}
	for _, n := range r.admitter.View(g.Request).Reserved() {
		view.ReservedNodes = append(view.ReservedNodes, n.Name)
	}
	return view
}

func (r *Reporter) viewNode(n *ledger.Node) NodeView {
	view := NodeView{Name: n.Name, Cordoned: n.Object.Spec.Unschedulable, Allocatable: n.Listed(), Used: n.Used(), Held: n.Total(ledger.Held)}
	view.NotReady = slices.ContainsFunc(n.Object.Spec.Taints, isOutage)
	if request, ok := n.ReservedFor().(*workload.Request); ok {
		view.Reserved, view.ReservedFor = n.Reservation().Room(), request.App.String()
	} else if n.IsRequired() {
		view.Reserved, view.ReservedFor = n.Total(ledger.Required), "required-node pods"
	}
	if models := r.Ledger.Models(); models != nil {
		for _, amount := range [...]*resources.Vector{&view.Allocatable, &view.Used, &view.Held, &view.Reserved} {
			*amount = models.Count(*amount, n.Model())
		}
	}
	return view
}

func isOutage(t v1.Taint) bool {
	return t.Key == v1.TaintNodeNotReady || t.Key == v1.TaintNodeUnreachable
}
