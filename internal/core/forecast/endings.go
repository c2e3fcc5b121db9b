package forecast

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/minheap"
	"github.com/berth/berth/internal/resources"
)

// endings is all that is known to end, and has not yet in the run.
type endings struct {
	// due has the next of each node's real endings, and all the planned ones.
	due     *minheap.Heap[ending]
	actual  map[*ledger.Node][]ledger.Ending
	planned map[*ledger.Node][]ending
}

type ending struct {
	at time.Time
	// booking is nil for the next real ending on the node.
	booking *ledger.Booking
	node    *ledger.Node
}

// endingsIn looks at each node, and not at each pod.
func endingsIn(l *ledger.Ledger, now time.Time) endings {
	e := endings{actual: map[*ledger.Node][]ledger.Ending{}, planned: map[*ledger.Node][]ending{}}
	var first []ending
	for n := range l.Nodes() {
		if list := n.Endings(now); len(list) > 0 {
			e.actual[n], first = list, append(first, ending{at: list[0].At, node: n})
		}
	}
	e.due = minheap.New(func(a, b ending) bool { return a.at.Before(b.at) }, first)
	return e
}

func (e *endings) plan(b ledger.Booking, at time.Time) {
	end := ending{at, &b, b.Node}
	if e.due.Push(end); b.Node != nil {
		e.planned[b.Node] = append(e.planned[b.Node], end)
	}
}

// pop returns what ends next.
func (e *endings) pop() ledger.Booking {
	end := e.due.Pop()
	n := end.node
	if end.booking != nil {
		e.planned[n] = slices.DeleteFunc(e.planned[n], func(other ending) bool { return other.booking == end.booking })
		return *end.booking
	}
	next := e.actual[n][0]
	if e.actual[n] = e.actual[n][1:]; len(e.actual[n]) > 0 {
		e.due.Push(ending{at: e.actual[n][0].At, node: n})
	}
	return next.Entry.Booking()
}

// freeBy returns when a node will have room for a need, or zero if that is unknown.
func (e *endings) freeBy(n *ledger.Node, need resources.Vector, now time.Time) time.Time {
	room, actual, planned := n.Free(), e.actual[n], e.planned[n]
	slices.SortStableFunc(planned, func(a, b ending) int { return a.at.Compare(b.at) })
	at := now
	for !need.FitsIn(room) {
		switch {
		case len(actual) > 0 && (len(planned) == 0 || actual[0].At.Before(planned[0].at)):
			at, room, actual = actual[0].At, room.Add(actual[0].Entry.Room()), actual[1:]
		case len(planned) > 0:
			at, room, planned = planned[0].at, room.Add(planned[0].booking.Room), planned[1:]
		default:
			return time.Time{}
		}
	}
	return at
}
