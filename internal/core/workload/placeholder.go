package workload

import (
	"slices"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/resources"
)

// Placeholder is room on a node, and its charge in the queue, for one pod. Only
// the methods in this file change its phase, its shape or its entry.
type Placeholder struct {
	Request *Request
	model.Age
	Group *Group // nil for a pod that takes its turn alone
	Shape *gang.Shape
	// Member is the pod that will take the room, once there is one.
	Member *Pod
	// Pod shows the placeholder to other schedulers, until there is a member.
	Pod    PlaceholderPod
	HeldAt time.Time
	// VacantUntil is set if it keeps the room of a member that left.
	VacantUntil time.Time

	phase gang.Phase
	slice gang.Slice
	// entry has a node exactly while the placeholder is Held. A Wanted one is
	// charged too if its gang has started and only the node was lost, or if its
	// pod is between filter and bind.
	entry ledger.Entry
}

// PlaceholderPod is a pod that Berth has made for a placeholder.
type PlaceholderPod interface {
	// Room returns what it takes on the placeholder's node, which is nothing if it is not bound.
	Room() resources.Vector
	// Delete has it deleted. The placeholder covers its room until it is gone.
	Delete()
	// Dismiss parts it from the placeholder and has it deleted. If it is bound,
	// it keeps its room and the given charge until it is seen to be gone.
	Dismiss(charge resources.Vector)
}

// Open adds a placeholder, which is Wanted.
func (r *Request) Open(group *Group, shape *gang.Shape) *Placeholder {
	r.wantsChanged()
	ph := &Placeholder{Request: r, Age: model.Age(r.Version), Group: group, Shape: shape}
	ph.entry.Owner = ph
	r.Placeholders.Add(ph)
	if group != nil {
		group.Tally.Open()
	}
	return ph
}

// Node returns nil unless the placeholder is held.
func (ph *Placeholder) Node() *ledger.Node { return ph.entry.Node() }

// Booking returns the room and the quota that it has.
func (ph *Placeholder) Booking() ledger.Booking { return ph.entry.Booking() }

// Charged returns the quota that it has.
func (ph *Placeholder) Charged() resources.Vector { return ph.entry.Charge() }

// IsHeld reports whether it has room on a node.
func (ph *Placeholder) IsHeld() bool { return ph.phase == gang.Held }

// IsWanted reports whether it still needs a node.
func (ph *Placeholder) IsWanted() bool { return ph.phase == gang.Wanted }

// IsVacancy reports whether it is kept for the replacement of a member.
func (ph *Placeholder) IsVacancy() bool { return !ph.VacantUntil.IsZero() }

// IsBinding reports whether its member's binding has been sent.
func (ph *Placeholder) IsBinding() bool { return ph.Member != nil && ph.Member.IsBinding() }

// IsReplacing reports whether a member is on its way to take the room.
func (ph *Placeholder) IsReplacing() bool { return ph.IsHeld() && ph.Member != nil }

// IsGuess reports whether it has the shape of some other pod, for want of a declared one.
func (ph *Placeholder) IsGuess() bool { return ph.Member == nil && ph.Group.Shape == nil }

// Size covers the placeholder pod too, for as long as that is on the node.
func (ph *Placeholder) Size() resources.Vector {
	if ph.Pod != nil {
		return ph.Shape.Request.Max(ph.Pod.Room())
	}
	return ph.Shape.Request
}

// HasItsRoom is false until the placeholder pods that are leaving its node have
// gone: a kubelet fails whichever pod overfills it.
func (ph *Placeholder) HasItsRoom() bool { return ph.Size().FitsIn(ph.Node().Free().Add(ph.Size())) }

// Lifetime returns when its member's time limit, or its workload's, would end it.
func (ph *Placeholder) Lifetime() ledger.Lifetime {
	life := ledger.Lifetime{Deadline: ph.Request.EndsAt}
	if ph.Request.Runtime > 0 {
		life.Deadline = clock.Earlier(life.Deadline, ph.HeldAt.Add(ph.Request.Runtime))
	}
	return life
}

