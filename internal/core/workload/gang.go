package workload

import (
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/resources"
)

// completionWait is how long a gang with no member left keeps its placeholders.
const completionWait = 10 * time.Second

// Phase is how far a gang has come.
//
//	Forming ─► Starting ─► Binding ─► Running
//	  │ ▲─────────┴───────────┘ nothing was bound after all
//	  └─► Failed or Dissolved, at its timeout
type Phase uint8

const (
	// Forming gangs wait for room, or for their members to reach the barrier.
	Forming Phase = iota
	// Starting gangs have had the barrier opened.
	Starting
	// Binding gangs have had a member's binding sent.
	Binding
	// Running gangs have had a member bound.
	Running
	// Failed gangs have timed out, and their pods are being failed.
	Failed
	// Dissolved gangs have timed out, and their pods are scheduled one by one.
	Dissolved
)

// Gang is one run of a gang. A gang whose members have all gone is over, and
// later pods of its name make a new one.
type Gang struct {
	App         *App
	Phase       Phase
	Declaration *gang.Declaration
	Policy      gang.Policy
	Groups      []*Group
	Request     *Request
	// Founder is its first pod, which need not exist any more.
	Founder *model.Pod
	// Progress is what its stamps say.
	Progress gang.Progress

	// Deadline is set while its timeout runs.
	Deadline   time.Time
	completeAt time.Time
	// timeLeft stands for the deadline while the gang waits for quota.
	timeLeft time.Duration
	// hadRunning is set if a pod ran at the last review.
	hadRunning bool
	// AwaitsAll is set once planning ahead of the members has not paid off.
	AwaitsAll bool
	// Evicted is set while the whole gang is being evicted.
	Evicted     bool
	Degradation Degradation
	// SparedUntil delays the next try at evicting a degraded gang.
	SparedUntil time.Time
	// padding tops the application's charge up to its declared quota. It is nil
	// while that is not held.
	padding *ledger.Entry
	loan    *Loan
	// resized is set once the gang has followed its workload to another size.
	resized bool

	byName map[string]*Group
}

// Group is a task group.
type Group struct {
	gang.Group
	// Template is the shape of new placeholders.
	Template *gang.Shape
	Tally    gang.Tally
	// membersSlicing is that of its first member to have any.
	membersSlicing gang.Slicing
	census
	shortfall
}

// HasStarted reports whether the barrier has opened.
func (g *Gang) HasStarted() bool { return g.Phase >= Starting && g.Phase <= Running }

// IsCompleting reports whether the gang has placeholders, but no member left.
func (g *Gang) IsCompleting() bool { return !g.completeAt.IsZero() }

// State returns the phase as users are shown it.
func (g *Gang) State() gang.State {
	switch {
	case g.Phase == Failed:
		return gang.Failed
	case g.IsCompleting():
		return gang.Completing
	case g.IsDegraded():
		return gang.Degraded
	case g.Phase != Forming:
		return gang.Running
	case g.Request.IsTentative():
		return gang.Admitted
	}
	return gang.Waiting
}

func (a *App) formGang(declaration *gang.Declaration, policy gang.Policy) {
	founder := a.Pods[slices.IndexFunc(a.Pods, func(p *Pod) bool { return !p.Terminating && p.Shape != nil })]
	g := &Gang{App: a, Declaration: declaration, Policy: policy, Founder: founder.Pod.Pod, byName: map[string]*Group{}}
	g.Progress.ID = a.newGangID(founder)
	g.Request = newRequest(founder)
	g.Request.Priority, g.Request.NeverPreempts = founder.Priority, founder.NeverPreempts
	for _, declared := range declaration.Groups {
		group := &Group{Group: declared, Template: declared.Shape}
		if group.Template == nil {
			group.Template = founder.Shape
		}
		g.Groups, g.byName[declared.Name] = append(g.Groups, group), group
	}
	a.Gang = g
	a.set.gangs.Add(a)
}

// newGangID is the founder's UID. A founder that never bound may have named the
// last run too, whose terminating pods a restart must not take for members.
func (a *App) newGangID(founder *Pod) types.UID {
	id := founder.UID
	isLeftOver := func(p *Pod) bool { return p.Terminating && p.GangID() == id }
	for run := 2; slices.ContainsFunc(a.Pods, isLeftOver); run++ {
		id = founder.UID + types.UID("-"+strconv.Itoa(run))
	}
	return id
}

