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
