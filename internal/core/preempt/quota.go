package preempt

import (
	"slices"

	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// Some victims are taken for their quota: to get under a maximum, or to bring a
// crowded parent within its guarantee.

// freeQuota takes the least harmful victims from under the queue whose maximum is in the way.
func (s *search) freeQuota() bool {
	for {
		shortage := s.request.App.Account.Check(s.demand, nil)
		if shortage == nil || !s.couldCure(shortage) || s.frozen {
			return shortage == nil
		}
		v := s.pickUnder(shortage, s.allVictims())
		if v == nil {
			return false
		}
		s.set(v, true)
	}
}

// shortage returns a maximum or a crowded guarantee that victims could still make room in, or nil.
func (s *search) shortage() *queues.Shortage {
	if shortage := s.request.App.Account.Check(s.demand, nil); shortage != nil && s.couldCure(shortage) {
		return shortage
	}
	if s.crowded == nil {
		return nil
	}
	return s.request.App.Queue().OverGuarantee(s.demand)
}

// freeQuotaWithRoom takes victims for each shortage, for as long as there are any. A queue
// can spare only so much, so those whose room the request can use go first.
func (s *search) freeQuotaWithRoom(batches []fit.Batch, domain fit.Nodes) {
	var useful []*Victim
	for n := range domain {
		suits := func(b fit.Batch) bool { return b.Shape.Allows(n.Object) && b.Shape.Request.FitsIn(s.mostRoomOn(n)) }
		if s.mayUse(n) && slices.ContainsFunc(batches, suits) {
			useful = append(useful, s.victimsOn(n)...)
		}
	}
	for shortage := s.shortage(); shortage != nil; shortage = s.shortage() {
		v := s.pickUnder(shortage, useful)
		if v == nil {
			v = s.pickUnder(shortage, s.allVictims())
		}
		if v == nil {
			return
		}
		s.set(v, true)
	}
}

// pickUnder picks among the victims that free what a queue is short of.
func (s *search) pickUnder(shortage *queues.Shortage, victims []*Victim) *Victim {
	return s.pick(victims, resources.Of(shortage.Resource, shortage.Missing), func(v *Victim) resources.Vector {
		if v.app == nil || !shortage.Queue.Contains(v.app.Queue()) {
			return resources.Vector{}
		}
		return v.charge
	})
}
