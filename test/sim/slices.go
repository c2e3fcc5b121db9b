package sim

import (
	"slices"
	"strconv"
)

const indexLabel = "berth.dev/index"

var racks = [...]string{"rack1", "rack2"}

// useSlices cuts most gangs whose members are all alike, and all needed, into slices that keep to a rack.
func (w *world) useSlices(s *spec) {
	if !s.isGang() || s.inferred || s.kind == labelled && len(s.roles) > 1 || s.volumeRack != "" || !w.chance(0.8) {
		return
	}
	workers := s.roles[len(s.roles)-1]
	workers.parallelism, workers.completions, workers.sliceSize = workers.min, workers.min, w.between(2, 3)
}

// freeIndex returns the lowest index that no pod of a role has, as an Indexed Job would.
func (j *job) freeIndex(r *role) (index int) {
	pods := where(j.w.api.podsOf(j), func(p *pod) bool { return p.role == r && (p.waits() || p.runs() || p.succeeded()) })
	for slices.ContainsFunc(pods, func(p *pod) bool { return p.index() == index }) {
		index++
	}
	return index
}

func (p *pod) index() int {
	index, _ := strconv.Atoi(p.template.Labels[indexLabel])
	return index
}

func (p *pod) slice() int { return p.index() / p.role.sliceSize }

// checkSlices keeps each slice in one rack.
func (j *judge) checkSlices(s *step) {
	for _, p := range where(s.bound, func(p *pod) bool { return p.role.sliceSize > 0 && j.nodes.get(p.node) != nil }) {
		isPeer := func(peer *pod) bool {
			return peer.role == p.role && peer.job == p.job && peer.slice() == p.slice() && peer.UID != p.UID
		}
		for _, peer := range where(s.after, func(peer *pod) bool { return isPeer(peer) && j.stays(peer) && j.nodes.get(peer.node) != nil }) {
			j.w.seen["slice keeps to its rack"]++
			j.w.require(j.nodes.get(peer.node).rack == j.nodes.get(p.node).rack, topology, "%v is bound in another rack than %v of its slice", p, peer)
		}
	}
}

// inRacks returns each way to give racks to the slices of a job's needs. Its
// sliced role is its last, so those needs are the last too.
func (w *world) inRacks(j *job, needs []need) [][]need {
	r := j.roles[len(j.roles)-1]
	if r.sliceSize == 0 {
		return [][]need{needs}
	}
	pods := where(w.api.podsOf(j), func(p *pod) bool { return p.role == r })
	var lacking []int
	for index := range r.min {
		if !slices.ContainsFunc(pods, func(p *pod) bool { return p.index() == index && (p.runs() || p.succeeded()) }) {
			lacking = append(lacking, index)
		}
	}
	lacking = lacking[:min(len(lacking), len(needs))]
	var ways [][]need
	for choice := range 1 << ((r.min + r.sliceSize - 1) / r.sliceSize) {
		rackOf := func(slice int) string { return racks[choice>>slice&1] }
		isElsewhere := func(p *pod) bool {
			n := w.api.nodes.get(p.node)
			return p.takesRoom() && n != nil && n.rack != rackOf(p.slice())
		}
		if slices.ContainsFunc(pods, isElsewhere) {
			continue
		}
		way, inRack := slices.Clone(needs), map[string]*job{}
		for k, index := range lacking {
			n, rack := &way[len(way)-len(lacking)+k], rackOf(index/r.sliceSize)
			if inRack[rack+n.job.pool] == nil {
				tied := *n.job
				tied.volumeRack, inRack[rack+tied.pool] = rack, &tied
			}
			n.job = inRack[rack+n.job.pool]
		}
		ways = append(ways, way)
	}
	return ways
}
