package checkpoint

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
)

// Restore rebuilds the workloads from the cluster's pods. What is bound is
// counted whatever the quota, and started gangs get their placeholders back.
// It returns Berth's own placeholder pods, which are for the caller to adopt.
func (c *Checkpoint) Restore(records []*model.Pod) (placeholderPods []*model.Pod) {
	slices.SortFunc(records, byTrust)
	found := c.sortOut(records)
	for _, record := range found.superseded {
		c.cache.Restore(record)
	}
	for _, record := range found.superseded {
		if a := c.workloads.Pod(record.UID).App; a != nil {
			a.End()
		}
	}
	c.rememberFinished(found.finished)
	for _, record := range found.live {
		if c.cache.Restore(record); record.ReadStamp() != nil {
			c.workloads.Pod(record.UID).Stamped = 0
		}
	}
	for _, a := range c.workloads.Queues.Rejected() {
		if i := slices.IndexFunc(found.finished[a.Key], func(record *model.Pod) bool { return ranBeside(a, record) }); i >= 0 {
			a.RanIn = found.finished[a.Key][i].ReadStamp().Queue
			c.workloads.Queues.Place(a)
		}
	}
	for _, a := range slices.Clone(c.workloads.TouchedApps()) {
		if !a.MayHaveGang() {
			continue
		}
		if a.Declare(); a.Gang != nil {
			c.resume(a.Gang, found.finished[a.Key])
		}
	}
	c.restoreLoans(records)
	c.workloads.Queues.Tree.Prune()
	return found.placeholderPods
}

// byTrust puts first the pods that know their application's queue.
func byTrust(a, b *model.Pod) int {
	return cmp.Or(
		model.TrueFirst(a.Stamp != "", b.Stamp != ""),
		model.TrueFirst(a.Node != "", b.Node != ""),
		a.Created.Compare(b.Created),
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.UID, b.UID),
	)
}

type inventory struct {
	live, placeholderPods []*model.Pod
	// superseded are the terminating pods of gangs that are over.
	superseded []*model.Pod
	finished   map[workload.Key][]*model.Pod
}

func (c *Checkpoint) sortOut(records []*model.Pod) inventory {
	found := inventory{finished: map[workload.Key][]*model.Pod{}}
	running := map[types.UID]bool{}
	for _, record := range records {
		if record.Node != "" && !record.Terminating && !record.Ended() {
			running[record.GangID()] = true
		}
	}
	for _, record := range records {
		switch {
		case c.Config.IsPlaceholderPod(record):
			found.placeholderPods = append(found.placeholderPods, record)
		case record.Ended():
			if key, _ := workload.KeyOf(record); record.Node != "" && record.ReadStamp() != nil {
				found.finished[key] = append(found.finished[key], record)
			}
		case record.Terminating && record.GangID() != "" && !running[record.GangID()]:
			found.superseded = append(found.superseded, record)
		default:
			found.live = append(found.live, record)
		}
	}
	return found
}

func (c *Checkpoint) rememberFinished(finished map[workload.Key][]*model.Pod) {
	for key, records := range finished {
		newest := records[len(records)-1]
		history := workload.History{Controller: newest.Controller.ID, RanIn: newest.ReadStamp().Queue}
		if history.Controller == "" || history.RanIn == "" || newest.OwnerPod() != "" {
			continue
		}
		if request, err := c.workloads.Queues.RequestOf(newest); err == nil {
			history.Requested = request.Queue
		}
		for _, record := range records {
			if record.Succeeded && record.GangID() != "" {
				history.NoteSuccess(record, time.Time{})
			}
		}
		c.workloads.Queues.Remember(key, history)
	}
}

// resume puts a gang back where its stamps say that it was.
func (c *Checkpoint) resume(g *workload.Gang, finished []*model.Pod) {
	a := g.App
	readProgress(g)
	recallSuccesses(a, finished)
	g.Deadline = g.Progress.Deadline
	for phase, name := range expiries {
		if g.Progress.Expired == name {
			g.Phase = phase
			return
		}
	}
	// A pod with no stamp was bound by whatever came before Berth.
	i := slices.IndexFunc(a.Pods, func(p *workload.Pod) bool { return p.IsRunning() && (p.ReadStamp() == nil || p.GangID() != "") })
	if i < 0 {
		return
	}
	g.Phase = workload.Running
	likelyDeadline := clock.Later(a.Pods[i].Created, a.Pods[i].StartedAt).Add(g.Request.Timeout())
	if g.Deadline.IsZero() && !g.Progress.Filled {
		g.Deadline = likelyDeadline
	}
	c.reopenPlaceholders(g, finished, cmp.Or(g.Deadline, likelyDeadline))
	if since := g.Progress.DegradedSince; !since.IsZero() {
		g.Health().RestoreDegradation(since)
	}
	if !g.Progress.Filled {
		g.Pad()
		g.Repad()
	}
}

