package engine

import (
	"time"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
)

const (
	// passesPerStep is far more than a step needs. Should a fault make two
	// requests undo each other's work, it keeps that from stopping all scheduling.
	passesPerStep = 200
	// sweepGap is how long a reason must stand before it is worth an event.
	sweepGap = 500 * time.Millisecond
)

// settle repairs nodes first, so that nothing binds to room that is gone, and
// admits last, so that the pass sees every application as it now is.
func (c *core) settle() {
	defer c.sweepSoon()
	c.reviewExemptions(c.workloads.DaemonSets.TakeSuccessors())
	for passes := 0; ; {
		c.repairNodes()
		if a := c.workloads.NextApp(); a != nil {
			c.reviewApp(a)
		} else if r := c.workloads.NextRequest(); r != nil {
			c.reviewRequest(r)
		} else if passDue := c.admitter.WakeRefused(); c.workloads.AnyTouched() {
			continue // new room has ended a back-off
		} else if !passDue {
			return
		} else if passes++; passes <= passesPerStep {
			c.admitter.Pass()
		} else {
			c.env.Out.Log("admission did not settle")
			c.env.Clock.After(time.Second, func() {}) // any step will carry on
			return
		}
	}
}

func (c *core) repairNodes() {
	for touched := c.env.Ledger.TakeTouched(); len(touched) > 0; touched = c.env.Ledger.TakeTouched() {
		for _, n := range touched {
			c.repairNode(n)
		}
	}
}

// repairNode takes away whatever was promised on a node that it can no longer give.
func (c *core) repairNode(n *ledger.Node) {
	c.workloads.WriteOffLostPods(n)
	c.workloads.DaemonSets.Resize(n)
	c.admitter.CheckReservation(n)
	c.admitter.DisplaceFrom(n)
	c.admitter.KeepPromisesOn(n)
	c.nodeMarks.Sync(n)
}

func (c *core) reviewApp(a *workload.App) {
	if a.MayHaveGang() {
		a.Declare()
		c.reviewGang(a)
		a.ReleaseExtras()
		a.Recheck()
		c.evictor.FinishPreemption(a)
		c.evictor.EvictIfDegraded(a)
	}
	a.EndIfEmpty()
	c.checkpoint.Save(a)
}

func (c *core) reviewGang(a *workload.App) {
	if g := a.Gang; g != nil {
		c.admitter.WatchTimeout(g)
		c.reporter.NoteFailure(g)
		g.Expire()
		g.PairMembers()
		g.WatchCompletion()
	}
	// The gang may have ended, and its waiting pods formed the next.
	if g := a.Gang; g != nil {
		g.Health().Watch()
		c.reviewRequest(g.Request)
	}
}

// reviewRequest is also where pods are bound: OpenBarrier sends the bindings of
// those whose bind calls are open.
func (c *core) reviewRequest(r *workload.Request) {
	if r.Closed() {
		return
	}
	c.admitter.View(r).FitToMembers()
	r.ReadMembers()
	c.dispatcher.WatchRound(r)
	c.dispatcher.OpenBarrier(r)
	c.admitter.Review(r)
	c.placeholderPods.Sync(r)
	c.dispatcher.WakeMembers(r)
	r.Recheck()
}

func (c *core) sweepSoon() {
	if c.reporter.HasNews() || c.dispatcher.HasNominees() {
		c.env.Clock.NoLaterThan(c.env.Clock.In(sweepGap), &c.sweepAlarm, func() { c.sweepWanted = true })
	}
}

// sweep tidies up what waiting pods show, a moment after anything has changed.
func (c *core) sweep() {
	if !c.sweepWanted {
		return
	}
	c.sweepWanted = false
	c.dispatcher.ClearStaleNominations()
	c.reporter.Announce()
	c.sweepSoon()
}
