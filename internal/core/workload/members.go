package workload

import (
	"slices"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/model"
)

// ReplacementWait is how long a member's room is kept after it has gone.
const ReplacementWait = time.Minute

// PairMembers pairs each group's oldest waiting members with its placeholders.
func (g *Gang) PairMembers() {
	if g.Phase == Forming {
		g.App.forgetOthersSuccesses()
	}
	g.TakeCensus()
	g.seatVacant()
	for _, group := range g.Groups {
		if g.Phase == Forming {
			g.matchMinimum(group)
		} else if group.ShortBy() < 0 && !g.App.HasBindingsInFlight() {
			g.releaseSurplus(group)
		}
		for _, p := range group.Unpaired[:min(len(group.Unpaired), len(group.vacant))] {
			p.pair(group.takeVacant(p))
		}
		if g.HasStarted() {
			g.Health().welcomeReplacements(group)
		}
		group.Unpaired = nil
	}
	g.seatVacant()
}

// matchMinimum gives a group that has not started one placeholder for each
// member that it lacks.
func (g *Gang) matchMinimum(group *Group) {
	r, short := g.Request, group.ShortBy()
	if short > 0 && r.IsTentative() {
		r.Withdraw("the gang has lost a member")
	}
	if group.Shape == nil && len(group.Unpaired) > 0 && group.open() == 0 {
		group.Template = group.Unpaired[0].Shape
	}
	for ; short > 0; short-- {
		group.vacant = append(group.vacant, r.Open(group, group.Template))
	}
	for ; short < 0 && len(group.vacant) > 0; short++ {
		model.Shift(&group.vacant).End(gang.Released)
	}
}

// releaseSurplus makes the members beyond a started group's minimum take their
// own turn, unless they already have room that the queue can afford.
func (g *Gang) releaseSurplus(group *Group) {
	surplus, overQuota := -group.ShortBy(), !g.Request.IsWithinQuota()
	for _, ph := range slices.Backward(slices.Clone(g.Request.Placeholders)) {
		waitsInGroup := ph.Group == group && ph.Member != nil
		if surplus > 0 && waitsInGroup && (!ph.IsHeld() || overQuota) {
			ph.End(gang.Released)
			surplus--
		}
	}
}

// takeVacant prefers held room, and of that a gap of the pod's own size: the
// members of a labelled gang may differ.
func (g *Group) takeVacant(p *Pod) *Placeholder {
	const glance = 32
	if g.slicing().IsSet() && g.bringSeatForward(p) {
		return model.Shift(&g.vacant)
	}
	best := slices.IndexFunc(g.vacant[:min(len(g.vacant), glance)], func(ph *Placeholder) bool {
		return ph.IsHeld() && p.Size.Equal(ph.Shape.Request)
	})
	if best < 0 && g.Tally.Held > 0 {
		best = slices.IndexFunc(g.vacant, (*Placeholder).IsHeld)
	}
	if best > 0 {
		g.vacant[0], g.vacant[best] = g.vacant[best], g.vacant[0]
	}
	return model.Shift(&g.vacant)
}

// readyPlaceFor lets a new member of a large gang skip the review of the whole
// gang. It returns a placeholder that the last review left vacant, if the pod
// declares and needs just what the other members do. The member that takes a
// group's last placeholder always gets a review, as it may complete the gang.
func (g *Gang) readyPlaceFor(p *Pod) *Placeholder {
	group, r := g.GroupOf(p), g.Request
	if !clock.IsPaced(len(r.Placeholders)) || group == nil || len(group.vacant) < 2 {
		return nil
	}
	if (group.slicing().IsSet() || p.Membership.Slicing.IsSet()) && !group.bringSeatForward(p) {
		return nil
	}
	ph := group.vacant[0]
	isVacant := ph.Member == nil && !ph.phase.Ended()
	declaration, _ := p.set.DeclarationOf(p.Pod.Pod)
	saysTheSame := (declaration == nil || declaration.Fingerprint == g.Declaration.Fingerprint) && g.Policy.Or(p.Membership.Policy).Equal(g.Policy)
	needsTheSame := p.IsWaiting() && p.Shape == ph.Shape && p.Priority == r.Priority
	if !isVacant || !saysTheSame || !needsTheSame {
		return nil
	}
	return model.Shift(&group.vacant)
}

func (p *Pod) takePlace(ph *Placeholder) {
	p.Group = ph.Group
	p.pair(ph)
	ph.Request.Absent++
	p.App.TouchSoon()
}

func (p *Pod) pair(ph *Placeholder) {
	p.unpair()
	p.Placeholder, ph.Member = ph, p
	p.hadVacancy = p.hadVacancy || ph.IsVacancy()
	p.Stage, p.Wakes, p.Missed = Unseen, 0, nil
	ph.followMember()
	ph.Request.NoteProgress()
}

// unpair takes a waiting pod off its placeholder, which a gang keeps.
func (p *Pod) unpair() {
	ph, r := p.Placeholder, p.Request()
	if r == nil {
		return
	}
	if !r.IsGang() {
		r.close()
		return
	}
	ph.Member, p.Placeholder = nil, nil
	if ph.IsHeld() {
		ph.Node().Touch() // it could not be displaced while its member was binding
	}
	if r.HasStarted() && ph.IsGuess() {
		ph.VacantUntil = clock.Earlier(ph.VacantUntil, p.set.Clock.In(ReplacementWait))
	}
	ph.HeldAt = p.set.Clock.Now()
	r.NoteProgress()
	if r.App.Gang.Phase == Binding && !r.App.HasBindingsInFlight() {
		r.Withdraw("the gang has lost a member")
	}
}

// keepVacancy keeps the quota of a member that failed or was deleted. Its gang
// goes ahead of all queues, so it gets room too.
func (a *App) keepVacancy(p *Pod) {
	g := a.Gang
	if p.Group == nil || !g.HasStarted() {
		return
	}
	p.Group.present--
	if p.Evicted || a.running == 0 {
		return
	}
	if !clock.IsPaced(len(a.Pods)) {
		g.TakeCensus() // a large gang goes by the last one
	}
	if p.Group.ShortBy() <= 0 {
		return
	}
	shape := p.Shape
	if shape == nil {
		shape = p.Group.Template.WithRequest(p.Size)
	}
	ph := g.Request.Open(p.Group, shape)
	ph.VacantUntil, ph.slice = a.set.Clock.In(ReplacementWait), p.Slice()
	ph.ChargeOn(p.Entry.Model())
	p.Group.vacant = append(p.Group.vacant, ph)
	a.set.Observer.VacancyOpened(ph, p)
}

// ReleaseExtras lets the pods beyond a gang's minimum take their own turn once
// the gang has started, and not before.
func (a *App) ReleaseExtras() {
	released := a.Blocker == "" && (a.Gang == nil || a.Gang.releasesExtras())
	for _, p := range a.Pods {
		switch {
		case !p.IsWaiting() || p.IsPaired():
		case released:
			p.requestAlone()
		default:
			p.unpair()
		}
	}
}

func (g *Gang) releasesExtras() bool {
	return !g.Evicted && (g.Phase == Starting || g.Phase == Running || g.Phase == Dissolved)
}
