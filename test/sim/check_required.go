package sim

import (
	"slices"

	"github.com/berth/berth/internal/engine"
)

// checkRequiredNodes is P4: while a required-node pod waits, its node has no
// ordinary reservation, and no ordinary pod is bound into the room it needs.
func (j *judge) checkRequiredNodes(s *step) {
	for _, required := range where(s.after, func(p *pod) bool { return j.isRequired(p) && p.waits() }) {
		n := j.nodes.get(required.job.node)
		pinned := sum(s.after, func(p *pod) bool { return p.job.kind == daemon && p.node == required.job.node && p.takesRoom() })
		if n == nil || !required.size.fitsIn(n.size.minus(pinned)) || required.message == notForRoom {
			continue // no ordinary pod is what keeps it off
		}
		for _, view := range s.snapshot.Gangs {
			j.w.require(!slices.Contains(view.ReservedNodes, n.name), requiredNodes, "gang %s reserves %s while %v waits for it", view.Name, n.name, required)
		}
		free := n.size.minus(workOn(s.after, n.name))
		for _, p := range where(s.bound, func(p *pod) bool { return p.node == n.name && p.job.queue != "" }) {
			j.w.require(!competes(p.size, required.size, free), requiredNodes, "%v is bound into room that %v waits for", p, required)
		}
		j.checkNothingHeld(s.snapshot, required, n, free)
	}
}

// competes reports whether a pod uses a resource that another is short of.
func competes(taken, wanted, free size) bool {
	return !size{min(taken.cpu, 1) * wanted.cpu, min(taken.gpu, 1) * wanted.gpu, wanted.pods}.fitsIn(free)
}

// checkNothingHeld: placeholders in the way are given up.
func (j *judge) checkNothingHeld(snapshot engine.Snapshot, required *pod, n *node, free size) {
	if !required.size.fitsIn(free) {
		return
	}
	held := amount(nodeView(snapshot, n.name).Held).minus(workOn(j.binding.values, n.name))
	j.w.require(required.size.fitsIn(free.minus(held)), requiredNodes, "%v is held on %s in the way of %v", held, n.name, required)
}

// checkRequiredNodeRefusal: filter never refuses a required-node pod.
func (j *judge) checkRequiredNodeRefusal(p *pod, reason string) {
	told := j.pods.get(p.UID)
	j.w.require(!j.isRequired(p) || told == nil || !told.waits(), requiredNodes, "filter keeps %v off its node: %s", p, reason)
}
