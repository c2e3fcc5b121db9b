package admission

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// Cause is why a request in line was refused.
type Cause uint8

const (
	// Untried requests have not been looked at since they joined the line.
	Untried Cause = iota
	// LacksQuota has its details in the Shortage.
	LacksQuota
	// LacksRoom requests would fit if other pods left.
	LacksRoom
	// TooLarge requests would not fit even then.
	TooLarge
	// BehindStuckPods is TooLarge, with pods that will not leave on nodes that suit it.
	BehindStuckPods
)

// Refusal is the answer that a class of requests got: the cause, which is what
// its pods are told, and the events that could change it. The class then sleeps
// until one of those happens, as a pod does on kube-scheduler's queueing hints.
//
// Every refusal also ends when a node or the queues change, and when one of the
// requests that keep something from the rest of the line comes or goes.
type Refusal struct {
	Cause    Cause
	Shortage *queues.Shortage
	// Shortages and Models are set for a request that is counted by model: the
	// quota that it lacks under each choice, and the models on which it has quota.
	Shortages []*queues.Shortage
	Models    []string
	hints     []hint
}

type eventKind uint8

const (
	// anyRoomFreed is a node that has gained room.
	anyRoomFreed eventKind = iota
	// roomFreed is a node that has gained room, and fits a pod of the shape.
	roomFreed
	// slotsFreed has as its level how many pods of the shape fit outside reservations.
	slotsFreed
	// quotaFreed has the queue's use of the resource as its level, negated so that freeing raises it.
	quotaFreed
	// quotaChanged is any charge in the queue. It cannot let a request start.
	quotaChanged
	// victimsChanged is anything that a search for victims reads.
	victimsChanged
)

type event struct {
	kind     eventKind
	shape    string
	queue    *queues.Queue
	resource resources.Name
}

// hint ends a refusal when its event happens at this level or above.
type hint struct {
	event
	level int64
}

const anyLevel = math.MinInt64

func (r *Refusal) endsOn(e event, level int64) {
	if h := (hint{e, level}); !slices.Contains(r.hints, h) {
		r.hints = append(r.hints, h)
	}
}

// endsWith has the refusal end once enough quota has freed to cover a shortage.
func (r *Refusal) endsWith(s *queues.Shortage) {
	if s.IsOfQueueUse() {
		r.endsOn(event{kind: quotaFreed, queue: s.Queue, resource: s.Resource}, s.Missing-s.Queue.Used().Get(s.Resource))
	} else {
		r.endsWithAnyChangeIn(s.Queue)
	}
}

// endsWithAnyChangeIn watches the queue's pod slots, which every application uses.
func (r *Refusal) endsWithAnyChangeIn(q *queues.Queue) {
	r.endsOn(event{kind: quotaFreed, queue: q, resource: v1.ResourcePods}, anyLevel)
}

// readsAs reports whether two refusals would be worded the same.
func (r *Refusal) readsAs(other Refusal) bool {
	if !slices.Equal(r.Models, other.Models) || !slices.EqualFunc(r.Shortages, other.Shortages, readAlike) {
		return false
	}
	if r.Shortage == nil || other.Shortage == nil {
		return r.Cause == other.Cause
	}
	return readAlike(r.Shortage, other.Shortage)
}

func readAlike(x, y *queues.Shortage) bool {
	a, b := *x, *y
	a.Missing, b.Missing = 0, 0
	return a == b
}

// sleepers are the refused classes, by the events that they wait for and then by level.
type sleepers map[event]map[int64]map[*class]struct{}

func (s sleepers) add(c *class, hints []hint) {
	for _, h := range hints {
		if s[h.event] == nil {
			s[h.event] = map[int64]map[*class]struct{}{}
		}
		if s[h.event][h.level] == nil {
			s[h.event][h.level] = map[*class]struct{}{}
		}
		s[h.event][h.level][c] = struct{}{}
	}
}

func (s sleepers) remove(c *class, hints []hint) {
	for _, h := range hints {
		levels := s[h.event]
		if delete(levels[h.level], c); len(levels[h.level]) == 0 {
			delete(levels, h.level)
		}
		if len(levels) == 0 {
			delete(s, h.event)
		}
	}
}

// wake costs nothing for the classes that it leaves asleep.
func (s sleepers) wake(e event, reached int64) {
	for level, classes := range s[e] {
		if level <= reached {
			for c := range classes {
				c.wake()
			}
		}
	}
}
