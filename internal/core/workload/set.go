// Package workload owns what users have asked for, and how far each has come:
// applications, gangs, requests and placeholders, with their timeouts and back-offs.
//
//	App ─┬─ Gang ── Request ── Placeholder, one for each member that it lacks
//	     └─ Pod ─── Request ── Placeholder, for a waiting pod that goes alone
//
// It assumes that the pod cache has put each pod's events in order. It books
// its pods and placeholders in the ledger, but never chooses a node or whose
// turn it is. An event only marks what it touched; the engine then reviews
// whatever is marked, by looking at the present state.
package workload

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/usage"
	"github.com/berth/berth/queues"
)

// Env is what every package from here up works with.
type Env struct {
	Config model.Config
	Clock  *clock.Clock
	Out    *effect.Outbox
	Ledger *ledger.Ledger
}

// Observer is told of what cannot wait for a review.
type Observer interface {
	// RequestClosed is called when a request wants nothing any more.
	RequestClosed(*Request)
	// PodLeft is called when a pod has ended on a node.
	PodLeft(*ledger.Node)
	// VacancyOpened is called when a gang keeps the quota of a member that has gone.
	VacancyOpened(vacancy *Placeholder, gone *Pod)
	// PriorityAdded is called when a pod runs at a priority that no other has.
	PriorityAdded()
}

// Set is all the pods and applications.
type Set struct {
	*Env
	Queues      *Queues
	DaemonSets  *DaemonSets
	Controllers *Controllers
	Usage       *usage.History
	scarcity    fit.Scarcity
	// Recovering is set while the pods that were there before Berth are added.
	Recovering bool
	Observer   Observer

	pods map[types.UID]*Pod
	// waiting are the unbound pods of Berth's profiles.
	waiting model.ByAge[*Pod]
	gated   int
	// running counts the bound pods of each priority, but for required-node pods.
	running map[int32]int

	apps       map[Key]*App
	gangs      model.ByAge[*App]
	podGroups  map[gang.PodGroupKey]gang.PodGroup
	backingOff model.ByAge[*Request]

	touchedApps     []*App
	touchedRequests []*Request
	toRecheck       []*Pod
}

// NewSet returns an empty set, with the default queues.
func NewSet(env *Env) *Set {
	s := &Set{
		Env:       env,
		pods:      map[types.UID]*Pod{},
		running:   map[int32]int{},
		apps:      map[Key]*App{},
		podGroups: map[gang.PodGroupKey]gang.PodGroup{},
	}
	s.Queues, s.DaemonSets = newQueues(s), &DaemonSets{set: s, namespaces: map[types.UID]string{}}
	s.Controllers = newControllers(s)
	s.Usage = usage.New(env.Clock.Now(), s.Queues.Tree.UsageHalfLife())
	return s
}

// ScarceNodes ranks the nodes for a pod that accepts several, unless nodesortpolicy says how to.
func (s *Set) ScarceNodes() fit.Ranking {
	if s.Queues.Tree.NodeSort().Policy != queues.NodePolicyUnset {
		return fit.Ranking{}
	}
	return s.scarcity.Ranking(s.Ledger, s.Clock.Now())
}

// Pod returns nil for a pod that is not in the set.
func (s *Set) Pod(uid types.UID) *Pod { return s.pods[uid] }

// Pods returns every pod. It must not be changed.
func (s *Set) Pods() map[types.UID]*Pod { return s.pods }

// App returns the application of a namespace that has an id, or nil.
func (s *Set) App(namespace, id string) *App { return s.apps[Key{Namespace: namespace, ID: id}] }

// Apps returns every application that has not ended. It must not be changed.
func (s *Set) Apps() map[Key]*App { return s.apps }

// Waiting returns the unbound pods of Berth's profiles, oldest first.
func (s *Set) Waiting() []*Pod { return s.waiting }

// Gangs returns the applications that have a gang, oldest first.
func (s *Set) Gangs() []*App { return s.gangs }

// AnyGated reports whether any pod waits behind Berth's scheduling gate.
func (s *Set) AnyGated() bool { return s.gated > 0 }

// RunsBelow reports whether any pod of lower priority runs.
func (s *Set) RunsBelow(priority int32) bool {
	for other := range s.running {
		if other < priority {
			return true
		}
	}
	return false
}

// TouchedApps returns the applications that are due for review.
func (s *Set) TouchedApps() []*App { return s.touchedApps }

// AnyTouched reports whether anything is due for review.
func (s *Set) AnyTouched() bool { return len(s.touchedApps)+len(s.touchedRequests) > 0 }

// NextApp returns an application that is due for review, or nil.
func (s *Set) NextApp() *App {
	if len(s.touchedApps) == 0 {
		return nil
	}
	a := model.Shift(&s.touchedApps)
	a.touched = false
	return a
}

// NextRequest returns a single pod's request that is due for review, or nil.
func (s *Set) NextRequest() *Request {
	if len(s.touchedRequests) == 0 {
		return nil
	}
	r := model.Shift(&s.touchedRequests)
	r.touched = false
	return r
}

// AnyToRecheck reports whether TakeToRecheck could return anything.
func (s *Set) AnyToRecheck() bool { return len(s.toRecheck) > 0 }

// TakeToRecheck returns the waiting pods whose reason may have changed since the last call, oldest first.
func (s *Set) TakeToRecheck() []*Pod {
	pods := slices.DeleteFunc(s.toRecheck, func(p *Pod) bool { return p.IsBound() || s.pods[p.UID] != p })
	s.toRecheck = nil
	for _, p := range pods {
		p.toRecheck = false
	}
	slices.SortFunc(pods, func(a, b *Pod) int { return cmp.Compare(a.Age, b.Age) })
	return pods
}
