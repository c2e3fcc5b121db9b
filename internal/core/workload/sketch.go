package workload

import (
	"time"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/podcache"
)

// Sketch calls look with the first of some pods that do not exist, as it would be
// if they had all just been created. Its request reads the real ledger and queues,
// but is in no line, and nothing is left of it afterwards.
func (s *Set) Sketch(records []*model.Pod, look func(*Pod)) {
	scratch := NewSet(&Env{Config: s.Config, Clock: clock.New(s.Clock.Now()), Out: &effect.Outbox{}, Ledger: s.Ledger})
	scratch.Queues.Tree, scratch.Queues.namespaces, scratch.podGroups = s.Queues.Tree, s.Queues.namespaces, s.podGroups
	scratch.Observer = unobserved{}
	var first *Pod
	for i, record := range records {
		youngest := model.NewAge(s.Clock.In(time.Second), uint64(i))
		p := scratch.Track(&podcache.Pod{Pod: record, Age: youngest})
		if scratch.Enter(p); i == 0 {
			first = p
		}
	}
	defer func() {
		for _, a := range scratch.apps {
			if a.Account != nil {
				a.Account.Close()
			}
		}
	}()
	if a := first.App; a != nil && a.MayHaveGang() {
		if a.Declare(); a.Gang != nil {
			a.Gang.PairMembers()
		}
		a.ReleaseExtras()
	}
	if r := first.Request(); r != nil {
		r.ReadMembers()
	}
	look(first)
}

// unobserved is for a set whose pods never run, so that only its requests can close.
type unobserved struct{ Observer }

func (unobserved) RequestClosed(*Request) {}
