package engine

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/resources"
)

// harm ranks victims: the least harmful go first.
type harm int

const (
	unstartedHolds harm = iota
	sparePod
	wholeGang
	wholeApplication
	// protectedHarm is added for a pod that asks not to be preempted.
	protectedHarm
)

// victim is the least that can be taken from an application in one piece.
type victim struct {
	*crew
	harm     harm
	priority int32
	age
	pods []*pod
	// claims lose what they hold.
	claims []*claim
	// whole victims are all of a running application.
	whole bool

	charge   resources.Vector
	room     map[*node]resources.Vector
	nodes    []*node
	spending spending
	taken    bool
}

// crew is a running application, as preemption sees it.
type crew struct {
	app    *app
	owners map[types.UID]bool
	// spare counts each group's running members above its minimum.
	spare map[*group]int
	// core is the charge of what it cannot lose: its minimum members, and owners.
	core resources.Vector
	// interdependent is set for a started gang, and while an owner of pods runs.
	interdependent bool
	all            *victim
	// singles are the pods and holds taken one by one, which taking all supersedes.
	singles []*victim
}

func crewOf(a *app) *crew {
	c := &crew{app: a, owners: map[types.UID]bool{}, spare: map[*group]int{}}
	for _, p := range a.pods {
		if owner := p.ownerPod(); owner != "" {
			c.owners[owner] = true
		}
		if p.stays() && p.group != nil && a.gang.started {
			if _, counted := c.spare[p.group]; !counted {
				c.spare[p.group] = -p.group.Min
			}
			if c.spare[p.group]++; c.spare[p.group] <= 0 {
				c.core = c.core.Add(p.charge)
			}
		}
	}
	for _, p := range a.pods {
		if c.owners[p.UID] && p.stays() && p.group == nil {
			c.core = c.core.Add(p.charge)
		}
	}
	if g := a.gang; g != nil && g.started {
		for _, ph := range g.claim.placeholders {
			c.core = c.core.Add(ph.charge)
		}
	}
	c.interdependent = a.indivisible || a.gang != nil && a.gang.started ||
		slices.ContainsFunc(a.pods, func(p *pod) bool { return c.owners[p.UID] && p.stays() })
	return c
}

// canLose reports whether the application goes on without the pod.
func (c *crew) canLose(p *pod) bool {
	spare, isMember := c.spare[p.group]
	return !c.app.indivisible && !c.owners[p.UID] && (!isMember || spare > 0)
}

// isBrokenWithout reports whether a pod that has left took its group below the minimum.
func (c *crew) isBrokenWithout(p *pod) bool {
	spare, anyStay := c.spare[p.group]
	return c.app.indivisible || p.group != nil && c.app.gang != nil && c.app.gang.started && (spare < 0 || !anyStay && p.group.Min > 0)
}

func (c *crew) lose(p *pod, count int) {
	if _, isMember := c.spare[p.group]; isMember {
		c.spare[p.group] -= count
	}
}

// crews builds each application's crew on first use.
type crews map[*app]*crew

func (cs crews) of(a *app) *crew {
	if cs[a] == nil {
		cs[a] = crewOf(a)
	}
	return cs[a]
}

func (e *Engine) newVictim(c *crew, kind harm, pods []*pod, claims ...*claim) *victim {
	v := &victim{crew: c, harm: kind, pods: pods, claims: claims, room: map[*node]resources.Vector{}, spending: e.spendingOn(pods...)}
	if len(claims) > 0 {
		v.priority, v.age = claims[0].priority, claims[0].age
	} else {
		v.priority, v.age = pods[0].priority, pods[0].age
	}
	for _, holder := range claims {
		v.priority = max(v.priority, holder.priority)
		if holder.isGang() {
			v.add(nil, resources.Vector{}, c.app.gang.padding)
		}
		for _, ph := range holder.placeholders {
			v.add(ph.node, ph.size(), ph.charge)
		}
	}
	for _, p := range pods {
		v.priority = max(v.priority, p.priority)
		v.add(p.node, p.request, p.charge)
		if p.protected || e.protectedClasses[p.priorityClass] {
			v.harm = kind + protectedHarm
		}
	}
	return v
}

func (v *victim) add(n *node, room, charge resources.Vector) {
	v.charge = v.charge.Add(charge)
	if n == nil {
		return
	}
	if _, known := v.room[n]; !known {
		v.nodes = append(v.nodes, n)
	}
	v.room[n] = v.room[n].Add(room)
}

// wholeVictim returns nil while a binding or an eviction is in flight: either
// may leave a pod running that this one would miss.
func (e *Engine) wholeVictim(c *crew) *victim {
	a := c.app
	if c.all != nil || slices.ContainsFunc(a.pods, func(p *pod) bool { return p.isBinding() || e.evictions[p.UID] != nil }) {
		return c.all
	}
	pods := slices.DeleteFunc(slices.Clone(a.pods), func(p *pod) bool { return !p.stays() })
	kind := wholeGang
	if slices.ContainsFunc(pods, func(p *pod) bool { return c.owners[p.UID] }) {
		kind = wholeApplication
	}
	c.all = e.newVictim(c, kind, pods, a.holdingClaims()...)
	c.all.whole = true
	return c.all
}

// holdingClaims returns the claims that may have room or quota, the gang's first.
func (a *app) holdingClaims() []*claim {
	var claims []*claim
	if g := a.gang; g != nil && (g.started || g.claim.isTentative()) {
		claims = append(claims, g.claim)
	}
	for _, p := range a.pods {
		if !p.isBound() && p.placeholder != nil && !p.isPaired() && p.placeholder.claim.isTentative() {
			claims = append(claims, p.placeholder.claim)
		}
	}
	return claims
}

func (v *victim) isOutsider() bool { return v.app.account == nil }

// counts reports whether a victim's room and quota are counted as freed.
func (v *victim) counts() bool {
	return v.taken && (v.whole || v.all == nil || !v.all.taken)
}
