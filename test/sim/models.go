package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/resources"
)

// In a world with models, a node's pool is the model of its GPUs.
var pools = [...]string{"blue", "green"}

// modelMax is a queue's maximum of each pool's GPUs. A zero is left out of the file.
type modelMax [len(pools)]int

func (m modelMax) entries() (entries []string) {
	for i, most := range m {
		if most > 0 {
			entries = append(entries, fmt.Sprintf("%s@%s: %d", gpuResource, pools[i], most))
		}
	}
	return entries
}

// addModelLimits gives every queue a bound on some model, if only one that it cannot reach.
func (w *world) addModelLimits(file *queueFile) {
	for i, q := range file.queues {
		most := modelMax{pick(w.dice, 1, 2, 3, 100), pick(w.dice, 0, 2, 4)}
		for _, parent := range where(file.lineage(q.path), func(parent queue) bool { return parent.path != q.path }) {
			for k, above := range parent.modelMax {
				if above > 0 {
					most[k] = min(most[k], above)
				}
			}
		}
		file.queues[i].modelMax = most
	}
}

// useModels has most of a job's roles need a GPU, so that their quota is contended.
func (w *world) useModels(s *spec) {
	if s.node != "" {
		return
	}
	for _, r := range s.roles {
		if w.chance(0.7) {
			r.size.gpu, r.declared.gpu = 1, 1
		}
	}
	s.mixesModels = s.kind == labelled && len(s.roles) == 1 && !s.oneRack && !s.apart && w.chance(0.3)
}

func (f *queueFile) hasModels() bool {
	return slices.ContainsFunc(f.queues, func(q queue) bool { return q.modelMax != modelMax{} })
}

func (j *judge) poolOf(p *pod) string {
	if n := j.nodes.get(p.node); n != nil {
		return n.pool
	}
	return ""
}

// gpusOn counts what some pods use of one model in a queue.
func (j *judge) gpusOn(pool string, q queue, pods []*pod) int {
	return sum(pods, func(p *pod) bool { return q.contains(p.job.queue) && j.isCharged(p) && j.poolOf(p) == pool }).gpu
}

// checkModels is P2 for each model's maximum, and keeps each group of a gang to one model.
func (j *judge) checkModels(s *step) {
	if j.queues == nil || !j.queues.hasModels() {
		return
	}
	for _, p := range where(s.bound, func(p *pod) bool { return p.size.gpu > 0 && j.poolOf(p) != "" }) {
		pool := j.poolOf(p)
		for _, q := range j.queues.lineage(p.job.queue) {
			most := q.modelMax[slices.Index(pools[:], pool)]
			isWithin := most == 0 || j.gpusOn(pool, q, s.after) <= most
			j.w.seen["pod binds under a model's maximum"]++
			j.w.require(isWithin || j.w.excuses(keepsItsPlace, j.keepsItsModel(p, s)), heldRoom, "%v is bound past the %d %s GPUs of %s", p, most, pool, q.path)
		}
		j.checkOneModel(p, s)
	}
	for _, q := range j.queues.queues {
		for _, pool := range pools {
			view := queueView(s.snapshot, q.path)
			charged, taken := int(view.Used.Get(resources.OnModel(gpuResource, pool))), j.gpusOn(pool, q, s.after)
			isSound := charged >= taken && charged <= amount(view.Used).gpu
			j.w.require(isSound || view.Path == "", endsOnce, "queue %s is charged %d %s GPUs, but its pods take %d", q.path, charged, pool, taken)
		}
	}
}

// keepsItsModel is keepsItsPlace for a model: the gang began before the maximum may have been passed.
func (j *judge) keepsItsModel(p *pod, s *step) bool {
	peers := count(namesakes(s.before, p.job), func(member *pod) bool { return member.role == p.role && member.runs() })
	return p.job.isGang() && peers < p.role.min && j.w.history.record(p.job).began <= j.w.history.modelsSqueezed
}

func (j *judge) checkOneModel(p *pod, s *step) {
	if !p.job.isGang() || p.job.mixesModels || p.job.mayRunSingly() || j.lostItsDriver(p.job, namesakes(s.before, p.job)) {
		return
	}
	for _, peer := range where(s.after, func(peer *pod) bool { return peer.job == p.job && peer.size.gpu > 0 && j.stays(peer) }) {
		if there := j.poolOf(peer); there != "" && peer.UID != p.UID && p.job.groupOf(p.role).has(peer) {
			j.w.seen["group keeps to its model"]++
			j.w.require(there == j.poolOf(p), topology, "%v is bound on another model than %v", p, peer)
		}
	}
}

// onModels returns some ways to give models to needs, all of which Berth must try.
func (w *world) onModels(j *job, needs []need) (ways [][]need) {
	judge, gpus := w.berth.judge, count(needs, func(n need) bool { return n.size.gpu > 0 })
	if gpus == 0 || !judge.queues.hasModels() {
		return [][]need{needs}
	}
	var on [len(pools)]job
	for i, pool := range pools {
		on[i] = *j
		on[i].pool = pool
	}
	isRuledOut := func(pool string) bool {
		elsewhere := func(p *pod) bool { return p.takesRoom() && p.size.gpu > 0 && judge.poolOf(p) != pool }
		return j.pool != "" && j.pool != pool || j.isGang() && !j.mixesModels && slices.ContainsFunc(w.api.podsOf(j), elsewhere)
	}
	for blue := range gpus + 1 {
		if blue > 0 && isRuledOut(pools[0]) || blue < gpus && isRuledOut(pools[1]) || blue%gpus != 0 && !j.mixesModels {
			continue
		}
		way, left := slices.Clone(needs), blue
		for i, n := range way {
			if n.size.gpu > 0 && left > 0 {
				way[i].job, left = &on[0], left-1
			} else if n.size.gpu > 0 {
				way[i].job = &on[1]
			}
		}
		ways = append(ways, way)
	}
	return ways
}

// hasRoomAndModels reports whether some models have both room in the bins, and quota beside the pods.
func (w *world) hasRoomAndModels(j *job, needs []need, bins []bin, running []*pod) bool {
	return slices.ContainsFunc(w.onModels(j, needs), func(way []need) bool {
		return len(w.modelsInTheWay(j, way, running)) == 0 && w.packsFor(j, way, bins)
	})
}

// modelsInTheWay returns the paths and pools of the maximums that the needs would pass.
func (w *world) modelsInTheWay(j *job, needs []need, running []*pod) (passed [][2]string) {
	for _, q := range w.berth.judge.queues.lineage(j.queue) {
		for i, pool := range pools {
			gpus := sizeOfAll(where(needs, func(n need) bool { return n.job.pool == pool })).gpu
			if gpus > 0 && q.modelMax[i] > 0 && w.berth.judge.gpusOn(pool, q, running)+gpus > q.modelMax[i] {
				passed = append(passed, [2]string{q.path, pool})
			}
		}
	}
	return passed
}

// namesModelsTruly reports whether each model that a reason blames would be past a maximum that it names.
func (w *world) namesModelsTruly(j *job, needs []need, why engine.Explanation) bool {
	return !slices.ContainsFunc(pools[:], func(pool string) bool {
		on := *j
		on.pool = pool
		all := slices.Clone(needs)
		for i := range all {
			all[i].job = &on
		}
		isNamed := func(passed [2]string) bool { return strings.Contains(why.Reason, "queue "+passed[0]) }
		return strings.Contains(why.Reason, "@"+pool) && !slices.ContainsFunc(w.modelsInTheWay(j, all, w.api.pods.values), isNamed)
	})
}
