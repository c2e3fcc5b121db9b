package engine

import (
	"time"

	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// verdictWithin is how long a working kube-scheduler may take to try a pod.
const verdictWithin = 5 * time.Second

// Snapshot copies the books.
func (e *Engine) Snapshot() Snapshot {
	s := Snapshot{Time: e.now, Counters: e.counters, LastBypass: e.lastBypass, WaitingPods: len(e.waiting), PlaceholderPods: len(e.standIns)}
	s.Queues = e.viewQueues(nil, e.tree.Root(), e.backlogs())
	for _, p := range e.waiting {
		if !p.unschedulable && !p.gated && !p.gatedByOthers && e.reached(p.queuedAt.Add(verdictWithin)) {
			s.UndecidedPods++
		}
	}
	for _, a := range e.gangs {
		s.Gangs = append(s.Gangs, e.viewGang(a))
	}
	s.Nodes = make([]NodeView, 0, e.ledger.Len())
	for n := range e.ledger.All() {
		s.Nodes = append(s.Nodes, viewNode(n))
	}
	return s
}

type backlog struct {
	pods   int
	demand resources.Vector
}

// backlogs sums what waits in each queue and below it.
func (e *Engine) backlogs() map[*queues.Queue]backlog {
	backlogs := map[*queues.Queue]backlog{}
	add := func(a *app, pods int, demand resources.Vector) {
		if a == nil || a.queuePath() == "" {
			return
		}
		for q := a.queue(); q != nil; q = q.Parent() {
			backlogs[q] = backlog{backlogs[q].pods + pods, backlogs[q].demand.Add(demand)}
		}
	}
	for _, p := range e.waiting {
		if p.placeholder == nil {
			add(p.app, 1, p.request)
		} else {
			add(p.app, 1, p.request.Beyond(p.placeholder.charge))
		}
	}
	for _, a := range e.gangs {
		for _, ph := range a.gang.claim.placeholders {
			if ph.member == nil && !ph.isHeld() {
				add(a, 0, ph.shape.Request.Beyond(ph.charge))
			}
		}
	}
	return backlogs
}

func (e *Engine) viewQueues(views []QueueView, q *queues.Queue, backlogs map[*queues.Queue]backlog) []QueueView {
	views = append(views, QueueView{
		Path:         q.Path(),
		Leaf:         q.IsLeaf(),
		Draining:     q.Draining(),
		Created:      q.Created(),
		Guaranteed:   q.Guaranteed(),
		Max:          q.Max(),
		Used:         q.Used(),
		Waiting:      backlogs[q].demand,
		SetAside:     e.aside[q],
		Applications: q.Applications(),
		WaitingPods:  backlogs[q].pods,
	})
	for _, child := range q.Children() {
		views = e.viewQueues(views, child, backlogs)
	}
	return views
}

func (e *Engine) viewGang(a *app) GangView {
	g := a.gang
	view := GangView{
		Namespace: a.key.namespace,
		Name:      a.name,
		Queue:     a.queuePath(),
		State:     g.state(),
		Reason:    e.gangReason(a),
		Created:   g.founder.created,
	}
	if !g.progress.Filled && !e.reached(g.deadline) {
		view.Deadline = g.deadline
	}
	members, bound := map[*group]int{}, map[*group]int{}
	for _, p := range a.pods {
		members[p.group]++
		bound[p.group] += int(weight(p.isBound()))
	}
	for _, group := range g.groups {
		view.Groups = append(view.Groups, GroupView{group.Name, group.Min, members[group], bound[group], group.tally})
	}
	for _, n := range g.claim.reserved {
		view.ReservedNodes = append(view.ReservedNodes, n.Name)
	}
	return view
}

func viewNode(n *node) NodeView {
	view := NodeView{
		Name:        n.Name,
		Cordoned:    n.Object.Spec.Unschedulable,
		Allocatable: n.Listed(),
		Used:        n.Used.Total(),
		Held:        n.Held.Total(),
	}
	if r := n.Reservation(); r.Owner != nil {
		view.Reserved, view.ReservedFor = r.Amount, r.Owner.app.String()
	} else if isRequired(n) {
		view.Reserved, view.ReservedFor = n.Required.Total(), "required-node pods"
	}
	return view
}
