package fit

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/resources"
)

const (
	// demandHalfLife is long, as a job that takes a scarce GPU may keep it for days.
	demandHalfLife = 7 * 24 * time.Hour
	// shapesKept and rankGap bound the work of ranking the nodes.
	shapesKept, rankGap = 64, 10 * time.Second
)

// Scarcity ranks nodes by how much pods that accept only some GPUs have asked
// for theirs, so that pods which accept more can go elsewhere. It learns that from
// node selectors and affinity, and needs to know no label. Its zero value is ready.
type Scarcity struct {
	// asked counts the pods of each shape, by its key.
	asked map[string]*demand
	ranks Ranking
	// stale is set when a pod has come since the nodes were ranked.
	stale      bool
	rankedAt   time.Time
	lastJoined time.Time
}

type demand struct {
	shape *gang.Shape
	pods  float64
}

var anyNode gang.Shape

// Note counts a new pod.
func (s *Scarcity) Note(shape *gang.Shape) {
	if shape.SameNodes(&anyNode) || !UsesDevices(shape.Request) {
		return
	}
	if s.asked[shape.Key()] == nil {
		s.makeRoom()
		s.asked[shape.Key()] = &demand{shape: shape}
	}
	s.asked[shape.Key()].pods++
	s.stale = true
}

func (s *Scarcity) makeRoom() {
	if s.asked == nil {
		s.asked = map[string]*demand{}
	}
	if len(s.asked) >= shapesKept {
		delete(s.asked, slices.MinFunc(s.demands(), func(a, b *demand) int { return cmp.Compare(a.pods, b.pods) }).shape.Key())
	}
}

// demands are in a fixed order, so that sums of them repeat exactly.
func (s *Scarcity) demands() []*demand {
	return slices.SortedFunc(maps.Values(s.asked), func(a, b *demand) int { return cmp.Compare(a.shape.Key(), b.shape.Key()) })
}

// Ranking gives 0 to the nodes that are least asked for, 1 to the next, and so on.
type Ranking struct {
	ranks   map[*ledger.Node]float64
	highest float64
}

// Ranking returns the ranks, which may be a few seconds old.
func (s *Scarcity) Ranking(l *ledger.Ledger, now time.Time) Ranking {
	outdated := s.stale || len(s.asked) > 0 && !s.lastJoined.Equal(l.LastJoined())
	if outdated && !now.Before(s.rankedAt.Add(rankGap)) {
		s.decay(now)
		s.ranks = ranksOf(s.pressure(l))
		s.stale, s.rankedAt, s.lastJoined = false, now, l.LastJoined()
	}
	return s.ranks
}

// decay takes the pods since the last ranking as having come at its time.
func (s *Scarcity) decay(now time.Time) {
	if s.rankedAt.IsZero() {
		return
	}
	for _, d := range s.asked {
		d.pods *= math.Exp2(-now.Sub(s.rankedAt).Hours() / demandHalfLife.Hours())
	}
}

// pressure spreads each shape's demand over all the room that it could use. A
// shape that accepts every node with its devices says nothing about scarcity.
func (s *Scarcity) pressure(l *ledger.Ledger) map[*ledger.Node]float64 {
	pressure := map[*ledger.Node]float64{}
	for _, d := range s.demands() {
		var accepted []*ledger.Node
		devices, slots, choosy := devicesOf(d.shape.Request), 0, false
		for n := range l.Nodes() {
			count := devices.CountIn(n.Allocatable())
			if count > 0 && d.shape.Allows(n.Object) {
				accepted, slots = append(accepted, n), slots+count
			} else if count > 0 && !n.Object.Spec.Unschedulable {
				choosy = true
			}
		}
		for _, n := range accepted {
			pressure[n] += Penalty(choosy) * d.pods / float64(slots)
		}
	}
	return pressure
}

func devicesOf(request resources.Vector) resources.Vector {
	var devices resources.Vector
	for name, amount := range request.All() {
		if resources.IsExtended(name) {
			devices = devices.Add(resources.Of(name, amount))
		}
	}
	return devices
}

func ranksOf(pressure map[*ledger.Node]float64) Ranking {
	levels := slices.Compact(slices.Sorted(slices.Values(append(slices.Collect(maps.Values(pressure)), 0))))
	for n, level := range pressure {
		rank, _ := slices.BinarySearch(levels, level)
		pressure[n] = float64(rank)
	}
	return Ranking{pressure, float64(len(levels) - 1)}
}

// Cost is what to add to Waste for a pod that would take a scarce device. Packing
// then only decides among nodes of one rank.
func (r Ranking) Cost(n *ledger.Node, request resources.Vector) float64 {
	if r.highest == 0 || !UsesDevices(request) {
		return 0
	}
	return r.ranks[n] * maxWaste
}

// Worst returns the highest Cost.
func (r Ranking) Worst(request resources.Vector) float64 {
	return Penalty(UsesDevices(request)) * r.highest * maxWaste
}
