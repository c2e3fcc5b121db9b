package workload

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/ledger"
)

// A pod's slice follows from its labels, and a placeholder has its member's. One
// with no member keeps a seat in some slice that is not full. A slice's home is
// the domain in which it runs or holds room, so a restart cannot lose it.

// seat remembers a pod's slice under one slicing, as reading labels is slow.
type seat struct {
	slicing gang.Slicing
	slice   gang.Slice
}

// slicingIn prefers what the pod's task group declares.
func (p *Pod) slicingIn(group *Group) gang.Slicing {
	if group != nil && group.Slicing.IsSet() {
		return group.Slicing
	}
	return p.Membership.Slicing
}

// Slice returns the pod's slice, or zero.
func (p *Pod) Slice() gang.Slice { return p.sliceIn(p.Group) }

func (p *Pod) sliceIn(group *Group) gang.Slice {
	slicing := p.slicingIn(group)
	if !slicing.IsSet() {
		return gang.Slice{}
	}
	if p.seat == nil || p.seat.slicing != slicing {
		slice, _ := slicing.SliceOf(p.Labels) // sliceFault has reported it
		p.seat = &seat{slicing, slice}
	}
	return p.seat.slice
}

// sliceFault says why some pod of a new gang has no slice although it should.
func (a *App) sliceFault(declaration *gang.Declaration) string {
	declared := map[string]*Group{}
	for _, group := range declaration.Groups {
		if group.Slicing.IsSet() {
			declared[group.Name] = &Group{Group: group}
		}
	}
	for _, p := range a.Pods {
		group := cmp.Or(declared[p.Membership.Group], declared[""])
		if slicing := p.slicingIn(group); slicing.IsSet() && !p.Terminating && p.sliceIn(group) == (gang.Slice{}) {
			if _, err := slicing.SliceOf(p.Labels); err != nil {
				return fmt.Sprintf("gang %s waits for pod %s: %s", a.Name, p.Name, err)
			}
		}
	}
	return ""
}

// slicing returns what the group declares, or else what its members say.
func (g *Group) slicing() gang.Slicing { return cmp.Or(g.Slicing, g.membersSlicing) }

// Slicing returns how the first of the request's wanted pods that has a slice is cut, or zero.
func (r *Request) Slicing() gang.Slicing {
	wants := r.plainWants()
	for id, b := range wants.Batches {
		if ph := wants.Placeholders[id][0]; len(b.Slices) > 0 && ph.Member != nil {
			return ph.Member.slicingIn(ph.Member.Group)
		} else if len(b.Slices) > 0 {
			return ph.Group.slicing()
		}
	}
	return gang.Slicing{}
}

// Slice returns the slice that the placeholder is for, or zero.
func (ph *Placeholder) Slice() gang.Slice { return ph.slice }

func domainOf(n *ledger.Node, topology string) (value string, labelled bool) {
	if n.Exists() {
		value, labelled = n.Object.Labels[topology]
	}
	return value, labelled
}

// homes returns the domain of each slice that has one. If nodes have been
// relabelled, the oldest pod decides.
func (a *App) homes() map[gang.Slice]string {
	homes := map[gang.Slice]string{}
	note := func(slice gang.Slice, n *ledger.Node) {
		if _, known := homes[slice]; !known && slice.Topology != "" {
			if value, labelled := domainOf(n, slice.Topology); labelled {
				homes[slice] = value
			}
		}
	}
	for _, p := range a.Pods {
		if p.IsRunning() {
			note(p.Slice(), p.Host())
		} else if r := p.Request(); r != nil && !r.IsGang() {
			note(p.Placeholder.slice, p.Placeholder.Node())
		}
	}
	if a.Gang != nil {
		for _, ph := range a.Gang.Request.Placeholders {
			if ph.Node() != nil {
				note(ph.slice, ph.Node())
			}
		}
	}
	return homes
}

// Home returns the domain of the placeholder's slice, if it has one.
func (ph *Placeholder) Home() (value string, tied bool) {
	if ph.slice.Topology != "" {
		value, tied = ph.Request.App.homes()[ph.slice]
	}
	return value, tied
}

// SliceAdmits returns a test of whether the placeholder could be on a node without spreading its slice.
func (ph *Placeholder) SliceAdmits() func(*ledger.Node) bool {
	if ph.slice.Topology == "" {
		return func(*ledger.Node) bool { return true }
	}
	home, tied := ph.Home()
	return func(n *ledger.Node) bool {
		value, labelled := domainOf(n, ph.slice.Topology)
		return labelled && (!tied || value == home)
	}
}

