package ledger

import (
	"cmp"
	"iter"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/resources"
)

// Node is one node's room, and the entries on it.
type Node struct {
	// Object is nil while pods name a node that the API server does not have.
	Object *v1.Node
	// What filter reads comes first, to share a cache line.
	free                   resources.Vector
	reservation, cancelled *Entry
	nominated              bool
	// unlisted is the part of allocatable that was assumed.
	allocatable, unlisted resources.Vector

	Name  string
	model string
	// Joined is when the node became known.
	Joined time.Time

	entries []*Entry // oldest first
	outlook *outlook // nil until asked for
	totals  [kinds]resources.Vector

	freed, touched bool
	table          *nodeTable
}

// Exists reports whether the API server has the node. It is false for nil.
func (n *Node) Exists() bool { return n != nil && n.Object != nil }

// Allocatable returns the node's size.
func (n *Node) Allocatable() resources.Vector { return n.allocatable }

// Listed returns the node's size without what Assume has added.
func (n *Node) Listed() resources.Vector { return n.allocatable.Sub(n.unlisted) }

// Assume gives the node plenty of each extended resource that a request names
// and the node does not list, until what it lists changes.
func (n *Node) Assume(request resources.Vector) {
	const plenty = 1 << 50
	for name := range request.All() {
		if resources.IsExtended(name) && n.allocatable.Get(name) == 0 {
			more := resources.Of(name, plenty)
			n.unlisted, n.allocatable, n.free = n.unlisted.Add(more), n.allocatable.Add(more), n.free.Add(more)
			n.table.nodesChanged()
			n.MarkFreed()
			n.Touch()
		}
	}
}

// Free returns what is neither used, held nor required. It may be negative,
// and a reservation is not taken from it.
func (n *Node) Free() resources.Vector { return n.free }

// Unreserved returns the free room that is not reserved either.
func (n *Node) Unreserved() resources.Vector {
	if reserved := cmp.Or(n.reservation, n.cancelled); reserved != nil {
		return n.free.Sub(reserved.Room())
	}
	return n.free
}

// Total returns the sum of the entries of one kind.
func (n *Node) Total(kind Kind) resources.Vector { return n.totals[kind] }

// Used returns what the pods on the node take.
func (n *Node) Used() resources.Vector {
	return n.totals[Running].Add(n.totals[Pinned]).Add(n.totals[Stuck]).Add(n.totals[Dismissed])
}

// Capacity returns the room that the node has once every pod has left that can.
func (n *Node) Capacity() resources.Vector { return n.allocatable.Sub(n.totals[Pinned]) }

// IsUnreachable reports whether the node's kubelet has stopped answering. It is false for nil.
func (n *Node) IsUnreachable() bool {
	return n.Exists() && slices.ContainsFunc(n.Object.Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeUnreachable })
}

// IsRequired reports whether a DaemonSet's pod waits for room on the node.
func (n *Node) IsRequired() bool { return !n.totals[Required].IsZero() }

// IsNominated reports whether the node has any Nominated entry.
func (n *Node) IsNominated() bool { return n.nominated }

// Reservation returns the node's Reserved entry, or nil.
func (n *Node) Reservation() *Entry { return n.reservation }

// CancelledReservation returns the node's Cancelled entry, or nil.
func (n *Node) CancelledReservation() *Entry { return n.cancelled }

// ReservedFor returns the owner of the node's reservation, or nil.
func (n *Node) ReservedFor() Owner {
	if n.reservation == nil {
		return nil
	}
	return n.reservation.Owner
}

// Entries yields the entries of some kinds, oldest first. None may be added or
// removed meanwhile.
func (n *Node) Entries(of ...Kind) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for _, e := range n.entries {
			if slices.Contains(of, e.booking.Kind) && !yield(e) {
				return
			}
		}
	}
}

// Owners yields the owners of those entries that are of type T.
func Owners[T Owner](n *Node, of ...Kind) iter.Seq[T] {
	return func(yield func(T) bool) {
		for e := range n.Entries(of...) {
			if owner, ok := e.Owner.(T); ok && !yield(owner) {
				return
			}
		}
	}
}

func (n *Node) set(e *Entry, kind Kind, room resources.Vector) {
	old := e.booking
	if n.outlook = nil; old.Node == n && old.Kind == kind && old.Room.Equal(room) {
		return
	}
	if old.Node == nil {
		n.entries = append(n.entries, e)
	} else {
		n.count(old.Kind, nil, old.Room.Negated())
	}
	e.booking.Kind, e.booking.Node, e.booking.Room = kind, n, room
	n.count(kind, e, room)
	n.table.revision++ // also if only the kind has changed
	n.noteChange(old.Room, room)
}

func (n *Node) remove(e *Entry) {
	i := slices.Index(n.entries, e)
	n.entries, n.outlook = slices.Delete(n.entries, i, i+1), nil
	n.count(e.booking.Kind, nil, e.Room().Negated())
	n.noteChange(e.Room(), resources.Vector{})
	e.booking.Node, e.booking.Room = nil, resources.Vector{}
}

// count keeps the running sums. The entry is nil for one that is taken out.
func (n *Node) count(kind Kind, e *Entry, room resources.Vector) {
	waitsBehindStuck := kind == Nominated && !n.totals[Stuck].IsZero()
	n.table.changes.Capacity = n.table.changes.Capacity || kind == Pinned || kind == Stuck || waitsBehindStuck
	switch n.totals[kind] = n.totals[kind].Add(room); kind {
	case Reserved:
		n.reservation = e
	case Cancelled:
		n.cancelled = e
	case Nominated:
		n.nominated = !n.totals[kind].IsZero()
	default:
		n.free = n.free.Sub(room)
	}
}

func (n *Node) noteChange(before, after resources.Vector) {
	if !before.FitsIn(after) {
		n.MarkFreed()
	}
	if !before.Equal(after) {
		n.Touch()
	}
}
