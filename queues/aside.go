package queues

import (
	"slices"

	"github.com/berth/berth/internal/resources"
)

// Limit names a bound other than a queue's maximum: a queue's maxapplications,
// or what one user or group may have in it.
type Limit struct {
	queue  *Queue
	holder holder
}

// Limit returns the limit that a shortage is of, if it is of one.
func (s *Shortage) Limit() (Limit, bool) {
	return Limit{s.Queue, s.holder}, s.Kind == OverLimit || s.Kind == TooManyApplications
}

// Aside is what is kept under each limit for the first that waits for it. Its
// zero value keeps nothing.
type Aside struct{ kept map[Limit]waiter }

type waiter struct {
	// account is nil if only models are kept, which takes no place under maxapplications.
	account *Account
	request resources.Vector
}

// Keep sets a request aside under a limit, as KeepFirst does. It reports whether it kept any of it.
func (s *Aside) Keep(limit Limit, account *Account, request resources.Vector) bool {
	if s.kept == nil {
		s.kept = map[Limit]waiter{}
	}
	first := s.kept[limit]
	if first.account == nil && (request.IsZero() || !request.Plain().IsZero()) {
		first.account = account
	}
	first.request = KeepFirst(first.request, request)
	changed := first.account != s.kept[limit].account || !first.request.Equal(s.kept[limit].request)
	s.kept[limit] = first
	return changed
}

// Check returns nil if the account's limits have room for request beside what is kept.
func (s *Aside) Check(a *Account, request resources.Vector) *Shortage {
	if len(s.kept) == 0 {
		return nil
	}
	for q := a.queue; q != nil; q = q.parent {
		if short := s.check(Limit{queue: q}, q.usage, &limit{MaxApplications: q.settings.MaxApplications}, a, request); short != nil {
			return short
		}
	}
	for _, m := range a.meters {
		if short := s.check(Limit{m.queue, m.holder}, m.usage, m.limit, a, request); short != nil {
			return short
		}
	}
	return nil
}

func (s *Aside) check(name Limit, u usage, bounds *limit, a *Account, request resources.Vector) *Shortage {
	first, kept := s.kept[name]
	if !kept {
		return nil
	}
	short := Shortage{Queue: name.queue, Kind: SetAside, holder: name.holder}
	if u.add(first.request, 0); first.account != nil {
		u.running += 1 - first.account.running()
	}
	if first.account != nil && a != first.account && a.used.IsZero() && u.isFull(bounds.MaxApplications) {
		return &short
	}
	if short = bounds.Max.shortage(short, u.used, request); short.Kind != 0 {
		return &short
	}
	return nil
}

// FitsBeside reports whether request would keep every maximum and limit if
// nothing were charged but these amounts.
func (a *Account) FitsBeside(charges map[*Account]resources.Vector, request resources.Vector) bool {
	fits := func(most quota, maxApplications int, counts func(*Account) bool) bool {
		var others usage
		for other, charge := range charges {
			if other != a && counts(other) {
				others.add(charge, 1)
			}
		}
		return most.holds(others.used.Add(charges[a]), request) && (a.running() > 0 || !others.isFull(maxApplications))
	}
	for q := a.queue; q != nil; q = q.parent {
		if !fits(q.settings.Max, q.settings.MaxApplications, func(other *Account) bool { return q.Contains(other.queue) }) {
			return false
		}
	}
	return !slices.ContainsFunc(a.meters, func(m *meter) bool {
		return !fits(m.limit.Max, m.limit.MaxApplications, func(other *Account) bool { return slices.Contains(other.meters, m) })
	})
}
