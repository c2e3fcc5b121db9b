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
	endings []Ending // earliest first
}

// Ending is by when an entry's owner will have gone.
type Ending struct {
	At    time.Time
	Entry *Entry
}

func (n *Node) lookAhead() *outlook {
	if n.outlook != nil {
		return n.outlook
	}
	o := &outlook{}
	for e := range n.Entries(Running, Pinned, Dismissed, Held) {
		life := e.Owner.Lifetime()
		if at := clock.Earlier(e.goneBy, life.Deadline); !at.IsZero() {
			o.endings = append(o.endings, Ending{at, e})
		}
		if life.Lasting {
			o.lasting = o.lasting.Add(e.Room())
		}
	}
	slices.SortFunc(o.endings, func(a, b Ending) int { return a.At.Compare(b.At) })
	n.outlook = o
	return o
}

// Lasting returns the room of the pods that are not expected to finish.
func (n *Node) Lasting() resources.Vector { return n.lookAhead().lasting }

// Endings returns the known ones, earliest first, without those that are long overdue. It must not be changed.
func (n *Node) Endings(now time.Time) []Ending {
	endings := n.lookAhead().endings
	for len(endings) > 0 && !now.Before(endings[0].At.Add(StuckAfter)) {
		endings = endings[1:]
	}
	return endings
}

// FreeBy returns when enough entries will have ended to leave a need room, or
// zero if that is unknown. It does not count on those that are long overdue.
func (n *Node) FreeBy(need resources.Vector, now time.Time) time.Time {
	room := n.free
	for _, end := range n.Endings(now) {
		if room = room.Add(end.Entry.Room()); need.FitsIn(room) {
			return end.At
		}
	}
	return time.Time{}
}

// Going returns the room of the pods that are on their way out, and still expected to go.
func (n *Node) Going(now time.Time) (room resources.Vector) {
	for e := range n.Entries(Running, Pinned, Dismissed) {
		if e.IsGoing(now) {
			room = room.Add(e.Room())
		}
	}
	return room
}
