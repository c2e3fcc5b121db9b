package engine

import (
	"slices"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/resources"
)

// completionWait is how long an application with no member left keeps its
// placeholders.
const completionWait = 10 * time.Second

// gangState is one run of a gang. A gang whose members have all gone is over,
// and later pods of its name make a new one.
type gangState struct {
	declaration *gang.Declaration
	policy      gang.Policy
	groups      []*group
	byName      map[string]*group
	claim       *claim
	progress    gang.Progress

	// founder is its first pod, which need not exist any more.
	founder *Pod

	// started is set when the barrier opens, committed when a member's binding
	// is sent, and confirmed when a pod is bound.
	started, committed, confirmed bool
	// awaitsAll is set once planning ahead of the members has not paid off.
	awaitsAll bool
	// evicted is set while the whole gang is being evicted.
	evicted bool
	// expired is Fail or Run if it timed out that way before its start.
	expired              gang.OnTimeout
	deadline, completeAt time.Time
	// timeLeft stands for the deadline while the gang waits for quota.
	timeLeft time.Duration

	// padding tops the application's charge up to its declared quota.
	padded  bool
	padding resources.Vector
}

type group struct {
	gang.Group
	// shape is the one for new placeholders.
	shape *gang.Shape
	tally gang.Tally
	roll
}

func (g *gangState) state() gang.State {
	switch {
	case g.expired == gang.Fail:
		return gang.Failed
	case !g.completeAt.IsZero():
		return gang.Completing
	case g.letsPodsGo():
		return gang.Running
	case g.claim.isTentative():
		return gang.Admitted
	}
	return gang.Waiting
}

func (g *gangState) isForming() bool  { return !g.started && g.expired == 0 }
func (g *gangState) letsPodsGo() bool { return g.started || g.expired == gang.Run }

func (e *Engine) reviewGang(a *app) {
	a.indivisible = len(a.pods) > 0 && e.podGroups[a.pods[0].membership.PodGroup].DisruptAll
	if a.gang == nil || a.gang.isForming() {
		e.declare(a)
	}
	if a.gang != nil {
		e.watchTimeout(a)
		e.enrolMembers(a)
		e.watchCompletion(a)
	}
	if g := a.gang; g != nil {
		e.reviewClaim(g.claim)
	}
	e.tendSolos(a)
}

func (e *Engine) formGang(a *app, declaration *gang.Declaration, policy gang.Policy) {
	founder := a.pods[slices.IndexFunc(a.pods, func(p *pod) bool { return !p.isLeaving() && p.shape != nil })]
	g := &gangState{declaration: declaration, policy: policy, founder: founder.Pod, byName: map[string]*group{}}
	g.progress.ID = founder.UID
	g.claim = &claim{app: a, age: founder.age, since: e.waitingSince(founder.Pod), priority: founder.priority, neverPreempts: founder.neverPreempts}
	for _, declared := range declaration.Groups {
		next := &group{Group: declared, shape: declared.Shape}
		if next.shape == nil {
			next.shape = founder.shape
		}
		g.groups, g.byName[declared.Name] = append(g.groups, next), next
	}
	a.gang = g
	e.gangs.add(a)
}

// disband ends a run of a gang. Its waiting pods may form the next.
func (e *Engine) disband(a *app) {
	e.unpad(a)
	e.closeClaim(a.gang.claim)
	for _, p := range a.pods {
		p.group, p.stamped = nil, unstamped
	}
	a.gang = nil
	e.gangs.remove(a)
}

func (e *Engine) startGang(a *app) {
	g := a.gang
	g.started, g.claim.failures = true, 0
	if g.deadline.IsZero() {
		g.deadline = e.now.Add(g.claim.timeout())
	}
	e.touchApp(a)
	if !g.padding.IsZero() {
		e.tell(a.pods[0], "QuotaOnly", "the PodGroup's minResources is held as quota; to hold room on nodes too, declare the members with the annotation berth.dev/task-groups")
	}
}

// watchCompletion ends a gang that has no member left.
func (e *Engine) watchCompletion(a *app) {
	g := a.gang
	if g.isForming() {
		return
	}
	if slices.ContainsFunc(a.pods, (*pod).isRunning) {
		g.completeAt = time.Time{}
		return
	}
	waiting := slices.ContainsFunc(a.pods, func(p *pod) bool { return !p.isBound() })
	if waiting && (!g.confirmed || g.expired == gang.Run || g.completeAt.IsZero() && slices.ContainsFunc(a.pods, (*pod).isBinding)) {
		return
	}
	// Replacements have nobody left to join: they must start as a new gang.
	e.endAll(g.claim, gang.Released, (*placeholder).isVacancy)
	if g.evicted || slices.ContainsFunc(a.pods, (*pod).isLeftOver) {
		e.endAll(g.claim, gang.Released, always)
	}
	e.unpad(a)
	if len(g.claim.placeholders) > 0 && g.confirmed {
		g.completeAt = earlier(g.completeAt, e.now.Add(completionWait))
		e.expirePlaceholders(a)
	}
	if len(g.claim.placeholders) > 0 && g.confirmed || slices.ContainsFunc(a.pods, (*pod).isBinding) {
		return
	}
	a.topology = g.policy.Topology
	if e.disband(a); !waiting {
		e.endApp(a)
	} else if e.declare(a); a.gang != nil {
		e.enrolMembers(a)
	}
}

// isLeftOver reports whether a pod waits, and its gang holds no room for it.
func (p *pod) isLeftOver() bool {
	return !p.isBound() && (!p.isPaired() || !p.placeholder.isHeld())
}

// endIfSuperseded keeps the first pod of a new run from joining what is left
// of the last one.
func (e *Engine) endIfSuperseded(a *app, newcomer *pod) {
	if a.stale && !a.gang.isForming() && !e.recovering {
		e.reviewApp(a)
	}
	g := a.gang
	if g == nil || g.completeAt.IsZero() {
		return
	}
	wanted := g.groupOf(newcomer)
	otherController := a.controller != "" && newcomer.ownerPod() == "" && newcomer.controller.id != a.controller
	if otherController || !slices.ContainsFunc(g.claim.placeholders, func(ph *placeholder) bool { return ph.group == wanted && ph.member == nil }) {
		g.completeAt = e.now
		e.reviewApp(a)
	}
}

// pad holds the part of a PodGroup's minResources that its pods do not use yet.
func (e *Engine) pad(a *app) {
	g := a.gang
	if g == nil || !g.padded {
		return
	}
	e.charge(a, &g.padding, g.declaration.Quota.Beyond(a.account.Used().Sub(g.padding)))
	if g.padding.IsZero() && g.started {
		g.padded = false
		e.touchApp(a)
	}
}

func (e *Engine) unpad(a *app) {
	a.gang.padded = false
	e.charge(a, &a.gang.padding, resources.Vector{})
}
