package sim

import (
	"slices"
	"time"
)

// yields reports whether a fair leaf is a ground against a gang's members above its minimum.
func (c preemption) yields(victim *job) bool {
	arePeers := victim != c.taker && victim.queue == c.taker.queue && victim.isGang() && c.taker.isGang()
	return arePeers && c.file.sharingIn(victim.queue).fair && victim.priority <= c.taker.priority
}

// outranksWithin reports whether priority is a ground although a queue's max is in the way.
func (c preemption) outranksWithin(full string, victim *job) bool {
	return c.outranks(victim) && slices.ContainsFunc(c.file.lineage(c.taker.queue), func(q queue) bool {
		return queue{path: full}.contains(q.path) && q.contains(victim.queue) && c.file.sharingIn(q.path).preemptsWithin
	})
}

// hasGrounds: a gang yields only what it has above its minimum, and only to a
// minimum. Priority makes up for a lack of quota only where a queue asks for that.
func (j *judge) hasGrounds(c preemption, victim *job, s *step) bool {
	staying := func(of *job) int { return count(namesakes(s.after, of), j.stays) }
	if c.yields(victim) && staying(victim) > 0 && staying(c.taker) < c.taker.minimum() {
		j.w.seen["member yields to a minimum"]++
		return true
	}
	if c.reclaims(victim) {
		return true
	}
	mayHaveQuota := c.taker.isGang() && slices.ContainsFunc(namesakes(s.after, c.taker), (*pod).takesRoom)
	full := where(c.file.lineage(c.taker.queue), func(q queue) bool { return !within(q.max, c.used(q), c.request) })
	if len(full) == 0 || mayHaveQuota {
		return c.outranks(victim)
	}
	j.w.seen["urgent work evicts in a full queue"]++
	return c.outranksWithin(full[0].path, victim)
}

// checkMinRuntime holds for Berth and kube-scheduler alike. A gang goes by its oldest member.
func (a *auditor) checkMinRuntime(victim *pod, taker *job) {
	const rounding = time.Second // of a start time, as a restarted Berth reads it
	w := a.w
	least := w.berth.judge.queues.sharingIn(victim.job.queue).minRuntime
	if least == 0 || taker.queue == "" || !victim.runs() || victim.isPlaceholder() {
		return
	}
	bound := victim.bound
	if victim.job.isGang() {
		bound = min(bound, victim.job.began)
	}
	w.seen["victim has had its minimum run time"]++
	w.require(w.now+rounding >= bound+least, evictions, "%v is evicted for %s before it has run for %v", victim, taker.name, least)
}
