// Package checkpoint owns what must survive a restart. Berth has no database:
// the checkpoint is a stamp on each pod that it binds, and the queue tree in a
// ConfigMap. Everything else is worked out again from the pods.
//
// Save and Restore are each other's inverse, and Restore reads every version
// that Save has ever written. docs/architecture.md describes the formats.
package checkpoint

import (
	"slices"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/podcache"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/queues"
)

// Checkpoint keeps the stored state in step with the workloads.
type Checkpoint struct {
	*workload.Env
	workloads   *workload.Set
	cache       *podcache.Cache
	savedQueues string
}

// New returns a checkpoint that has stored nothing yet.
func New(workloads *workload.Set, cache *podcache.Cache) *Checkpoint {
	return &Checkpoint{Env: workloads.Env, workloads: workloads, cache: cache}
}

// SaveQueues stores the queue tree, if it has changed.
func (c *Checkpoint) SaveQueues() {
	if text := c.workloads.Queues.Tree.Save(); text != c.savedQueues {
		c.savedQueues = text
		c.Out.Emit(effect.SaveQueues{Text: text})
	}
}

// RestoreQueues brings back the tree that SaveQueues stored.
func (c *Checkpoint) RestoreQueues(saved string) error {
	tree, err := queues.Restore(saved)
	if err == nil {
		c.workloads.Queues.Tree, c.savedQueues = tree, saved
	}
	return err
}

// Save patches onto one pod whatever must last of an application, and no binding has carried.
func (c *Checkpoint) Save(a *workload.App) {
	if a.Ended() || a.Account == nil || a.Class == workload.Foreign {
		return
	}
	revision := 0
	if g := a.Gang; g != nil {
		Revise(g)
		revision = g.Progress.Revision
	}
	if p := carrier(a); p != nil && p.Stamped < revision {
		c.Out.Emit(effect.PatchPod{Pod: p.PodRef, Annotations: Stamp(p, c.Clock.Now())})
	}
}

// Stamp returns the annotations that are about to be written on a pod.
func Stamp(p *workload.Pod, now time.Time) map[string]string {
	stamp := gang.Stamp{Pod: p.UID, Queue: p.App.QueuePath(), Lender: lenderOf(p)}
	if g := p.App.Gang; g != nil {
		stamp.Progress, stamp.At = g.Progress, stored(now)
	}
	p.Stamped = stamp.Progress.Revision
	return stamp.Annotations()
}

func stored(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

// expiries are the phases that a stamp names.
var expiries = map[workload.Phase]string{workload.Failed: gang.Fail.String(), workload.Dissolved: gang.Run.String()}

// Revise works out what a restart would need to be told of a gang.
func Revise(g *workload.Gang) {
	next := gang.Progress{ID: g.Progress.ID, Revision: g.Progress.Revision + 1, Filled: g.HasStarted() && !g.IsPadded(), Expired: expiries[g.Phase]}
	for _, ph := range g.Request.Placeholders {
		switch {
		case ph.Member != nil && (ph.IsHeld() || ph.IsVacancy()):
		case ph.IsVacancy():
			if next.Vacancies == nil {
				next.Vacancies = map[string]int{}
			}
			next.Vacancies[ph.Group.Name]++
			next.VacantUntil = clock.Later(next.VacantUntil, stored(ph.VacantUntil))
		default:
			next.Filled = false
		}
	}
	if since := g.Health().DegradedSinceToStore(); !since.IsZero() {
		next.DegradedSince = stored(since)
	}
	if !next.Filled {
		next.Deadline = stored(g.Deadline)
	}
	if g.Progress.Revision == 0 || !next.SameState(g.Progress) {
		g.Progress = next
	}
}

// carrier returns the pod to stamp, or nil if nothing needs storing. It is the
// oldest, as a driver outlasts its executors.
func carrier(a *workload.App) *workload.Pod {
	oldest := func(matches func(*workload.Pod) bool) *workload.Pod {
		if i := slices.IndexFunc(a.Pods, matches); i >= 0 && !a.Pods[i].IsBinding() {
			return a.Pods[i]
		}
		return nil
	}
	unbound := func(p *workload.Pod) bool { return !p.IsBound() }
	// No binding has recorded its queue, which would not take it again.
	g, couldBeRejected := a.Gang, a.Bound == 0 && a.Queue().Draining()
	switch {
	case g == nil && !couldBeRejected:
		return nil
	case g != nil && g.Phase == workload.Running:
		return oldest((*workload.Pod).IsRunning)
	case couldBeRejected || expiries[g.Phase] != "":
		return oldest(unbound)
	case g.HasStarted() || g.Request.IsTentative():
		return nil // the bindings will carry it
	}
	if p := oldest(unbound); p != nil && (!g.Deadline.IsZero() || p.Stamped != workload.Unstamped) {
		return p
	}
	return nil
}
