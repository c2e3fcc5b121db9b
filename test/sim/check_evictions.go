package sim

import (
	"maps"
	"slices"
	"time"
)

// checkEvictions holds Berth's own preemption to its rules.
func (j *judge) checkEvictions(s *step) {
	for _, victim := range s.evicted {
		if j.finishesEviction(victim, s) {
			continue
		}
		j.w.require(j.queues.preemption, evictions, "%v is evicted with preemption off", victim)
		j.w.require(victim.job.queue != "" || victim.job.kind == plain && victim.job.scheduler != ourScheduler, evictions, "%v is evicted, but is in no queue", victim)
		j.w.require(slices.ContainsFunc(j.takers(s), func(p *pod) bool { return j.mayEvict(p, victim, s) }),
			evictions, "%v is evicted, but no waiting pod has a right to its room", victim)
		if b := j.budgets.get(victim.job.name); b != nil {
			taken := count(namesakes(s.evicted, victim.job), func(p *pod) bool { return p.started != 0 && p.runs() })
			j.w.require(taken <= b.allowed, evictions, "%d pods are evicted, but the %v", taken, b)
		}
	}
	for _, gang := range gangsOf(s.evicted) {
		j.checkWholeEviction(gang, namesakes(s.after, gang))
	}
}

// finishesEviction reports whether Berth is asking again for what is left of a
// gang. It does so even if its grounds have gone, and the Eviction API, not
// Berth, then keeps the budget.
func (j *judge) finishesEviction(victim *pod, s *step) bool {
	if refused, again := j.refusedAt[victim.UID]; !again || !victim.job.isGang() || j.w.now >= refused+time.Minute {
		return false
	}
	went := func(p *pod) bool {
		return p.job.name == victim.job.name && j.evicting[p.UID] && !slices.Contains(s.evicted, p)
	}
	return slices.ContainsFunc(slices.AppendSeq(slices.Clone(j.pods.values), maps.Values(j.gone)), went)
}

// takers are the pods that room may be made for: those that wait, and running
// ones whose gangs may be missing members.
func (j *judge) takers(s *step) []*pod {
	pods := where(s.after, func(p *pod) bool { return p.waits() || p.job.isGang() && j.stays(p) })
	pods = append(pods, j.offered.values...)
	return where(pods, func(p *pod) bool { return p.job.queue != "" && !p.job.neverPreempts })
}

// mayEvict allows higher priority, and a queue below its guarantee that leaves
// the victim's queue at or above its own.
func (j *judge) mayEvict(taker, victim *pod, s *step) bool {
	if taker.job.priority != victim.job.priority || victim.job.queue == "" {
		return taker.job.priority > victim.job.priority
	}
	staying := where(s.after, j.stays)
	gains, loses := j.queues.leaf(taker.job.queue), j.queues.leaf(victim.job.queue)
	if gains.removed || loses.removed {
		return gains != loses
	}
	used := chargedTo(staying, gains)
	below := used.cpu < gains.guaranteed.cpu || used.gpu < gains.guaranteed.gpu
	return gains != loses && below && j.charge(s, loses).covers(loses.guaranteed)
}

// charge is what a queue will have once its victims have gone. Room held for
// members counts, and only the engine knows how much that is.
func (j *judge) charge(s *step, q queue) size {
	leaving := chargedTo(where(s.after, func(p *pod) bool { return j.evicting[p.UID] }), q)
	for _, view := range s.snapshot.Queues {
		if view.Path == q.path {
			return amount(view.Used).minus(leaving)
		}
	}
	return size{}
}

// checkWholeEviction: a gang keeps its minimum in every group, or goes whole.
func (j *judge) checkWholeEviction(gang *job, members []*pod) {
	staying := where(members, j.stays)
	if len(staying) == 0 || gang.mayRunSingly() {
		return
	}
	for _, g := range gang.groups() {
		lost := slices.ContainsFunc(members, func(p *pod) bool { return g.has(p) && j.evicting[p.UID] })
		left := count(staying, g.has) + j.successes(gang, g, members)
		j.w.require(!lost || left >= g.min, evictions, "gang %s is left with %d members of group %q, below its minimum of %d", gang.name, left, g.name, g.min)
	}
}
