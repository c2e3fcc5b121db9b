package ledger

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/resources"
)

// outlook is what is expected of a node's entries. It is kept until one of them changes.
type outlook struct {
	lasting resources.Vector
	endings []ending // earliest first
}

type ending struct {
	at   time.Time
	room resources.Vector
}

func (n *Node) lookAhead() *outlook {
	if n.outlook != nil {
		return n.outlook
	}
	o := &outlook{}
	for e := range n.Entries(Running, Pinned, Dismissed, Held) {
		life := e.Owner.Lifetime()
		if at := clock.Earlier(e.goneBy, life.Deadline); !at.IsZero() {
			o.endings = append(o.endings, ending{at, e.Room()})
		}
		if life.Lasting {
			o.lasting = o.lasting.Add(e.Room())
		}
	}
	slices.SortFunc(o.endings, func(a, b ending) int { return a.at.Compare(b.at) })
	n.outlook = o
	return o
}

// Lasting returns the room of the pods that are not expected to finish.
func (n *Node) Lasting() resources.Vector { return n.lookAhead().lasting }

// FreeBy returns when enough entries will have ended to leave a need room, or
// zero if that is unknown. It does not count on those that are long overdue.
func (n *Node) FreeBy(need resources.Vector, now time.Time) time.Time {
	room := n.free
	for _, end := range n.lookAhead().endings {
		if !now.Before(end.at.Add(StuckAfter)) {
			continue
		}
		if room = room.Add(end.room); need.FitsIn(room) {
			return end.at
		}
	}
	return time.Time{}
}
