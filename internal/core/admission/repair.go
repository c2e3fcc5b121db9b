package admission

import (
	"slices"
	"sync"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
)

// Held room is repaired when its node can no longer give it, when a member turns
// out to need other room, and when a running member has gone.

// DisplaceFrom takes off a node the placeholders that it has no room for. A
// started gang keeps the quota and goes to the front of the line; any other
// holds everything or nothing.
func (a *Admitter) DisplaceFrom(n *ledger.Node) {
	for ph := misplacedOn(n); ph != nil; ph = misplacedOn(n) {
		r, why := ph.Request, "the room held on node "+n.Name+" was lost"
		a.Out.Log("placeholder displaced", "application", r.App.String(), "node", n.Name)
		if ph.Member != nil {
			ph.Member.TurnBack(why)
		}
		ph.Unhold()
		if kept := r.HasStarted() || a.View(r).Relocate(ph); !kept {
			r.Withdraw(why)
		}
		r.Touch()
	}
}

// misplacedOn returns the next placeholder that has to leave the node: one of a
// gang that has not started if that helps, and the youngest.
func misplacedOn(n *ledger.Node) *workload.Placeholder {
	if n.Total(ledger.Held).IsZero() {
		return nil
	}
	overdraft := resources.Vector{}.Beyond(n.Free()).Beyond(n.Total(ledger.Dismissed))
	var unsuited, inExcess *workload.Placeholder
	for ph := range ledger.Owners[*workload.Placeholder](n, ledger.Held) {
		switch {
		case ph.IsBinding(): // too late to stop it
		case !n.Exists() || !ph.Shape.Allows(n.Object):
			unsuited = ph
		case ph.Booking().Room.ShareOf(overdraft) <= 0:
		case inExcess == nil || inExcess.Request.HasStarted() || !ph.Request.HasStarted():
			inExcess = ph
		}
	}
	if unsuited != nil {
		return unsuited
	}
	return inExcess
}

// VacancyOpened keeps a gone member's place on its node for the replacement,
// unless kube-scheduler evicted it for a pod of higher priority. The gang had
// that room all along, so no reservation or nomination has a claim to it.
func (a *Admitter) VacancyOpened(ph *workload.Placeholder, gone *workload.Pod) {
	a.cursor = gone.NodeName()
	isPreemptor := func(w *waiter) bool { return w.Priority > gone.Priority }
	wasVictim := gone.Preempted || gone.OfferedFor != nil
	if wasVictim && slices.ContainsFunc(a.promised, isPreemptor) {
		return
	}
	n := a.Ledger.Node(gone.NodeName())
	if a.View(ph.Request).suits(ph, n) && ph.Shape.Request.FitsIn(n.Free()) && ph.SliceAdmits()(n) {
		ph.Hold(n)
	}
}

// FitToMembers gives each placeholder its member's shape.
func (v View) FitToMembers() {
	toCome := sync.OnceValue(v.withoutMembers) // a gang may have thousands
	for _, ph := range v.request.Placeholders {
		switch p := ph.Member; {
		case p == nil || ph.Shape == p.Shape || p.IsBinding():
		case ph.Shape.Key() == p.Shape.Key():
			ph.Reshape(p.Shape) // it may still differ in the pods it keeps away from
		case ph.Group != nil && ph.Group.Shape != nil && outgrows(ph, toCome()[ph.Group]):
			v.reshapeGroup(ph, toCome()[ph.Group])
		default:
			v.reshape([]*workload.Placeholder{ph}, p.Shape)
		}
	}
}

func (v View) withoutMembers() map[*workload.Group][]*workload.Placeholder {
	byGroup := map[*workload.Group][]*workload.Placeholder{}
	for _, ph := range v.request.Placeholders {
		if ph.Member == nil {
			byGroup[ph.Group] = append(byGroup[ph.Group], ph)
		}
	}
	return byGroup
}

// outgrows reports whether a placeholder's member needs more than was declared,
// or other nodes than are held for it and for those of its group still to come.
func outgrows(ph *workload.Placeholder, toCome []*workload.Placeholder) bool {
	p := ph.Member
	if !p.Size.FitsIn(ph.Shape.Request) {
		return true
	}
	isMisplaced := func(ph *workload.Placeholder) bool { return ph.IsHeld() && !p.Shape.Allows(ph.Node().Object) }
	return !p.Shape.SameNodes(ph.Shape) && (isMisplaced(ph) || slices.ContainsFunc(toCome, isMisplaced))
}

// reshapeGroup assumes that the members still to come are like this one.
func (v View) reshapeGroup(ph *workload.Placeholder, toCome []*workload.Placeholder) {
	p, group := ph.Member, ph.Group
	if group.Template.Key() != p.Shape.Key() {
		p.Warn("Replanned", "the pod needs more than task group "+group.Name+" declared, or other nodes, so the group's placeholders are planned again for "+p.Size.String())
	}
	group.Template = p.Shape
	v.reshape(append([]*workload.Placeholder{ph}, toCome...), p.Shape)
}

// reshape holds room in the new shape for all of the placeholders or for none.
func (v View) reshape(placeholders []*workload.Placeholder, shape *gang.Shape) {
	const why = "a member needs more than was held for it"
	r, kept := v.request, true
	for _, ph := range placeholders {
		if ph.Reshape(shape); kept {
			kept = v.resize(ph)
		}
	}
	switch {
	case kept:
	case r.HasStarted():
		r.Indivisible = true
		workload.GiveBack(placeholders, why)
	default:
		r.Withdraw(why)
	}
}

// resize books a placeholder's new shape, on its node if it can.
func (v View) resize(ph *workload.Placeholder) bool {
	r, growth := v.request, ph.SizeOn(ph.Model()).Beyond(ph.Charged())
	if !ph.IsHeld() {
		if !ph.Charged().IsZero() && growth.IsZero() {
			ph.Charge()
		}
		return ph.Charged().IsZero() || growth.IsZero()
	}
	unpaid := growth
	if r.IsGang() {
		unpaid = growth.Beyond(r.App.Gang.Padding())
	}
	if r.App.Account.Check(unpaid, nil) != nil || !ph.MayMoveTo(ph.Node()) {
		return false
	}
	if ph.Pod != nil {
		ph.Pod.Delete()
	}
	if n := ph.Node(); ph.Shape.Allows(n.Object) && growth.Plain().FitsIn(v.Room(n)) {
		ph.Hold(n)
		return true
	}
	if ph.Member != nil {
		ph.Member.TurnBack("its room has moved")
	}
	ph.Unhold()
	return v.Relocate(ph)
}
