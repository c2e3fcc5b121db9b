// Package engine is the one owner of Berth's state: events go in, answers and
// effects come out. It does no I/O, starts no goroutine and reads no clock, and
// the same events give the same effects.
//
// An event only updates the books and marks what it touched. Then settle
// brings everything marked back in line with the rules, whatever it was that
// happened, so no rule depends on the order of events.
package engine

import (
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/minheap"
	"github.com/berth/berth/internal/nodes"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

type (
	node          = nodes.Node[*pod, *placeholder, *claim]
	usedEntry     = nodes.Entry[*pod]
	heldEntry     = nodes.Entry[*placeholder]
	reservedEntry = nodes.Entry[*claim]
)

// passesPerStep is far more than a step needs. Should a fault make two claims
// undo each other's work, it keeps that from stopping all scheduling.
const passesPerStep = 200

// Engine is not safe for concurrent use. Each step is Advance, any events or
// hook calls, then Effects.
type Engine struct {
	config Config
	now    time.Time
	// listed collects pods until Start, and is nil after it.
	listed     map[types.UID]*Pod
	recovering bool

	ledger nodes.Ledger[*pod, *placeholder, *claim]
	// cursor is where the next search for free room begins.
	cursor     string
	lastJoined time.Time
	marked     map[string]bool
	// Epochs let a search be skipped if nothing that bears on it has changed:
	// what empty nodes could hold, the room that is free, and who uses it.
	nodeEpoch, roomEpoch, usageEpoch uint64

	tree *queues.Tree
	// unqueued has one unlimited queue, for the pods that are in none.
	unqueued   *queues.Tree
	savedTree  string
	namespaces map[string]map[string]string

	pods              map[types.UID]*pod
	deleted           map[types.UID]bool
	listedAt          string // a resource version
	waiting, leaving  byAge[*pod]
	nominees          byAge[*pod]
	nominatedTo       map[string][]*pod // by node
	gated             int
	arrivals, patches uint64
	// running counts the bound pods of each priority, but for required-node pods.
	running map[int32]int

	// daemonSets has each one's namespace. pretenders name one, and are not exempt.
	daemonSets map[types.UID]string
	pretenders byAge[*pod]

	apps            map[appKey]*app
	gangs, rejected byAge[*app]
	memories        map[appKey]*memory
	podGroups       map[gang.PodGroupKey]gang.PodGroup

	standIns        map[string]*standIn
	standInByUID    map[types.UID]*standIn
	standInPrefix   string
	standInsCreated int64

	budgets          map[string][]*budget
	protectedClasses map[string]bool
	evictions        map[types.UID]*pod
	// holdsInDoubt are started gangs' claims, which keep their room until the eviction has begun.
	holdsInDoubt map[*eviction]*claim

	line line
	// aside is the quota that the last pass kept for claims in line.
	aside              map[*queues.Queue]resources.Vector
	asideInLimits      queues.Aside
	reservers, resting byAge[*claim]
	// cancelled are the reservations that required-node pods have just cancelled.
	cancelled map[*node]reservedEntry
	frontier  frontier
	passes    uint64
	// timing is set if the last pass left a gang in line with its clock running.
	timing bool

	staleApps               []*app
	staleClaims             []*claim
	passWanted, sweepWanted bool

	timers            *minheap.Heap[timer]
	timersSet         uint64
	passDue, sweepDue time.Time

	effects    []Effect
	counters   Counters
	lastBypass time.Time
}

// New returns an engine that knows nothing yet. Feed it the cluster, then Start it.
func New(config Config, now time.Time) *Engine {
	return &Engine{
		config:           config,
		now:              now,
		listed:           map[types.UID]*Pod{},
		marked:           map[string]bool{},
		tree:             queues.NewTree(queues.Default()),
		unqueued:         queues.NewTree(queues.Default()),
		namespaces:       map[string]map[string]string{},
		pods:             map[types.UID]*pod{},
		holdsInDoubt:     map[*eviction]*claim{},
		nominatedTo:      map[string][]*pod{},
		deleted:          map[types.UID]bool{},
		running:          map[int32]int{},
		daemonSets:       map[types.UID]string{},
		apps:             map[appKey]*app{},
		memories:         map[appKey]*memory{},
		podGroups:        map[gang.PodGroupKey]gang.PodGroup{},
		standIns:         map[string]*standIn{},
		standInByUID:     map[types.UID]*standIn{},
		evictions:        map[types.UID]*pod{},
		standInPrefix:    "placeholder-" + strconv.FormatInt(now.UnixMicro(), 36) + "-",
		budgets:          map[string][]*budget{},
		protectedClasses: map[string]bool{},
		cancelled:        map[*node]reservedEntry{},
		line:             newLine(),
		timers:           minheap.New(timer.before, nil),
	}
}

// Effects acts on everything that happened since the last call, and returns
// what should be done about it.
func (e *Engine) Effects() []Effect {
	if !e.started() {
		return nil
	}
	e.settle()
	if e.sweepWanted {
		e.sweep()
	}
	if text := e.tree.Save(); text != e.savedTree {
		e.savedTree = text
		e.emit(SaveQueues{Text: text})
	}
	effects := e.effects
	e.effects = nil
	return effects
}

func (e *Engine) started() bool { return e.listed == nil }

// settle repairs nodes first, so that nothing binds to room that is gone, and
// admits last, so that the pass sees every application as it now is.
func (e *Engine) settle() {
	for firstPass := e.passes; ; {
		if touched := e.ledger.TakeTouched(); len(touched) > 0 {
			for _, n := range touched {
				e.inspect(n)
			}
			continue
		}
		switch {
		case len(e.staleApps) > 0:
			a := shift(&e.staleApps)
			a.stale = false
			e.reviewApp(a)
		case len(e.staleClaims) > 0:
			c := shift(&e.staleClaims)
			c.stale = false
			e.reviewClaim(c)
		case !e.passWanted && !e.ledger.HasFreed():
			return
		case e.passes-firstPass < passesPerStep:
			e.admit()
		default:
			e.log("admission did not settle")
			e.passBy(e.now.Add(time.Second))
			return
		}
		e.sweepSoon()
	}
}

func (e *Engine) touchApp(a *app) {
	if !a.stale {
		a.stale = true
		e.staleApps = append(e.staleApps, a)
	}
}

func (e *Engine) touch(c *claim) {
	switch {
	case c.closed:
	case c.isGang():
		e.touchApp(c.app)
	case !c.stale:
		c.stale = true
		e.staleClaims = append(e.staleClaims, c)
	}
}

func (e *Engine) emit(effect Effect) { e.effects = append(e.effects, effect) }

func (e *Engine) log(message string, fields ...Field) { e.emit(Log{Message: message, Fields: fields}) }

// Done reports the outcome of an effect that asks for it.
func (e *Engine) Done(effect Effect, err error) {
	switch effect := effect.(type) {
	case BindPod:
		e.bindDone(effect, err)
	case EvictPod:
		e.evictionDone(effect, err)
	case CreatePlaceholderPod:
		e.creationDone(effect.Name, err)
	case DeletePlaceholderPod:
		e.deletionDone(effect.Name, err)
	}
}
