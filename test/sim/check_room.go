package sim

import (
	"github.com/berth/berth/internal/engine"
)

// checkRoom is P2 for nodes, and the rest of P1: whatever Berth has bound,
// there is still a way to place every member that it owes room.
func (j *judge) checkRoom(s *step, promises []promise) {
	j.checkPlaceholderPods(s)
	var needs []need
	var owedTo []string
	for _, p := range promises {
		needs, owedTo = append(needs, p.needs...), append(owedTo, p.job.name)
	}
	if len(needs) == 0 {
		return
	}
	j.w.seen["step with room owed"]++
	var bins []bin
	for _, n := range j.nodes.values {
		bins = append(bins, bin{n, n.size.minus(workOn(s.after, n.name))})
	}
	inPool := func(s *spec, n *node) bool { return s.pool == "" || s.pool == n.pool }
	j.w.require(packs(needs, bins, inPool), heldRoom, "no room is left for the %d members owed to %v; this step bound %v", len(needs), owedTo, s.bound)
}

// checkPlaceholderPods: a kubelet fails whichever pod overfills its node, so
// none may be bound into the room of a placeholder pod, nor the reverse.
func (j *judge) checkPlaceholderPods(s *step) {
	for _, p := range s.bound {
		n := j.nodes.get(p.node)
		if n == nil || p.job.queue == "" || usedOn(s.after, n.name) == workOn(s.after, n.name) {
			continue
		}
		fits := p.size.fitsIn(n.size.minus(usedOn(s.after, n.name)).plus(p.size))
		j.w.require(fits, heldRoom, "%v is bound into the room of a placeholder pod", p)
	}
	for _, effect := range s.effects {
		if create, ok := effect.(engine.CreatePlaceholderPod); ok && create.Node != "" {
			n := j.nodes.get(create.Node)
			fits := n != nil && sizeOf(create.Shape.Request.List()).fitsIn(n.size.minus(workOn(s.after, n.name)))
			j.w.require(fits, heldRoom, "placeholder pod %s is created on %s, which has no room", create.Name, create.Node)
		}
	}
}
