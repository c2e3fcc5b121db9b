package nodes

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/resources"
)

// Entry is the room that one owner takes on a node.
type Entry[Owner comparable] struct {
	Owner  Owner
	Amount resources.Vector
}

// Column is one kind of entry. It remembers each amount, so that removing an
// owner gives back exactly what it took.
type Column[Owner comparable] struct {
	entries []Entry[Owner]
	total   resources.Vector
	changed func(before, after resources.Vector)
}

// Total returns the sum of the entries.
func (c *Column[Owner]) Total() resources.Vector { return c.total }

// Entries returns the entries, oldest first. They are valid until the next change.
func (c *Column[Owner]) Entries() []Entry[Owner] { return c.entries }

// Set adds an entry or changes its amount.
func (c *Column[Owner]) Set(owner Owner, amount resources.Vector) {
	var before resources.Vector
	if i := c.index(owner); i >= 0 {
		before, c.entries[i].Amount = c.entries[i].Amount, amount
	} else {
		c.entries = append(c.entries, Entry[Owner]{owner, amount})
	}
	c.book(before, amount)
}

// Remove drops an entry, if there is one.
func (c *Column[Owner]) Remove(owner Owner) {
	if i := c.index(owner); i >= 0 {
		before := c.entries[i].Amount
		c.entries = slices.Delete(c.entries, i, i+1)
		c.book(before, resources.Vector{})
	}
}

func (c *Column[Owner]) index(owner Owner) int {
	return slices.IndexFunc(c.entries, func(e Entry[Owner]) bool { return e.Owner == owner })
}

func (c *Column[Owner]) book(before, after resources.Vector) {
	c.total = c.total.Sub(before).Add(after)
	c.changed(before, after)
}

// Node is one page of the ledger.
type Node[Pod, Placeholder, Claim comparable] struct {
	// Object is nil while pods name a node that the API server does not have.
	Object *v1.Node
	// What filter reads comes first, to share a cache line.
	free        resources.Vector
	reservation Entry[Claim]
	allocatable resources.Vector

	// unlisted is the part of allocatable that was assumed.
	unlisted resources.Vector

	Name string
	// Joined is when the node became known.
	Joined time.Time

	// Used is what bound pods take.
	Used Column[Pod]
	// Held is what placeholders take.
	Held Column[Placeholder]
	// Required is what waiting required-node pods will take.
	Required Column[Pod]

	freed, touched bool
	ledger         *Ledger[Pod, Placeholder, Claim]
}

// Allocatable returns the node's size.
func (n *Node[P, H, C]) Allocatable() resources.Vector { return n.allocatable }

// Listed returns the node's size without what Assume has added.
func (n *Node[P, H, C]) Listed() resources.Vector { return n.allocatable.Sub(n.unlisted) }

// plenty is more of a resource than pods will ask for.
const plenty = 1 << 50

// Assume gives the node plenty of each extended resource that a request names
// and the node does not list, until what it lists changes. It reports whether
// there was any.
func (n *Node[P, H, C]) Assume(request resources.Vector) (grown bool) {
	for name := range request.All() {
		if resources.IsExtended(name) && n.Object != nil && n.allocatable.Get(name) == 0 {
			more := resources.Of(name, plenty)
			n.unlisted, n.allocatable, n.free, grown = n.unlisted.Add(more), n.allocatable.Add(more), n.free.Add(more), true
			n.MarkFreed()
			n.Touch()
		}
	}
	return grown
}

// Free returns what is neither used, held nor required. It may be negative,
// and a reservation is not taken from it.
func (n *Node[P, H, C]) Free() resources.Vector { return n.free }

// Reservation returns the node's one ordinary reservation, or a zero Entry.
func (n *Node[P, H, C]) Reservation() Entry[C] { return n.reservation }

// Reserve replaces the reservation. A zero Entry removes it.
func (n *Node[P, H, C]) Reserve(reservation Entry[C]) {
	var nobody C
	old := n.reservation
	n.reservation = reservation
	if old.Owner != nobody && (old.Owner != reservation.Owner || !old.Amount.FitsIn(reservation.Amount)) {
		n.MarkFreed()
	}
	n.Touch()
}

// MarkFreed lists the node in the next Ledger.TakeFreed.
func (n *Node[P, H, C]) MarkFreed() {
	if !n.freed {
		n.freed = true
		n.ledger.freed = append(n.ledger.freed, n)
	}
}

// Touch lists the node in the next Ledger.TakeTouched.
func (n *Node[P, H, C]) Touch() {
	if !n.touched {
		n.touched = true
		n.ledger.touched = append(n.ledger.touched, n)
	}
}

func (n *Node[P, H, C]) book(before, after resources.Vector) {
	if before.Equal(after) {
		return
	}
	n.free = n.free.Add(before).Sub(after)
	if !before.FitsIn(after) {
		n.MarkFreed()
	}
	n.Touch()
}

func (n *Node[P, H, C]) isBlank() bool {
	var nobody C
	return n.Object == nil && n.reservation.Owner == nobody &&
		len(n.Used.entries)+len(n.Held.entries)+len(n.Required.entries) == 0
}
