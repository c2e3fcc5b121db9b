package preempt

import (
	"cmp"
	"slices"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/resources"
)

// pick returns the least harmful victim that frees some of what is short: the one
// that loses least work for what it frees, and of equals the one that frees most.
func (s *search) pick(victims []*Victim, short resources.Vector, frees func(*Victim) resources.Vector) *Victim {
	var best *Victim
	var bestCost gang.Cost
	for _, v := range victims {
		if v.taken {
			continue
		}
		freed := frees(v)
		if v.isWhole() {
			for _, part := range v.parts {
				freed = freed.Sub(frees(part))
			}
		}
		helps := min(1, freed.ShareOf(short))
		if helps <= 0 {
			continue
		}
		cost := gang.Cost{float64(v.harm), float64(v.priority), v.loss / helps, short.Beyond(freed).ShareOf(short)}
		isBetter := best == nil || cmp.Or(cost.Compare(bestCost), cmp.Compare(best.age, v.age)) < 0
		switch {
		case !isBetter:
		case s.mayTake(v):
			best, bestCost = v, cost
		case v.isWhole() && len(s.chosen) > 0:
			s.late = append(s.late, v)
		}
	}
	return best
}

// reprieve gives back the victims that are not needed, the most harmful first.
func (s *search) reprieve(victims []*Victim, enough func() bool) (needed []*Victim) {
	for _, v := range slices.Backward(slices.SortedStableFunc(slices.Values(victims), byHarm)) {
		if s.set(v, false); !enough() {
			s.set(v, true)
			needed = append(needed, v)
		}
	}
	return needed
}

func (s *search) giveAllBack() {
	for len(s.chosen) > 0 {
		s.set(s.chosen[len(s.chosen)-1], false)
	}
}

// set takes a victim or gives it back.
func (s *search) set(v *Victim, taken bool) {
	affected := []*Victim{v}
	if v.isWhole() {
		affected = append(affected, v.parts...)
	}
	s.count(affected, -1)
	v.taken, s.chosen = taken, including(s.chosen, v, taken)
	if !v.isWhole() {
		v.parts = including(v.parts, v, taken)
	}
	s.count(affected, 1)
}

func including(victims []*Victim, v *Victim, included bool) []*Victim {
	if included {
		return append(victims, v)
	}
	return model.Without(victims, v)
}

// count adds to the dry run the victims that count, or takes them out of it.
func (s *search) count(victims []*Victim, sign int) {
	for _, v := range victims {
		if !v.counts() {
			continue
		}
		if v.app != nil {
			s.tx.Free(ledger.Booking{Account: v.app.Account, Charge: v.charge.Times(sign)})
		}
		s.spent.add(v.disruptions, sign)
		if p := v.lonePod(); p != nil {
			v.lose(p, sign)
		}
	}
}
