package fit

import (
	"slices"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/ledger"
)

// RoomFor follows the nodes on which a pod of one shape fits. In a full cluster
// they are few, so asking how many such pods fit is cheap.
type RoomFor struct {
	shape *gang.Shape
	// nodes may include some that have filled since.
	nodes  []*ledger.Node
	listed map[*ledger.Node]bool
}

// NewRoomFor looks at every node once. Its caller must Add each node that gains room.
func NewRoomFor(shape *gang.Shape, l *ledger.Ledger) *RoomFor {
	r := &RoomFor{shape: shape, listed: map[*ledger.Node]bool{}}
	r.Add(slices.Collect(l.Nodes()))
	return r
}

func (r *RoomFor) fitsOn(n *ledger.Node) bool {
	return r.shape.Request.FitsIn(n.Free()) && n.Exists() && r.shape.Allows(n.Object)
}

// Add reports whether the shape fits on any of the nodes.
func (r *RoomFor) Add(freed []*ledger.Node) (fits bool) {
	for _, n := range freed {
		if !r.fitsOn(n) {
			continue
		}
		if fits = true; !r.listed[n] {
			r.nodes, r.listed[n] = append(r.nodes, n), true
		}
	}
	return fits
}

// Unreserved counts the pods that fit beside every reservation.
func (r *RoomFor) Unreserved() int {
	return r.count(-1, func(n *ledger.Node) int { return r.shape.Request.CountIn(n.Unreserved()) })
}

// Holds reports whether a view has room for a number of the pods.
func (r *RoomFor) Holds(view View, pods int) bool {
	return r.count(pods, func(n *ledger.Node) int { return r.shape.Request.CountIn(view.Room(n)) }) >= pods
}

// count stops at enough, unless that is negative.
func (r *RoomFor) count(enough int, slotsOn func(*ledger.Node) int) (slots int) {
	for i := len(r.nodes) - 1; i >= 0 && (enough < 0 || slots < enough); i-- {
		if n, last := r.nodes[i], len(r.nodes)-1; r.fitsOn(n) {
			slots += slotsOn(n)
		} else {
			delete(r.listed, n)
			r.nodes[i], r.nodes = r.nodes[last], r.nodes[:last]
		}
	}
	return slots
}
