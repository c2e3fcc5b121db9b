package ledger

import (
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// Tx is a dry run. It changes the real sums, so free room and every quota rule
// read as they would, and nobody is told of the changes. Entries stay as they
// are. Nothing may be booked until Rollback.
type Tx struct {
	room    map[*Node]resources.Vector
	charges map[*queues.Account]resources.Vector
}

// DryRun begins a transaction.
func (l *Ledger) DryRun() *Tx {
	return &Tx{room: map[*Node]resources.Vector{}, charges: map[*queues.Account]resources.Vector{}}
}

// Take counts a booking as made.
func (tx *Tx) Take(b Booking) {
	if b.Node != nil {
		b.Node.free = b.Node.free.Sub(b.Room)
		tx.room[b.Node] = tx.room[b.Node].Add(b.Room)
	}
	if b.Account != nil {
		b.Account.Charge(b.Charge)
		tx.charges[b.Account] = tx.charges[b.Account].Add(b.Charge)
	}
}

// Free counts a booking as given back.
func (tx *Tx) Free(b Booking) {
	b.Room, b.Charge = b.Room.Negated(), b.Charge.Negated()
	tx.Take(b)
}

// Rollback puts every sum back.
func (tx *Tx) Rollback() {
	for n, room := range tx.room {
		n.free = n.free.Add(room)
	}
	for account, charge := range tx.charges {
		account.Refund(charge)
	}
	clear(tx.room)
	clear(tx.charges)
}

// WouldAdmitAgain reports whether a charge that an account has would pass every
// maximum and limit if it were asked for now.
func (l *Ledger) WouldAdmitAgain(account *queues.Account, charge resources.Vector) bool {
	account.Refund(charge)
	defer account.Charge(charge)
	return account.Check(charge, nil) == nil
}