func (ph *Placeholder) moveTo(phase gang.Phase) {
	if ph.Group != nil {
		ph.Group.Tally.Move(ph.phase, phase)
	}
	ph.phase = phase
	ph.Request.wantsChanged()
}

// Reshape changes what the placeholder is for. Its room and charge follow with Hold.
func (ph *Placeholder) Reshape(shape *gang.Shape) {
	ph.Shape = shape
	ph.Request.wantsChanged()
}

// Hold puts a placeholder on a node, moves it there, or books its new size.
func (ph *Placeholder) Hold(n *ledger.Node) {
	set := ph.Request.App.set
	if ph.Node() != n {
		if ph.keepsPlaceInLine() {
			// However long it has waited, it gets the time to take the room.
			ph.VacantUntil = clock.Later(ph.VacantUntil, set.Clock.In(ReplacementWait))
		}
		ph.Unhold()
		ph.moveTo(gang.Held)
		ph.HeldAt = set.Clock.Now()
	}
	set.Ledger.BookRoom(&ph.entry, ledger.Held, n, ph.Size())
	ph.Charge()
}

// Charge books the placeholder's quota, with or without a node.
func (ph *Placeholder) Charge() { ph.setCharge(ph.Size()) }

func (ph *Placeholder) setCharge(amount resources.Vector) {
	a := ph.Request.App
	ph.Request.wants = nil
	a.set.Ledger.BookQuota(&ph.entry, a.Account, amount)
	if a.Gang != nil {
		a.Gang.Repad()
	}
}

// Unhold gives back the room and keeps the quota.
func (ph *Placeholder) Unhold() {
	if ph.Pod != nil {
		ph.Pod.Dismiss(resources.Vector{})
	}
	if ph.IsHeld() {
		ph.Request.App.set.Ledger.BookRoom(&ph.entry, ledger.Held, nil, resources.Vector{})
		ph.moveTo(gang.Wanted)
	}
}

// giveBack gives back both. A placeholder pod takes them along, and they return
// when its deletion is seen.
func (ph *Placeholder) giveBack() {
	if ph.Pod != nil {
		ph.Pod.Dismiss(ph.Charged())
	}
	ph.Unhold()
	ph.setCharge(resources.Vector{})
}

// GiveBack gives back the room and quota of some placeholders, and turns back
// the members that were heading for them. The placeholders stay wanted.
func GiveBack(placeholders []*Placeholder, why string) {
	for _, ph := range placeholders {
		if ph.Member != nil {
			ph.Member.TurnBack(why)
		}
		ph.giveBack()
	}
}

// End is the last thing that happens to a placeholder.
func (ph *Placeholder) End(outcome gang.Phase) {
	ph.giveBack()
	ph.moveTo(outcome)
	ph.Request.Placeholders.Remove(ph)
	if p := ph.Member; p != nil {
		p.TurnBack("its placeholder has ended")
		p.Placeholder, ph.Member = nil, nil
	}
	if ph.Group == nil {
		return
	}
	if outcome == gang.TimedOut && ph.IsVacancy() {
		ph.Group.lost++
	}
	switch counters := &ph.Request.App.set.Out.Counters; outcome {
	case gang.Replaced:
		counters.PlaceholdersReplaced++
	case gang.TimedOut:
		counters.PlaceholdersTimedOut++
	default:
		counters.PlaceholdersReleased++
	}
}

// EndAll ends the placeholders that match, except those whose members are binding.
func (r *Request) EndAll(outcome gang.Phase, matches func(*Placeholder) bool) {
	for _, ph := range slices.Backward(slices.Clone(r.Placeholders)) {
		if !ph.IsBinding() && matches(ph) {
			ph.End(outcome)
		}
	}
}

func always(*Placeholder) bool { return true }
