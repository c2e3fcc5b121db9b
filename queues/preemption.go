package queues

import (
	"iter"
	"time"

	"github.com/berth/berth/internal/resources"
)

// guarantor returns the nearest queue, from q up, that sets a guarantee.
func (q *Queue) guarantor() *Queue {
	for q != nil && len(q.settings.Guaranteed) == 0 {
		q = q.parent
	}
	return q
}

// WithinGuarantee reports whether q's guarantee, or else its nearest
// ancestor's, covers a resource that request uses and has room for all of it.
func (q *Queue) WithinGuarantee(request resources.Vector) bool {
	g := q.guarantor()
	return g != nil && g.settings.Guaranteed.concerns(request) && g.settings.Guaranteed.holds(g.used, request)
}

// MayEvictFrom reports whether preemption.policy lets q evict from victim.
func (q *Queue) MayEvictFrom(victim *Queue) bool {
	fence := q
	for fence.parent != nil && !fence.policy.preemptionFence {
		fence = fence.parent
	}
	return !victim.policy.preemptionDisabled && fence.Contains(victim)
}

// MinRuntime is how long q's pods run before they may be preempted.
func (q *Queue) MinRuntime() time.Duration { return q.policy.minRuntime }

// PreemptsWithin returns the queue in which work of q may evict less urgent work
// to get under the max of full, or nil. That is the highest from q up to full
// that allows it, with all those between.
func (q *Queue) PreemptsWithin(full *Queue) (scope *Queue) {
	for ; q != nil && q.policy.preemptsWithin && full.Contains(q); q = q.parent {
		scope = q
	}
	return scope
}

// MayReclaim reports whether q's guarantee entitles it to room that victim has.
// No queue on q's side may end above its own guarantee, so victim's side can
// never take the same room back.
func (q *Queue) MayReclaim(request resources.Vector, victim *Queue) bool {
	if !q.WithinGuarantee(request) || q.guarantor().Contains(victim) {
		return false
	}
	for fork := commonAncestor(q, victim); q != fork; q = q.parent {
		if !q.settings.Guaranteed.holds(q.used, request) {
			return false
		}
	}
	return true
}

// OverGuarantee returns the nearest queue below the root, from q up, whose
// guarantee has no room for request. q can reclaim nothing from outside it.
func (q *Queue) OverGuarantee(request resources.Vector) *Shortage {
	for ; q.parent != nil; q = q.parent {
		if name, over := q.settings.Guaranteed.excess(q.used, request); over > 0 {
			return &Shortage{Queue: q, Resource: name, Missing: over}
		}
	}
	return nil
}

// CanSpare reports whether q can lose amount to taker while every queue on q's
// side keeps its guarantee.
func (q *Queue) CanSpare(amount resources.Vector, taker *Queue) bool {
	return q.CanSpareWhole(amount, resources.Vector{}, nil, taker)
}

// CanSpareWhole is CanSpare for work that cannot run on less than core. A
// guarantee does not protect such work unless it has room for that core, beside
// the earlier ones that it has room for: those are given by queue, oldest first.
func (q *Queue) CanSpareWhole(amount, core resources.Vector, earlier iter.Seq2[*Queue, resources.Vector], taker *Queue) bool {
	for fork := commonAncestor(q, taker); q != fork; q = q.parent {
		if !q.borrows(amount) && q.settings.Guaranteed.holds(q.covered(earlier), core) {
			return false
		}
	}
	return true
}

// covered adds up the cores that q's guarantee has room for.
func (q *Queue) covered(cores iter.Seq2[*Queue, resources.Vector]) (sum resources.Vector) {
	if cores == nil {
		return sum
	}
	for in, core := range cores {
		if q.Contains(in) && q.settings.Guaranteed.holds(sum, core) {
			sum = sum.Add(core)
		}
	}
	return sum
}

// borrows reports whether amount lies beyond q's guarantee. A guaranteed
// resource that q is not filling anyway does not protect what it borrows of
// another: else a queue with spare memory could keep every CPU of the cluster.
func (q *Queue) borrows(amount resources.Vector) bool {
	var beyond, within bool
	for _, b := range q.settings.Guaranteed {
		switch used, lost := q.used.Get(b.Resource), amount.Get(b.Resource); {
		case lost <= 0:
		case used-lost >= b.Amount:
			beyond = true
		case used >= b.Amount:
			return false
		default:
			within = true
		}
	}
	return beyond || !within
}
