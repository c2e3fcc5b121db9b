package admission

import (
	"cmp"

	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/internal/usage"
	"github.com/berth/berth/queues"
)

// Past usage changes only with time, never within a step. So it cannot upset the
// order of a pass, and a change in it wakes nobody: it frees no room.

func (o ordering) pastShareOf(q *queues.Queue, basis resources.Vector) float64 {
	return o.Usage.Share(o.Clock.Now(), usage.Subject{Kind: usage.Queue, Name: q.Path()}, basis)
}

// lightestUserIn finds all requests equal, unless the leaf sorts by history.
func (o ordering) lightestUserIn(leaf *queues.Queue) comparison {
	if leaf == nil || !leaf.SortsByHistory() {
		return func(_, _ *waiter) int { return 0 }
	}
	share := func(w *waiter) float64 {
		return o.Usage.Share(o.Clock.Now(), usage.OfUser(w.App.UserName), o.Ledger.Allocatable())
	}
	return func(x, y *waiter) int { return cmp.Compare(share(x), share(y)) }
}
