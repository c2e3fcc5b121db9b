package ledger

import "github.com/berth/berth/queues"

// Changes is what has happened in the ledger that could alter a refusal.
type Changes struct {
	// Freed are the nodes that may have gained room.
	Freed []*Node
	// Charged are the accounts whose charge has risen or fallen.
	Charged []*queues.Account
	// Nodes is set if a node was added, removed or changed.
	Nodes bool
	// Capacity is set if a pod that is not expected to leave has come or gone.
	Capacity bool
}

// journal collects changes until they are taken.
type journal struct {
	changes  Changes
	touched  []*Node
	revision uint64
}

// Revision rises with every change, so an answer that was worked out at the same revision still holds.
func (j *journal) Revision() uint64 { return j.revision }

// TakeChanges returns what has happened since the last call.
func (j *journal) TakeChanges() Changes {
	changes := j.changes
	j.changes = Changes{}
	for _, n := range changes.Freed {
		n.freed = false
	}
	return changes
}

func (j *journal) noteCharge(account *queues.Account, changed bool) {
	if last := len(j.changes.Charged) - 1; changed && (last < 0 || j.changes.Charged[last] != account) {
		j.changes.Charged = append(j.changes.Charged, account)
	}
}

// MarkFreed lists the node in the next Changes.
func (n *Node) MarkFreed() {
	if n.table.revision++; !n.freed {
		n.freed = true
		n.table.changes.Freed = append(n.table.changes.Freed, n)
	}
}

// Touch lists the node in the next TakeTouched.
func (n *Node) Touch() {
	if n.table.revision++; !n.touched {
		n.touched = true
		n.table.touched = append(n.table.touched, n)
	}
}
