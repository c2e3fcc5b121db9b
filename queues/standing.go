package queues

import (
	"slices"

	"github.com/berth/berth/internal/resources"
)

// Standing is how a queue's use compares with its own bounds.
type Standing struct {
	OverGuarantee, AtMax []resources.Name
	// Running counts the applications that are charged. MaxApplications is 0 if unlimited.
	Running, MaxApplications int
	// LimitsReached names the users and groups that have all that their limit allows of something.
	LimitsReached []string
}

// Standing compares q's use with its bounds.
func (q *Queue) Standing() Standing {
	s := Standing{AtMax: q.settings.Max.exhaustedBy(q.used), Running: q.running, MaxApplications: q.settings.MaxApplications}
	for _, b := range q.settings.Guaranteed {
		if q.used.Get(b.Resource) > b.Amount {
			s.OverGuarantee = append(s.OverGuarantee, b.Resource)
		}
	}
	for _, m := range q.meters {
		if m.isFull(m.limit.MaxApplications) || len(m.limit.Max.exhaustedBy(m.used)) > 0 {
			s.LimitsReached = append(s.LimitsReached, m.holder.String())
		}
	}
	slices.Sort(s.LimitsReached)
	return s
}

// exhaustedBy leaves out the resources that are forbidden and unused.
func (q quota) exhaustedBy(used resources.Vector) (names []resources.Name) {
	for _, b := range q {
		if used.Get(b.Resource) >= max(1, b.Amount) {
			names = append(names, b.Resource)
		}
	}
	return names
}

// Excess is by how much a request would pass one bound.
type Excess struct {
	Queue *Queue
	// Holder names the user or group whose limit it is. It is empty for the queue's own bound.
	Holder string
	// Resource is empty for a count of applications.
	Resource       resources.Name
	Bound, Missing int64
	// Never means that the request alone is more than the bound.
	Never bool

	meter *meter
}

// Counts reports whether an account's charge counts against the bound.
func (e Excess) Counts(a *Account) bool {
	return e.Queue.Contains(a.queue) && (e.meter == nil || slices.Contains(a.meters, e.meter))
}

// Excesses is like Check, but returns every bound that is in the way, from the leaf up.
func (a *Account) Excesses(request resources.Vector) (all []Excess) {
	check := func(e Excess, u usage, most quota, maxApplications int) {
		for _, b := range most {
			amount := request.Get(b.Resource)
			if over := u.used.Get(b.Resource) + amount - b.Amount; amount > 0 && over > 0 {
				all = append(all, Excess{e.Queue, e.Holder, b.Resource, b.Amount, over, amount > b.Amount, e.meter})
			}
		}
		if a.used.IsZero() && !request.IsZero() && u.isFull(maxApplications) {
			e.Bound, e.Missing = int64(maxApplications), int64(u.running+1-maxApplications)
			all = append(all, e)
		}
	}
	for q := a.queue; q != nil; q = q.parent {
		check(Excess{Queue: q}, q.usage, q.settings.Max, q.settings.MaxApplications)
		for _, m := range a.meters {
			if m.queue == q {
				check(Excess{Queue: q, Holder: m.holder.String(), meter: m}, m.usage, m.limit.Max, m.limit.MaxApplications)
			}
		}
	}
	return all
}
