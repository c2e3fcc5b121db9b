package dispatch

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/core/checkpoint"
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/podcache"
	"github.com/berth/berth/internal/core/workload"
)

// refusedBackOff keeps the retry of a refused binding within 10 s.
const refusedBackOff = 4 * time.Second

// BindRequest is one call of the bind hook.
type BindRequest struct {
	Call effect.CallID
	Pod  model.PodRef
	Node string
}

// BindOutOfTurn answers a call whose outcome does not depend on room, and
// reports whether it is one.
func (d *Dispatcher) BindOutOfTurn(p *workload.Pod, call BindRequest) bool {
	var failure string
	switch {
	case p == nil:
		failure = "Berth does not know pod " + call.Pod.String()
	case !p.IsWaiting() && p.NodeName() != call.Node:
		failure = "the pod has been bound to another node"
	case p.IsWaiting() && !d.Ledger.Node(call.Node).Exists():
		failure = "Berth does not know node " + call.Node
	case !p.IsBound():
		return false
	}
	d.Out.Emit(effect.AnswerBind{Call: call.Call, Error: failure})
	return true
}

// Arrive brings a pod to the barrier, where its call stays open. Filter only
// advised, so everything is checked again. A refusal has no text if it is just
// not the pod's turn.
func (d *Dispatcher) Arrive(p *workload.Pod, call BindRequest) (refusal string, arrived bool) {
	p.Answer("a later bind call took its place")
	switch n := d.Ledger.Node(call.Node); {
	case p.IsBinding():
	case p.RequiredNode == "":
		if refusal, arrived = d.takeRoom(p, n); !arrived {
			awaitWake(p)
			return refusal, false
		}
	case n.Name == p.RequiredNode && hasRoomForRequired(p, n):
		d.commit(p, n)
	default:
		return "node " + n.Name + " has no room for it yet", false
	}
	p.Call, p.CalledAt = call.Call, d.Clock.Now()
	return "", true
}

func (d *Dispatcher) takeRoom(p *workload.Pod, n *ledger.Node) (refusal string, taken bool) {
	ph, r := p.Placeholder, p.Request()
	if ph == nil || !ph.IsHeld() && !d.admitter.MayPass(r) {
		return "", false
	}
	if view := d.admitter.View(r); ph.Node() != n && (!view.Fits(ph, n) || !view.Domain().Contains(n) || !ph.SliceAdmits()(n)) {
		if !ph.IsHeld() {
			r.Withdraw("")
		}
		if !view.MayTake(ph, n) {
			return "its queue has no quota for the model of node " + n.Name + ", or its gang is on another", false
		}
		return "the room on node " + n.Name + " is held or reserved for other work", false
	}
	ph.Hold(n)
	p.Advance(workload.Arrived)
	p.Refused = false
	p.Recheck()
	if r.Absent--; r.Absent <= 0 || r.HasStarted() {
		r.TouchSoon()
	}
	return "", true
}

// hasRoomForRequired guards against what kube-scheduler cannot see yet, such as
// a placeholder pod that is being created.
func hasRoomForRequired(p *workload.Pod, n *ledger.Node) bool {
	room := n.Free()
	for other := range ledger.Owners[*workload.Pod](n, ledger.Required) {
		if !other.IsBinding() {
			room = room.Add(other.Entry.Room())
		}
	}
	return p.Size.FitsIn(room)
}

// CancelBind records that kube-scheduler has given up on a call.
func (d *Dispatcher) CancelBind(call BindRequest) {
	p := d.workloads.Pod(call.Pod.UID)
	if p == nil || p.IsBound() || p.Call != call.Call {
		return
	}
	p.Answer("the caller gave up")
	if r := p.Request(); r != nil {
		r.NoteProgress() // a restarted kube-scheduler needs a moment
		r.Touch()
	}
}

// OpenBarrier binds the members that are ready. This is where a gang's promise
// is kept: until it has started, nobody is bound unless room is held for every
// member, and every member that exists has its bind call open. Those bindings
// then go out in one step, so no event can come between them.
func (d *Dispatcher) OpenBarrier(r *workload.Request) {
	g := r.App.Gang
	if r.IsGang() && !mayBind(g) {
		return
	}
	if r.IsTentative() && !r.IsWithinQuota() {
		r.Withdraw("its queue has less quota left than it had") // a running pod has grown
		return
	}
	if r.IsForming() {
		g.Start()
	}
	if g != nil && slices.ContainsFunc(r.Placeholders, isReady) {
		checkpoint.Revise(g) // for the bindings to carry
	}
	for _, ph := range r.Placeholders {
		if isReady(ph) && !ph.IsBinding() {
			d.commit(ph.Member, ph.Node())
		}
	}
}

