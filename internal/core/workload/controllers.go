package workload

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/model"
)

const (
	// maxRecalls bounds what has to be stored. While so many are remembered, nothing new borrows.
	maxRecalls = 2000
	// replacedWithin covers a grace period, and the Job controller's longest back-off.
	replacedWithin = 15 * time.Minute
	// forgetGap is how often the recalls of controllers that have no pods are forgotten.
	forgetGap = time.Hour
)

// Controllers knows which controllers would replace an evicted pod, and which
// have had a loan recalled.
type Controllers struct {
	set *Set
	// jobs says of each Job whether it would survive an eviction.
	jobs map[types.UID]bool
	// awaited are the Jobs whose pods were seen first.
	awaited map[types.UID]bool

	recalls map[ControllerKey]Recall
	// Changed is set when the recalls need saving.
	Changed bool
	forget  clock.Alarm
}

// ControllerKey names a controller.
type ControllerKey struct {
	Namespace string `json:"namespace"`
	ID        string `json:"controller"`
}

// Recall is part of a stored format.
type Recall struct {
	ControllerKey
	At time.Time `json:"at"`
	// Age is the place in line that the replacements of its pods take.
	Age model.Age `json:"age,string"`
	// Replaced is set once one of those has started. Later pods wait their own turn.
	Replaced bool `json:"replaced,omitempty"`
}

func newControllers(set *Set) *Controllers {
	return &Controllers{set: set, jobs: map[types.UID]bool{}, awaited: map[types.UID]bool{}, recalls: map[ControllerKey]Recall{}}
}

func controllerOf(record *model.Pod) ControllerKey {
	return ControllerKey{record.Namespace, record.Controller.ID}
}

// SetJob records a Job, and has its waiting pods reviewed if that changes anything for them.
func (c *Controllers) SetJob(job model.Job) {
	survived, known := c.jobs[job.UID]
	changed := (known || c.awaited[job.UID]) && survived != job.SurvivesEviction
	c.jobs[job.UID] = job.SurvivesEviction
	delete(c.awaited, job.UID)
	if !changed {
		return
	}
	for _, p := range c.set.waiting {
		if p.Request() != nil && p.Controller.ID == string(job.UID) {
			p.Request().Touch()
		}
	}
}

// DeleteJob records that a Job is gone.
func (c *Controllers) DeleteJob(uid types.UID) { delete(c.jobs, uid) }

// podGone keeps a Job that Berth may not list from being awaited for ever.
func (c *Controllers) podGone(p *Pod) {
	if p.App == nil || len(p.App.Pods) <= 1 {
		delete(c.awaited, types.UID(p.Controller.ID))
	}
}

// Replaces reports whether the pod's controller would make another if it were evicted.
func (c *Controllers) Replaces(p *Pod) bool {
	switch {
	case p.Controller.ID == "" || p.Borrowing == model.NeverBorrows:
		return false
	case p.Borrowing == model.AsksToBorrow:
		return true
	case !p.EndsAt().IsZero():
		return false // starting over could take its workload past the deadline
	case p.Controller.Kind != "Job":
		return p.IsService()
	}
	uid := types.UID(p.Controller.ID)
	survives, known := c.jobs[uid]
	if !known {
		c.awaited[uid] = true
	}
	return survives
}

// WasRecalled reports whether the pod's controller has had a loan recalled.
func (c *Controllers) WasRecalled(p *Pod) bool {
	_, recalled := c.recalls[controllerOf(p.Pod.Pod)]
	return recalled
}

// CanRememberMore reports whether there is room for further recalls.
func (c *Controllers) CanRememberMore() bool { return len(c.recalls) < maxRecalls }

// NoteRecall keeps the pod's controller from borrowing again.
func (c *Controllers) NoteRecall(record *model.Pod, age model.Age) {
	recall, known := c.recalls[controllerOf(record)]
	if !known || age < recall.Age {
		c.Remember(Recall{ControllerKey: controllerOf(record), At: c.set.Clock.Now().UTC().Truncate(time.Second), Age: age})
		c.Changed = true
	}
}

// Remember takes in a recall that is already stored.
func (c *Controllers) Remember(recall Recall) {
	c.recalls[recall.ControllerKey] = recall
	c.set.Clock.NoLaterThan(c.set.Clock.In(forgetGap), &c.forget, c.forgetEnded)
}

// Recalls returns them all. It must not be changed.
func (c *Controllers) Recalls() map[ControllerKey]Recall { return c.recalls }

// forgetEnded keeps the recall of a Job for as long as the Job exists, since one
// that is suspended has no pods.
func (c *Controllers) forgetEnded() {
	ended := maps.Clone(c.recalls)
	for _, p := range c.set.pods {
		delete(ended, controllerOf(p.Pod.Pod))
	}
	for key, recall := range ended {
		if _, exists := c.jobs[types.UID(key.ID)]; !exists && c.set.Clock.Reached(recall.At.Add(replacedWithin)) {
			delete(c.recalls, key)
			c.Changed = true
		}
	}
	if len(c.recalls) > 0 {
		c.set.Clock.NoLaterThan(c.set.Clock.In(forgetGap), &c.forget, c.forgetEnded)
	}
}

// owesPlaceTo returns the recall, if any, whose place in line the pod may take.
func (c *Controllers) owesPlaceTo(p *Pod) (Recall, bool) {
	recall, recalled := c.recalls[controllerOf(p.Pod.Pod)]
	cameInTime := !p.Created.Before(recall.At) && p.Created.Before(recall.At.Add(replacedWithin))
	return recall, recalled && !recall.Replaced && cameInTime && !p.Terminating
}

// placeInLine gives the replacement of a recalled pod the place that it had, so
// that borrowing costs no turn.
func (c *Controllers) placeInLine(p *Pod) model.Age {
	if recall, owed := c.owesPlaceTo(p); owed {
		return min(p.Age, recall.Age)
	}
	return p.Age
}

func (c *Controllers) podBound(p *Pod) {
	if recall, owed := c.owesPlaceTo(p); owed {
		recall.Replaced = true
		c.recalls[recall.ControllerKey], c.Changed = recall, true
	}
}
