package engine

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/resources"
)

// backfills reports whether c will have ended before other can start.
func (e *Engine) backfills(c, other *claim) bool {
	return c.runtime > 0 && !e.now.Add(c.runtime).After(other.latestStart)
}

// freesAt returns when deadlines will have left a node room, or zero if they will not.
func (e *Engine) freesAt(n *node, need resources.Vector) time.Time {
	type ending struct {
		at     time.Time
		amount resources.Vector
	}
	var endings []ending
	for _, entry := range n.Used.Entries() {
		if at := entry.Owner.endsAt(); !e.reached(at.Add(stuckAfter)) {
			endings = append(endings, ending{at, entry.Amount})
		}
	}
	for _, entry := range n.Held.Entries() {
		if c := entry.Owner.claim; c.runtime > 0 {
			endings = append(endings, ending{entry.Owner.heldAt.Add(c.runtime), entry.Amount})
		}
	}
	slices.SortStableFunc(endings, func(a, b ending) int { return a.at.Compare(b.at) })
	room := n.Free()
	for _, end := range endings {
		if room = room.Add(end.amount); need.FitsIn(room) {
			return end.at
		}
	}
	return time.Time{}
}

func (p *pod) endsAt() time.Time {
	if p.runtime == 0 {
		return p.goneBy
	}
	start := p.startedAt
	if start.IsZero() {
		start = p.boundAt
	}
	return earlier(p.goneBy, start.Add(p.runtime))
}

func (e *Engine) latestStartOf(found layout) time.Time {
	var latest time.Time
	for n, need := range found.Taken {
		if need.FitsIn(n.Free()) {
			continue
		}
		at := e.freesAt(n, need)
		if at.IsZero() || found.Missing > 0 {
			return time.Time{}
		}
		latest = later(latest, at)
	}
	return latest
}
