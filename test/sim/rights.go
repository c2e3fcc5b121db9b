package sim

import (
	"cmp"
	"slices"
)

// order compares two jobs' priorities as they are seen where their paths part.
func (f *queueFile) order(a, b *job) int {
	seen := func(j, other *job) int32 {
		if slices.ContainsFunc(f.side(j.queue, other.queue), func(q queue) bool { return q.priorityFence }) {
			return 0
		}
		return j.priority
	}
	return cmp.Compare(seen(a, b), seen(b, a))
}

// guaranteesOver returns the queues from the root down to a leaf that have a guarantee.
func (f *queueFile) guaranteesOver(leaf string) []queue {
	return where(f.lineage(leaf), func(q queue) bool { return q.guaranteed != size{} })
}

func usedIn(q queue, pods []*pod) size {
	return sum(pods, func(p *pod) bool { return p.takesRoom() && q.contains(p.job.queue) })
}

// preemption is a case for evicting some pods. Its methods are the rules of
// docs/queues.md, written a second time.
type preemption struct {
	file    *queueFile
	taker   *job
	request size
	victims []*pod
	// used is what a queue has, the victims included.
	used func(queue) size
	// gangSize is what a gang that loses some pods needs of a queue's guarantee.
	gangSize func(gang *job, lost []*pod, q queue) size
}

func (c preemption) left(q queue) size { return c.used(q).minus(usedIn(q, c.victims)) }

// outranks reports whether priority is a ground against a victim.
func (c preemption) outranks(victim *job) bool {
	return c.taker.priority > victim.priority && c.file.order(c.taker, victim) > 0
}

// reclaims reports whether the taker's guarantee is a ground against a victim.
func (c preemption) reclaims(victim *job) bool {
	guaranteed := c.file.guaranteesOver(c.taker.queue)
	if len(guaranteed) == 0 || victim.queue == "" || c.file.order(c.taker, victim) < 0 {
		return false
	}
	nearest := guaranteed[len(guaranteed)-1]
	passesGuarantee := func(q queue) bool { return !within(q.guaranteed, c.left(q), c.request) }
	// The nearest guarantee is judged before any victim goes, and those above it after.
	fits := c.request.least(nearest.guaranteed) != size{} && within(nearest.guaranteed, c.used(nearest), c.request)
	return fits && !nearest.contains(victim.queue) &&
		!slices.ContainsFunc(c.file.side(c.taker.queue, victim.queue), passesGuarantee)
}

// stillReclaims reports whether the grounds against some of the victims would stand
// if only those went. A sibling that stays may keep the parent above its guarantee.
func (c preemption) stillReclaims(fewer []*pod) bool {
	smaller := c
	smaller.victims = fewer
	return !slices.ContainsFunc(fewer, func(p *pod) bool { return c.reclaims(p.job) && !c.outranks(p.job) && !smaller.reclaims(p.job) })
}

// spares reports whether each queue on a victim's side keeps its guarantee. That
// protects no pod, and no gang, that it has no room for.
func (c preemption) spares(victim *job) bool {
	return !slices.ContainsFunc(c.file.side(victim.queue, c.taker.queue), func(q queue) bool {
		return within(q.guaranteed, size{}, c.core(victim, q)) && !c.left(q).covers(q.guaranteed)
	})
}

// core is what a guarantee must have room for to protect a job's victims.
func (c preemption) core(victim *job, q queue) size {
	lost := where(c.victims, func(p *pod) bool { return p.job == victim })
	if !victim.isGang() {
		return slices.MaxFunc(lost, func(p, q *pod) int { return p.size.cpu - q.size.cpu }).size
	}
	return c.gangSize(victim, lost, q)
}

func (c preemption) allows(victim *job) bool {
	return (c.outranks(victim) || c.reclaims(victim)) && c.spares(victim)
}
