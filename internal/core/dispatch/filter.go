package dispatch

import (
	"slices"

	"github.com/berth/berth/internal/core/admission"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
)

// deniedKept is enough for a pod that its volumes tie to a few nodes.
const deniedKept = 8

// FilterResult is the subset of the offered nodes that the pod may use.
type FilterResult struct {
	Nodes []string
	// Reason is set when Nodes is empty. No eviction would cure it.
	Reason string
}

// FilterOutOfTurn answers for a pod that takes no turn, and reports whether it is one.
func FilterOutOfTurn(p *workload.Pod, offered []string) (FilterResult, bool) {
	switch {
	case p == nil:
		return FilterResult{Reason: "the pod is gone"}, true
	case p.IsWaiting():
		return FilterResult{Nodes: offered}, p.RequiredNode != ""
	case slices.Contains(offered, p.NodeName()):
		p.Refused = false
		return FilterResult{Nodes: []string{p.NodeName()}}, true
	case p.IsBound():
		return FilterResult{Reason: "the pod is already bound"}, true
	}
	p.Refused = true
	return FilterResult{Reason: "the pod is being bound"}, true
}

// TrustOffer learns of resources that Berth cannot count, such as DRA devices on
// the network. kube-scheduler counts those, so Berth takes them as plentiful.
func (d *Dispatcher) TrustOffer(record *model.Pod, offered []string) {
	uncounted := record.Uncounted()
	if !fit.UsesDevices(uncounted) {
		return
	}
	for _, name := range offered {
		if n := d.Ledger.Node(name); n.Exists() {
			n.Assume(uncounted)
		}
	}
}

// NoteAttempt learns what a filter call tells about kube-scheduler.
func (d *Dispatcher) NoteAttempt(p *workload.Pod) {
	wasBlocked := p.IsBlocked()
	if p.Asked = true; !p.Dequeued {
		p.Dequeued, d.queueProgress = true, queueProgress{d.Clock.Now(), p.QueuedAt}
	}
	r := p.Request()
	if r == nil {
		return
	}
	if p.Call != 0 || wasBlocked {
		p.Answer("kube-scheduler has begun another attempt")
		r.Touch()
	}
	if !r.Heard {
		// If its round failed, kube-scheduler had no node for it. Now it has.
		r.RetryBy(d.Clock.Now())
	}
}

// PassThrough lets a single pod that holds no room use any offered node that
// has some, and leaves the choice to kube-scheduler. It charges the quota now,
// or many pods at once would pass filter only to fail at bind. A pod that
// cannot pass joins the line, where it may be first.
func (d *Dispatcher) PassThrough(p *workload.Pod, offered []string) (usable []string) {
	ph, r := p.Placeholder, p.Request()
	if r == nil {
		return nil
	}
	if r.Heard = true; r.IsGang() || ph.IsHeld() {
		return nil
	}
	var onModel string
	if d.admitter.MayPass(r) {
		onModel, usable = d.admitter.View(r).KeepToOneModel(ph, d.withRoom(ph, offered), len(offered))
	}
	switch {
	case len(usable) == 0 && r.IsTentative():
		r.Withdraw("")
		fallthrough
	case len(usable) == 0:
		awaitWake(p)
	case !r.IsTentative():
		ph.ChargeOn(onModel)
		r.BeginRound()
		r.Heard = true
	}
	return usable
}

// Steer offers a pod the room that is held for it. A member gets one node, which
// spares kube-scheduler its scoring.
func (d *Dispatcher) Steer(p *workload.Pod, offered []string) (usable []string) {
	ph := p.Placeholder
	if ph == nil {
		return nil
	}
	if ph.Request.Heard = true; !ph.IsHeld() {
		return nil
	}
	if !ph.Request.IsGang() {
		_, usable = d.admitter.View(ph.Request).KeepToOneModel(ph, d.withRoom(ph, offered), len(offered))
	} else if d.moveOntoOffer(ph, offered) {
		usable = []string{ph.Node().Name}
	}
	if len(usable) == 0 {
		p.Missed = ph.Node()
	}
	return usable
}

// NotePassed records that filter has given the pod nodes.
func (d *Dispatcher) NotePassed(p *workload.Pod) {
	p.Refused, p.Missed, p.Denied, p.Vacated, p.PassedAt = false, nil, nil, nil, d.Clock.Now()
	p.Advance(workload.Filtered)
}

// NoteRefused records that filter has given the pod none of the offered nodes.
func (d *Dispatcher) NoteRefused(p *workload.Pod, offered []string) {
	p.Denied, p.Vacated = slices.Clone(offered[:min(len(offered), deniedKept)]), d.vacatedFor(p, offered)
	awaitWake(p)
}

// awaitWake notes that kube-scheduler will set the pod aside until it is woken.
func awaitWake(p *workload.Pod) {
	ph, isNews := p.Placeholder, !p.Refused
	p.Refused = true
	if ph != nil && (ph.IsHeld() || isNews && !ph.Request.IsGang()) {
		ph.Request.TouchSoon()
	}
}

func (d *Dispatcher) withRoom(ph *workload.Placeholder, offered []string) []string {
	view := d.admitter.View(ph.Request)
	domain, inSlice, usable := view.Domain(), ph.SliceAdmits(), make([]string, 0, len(offered))
	for _, name := range offered {
		// kube-scheduler has vouched for the node's labels and taints.
		n := d.Ledger.Node(name)
		if n.Exists() && (n == ph.Node() || ph.Shape.Request.FitsIn(view.Room(n)) && domain.Contains(n) && inSlice(n)) {
			usable = append(usable, name)
		}
	}
	return usable
}

// moveOntoOffer gets a member's placeholder onto an offered node. The plan was
// a guess; the offer is the truth.
func (d *Dispatcher) moveOntoOffer(ph *workload.Placeholder, offered []string) bool {
	if slices.Contains(offered, ph.Node().Name) {
		return true
	}
	view := d.admitter.View(ph.Request)
	domain, inSlice, candidates := view.Domain(), ph.SliceAdmits(), make([]*ledger.Node, 0, len(offered))
	for _, name := range offered {
		if n := d.Ledger.Node(name); n.Exists() && domain.Contains(n) && inSlice(n) {
			candidates = append(candidates, n)
		}
	}
	if n := view.Search([]fit.Batch{ph.Batch()}).BestOf(candidates); n != nil {
		ph.Hold(n)
		return true
	}
	for _, n := range candidates {
		if other := tradeOn(n, view, ph); other != nil {
			from := ph.Node()
			ph.Hold(n)
			other.Hold(from)
			return true
		}
	}
	return false
}

// tradeOn returns a placeholder of the same gang with which ph could swap nodes.
func tradeOn(n *ledger.Node, view admission.View, ph *workload.Placeholder) *workload.Placeholder {
	fitsInstead := func(ph, of *workload.Placeholder) bool {
		return ph.Batch().Shape.Allows(of.Node().Object) && ph.Size().Beyond(of.Size()).FitsIn(view.Room(of.Node()))
	}
	for other := range ledger.Owners[*workload.Placeholder](n, ledger.Held) {
		if other.Request != ph.Request || ph.Pod != nil || other.Pod != nil {
			continue
		}
		p := other.Member
		memberIsOnItsWay := p != nil && (p.Stage != workload.Unseen || p.Nomination != "")
		if !memberIsOnItsWay && fitsInstead(ph, other) && fitsInstead(other, ph) && other.SliceAdmits()(ph.Node()) {
			return other
		}
	}
	return nil
}
