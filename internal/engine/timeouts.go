package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/gang"
)

// startTimeout is called when a gang is first in line.
func (e *Engine) startTimeout(c *claim) {
	e.resumeTimeout(c)
	if g := c.app.gang; g.deadline.IsZero() && !g.started && !g.declaration.TimedFromAdmission {
		if g.deadline = e.now.Add(c.timeout()); g.retries() {
			g.deadline = e.now.Add(c.patience())
		}
		e.touch(c)
	}
}

// pauseTimeout stops the clock of a gang that waits for quota.
func (e *Engine) pauseTimeout(c *claim) {
	if g := c.app.gang; c.isGang() && g.isForming() && g.deadline.After(e.now) {
		g.timeLeft, g.deadline = g.deadline.Sub(e.now), time.Time{}
		e.touch(c)
	}
}

func (e *Engine) resumeTimeout(c *claim) {
	if g := c.app.gang; g.timeLeft > 0 {
		g.timeLeft, g.deadline = 0, e.now.Add(g.timeLeft)
		e.touch(c)
	}
}

func (g *gangState) retries() bool { return cmp.Or(g.policy.OnTimeout, gang.Retry) == gang.Retry }

func (e *Engine) watchTimeout(a *app) {
	g := a.gang
	switch {
	case g.started && !g.confirmed && slices.ContainsFunc(a.pods, (*pod).isBinding):
		// Whether it has started in time depends on how the bindings end.
	case g.started:
		e.expirePlaceholders(a)
	case g.isForming() && e.overdue(g.deadline) && g.retries() && e.extendStake(g.claim):
		g.deadline = g.claim.lapsesAt
	case g.isForming() && e.overdue(g.deadline):
		e.timeOut(a)
	case g.isForming():
		e.reviewBy(g.claim, g.deadline)
	}
	if g.expired == gang.Fail {
		e.failPods(a)
	}
}

// expirePlaceholders ends what a started gang has held for too long. One that
// is being replaced is left alone, unless its member then stalls.
func (e *Engine) expirePlaceholders(a *app) {
	g, c := a.gang, a.gang.claim
	var next time.Time
	timedOut := 0
	for _, ph := range slices.Backward(c.placeholders) {
		if outcome, expired := e.expiryOf(ph); !expired {
			next = earlier(next, earlier(g.completeAt, ph.deadline()))
		} else if !ph.isReplacing() {
			timedOut += int(weight(outcome == gang.TimedOut && !ph.isVacancy()))
			e.end(ph, outcome)
		}
	}
	if e.overdue(g.deadline) {
		e.unpad(a)
	} else if g.padded {
		next = earlier(next, g.deadline)
	}
	e.reviewBy(c, next)
	if timedOut > 0 {
		e.announceTimeout(a, fmt.Sprintf("the room held for members that did not come (%d) is released", timedOut))
	}
}

func (ph *placeholder) deadline() time.Time {
	if ph.isVacancy() {
		return ph.vacantUntil
	}
	return ph.claim.app.gang.deadline
}

// expiryOf reports whether a started gang's placeholder is due to end, and how.
func (e *Engine) expiryOf(ph *placeholder) (gang.Phase, bool) {
	deadline, completeAt := ph.deadline(), ph.claim.app.gang.completeAt
	if due := earlier(deadline, completeAt); due.Equal(deadline) {
		return gang.TimedOut, e.overdue(due)
	}
	return gang.Released, e.overdue(completeAt)
}

// timeOut releases all that a gang holds when no member has been bound in time.
func (e *Engine) timeOut(a *app) {
	g, c := a.gang, a.gang.claim
	if c.isTentative() && g.retries() {
		// Or a timeout shorter than a round would keep it from ever backing off.
		e.failRound(c, "it timed out")
	}
	e.unpad(a)
	e.endAll(c, gang.TimedOut, always)
	e.lapse(c)
	g.deadline, c.shownSince = time.Time{}, time.Time{}
	switch g.policy.OnTimeout {
	case gang.Fail:
		g.expired = gang.Fail
		e.announceTimeout(a, "its pods are failed")
	case gang.Run:
		g.expired = gang.Run
		e.announceTimeout(a, "its pods are scheduled one by one")
	default:
		e.announceTimeout(a, "it will try again")
		c.restUntil = later(c.restUntil, e.now.Add(firstBackOff))
	}
}

func (e *Engine) announceTimeout(a *app, consequence string) {
	e.log("gang timed out", Field{"application", a.String()}, Field{"consequence", consequence})
	if len(a.pods) > 0 {
		e.tell(a.pods[0], "TimedOut", "gang "+a.name+" timed out: "+consequence)
	}
}

// failPods leaves the oldest pod for last: its stamp tells a restarted Berth
// to finish the job.
func (e *Engine) failPods(a *app) {
	waiting := slices.DeleteFunc(slices.Clone(a.pods), func(p *pod) bool { return p.isBound() || p.isBinding() })
	if len(waiting) > 1 {
		waiting = waiting[1:]
	}
	for _, p := range waiting {
		if !p.failing {
			p.failing = true
			e.emit(FailPod{Pod: p.PodRef, Message: "gang " + a.name + " did not get its room within " + a.gang.claim.timeout().String()})
		}
	}
}
