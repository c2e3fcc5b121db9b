package sim

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/engine"
)

// patience is how long a calm cluster may stand idle before what still waits
// needs an excuse. It is well short of the default timeout, which would hide
// a missing wake-up.
const patience = 4 * time.Minute

// settle runs until the cluster is empty and stays so. Jobs that may keep
// room for what will never come are cancelled.
func (w *world) settle() {
	w.lastProgress = w.now
	for {
		w.watch(5 * time.Second)
		if w.expected > 0 || slices.ContainsFunc(w.api.pods.values, w.endsByItself) {
			w.lastProgress = w.now
		}
		if w.now < w.lastProgress+patience {
			continue
		}
		if j := w.awaitsAutoscaler(); j != nil {
			j.end("waited in vain for more nodes")
			continue
		}
		drivers := where(w.api.pods.values, func(p *pod) bool { return p.runs() && !p.isPlaceholder() })
		if len(drivers) == 0 {
			return
		}
		if len(drivers) == 1 {
			w.checkWaiting(drivers[0].job)
		}
		drivers[0].job.end("waited in vain for its executors")
	}
}

// awaitsAutoscaler finds a gang that is too large for the cluster, and so has a
// right to keep the nodes that were added while it waited.
func (w *world) awaitsAutoscaler() *job {
	for _, view := range w.berth.engine.Snapshot().Gangs {
		for _, j := range where(w.jobs, func(j *job) bool { return j.name == view.Name && len(view.ReservedNodes) > 0 }) {
			older := func(name string) bool { return w.berth.judge.joined[name] < j.named }
			if pods := w.api.podsOf(j); !slices.ContainsFunc(view.ReservedNodes, older) && !w.hasRoom(j, nextNeeds(j, pods), w.binsBeside(w.api.pods.values)) {
				return j
			}
		}
	}
	return nil
}

func (w *world) endsByItself(p *pod) bool {
	if p.terminating() {
		return p.takesRoom() && (!w.kubelets.isStuck(p) || w.now < p.deleted)
	}
	return p.takesRoom() && p.role.runtime > 0
}

func (w *world) checkWaitingJobs() {
	for _, j := range w.jobs {
		w.checkWaiting(j)
	}
	w.checkNominations()
}

// checkNominations: a nomination of Berth's takes room in kube-scheduler's
// books, so it may outlast the placeholder by a moment at most.
func (w *world) checkNominations() {
	stale := func(p *pod) bool {
		node := p.annotations[engine.NominatedAnnotation]
		holds := func(n engine.NodeView) bool { return n.Name == node && !n.Held.IsZero() }
		return node != "" && p.waits() && p.nominated == node && !slices.ContainsFunc(w.berth.engine.Snapshot().Nodes, holds)
	}
	suspects := where(w.api.pods.values, stale)
	w.runUntil(w.now + 2*time.Second)
	for _, p := range suspects {
		w.require(w.api.pod(p.PodRef) != p || !stale(p), endsOnce, "%v keeps a nomination for which nothing is held", p)
	}
}

// checkWaiting is P6 and P7: in an idle cluster, a job waits only if it cannot
// start, and Berth says why.
func (w *world) checkWaiting(j *job) {
	w.seen["job cannot start"]++
	for _, p := range where(w.api.podsOf(j), (*pod).waits) {
		why, _ := w.berth.engine.Explain(p.Namespace, p.Name)
		mustWait := !w.couldStart(j, w.api.pods.values) || w.excuses(keptForNominee, w.lacksRoomBesideNominees(j, w.api.pods.values))
		w.require(mustWait, promptness, "%v could start, but has waited in an idle cluster for %v: %s", p, patience, why.Reason)
		w.checkReason(p, why)
	}
}

// lacksRoomBesideNominees leaves out the room that kube-scheduler keeps from a job,
// if some pods were all that ran.
func (w *world) lacksRoomBesideNominees(j *job, running []*pod) bool {
	needs := nextNeeds(j, w.api.podsOf(j))
	bins, isAnyKept := w.binsBeside(running), false
	for i, b := range bins {
		kept := w.keptForNominees(j, needs, b.name)
		bins[i].free, isAnyKept = b.free.minus(kept), isAnyKept || kept != size{}
	}
	return isAnyKept && !w.hasRoom(j, needs, bins)
}

// keptForNominees is the room on a node that kube-scheduler keeps for its own preemptors
// while their victims are terminating. It keeps one pod's room from another of the same job.
func (w *world) keptForNominees(j *job, needs []need, node string) size {
	pods := w.api.pods.values
	isVictim := func(p *pod) bool { return p.node == node && p.preempted && p.takesRoom() }
	if !slices.ContainsFunc(pods, isVictim) {
		return size{}
	}
	nominees := where(pods, func(p *pod) bool {
		isPreemptor := p.waits() && p.nominated == node && p.annotations[engine.NominatedAnnotation] != node
		return isPreemptor && p.job.priority >= j.priority
	})
	own := namesakes(nominees, j)
	return total(nominees).minus(total(own[:min(len(own), len(needs))]))
}

