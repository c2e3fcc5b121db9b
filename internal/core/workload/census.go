package workload

import (
	"cmp"
	"maps"
	"slices"
)

// census is a group's members, as last counted.
type census struct {
	// present counts the members that need no placeholder: those that are
	// bound or about to be, and those that have succeeded.
	present int
	// Unpaired are the waiting members without a placeholder, oldest first.
	Unpaired []*Pod
	// vacant are the placeholders that had no member.
	vacant []*Placeholder
}

// ShortBy returns how many members the last census found neither present nor
// provided for. It is negative for a surplus.
func (g *Group) ShortBy() int { return g.Min - g.present - g.open() }

// open counts the placeholders that have not ended.
func (g *Group) open() int { return g.Tally.Waiting + g.Tally.Held }

// GroupOf returns the task group that a pod names, or else the unnamed one, or nil.
func (g *Gang) GroupOf(p *Pod) *Group {
	if p.Membership.Fault != nil {
		return nil
	}
	return g.groupNamed(p.Membership.Group)
}

func (g *Gang) groupNamed(name string) *Group { return cmp.Or(g.byName[name], g.byName[""]) }

// withOverflow sends a member beyond its group's minimum to the unnamed group,
// if there is one: Volcano's minMember may be more than its roles add up to.
func (g *Gang) withOverflow(named *Group) *Group {
	if named != nil && named.present+len(named.Unpaired)+named.open()-len(named.vacant) >= named.Min {
		return cmp.Or(g.byName[""], named)
	}
	return named
}

// TakeCensus puts each pod in its group, and counts the groups.
func (g *Gang) TakeCensus() {
	for _, group := range g.Groups {
		group.census = census{}
	}
	for _, ph := range g.Request.Placeholders {
		if ph.Member == nil {
			ph.Group.vacant = append(ph.Group.vacant, ph)
		}
	}
	var newcomers []*Pod
	for _, p := range g.App.Pods {
		switch {
		case p.IsPaired():
		case p.Terminating && (p.Group == nil || !g.HasStarted()):
		case p.Group != nil && !p.IsWaiting():
			p.Group.present++
		default:
			newcomers = append(newcomers, p)
		}
	}
	g.countSuccesses()
	for _, p := range newcomers {
		if p.Group = g.withOverflow(g.GroupOf(p)); p.Group != nil && !p.Group.membersSlicing.IsSet() {
			p.Group.membersSlicing = p.Membership.Slicing
		}
		switch {
		case p.Group == nil:
		case p.IsWaiting():
			p.Group.Unpaired = append(p.Group.Unpaired, p)
		default:
			p.Group.present++
		}
	}
}

func (g *Gang) countSuccesses() {
	for role, count := range g.App.Successes {
		named := g.groupNamed(role.Group)
		if named == nil {
			continue
		}
		own := min(count, max(0, named.Min-named.present))
		named.present += own
		cmp.Or(g.byName[""], named).present += count - own
	}
}

// forgetOthersSuccesses keeps an earlier run's successes from counting for the
// pods of another controller.
func (a *App) forgetOthersSuccesses() {
	// With no controller, only a pod that was there before they ran is their peer.
	isPeer := func(p *Pod) bool { return !p.Terminating && !p.Created.After(a.SucceededFrom) }
	maps.DeleteFunc(a.Successes, func(role Role, _ int) bool {
		if role.Controller == "" && !a.SucceededFrom.IsZero() && !slices.ContainsFunc(a.Pods, isPeer) {
			return true
		}
		return !slices.ContainsFunc(a.Pods, func(p *Pod) bool { return !p.Terminating && p.Controller.ID == role.Controller })
	})
}