// readProgress takes the latest stamp, trusting a running pod's over a waiting one's.
func readProgress(g *workload.Gang) {
	var fromBound bool
	for _, p := range g.App.Pods {
		if p.Terminating {
			p.Group = g.GroupOf(p)
		}
		if p.GangID() == "" || fromBound && !p.IsBound() {
			continue
		}
		if progress := p.ReadStamp().Progress; progress.Revision > g.Progress.Revision || p.IsBound() && !fromBound {
			g.Progress, fromBound = progress, p.IsBound()
		}
	}
	for _, p := range g.App.Pods {
		if p.GangID() == g.Progress.ID {
			p.Stamped = p.ReadStamp().Progress.Revision
		}
	}
}

// recallSuccesses adds those that the history of a controller does not have:
// members of this very run.
func recallSuccesses(a *workload.App, finished []*model.Pod) {
	remembered := maps.Clone(a.Successes)
	for _, record := range finished {
		sameRun := record.GangID() == a.Gang.Progress.ID || ranBeside(a, record)
		if record.Succeeded && sameRun && remembered[workload.RoleOf(record)] == 0 {
			a.NoteSuccess(record, record.ReadStamp().At)
		}
	}
}

// ranBeside reports whether a finished pod with no controller was bound while
// the oldest pod of an application that has none bound already existed.
func ranBeside(a *workload.App, record *model.Pod) bool {
	return a.Bound == 0 && record.Controller.ID == "" && a.Pods[0].Created.Before(record.ReadStamp().At)
}

// reopenPlaceholders gives a filled gang only what its stamp or a waiting
// member calls for, so that members that finished and were deleted get nothing.
// A waiting member may be no replacement, so it has until the deadline at least.
func (c *Checkpoint) reopenPlaceholders(g *workload.Gang, finished []*model.Pod, deadline time.Time) {
	g.TakeCensus()
	for _, p := range g.App.Pods {
		if p.Group == nil || p.Shape == nil {
			continue
		}
		if p.Group.Shape == nil || !p.Size.FitsIn(p.Group.Template.Request) {
			p.Group.Template = p.Shape
		}
	}
	stillFilling := !g.Progress.Filled && !c.Clock.Overdue(g.Deadline)
	for _, group := range g.Groups {
		lost := lostShape(g, group, finished)
		for i := range group.ShortBy() {
			switch hasMember := i < len(group.Unpaired); {
			case stillFilling && (group.Shape != nil || hasMember):
				g.Request.Open(group, group.Template)
			case hasMember:
				g.Request.Open(group, group.Unpaired[i].Shape).VacantUntil = clock.Later(deadline, c.Clock.In(workload.ReplacementWait))
			case i-len(group.Unpaired) < g.Progress.Vacancies[group.Name] && !c.Clock.Reached(g.Progress.VacantUntil):
				g.Request.Open(group, lost).VacantUntil = g.Progress.VacantUntil
			}
		}
	}
	// A started gang keeps the quota of members to come, even while no node has room for them.
	for _, ph := range g.Request.Placeholders {
		if model := ph.TiedModel(); g.App.Account.Check(ph.SizeOn(model), nil) == nil && len(ph.Group.Unpaired) == 0 {
			ph.ChargeOn(model)
		}
	}
}

// lostShape takes a group's lost members to be like those that can still be
// seen, which may need less than was declared.
func lostShape(g *workload.Gang, group *workload.Group, finished []*model.Pod) *gang.Shape {
	for _, p := range slices.Backward(g.App.Pods) {
		if p.Group == group && p.Shape != nil {
			return p.Shape
		}
	}
	for _, record := range slices.Backward(finished) {
		if record.GangID() == g.Progress.ID && record.Membership.Group == group.Name && record.Shape != nil {
			return record.Shape
		}
	}
	return group.Template
}
