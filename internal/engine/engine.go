// Package engine wires together the packages of internal/core, and is their only
// door: events go in, answers and effects come out. The core does no I/O, starts
// no goroutine and reads no clock, so the same events give the same effects.
//
// An event only updates the books and marks what it touched. Then settle brings
// everything marked back in line with the rules, whatever it was that happened.
package engine

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/core/admission"
	"github.com/berth/berth/internal/core/checkpoint"
	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/dispatch"
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/podcache"
	"github.com/berth/berth/internal/core/preempt"
	"github.com/berth/berth/internal/core/report"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/usage"
)

// Engine is not safe for concurrent use. Each step is Advance, any events or
// hook calls, then Effects.
type Engine struct {
	*core
	// listed collects pods until Start, and is nil after it.
	listed map[types.UID]*Pod
}

// core is the parts, each of which uses only those before it.
type core struct {
	env             *workload.Env
	cache           *podcache.Cache
	workloads       *workload.Set
	evictor         *preempt.Evictor
	admitter        *admission.Admitter
	checkpoint      *checkpoint.Checkpoint
	dispatcher      *dispatch.Dispatcher
	placeholderPods *dispatch.PlaceholderPods
	nodeMarks       *dispatch.NodeMarks
	reporter        *report.Reporter

	sweepWanted bool
	sweepAlarm  clock.Alarm
}

// New returns an engine that knows nothing yet. Feed it the cluster, then Start it.
func New(config Config, now time.Time) *Engine {
	c := &core{env: &workload.Env{Config: config, Clock: clock.New(now), Out: &effect.Outbox{}, Ledger: &ledger.Ledger{}}}
	c.cache = podcache.New(c.env.Clock, podEvents{c})
	c.workloads = workload.NewSet(c.env)
	c.evictor = preempt.NewEvictor(c.workloads)
	c.admitter = admission.New(c.workloads, c.evictor)
	c.checkpoint = checkpoint.New(c.workloads, c.cache)
	c.dispatcher = dispatch.New(c.workloads, c.cache, c.admitter)
	c.placeholderPods = dispatch.NewPlaceholderPods(c.env, c.cache, c.admitter)
	c.nodeMarks = dispatch.NewNodeMarks(c.env)
	c.reporter = report.New(c.workloads, c.admitter)
	return &Engine{core: c, listed: map[types.UID]*Pod{}}
}

// Start rebuilds all state from the pods that have been fed in. Started gangs
// get their room back before anything new is admitted.
func (e *Engine) Start() {
	e.workloads.Recovering = true
	e.workloads.Usage.HalfLife = e.workloads.Queues.Tree.UsageHalfLife()
	placeholderPods := e.checkpoint.Restore(slices.Collect(maps.Values(e.listed)))
	e.placeholderPods.Adopt(placeholderPods, e.workloads.Gangs())
	e.settle()
	e.listed, e.workloads.Recovering = nil, false
}

func (e *Engine) started() bool { return e.listed == nil }

// Advance moves the engine's clock, which never runs backwards.
func (e *Engine) Advance(now time.Time) { e.env.Clock.Advance(now) }

// NextDeadline returns when the engine next needs a step.
func (e *Engine) NextDeadline() (time.Time, bool) { return e.env.Clock.Next() }

// Effects acts on everything that happened since the last call, and returns
// what should be done about it.
func (e *Engine) Effects() []Effect {
	if !e.started() {
		return nil
	}
	e.settle()
	e.sweep()
	e.checkpoint.SaveQueues()
	e.checkpoint.SaveRecalls()
	return e.env.Out.Take()
}

// Done reports the outcome of an effect that asks for it.
func (e *Engine) Done(done Effect, err error) {
	switch done := done.(type) {
	case BindPod:
		e.dispatcher.BindDone(done, err)
	case EvictPod:
		e.evictor.Done(done, err)
	case CreatePlaceholderPod:
		e.placeholderPods.CreationDone(done.Name, err)
	case DeletePlaceholderPod:
		e.placeholderPods.DeletionDone(done.Name, err)
	}
}

// Snapshot copies the books.
func (e *Engine) Snapshot() Snapshot {
	s := e.reporter.Snapshot()
	s.GatesAllPods = e.env.Config.GateAllPods
	s.PlaceholderPods, s.LastBypass = e.placeholderPods.Len(), e.dispatcher.LastBypass
	return s
}

// Explain says why the pod or the application of that name waits.
func (e *Engine) Explain(namespace, name string) (Explanation, bool) {
	return e.reporter.Explain(namespace, name)
}

// Usage copies the usage history. It changes all the while, so no effect stores
// it: the caller saves a copy now and then, for RestoreUsage.
func (e *Engine) Usage() usage.Report { return e.workloads.Usage.Report(e.env.Clock.Now()) }