// bringSeatForward puts first a vacant placeholder of the pod's slice, and reports whether there is one.
func (g *Group) bringSeatForward(p *Pod) bool {
	slice := p.sliceIn(g)
	i := slices.IndexFunc(g.vacant, func(ph *Placeholder) bool { return ph.slice == slice && ph.IsHeld() })
	if i < 0 {
		i = slices.IndexFunc(g.vacant, func(ph *Placeholder) bool { return ph.slice == slice })
	}
	if i > 0 {
		g.vacant[0], g.vacant[i] = g.vacant[i], g.vacant[0]
	}
	return i >= 0
}

// followMember puts a placeholder in the slice of the pod that has just taken it.
func (ph *Placeholder) followMember() {
	slice := ph.Member.sliceIn(ph.Group)
	if slice == ph.slice {
		return
	}
	staysPut := !ph.IsHeld() || slice.Topology == ""
	if !staysPut {
		home, tied := ph.Request.App.homes()[slice]
		value, labelled := domainOf(ph.Node(), slice.Topology)
		staysPut = tied && labelled && value == home
	}
	ph.moveToSlice(slice, staysPut)
}

// moveToSlice gives up room that was planned for another slice, unless it will do for this one.
func (ph *Placeholder) moveToSlice(slice gang.Slice, keepsRoom bool) {
	r := ph.Request
	ph.slice = slice
	r.wantsChanged()
	switch {
	case keepsRoom || !ph.IsHeld():
	case r.HasStarted():
		ph.Unhold()
	default:
		r.App.Gang.AwaitsAll = true // planning ahead of the members has not paid off
		r.Withdraw("its slices are not those that were planned")
	}
}

// seatVacant gives each placeholder that has no member a seat in a slice.
func (g *Gang) seatVacant() {
	if !slices.ContainsFunc(g.Groups, func(group *Group) bool { return len(group.vacant) > 0 && group.slicing().IsSet() }) {
		return
	}
	taken := map[gang.Slice]int{}
	for _, p := range g.App.Pods {
		if p.IsPaired() || p.IsRunning() {
			taken[p.Slice()]++
		}
	}
	unseated := make([][]*Placeholder, len(g.Groups))
	for i, group := range g.Groups {
		for _, ph := range group.vacant {
			switch slicing := group.slicing(); {
			case !slicing.IsSet() || ph.phase.Ended():
			case ph.slice.Topology != "" && taken[ph.slice] < slicing.Seats():
				taken[ph.slice]++
			default:
				unseated[i] = append(unseated[i], ph)
			}
		}
	}
	for i, group := range g.Groups {
		if len(unseated[i]) > 0 {
			g.seat(unseated[i], group.slicing(), taken)
		}
	}
}

// seat fills the slices in order. Room that is already held, as after a restart,
// goes to the slice whose home it is in, or else makes the home of a new one.
func (g *Gang) seat(unseated []*Placeholder, slicing gang.Slicing, taken map[gang.Slice]int) {
	for _, ph := range unseated {
		ph.slice = gang.Slice{}
	}
	homes, held := g.App.homes(), map[string][]*Placeholder{}
	var domains []string
	for _, ph := range unseated {
		if value, labelled := domainOf(ph.Node(), slicing.Topology); labelled {
			if held[value] = append(held[value], ph); len(held[value]) == 1 {
				domains = append(domains, value)
			}
		}
	}
	var open []gang.Slice
	for number, left := 0, len(unseated); left > 0; number++ {
		slice := slicing.Slice(number)
		seats := max(0, min(left, slicing.Seats()-taken[slice]))
		taken[slice], left = taken[slice]+seats, left-seats
		home, tied := homes[slice]
		if i := slices.IndexFunc(domains, func(value string) bool { return len(held[value]) >= seats }); !tied && i >= 0 {
			home, tied = domains[i], true
		}
		for ; tied && seats > 0 && len(held[home]) > 0; seats-- {
			held[home][0].moveToSlice(slice, true)
			held[home] = held[home][1:]
		}
		open = append(open, slices.Repeat([]gang.Slice{slice}, seats)...)
	}
	for _, ph := range unseated {
		if ph.slice.Topology == "" {
			ph.moveToSlice(open[0], false)
			open = open[1:]
		}
	}
}

// orderSlices makes the pods of each slice adjacent, and tells their batch.
func (w *Wants) orderSlices() {
	for id, placeholders := range w.Placeholders {
		if placeholders[0].slice.Topology == "" {
			continue
		}
		slices.SortStableFunc(placeholders, func(a, b *Placeholder) int {
			return cmp.Or(cmp.Compare(a.slice.Set, b.slice.Set), cmp.Compare(a.slice.Number, b.slice.Number))
		})
		w.Batches[id].Slices = make([]gang.Slice, len(placeholders))
		for i, ph := range placeholders {
			w.Batches[id].Slices[i] = ph.slice
		}
	}
}
