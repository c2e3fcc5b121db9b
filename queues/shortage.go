package queues

import (
	"fmt"

	"github.com/berth/berth/internal/resources"
)

// ShortageKind is the sort of bound that a request would pass.
type ShortageKind int

const (
	// OverMax is a queue's maximum.
	OverMax ShortageKind = iota + 1
	// SetAside is a maximum or a limit that would hold but for what is set aside.
	SetAside
	// OverLimit is a user's or a group's limit. Without a Resource, it is their
	// limit on applications.
	OverLimit
	// TooManyApplications is a queue's maxapplications.
	TooManyApplications
)

// Shortage is why a request cannot be charged.
type Shortage struct {
	Queue    *Queue
	Kind     ShortageKind
	Resource resources.Name
	Missing  int64
	// Never means that the request alone is more than the bound.
	Never  bool
	holder holder
}

// Reason is for the user. It has no numbers, so it stays the same while they
// wait.
func (s *Shortage) Reason() string {
	path := s.Queue.path
	switch {
	case s.Kind == TooManyApplications:
		return fmt.Sprintf("queue %s is running its maximum number of applications", path)
	case s.Kind == SetAside && s.Resource == "":
		return fmt.Sprintf("the last place under maxapplications in queue %s is set aside for an application ahead in line", path)
	case s.Kind == SetAside && s.holder != holder{}:
		return fmt.Sprintf("the %s left under the limit of %s in queue %s is set aside for an application ahead in line", s.Resource, s.holder, path)
	case s.Kind == SetAside:
		return fmt.Sprintf("the %s left in queue %s is set aside for an application ahead in line", s.Resource, path)
	case s.Kind == OverMax && s.Never:
		return fmt.Sprintf("needs more %s than the maximum of queue %s", s.Resource, path)
	case s.Kind == OverMax:
		return fmt.Sprintf("queue %s has too little %s quota left under its maximum", path, s.Resource)
	case s.Resource == "":
		return fmt.Sprintf("%s is at the limit of running applications in queue %s", s.holder, path)
	case s.Never:
		return fmt.Sprintf("needs more %s than the limit of %s in queue %s", s.Resource, s.holder, path)
	}
	return fmt.Sprintf("%s has too little %s left under its limit in queue %s", s.holder, s.Resource, path)
}

// IsOfQueueUse reports whether the shortage ends exactly when the queue's use of
// the resource has fallen by Missing. That is not so for a limit on users or applications.
func (s *Shortage) IsOfQueueUse() bool { return s.Resource != "" && s.holder == holder{} }

// Ceiling returns the highest queue that sets the account a maximum or a limit,
// or nil. No charge outside it can change what Check says.
func (a *Account) Ceiling() (highest *Queue) {
	for q := a.queue; q != nil; q = q.parent {
		if s := &q.settings; len(s.Max)+len(s.Limits)+s.MaxApplications > 0 {
			highest = q
		}
	}
	return highest
}

// Check returns nil if charging request would keep every maximum and limit.
// Otherwise it returns a shortage that can never end, or else the one nearest
// the leaf. What aside holds for a queue counts against that queue's maximum.
func (a *Account) Check(request resources.Vector, aside map[*Queue]resources.Vector) *Shortage {
	starts := a.used.IsZero() && !request.IsZero()
	meters := a.meters
	var nearest Shortage
	note := func(s Shortage) {
		if nearest.Kind == 0 || s.Never && !nearest.Never {
			nearest = s
		}
	}
	for q := a.queue; q != nil; q = q.parent {
		note(q.lacks(request, starts))
		for ; len(meters) > 0 && meters[0].queue == q; meters = meters[1:] {
			note(meters[0].lacks(request, starts))
		}
		if kept, ok := aside[q]; ok && nearest.Kind == 0 {
			note(q.settings.Max.shortage(Shortage{Queue: q, Kind: SetAside}, q.used.Add(kept), request))
		}
	}
	if nearest.Kind == 0 {
		return nil
	}
	return new(nearest)
}

func (q *Queue) lacks(request resources.Vector, starts bool) Shortage {
	s := q.settings.Max.shortage(Shortage{Queue: q, Kind: OverMax}, q.used, request)
	if !s.Never && starts && q.isFull(q.settings.MaxApplications) {
		return Shortage{Queue: q, Kind: TooManyApplications}
	}
	return s
}

func (m *meter) lacks(request resources.Vector, starts bool) Shortage {
	over := Shortage{Queue: m.queue, Kind: OverLimit, holder: m.holder}
	s := m.limit.Max.shortage(over, m.used, request)
	if !s.Never && starts && m.isFull(m.limit.MaxApplications) {
		return over
	}
	return s
}

func (u *usage) isFull(maxApplications int) bool {
	return maxApplications > 0 && u.running >= maxApplications
}

// shortage completes s if request does not fit beside used, and otherwise
// returns the zero Shortage.
func (q quota) shortage(s Shortage, used, request resources.Vector) Shortage {
	if s.Resource, s.Missing = q.excess(used, request); s.Missing == 0 {
		return Shortage{}
	}
	if name, over := q.excess(resources.Vector{}, request); over > 0 {
		s.Resource, s.Missing, s.Never = name, used.Get(name)+over, true
	}
	return s
}