// disband ends a run of a gang. Its waiting pods may form the next.
func (g *Gang) disband() {
	a := g.App
	g.Unpad()
	g.Request.close()
	for _, p := range a.Pods {
		p.Group, p.Stamped = nil, Unstamped
	}
	a.Gang = nil
	a.set.gangs.Remove(a)
}

// Start opens the barrier.
func (g *Gang) Start() {
	a := g.App
	g.Phase, g.Request.Failures = Starting, 0
	if g.Deadline.IsZero() {
		g.Deadline = a.set.Clock.In(g.Request.Timeout())
	}
	a.Touch()
	if !g.Padding().IsZero() {
		a.Pods[0].Warn("QuotaOnly", "the PodGroup's minResources is held as quota; to hold room on nodes too, declare the members with the annotation berth.dev/task-groups")
	}
}

// HasBindingsInFlight reports whether any of the application's pods is being bound.
func (a *App) HasBindingsInFlight() bool { return slices.ContainsFunc(a.Pods, (*Pod).IsBinding) }

// WatchCompletion ends a gang that has no member left.
func (g *Gang) WatchCompletion() {
	a, r := g.App, g.Request
	if g.Phase == Forming {
		return
	}
	if g.hadRunning = a.running > 0; g.hadRunning {
		g.completeAt = time.Time{}
		return
	}
	waiting := len(a.Pods) > a.Bound
	if waiting && (g.Phase != Running || !g.IsCompleting() && a.HasBindingsInFlight()) {
		return
	}
	// Replacements have nobody left to join: they must start as a new gang.
	r.EndAll(gang.Released, (*Placeholder).IsVacancy)
	if g.Evicted || slices.ContainsFunc(a.Pods, (*Pod).waitsWithoutRoom) {
		r.EndAll(gang.Released, always)
	}
	g.Unpad()
	if g.expectsMembers() {
		g.completeAt = clock.Earlier(g.completeAt, a.set.Clock.In(completionWait))
		g.expirePlaceholders()
	}
	if g.expectsMembers() || a.HasBindingsInFlight() {
		return
	}
	a.topology = g.Policy.Topology
	if g.disband(); !waiting {
		a.End()
	} else if a.Declare(); a.Gang != nil {
		a.Gang.PairMembers()
	}
}

func (g *Gang) expectsMembers() bool { return g.Phase == Running && len(g.Request.Placeholders) > 0 }

func (p *Pod) waitsWithoutRoom() bool {
	return !p.IsBound() && (!p.IsPaired() || !p.Placeholder.IsHeld())
}

// MayBeOver reports whether a review could find that the application's gang has ended.
func (a *App) MayBeOver() bool { return a.touched && a.Gang != nil && a.Gang.Phase != Forming }

// IsSupersededBy reports whether the gang is completing, and a new pod is the first of another run.
func (g *Gang) IsSupersededBy(newcomer *Pod) bool {
	if !g.IsCompleting() {
		return false
	}
	a, group := g.App, g.GroupOf(newcomer)
	ofOtherController := a.Controller != "" && newcomer.OwnerPod() == "" && newcomer.Controller.ID != a.Controller
	expected := slices.ContainsFunc(g.Request.Placeholders, func(ph *Placeholder) bool { return ph.Group == group && ph.Member == nil })
	return ofOtherController || !expected
}

// CompleteNow ends the wait of a completing gang.
func (g *Gang) CompleteNow() { g.completeAt = g.App.set.Clock.Now() }

// IsPadded reports whether a PodGroup's minResources is held as quota.
func (g *Gang) IsPadded() bool { return g.padding != nil }

// Padding returns the part of that quota which no pod or placeholder uses yet.
func (g *Gang) Padding() resources.Vector {
	if g.padding == nil {
		return resources.Vector{}
	}
	return g.padding.Charge()
}

// Pad holds the quota that the gang declares, if any. The charge follows with
// the next placeholder's, or with Repad.
func (g *Gang) Pad() {
	if g.padding == nil && !g.Declaration.Quota.IsZero() {
		g.padding = &ledger.Entry{Owner: g.Request}
	}
}

// Repad brings the padding in step with the application's other charges.
func (g *Gang) Repad() {
	if g.padding == nil {
		return
	}
	a := g.App
	a.set.Ledger.BookQuota(g.padding, a.Account, g.Declaration.Quota.Beyond(a.Account.Used().Sub(g.Padding())))
	if g.Padding().IsZero() && g.HasStarted() {
		g.padding = nil
		a.Touch()
	}
}

// Unpad gives the padding back.
func (g *Gang) Unpad() {
	if g.padding != nil {
		g.App.set.Ledger.Release(g.padding)
		g.padding = nil
	}
}