func mayBind(g *workload.Gang) bool {
	if g.Phase != workload.Forming {
		return g.HasStarted() && !g.Evicted
	}
	r, gathered := g.Request, true
	r.Absent = 0
	for _, ph := range r.Placeholders {
		if ph.Member != nil && ph.Member.Call == 0 {
			r.Absent++
		}
		heldForDeclaredMember := ph.IsHeld() && ph.Member == nil && !ph.IsGuess()
		gathered = gathered && (isReady(ph) || heldForDeclaredMember)
	}
	return gathered
}

// isReady reports whether a member waits at the barrier, and its room is clear.
func isReady(ph *workload.Placeholder) bool {
	atBarrier := ph.IsReplacing() && ph.Member.Call != 0
	return atBarrier && ph.Pod == nil && ph.HasItsRoom()
}

func (d *Dispatcher) commit(p *workload.Pod, n *ledger.Node) {
	d.cache.Assume(p.Pod, n.Name)
	if p.IsPaired() && p.App.Gang.Phase == workload.Starting {
		p.App.Gang.Phase = workload.Binding
	}
	binding := effect.BindPod{Pod: p.PodRef, Node: n.Name}
	if p.RequiredNode != "" {
		p.Require()
	} else if p.App.Class != workload.Foreign {
		binding.Annotations = checkpoint.Stamp(p, d.Clock.Now())
		forbidConsolidation(p, binding.Annotations)
	}
	d.Out.Emit(binding)
}

// BindDone takes the outcome of a binding.
func (d *Dispatcher) BindDone(binding effect.BindPod, err error) {
	p := d.workloads.Pod(binding.Pod.UID)
	if p == nil || !p.IsBinding() {
		return
	}
	if err == nil {
		d.cache.Confirm(p.Pod)
		return
	}
	d.Out.Log("binding refused", "pod", p.String(), "error", err.Error())
	d.Ledger.Open(p.NodeName()).Touch()
	d.cache.Forget(p.Pod)
	p.Stamped = workload.Unstamped
	p.Answer(err.Error())
	if r := p.Request(); r != nil {
		d.undoStart(r, "the API server refused to bind it: "+err.Error())
	}
}

// undoStart withdraws a request that has bound nothing. A gang that did start
// keeps the room while kube-scheduler tries the member again.
func (d *Dispatcher) undoStart(r *workload.Request, why string) {
	r.Touch()
	r.NoteProgress()
	if r.IsGang() && (r.App.Gang.Phase == workload.Running || r.App.HasBindingsInFlight()) {
		return
	}
	r.Withdraw(why)
	r.BeginBackOff(why)
	r.Heard = true
	r.RetryBy(d.Clock.In(refusedBackOff))
}

// PodBound answers the bind call of a pod that is now on a node, whoever put it there.
func (d *Dispatcher) PodBound(p *workload.Pod, old *model.Pod, by podcache.Binder) {
	d.nominees.Remove(p)
	if by == podcache.Berth {
		d.Out.Counters.CountBind(d.Clock.Now().Sub(p.Created))
		d.announceLoan(p)
		p.Answer("")
		return
	}
	p.Answer("the pod has been bound to node " + p.NodeName())
	// Each binding of Berth's brings a stamp, and for a gang's member a new one.
	newlyStamped := p.Stamp != "" && (p.Stamp != old.Stamp || p.GangID() == "")
	if by == podcache.Unknown && p.BelongsInApp() && !newlyStamped {
		d.Out.Counters.Bypasses++
		d.LastBypass = d.Clock.Now()
	}
}

func (d *Dispatcher) announceLoan(p *workload.Pod) {
	if lender := p.Lender(); lender != nil {
		d.Out.Emit(effect.RecordEvent{Pod: p.PodRef, Reason: "Borrowing", Message: "borrows room or quota that is kept for " +
			lender.App.DescribeIn(p.Namespace) + ", and may be evicted once when that can start; the annotation berth.dev/borrow: \"false\" opts out"})
	}
}
