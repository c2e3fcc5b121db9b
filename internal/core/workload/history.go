package workload

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/core/model"
)

// historySpan is how long an ended application's controller may carry on as if
// it had not ended.
const historySpan = 15 * time.Minute

// succeededMembers are the gang members that have succeeded and still exist.
type succeededMembers struct {
	controllerOf map[types.UID]string
	count        map[string]int
}

// Remember lets an application's controller carry on where it left off, for a
// while. That begins again if a member that succeeded is still there: its
// controller will not make it again, so the last pods could never form a gang.
func (q *Queues) Remember(key Key, history History) {
	q.histories[key] = &history
	q.set.Clock.After(historySpan, func() {
		switch {
		case q.histories[key] != &history:
		case q.succeeded.count[history.Controller] > 0:
			q.Remember(key, history)
		default:
			delete(q.histories, key)
		}
	})
}

// NoteSucceeded ignores any pod but a controller's gang member that has succeeded.
func (q *Queues) NoteSucceeded(record *model.Pod) {
	s, controller := q.succeeded, record.Controller.ID
	if record.Succeeded && controller != "" && s.controllerOf[record.UID] == "" && record.GangID() != "" {
		s.controllerOf[record.UID] = controller
		s.count[controller]++
	}
}

// NoteDeleted undoes NoteSucceeded.
func (q *Queues) NoteDeleted(uid types.UID) {
	s := q.succeeded
	if controller := s.controllerOf[uid]; controller != "" {
		delete(s.controllerOf, uid)
		if s.count[controller]--; s.count[controller] == 0 {
			delete(s.count, controller)
		}
	}
}
