package sim

import (
	"slices"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/engine"
)

const completing = gang.Completing

// checkWholeGangs is P1: when no member of a gang runs, the members of its
// minimum bind in one step or not at all. checkRoom and checkQuota see to
// those that do not exist yet.
func (j *judge) checkWholeGangs(s *step) {
	for _, gang := range gangsOf(s.bound) {
		members := namesakes(slices.Concat(s.before, s.bindingBefore), gang)
		if gang.mayRunSingly() || slices.ContainsFunc(members, (*pod).runs) ||
			j.w.excuses(gangResumes, j.resumes(gang, members)) || j.w.excuses(driverGone, j.lostItsDriver(gang, members)) {
			continue
		}
		j.w.seen["gang starts"]++
		for _, g := range gang.groups() {
			want := g.min - j.successes(gang, g, members)
			if gang.declares() {
				want = min(want, count(members, func(p *pod) bool { return g.has(p) && p.waits() }))
			}
			got := count(namesakes(s.bound, gang), g.has)
			j.w.require(got >= want, wholeGangs, "gang %s starts with %d members of group %q, want %d", gang.name, got, g.name, want)
		}
	}
}

// successes counts toward a group's minimum. An earlier use of the name counts
// only if Berth cannot tell it from this one.
func (j *judge) successes(gang *job, g group, members []*pod) int {
	alike := where(members, func(p *pod) bool { return p.waits() || !gang.controlled })
	n, merged := 0, j.w.history.record(gang).merged
	for _, use := range j.w.history.gangs.values {
		if use.job == gang || hosts(alike, use.job) || merged && use.job.name == gang.name {
			n += count(use.succeeded, g.has)
		}
	}
	return n
}

// resumes reports whether a completing gang still holds room for every member
// that waits. Then each may take its own, and make the gang run again.
func (j *judge) resumes(gang *job, members []*pod) bool {
	i := slices.IndexFunc(j.previous.Gangs, func(view engine.GangView) bool { return view.Name == gang.name && view.State == completing })
	held, _ := openPlaceholders(j.previous, gang)
	if i < 0 || held < count(members, (*pod).waits) {
		return false
	}
	// Without a controller, nothing tells a late member from a new use of the name.
	r := j.w.history.record(gang)
	r.merged = r.merged || !gang.controlled && gang.kind != driven && gang.named != gang.submitted && len(r.bound) == 0
	return true
}

// lostItsDriver: the declaration goes with the driver, and what is left is no gang.
func (j *judge) lostItsDriver(gang *job, members []*pod) bool {
	return gang.kind == driven && !slices.ContainsFunc(slices.Concat(members, j.binding.values), func(p *pod) bool {
		return p.role == gang.roles[0] && !p.ended() && !p.terminating()
	})
}

func (j *judge) checkTopology(s *step) {
	for _, p := range s.bound {
		here := j.nodes.get(p.node)
		if !p.job.oneRack || here == nil {
			continue
		}
		for _, peer := range where(s.after, func(peer *pod) bool { return peer.job == p.job && j.stays(peer) }) {
			there := j.nodes.get(peer.node)
			j.w.require(there == nil || there.rack == here.rack, topology, "%v is bound in another rack than %v", p, peer)
		}
	}
}