// couldStart reports whether a job could go on if some pods were all that ran.
func (w *world) couldStart(j *job, running []*pod) bool {
	needs := nextNeeds(j, w.api.podsOf(j))
	return w.mayAsk(j) && len(w.limitsInTheWay(j, needs, running)) == 0 && w.hasRoomAndModels(j, needs, w.binsBeside(running), running)
}

// mayAsk reports whether room and quota are all that a job could lack.
func (w *world) mayAsk(j *job) bool { return !w.isTurnedAway(j) && !w.lacksMembers(j) }

func (w *world) isTurnedAway(j *job) bool {
	return w.berth.judge.queues.drains(j.queue) && !slices.ContainsFunc(w.api.podsOf(j), (*pod).runs)
}

// lacksMembers: a controller may wait for ever for a pod to go before it replaces it.
func (w *world) lacksMembers(j *job) bool {
	live := count(w.api.podsOf(j), func(p *pod) bool { return p.waits() || p.runs() || p.succeeded() })
	return j.kind == labelled && live < j.minimum()
}

func (w *world) limitsInTheWay(j *job, needs []need, running []*pod) []limit {
	charged := where(running, w.berth.judge.isCharged)
	return where(w.berth.judge.queues.limitsOn(j), func(l limit) bool { return !l.admits(j, sizeOfAll(needs), charged) })
}

// nextNeeds is the room that is sure to be enough for a job to go on.
func nextNeeds(j *job, pods []*pod) []need {
	var needs []need
	for _, r := range j.roles {
		missing := r.min - count(pods, func(p *pod) bool { return p.role == r && (p.runs() || p.succeeded()) })
		if slices.ContainsFunc(pods, func(p *pod) bool { return p.role == r && p.waits() }) {
			missing = max(1, missing)
		}
		shape := r.size
		if j.declares() && shape.fitsIn(r.declared) {
			shape = r.declared
		}
		needs = append(needs, slices.Repeat([]need{{j, shape}}, max(0, missing))...)
	}
	return needs
}

// binsBeside returns the room that some pods leave on each node.
func (w *world) binsBeside(running []*pod) []bin {
	var bins []bin
	for _, n := range w.workers() {
		bins = append(bins, bin{n, n.size.minus(workOn(running, n.name))})
	}
	return bins
}

func (w *world) hasRoom(j *job, needs []need, bins []bin) bool {
	return slices.ContainsFunc(w.onModels(j, needs), func(way []need) bool { return w.packsFor(j, way, bins) })
}

func (w *world) packsFor(j *job, needs []need, bins []bin) bool {
	pods := w.api.podsOf(j)
	bins = where(bins, func(b bin) bool {
		tenants := w.api.podsOn(b.name)
		conflicts := j.hostPort && slices.ContainsFunc(tenants, holdsPort) || j.apart && hosts(tenants, j)
		return !conflicts
	})
	roomIn := func(rack string) bool {
		usable := where(bins, func(b bin) bool { return rack == "" || b.rack == rack })
		return slices.ContainsFunc(w.inRacks(j, needs), func(way []need) bool { return packs(way, usable, (*spec).runsOn) })
	}
	switch {
	case !j.oneRack:
		return roomIn("")
	case slices.ContainsFunc(pods, func(p *pod) bool { return p.node != "" }): // it may be tied to either
		return roomIn("rack1") && roomIn("rack2")
	}
	return roomIn("rack1") || roomIn("rack2")
}

// checkNothingLeft is the end of P3.
func (w *world) checkNothingLeft() {
	w.checkWaitingJobs()
	w.require(len(w.jobs) == 0, promptness, "jobs are left: %v", w.jobs)
	w.runUntil(w.now + 20*time.Minute) // for Berth to forget ended applications
	w.require(len(w.api.pods.values) == 0, endsOnce, "pods are left: %v", w.api.pods.values)
	for _, n := range w.api.nodes.values {
		w.require(!n.marked, endsOnce, "node %s is still marked", n.name)
	}
	w.checkEmptyBooks(w.berth.engine.Snapshot())
	w.runUntil(w.now + 1000*time.Hour)
	deadline, set := w.berth.engine.NextDeadline()
	w.require(!set, endsOnce, "a timer is still set for %v", deadline.Sub(wallTime(0)))
}

func (w *world) checkEmptyBooks(s engine.Snapshot) {
	w.require(len(s.Gangs)+s.WaitingPods+s.PlaceholderPods == 0, endsOnce,
		"the books still have %d waiting pods, %d placeholder pods and the gangs %+v", s.WaitingPods, s.PlaceholderPods, s.Gangs)
	for _, q := range s.Queues {
		w.require(q.Used.IsZero() && q.Waiting.IsZero() && q.SetAside.IsZero() && q.Applications == 0 && q.WaitingPods == 0, endsOnce, "the books still have %+v", q)
	}
	for _, n := range s.Nodes {
		w.require(n.Used.IsZero() && n.Held.IsZero() && n.Reserved.IsZero() && n.ReservedFor == "", endsOnce, "the books still have %+v", n)
	}
	w.require(len(s.Nodes) == len(w.api.nodes.values), endsOnce, "the books have %d nodes, want %d", len(s.Nodes), len(w.api.nodes.values))
}
