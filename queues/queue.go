package queues

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/resources"
)

// origin is why a queue exists. All but configured ones go when they are empty.
//
//	configured <-> removed   as the file drops the queue and takes it back
//	created    <-> stray     as the rules stop and start creating its path
//
// Any queue becomes configured when the file names it.
type origin int

const (
	configured origin = iota
	removed
	created
	stray
)

// retired reports whether nothing describes the queue any more. It drains under
// the settings it last had.
func (o origin) retired() bool { return o == removed || o == stray }

// Queue is one queue of a Tree.
type Queue struct {
	path     string
	depth    int
	parent   *Queue
	children []*Queue // sorted by path

	origin   origin
	creator  *creator // of a created or stray queue, if known
	settings settings
	access   access
	policy   policy

	// These count the queues below as well.
	usage
	applications int
	meters       map[holder]*meter
}

// Path returns the queue's names from the root down, joined by dots.
func (q *Queue) Path() string { return q.path }

// Parent returns nil for the root.
func (q *Queue) Parent() *Queue { return q.parent }

// Children returns the queues directly below q, in order of name.
func (q *Queue) Children() []*Queue { return slices.Clone(q.children) }

// IsLeaf reports whether applications can be placed in q. After a reload a
// leaf may still have draining children, and a parent applications of its own.
func (q *Queue) IsLeaf() bool { return !q.settings.Parent }

// Draining reports whether q refuses new applications.
func (q *Queue) Draining() bool {
	return q.policy.draining || q.under(removed) || q.under(stray)
}

// under reports whether q or a queue above it has the origin.
func (q *Queue) under(o origin) bool {
	return q != nil && (q.origin == o || q.parent.under(o))
}

// Created reports whether a placement rule made q.
func (q *Queue) Created() bool { return q.origin == created }

// Used returns what is charged to q and the queues below it.
func (q *Queue) Used() resources.Vector { return q.used }

// Applications counts the open accounts in q and below it.
func (q *Queue) Applications() int { return q.applications }

// Max returns q's own maximum. A resource left out is unlimited.
func (q *Queue) Max() v1.ResourceList { return q.settings.Max.list() }

// Guaranteed returns q's own guarantee.
func (q *Queue) Guaranteed() v1.ResourceList { return q.settings.Guaranteed.list() }

// AllowsConsolidation reports whether autoscalers may move the members of q's gangs.
func (q *Queue) AllowsConsolidation() bool { return q.policy.allowsConsolidation }

// SortsFairly reports whether q's applications go by lowest usage, not by age.
func (q *Queue) SortsFairly() bool { return q.policy.fair }

// SortsBySize reports whether q's applications, but for the oldest, go smallest first.
func (q *Queue) SortsBySize() bool { return q.policy.smallest }

// Lends reports whether q's applications lend what is kept for them, and borrow.
func (q *Queue) Lends() bool { return !q.policy.lendingDisabled }

// ReserveAfter is how long q's applications wait before anything is kept for them.
func (q *Queue) ReserveAfter() time.Duration { return q.policy.reserveAfter }

// SortsByHistory reports whether q's children, or its users, go by their past usage.
func (q *Queue) SortsByHistory() bool { return q.policy.byHistory }

// SortsByPriority reports whether priority comes first in q's order.
func (q *Queue) SortsByPriority() bool { return !q.policy.ignoresPriority }

// PreemptionDelay is how long q's applications wait before they evict.
func (q *Queue) PreemptionDelay() time.Duration { return q.policy.preemptionDelay }

// Contains reports whether other is q or below it.
func (q *Queue) Contains(other *Queue) bool {
	for other != nil && other.depth > q.depth {
		other = other.parent
	}
	return other == q
}

func commonAncestor(a, b *Queue) *Queue {
	for a != b {
		if a.depth < b.depth {
			a, b = b, a
		}
		a = a.parent
	}
	return a
}

// walk visits q, then the queues below it in order.
func (q *Queue) walk(visit func(*Queue)) {
	visit(q)
	for _, child := range q.children {
		child.walk(visit)
	}
}

func (q *Queue) configure(s settings) {
	q.settings = s
	base := policy{preemptionDelay: defaultPreemptionDelay}
	if q.parent != nil {
		base = q.parent.policy.inherited()
	}
	q.policy = base.with(s.Properties)
}
