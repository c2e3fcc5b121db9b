package admission

import (
	"cmp"

	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// setAside is the quota that the last pass kept for requests in line. Its zero value keeps nothing.
type setAside struct {
	inQueues map[*queues.Queue]resources.Vector
	parts    map[*queues.Queue][]keptQuota
	inLimits queues.Aside
}

// keep sets aside in a queue what no earlier request has, and reports whether there was any.
func (s *setAside) keep(q *queues.Queue, w *waiter) bool {
	kept := queues.KeepFirst(s.inQueues[q], w.claim())
	if kept.Equal(s.inQueues[q]) {
		return false
	}
	if s.inQueues == nil {
		s.inQueues, s.parts = map[*queues.Queue]resources.Vector{}, map[*queues.Queue][]keptQuota{}
	}
	s.parts[q] = append(s.parts[q], keptQuota{w, kept.Sub(s.inQueues[q])})
	s.inQueues[q] = kept
	return true
}

// keptQuota is one request's part of what is set aside in a queue.
type keptQuota struct {
	waiter *waiter
	amount resources.Vector
}

// keeperOf returns the request for which the quota that is short is set aside, or nil.
func (s *setAside) keeperOf(shortage *queues.Shortage) *waiter {
	for _, kept := range s.parts[shortage.Queue] {
		if kept.amount.Get(shortage.Resource) > 0 {
			return kept.waiter
		}
	}
	return nil
}

// without returns what is set aside for all but one request.
func (s *setAside) without(w *waiter) map[*queues.Queue]resources.Vector {
	others := map[*queues.Queue]resources.Vector{}
	for q, parts := range s.parts {
		for _, kept := range parts {
			if kept.waiter != w {
				others[q] = others[q].Add(kept.amount)
			}
		}
	}
	return others
}

// shortageOf names a model if one is short: quota that frees there frees under the plain resource too.
func (s *setAside) shortageOf(r *workload.Request) *queues.Shortage {
	demand := r.Demand()
	shortage := s.check(r, demand, s.inQueues)
	if shortage == nil || shortage.Never || r.Models.Choice() == nil {
		return shortage
	}
	return cmp.Or(s.modelShortage(r, demand), shortage)
}

// check counts what is set aside as taken. None is kept from the pod of an owner
// that runs by itself: it may be the owner's quota that is awaited, and the owner
// cannot end until its pods have run.
func (s *setAside) check(r *workload.Request, demand resources.Vector, aside map[*queues.Queue]resources.Vector) *queues.Shortage {
	account := r.App.Account
	if r.HasOwnerPod() && r.App.Bound == 1 {
		return account.Check(demand, nil)
	}
	return cmp.Or(account.Check(demand, aside), s.inLimits.Check(account, demand))
}

// modelShortage checks only the bounds that name a model.
func (s *setAside) modelShortage(r *workload.Request, demand resources.Vector) *queues.Shortage {
	byModel := demand.ByModel()
	if byModel.IsZero() {
		return nil
	}
	if shortage := s.check(r, byModel, s.inQueues); shortage != nil && shortage.Resource != "" {
		return shortage
	}
	return nil
}
