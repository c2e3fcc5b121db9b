// Package ledger owns every booking of room on a node and of quota in a queue.
//
// A booking is an Entry, which its owner keeps. Book is the only way to change
// one, and it gives back exactly what the entry took before, so nobody writes
// an undo. Free room and a queue's use are running sums of the entries. A dry
// run is a Tx, which is always rolled back.
//
// The ledger reports what changed. Who may have the room is for others to decide.
package ledger

import (
	"iter"
	"maps"
	"time"

	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// StuckAfter is how long past its expected end a pod is still expected to go.
const StuckAfter = 30 * time.Second

// Kind is why room is booked.
type Kind uint8

const (
	// Running is a bound pod.
	Running Kind = iota
	// Pinned is a bound pod that stays for as long as its node does.
	Pinned
	// Stuck is a bound pod that should have gone long ago, and is no longer expected to.
	Stuck
	// Dismissed is a placeholder pod that is being deleted.
	Dismissed
	// Held is a placeholder.
	Held
	// Required is a DaemonSet's pod that waits for its node.
	Required

	// The kinds from here on keep room only from some, so they are not taken from a node's free room.

	// Reserved is a waiting request's claim to room that need not be free yet. A node has one at most.
	Reserved
	// Cancelled is like Reserved, for the moment after a Required entry has ended one.
	Cancelled
	// Nominated is a waiting pod for which the node is nominated.
	Nominated
	kinds
)

// Booking is room on a node, a charge to an account, or both.
type Booking struct {
	Kind    Kind
	Node    *Node
	Room    resources.Vector
	Account *queues.Account
	Charge  resources.Vector
}

// Owner is a pod, a placeholder or a request.
type Owner interface {
	// Lifetime may be remembered until an entry on the node is booked again.
	Lifetime() Lifetime
}

// Lifetime is what is known of when an owner will end by itself. The zero value is nothing.
type Lifetime struct {
	// Deadline is when it will have run out of time.
	Deadline time.Time
	// Lasting owners are services, which do not finish.
	Lasting bool
}

// Entry is one owner's booking. It begins empty, and must not be copied.
type Entry struct {
	Owner   Owner
	booking Booking
	goneBy  time.Time
	model   string
}

// Booking returns what is booked.
func (e *Entry) Booking() Booking { return e.booking }

// Node returns the node on which room is booked, or nil.
func (e *Entry) Node() *Node { return e.booking.Node }

// Room returns what is booked on the node.
func (e *Entry) Room() resources.Vector { return e.booking.Room }

// Charge returns what is booked in the queue.
func (e *Entry) Charge() resources.Vector { return e.booking.Charge }

// GoneBy is set once the owner is on its way out.
func (e *Entry) GoneBy() time.Time { return e.goneBy }

// Ledger holds every node and every entry. Its zero value is empty.
type Ledger struct {
	nodeTable
	leaving map[*Entry]struct{}
}

// Book replaces what an entry has booked.
func (l *Ledger) Book(e *Entry, b Booking) {
	l.BookRoom(e, b.Kind, b.Node, b.Room)
	l.BookQuota(e, b.Account, b.Charge)
}

// Release gives back all that an entry has booked.
func (l *Ledger) Release(e *Entry) {
	l.Book(e, Booking{})
	l.ExpectGone(e, time.Time{})
}

// BookRoom is Book for the room alone. With no node, it gives the room back.
func (l *Ledger) BookRoom(e *Entry, kind Kind, n *Node, room resources.Vector) {
	if old := e.Node(); old != nil && old != n {
		old.remove(e)
	}
	if n != nil {
		e.model = n.model
		n.set(e, kind, room)
	}
}

// BookQuota is Book for the charge alone. It does not check any maximum.
func (l *Ledger) BookQuota(e *Entry, account *queues.Account, charge resources.Vector) {
	old, charge := e.booking, l.models.Count(charge, e.model)
	if old.Charge.Equal(charge) && (old.Account == account || charge.IsZero()) {
		return
	}
	e.booking.Account, e.booking.Charge = account, charge
	// Charging first keeps the application from looking idle in between.
	if account != nil {
		account.Charge(charge)
		l.noteCharge(account, !charge.FitsIn(old.Charge))
	}
	if old.Account != nil {
		old.Account.Refund(old.Charge)
		l.noteCharge(old.Account, !old.Charge.FitsIn(charge))
	}
	l.revision++
}

// ExpectGone records by when an entry's owner should have left. The zero time
// takes that back.
func (l *Ledger) ExpectGone(e *Entry, by time.Time) {
	if l.leaving == nil {
		l.leaving = map[*Entry]struct{}{}
	}
	if l.revision++; e.Node() != nil {
		e.Node().outlook = nil
	}
	if e.goneBy = by; by.IsZero() {
		delete(l.leaving, e)
	} else {
		l.leaving[e] = struct{}{}
	}
}

// IsGoing reports whether an entry's owner is on its way out, and still expected to go.
func (e *Entry) IsGoing(now time.Time) bool { return now.Before(e.goneBy.Add(StuckAfter)) }

// Leaving yields the entries whose owners are on their way out, in no fixed order.
func (l *Ledger) Leaving() iter.Seq[*Entry] { return maps.Keys(l.leaving) }
