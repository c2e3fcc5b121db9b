package workload

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/resources"
)

// Retries reports whether the gang waits again after a timeout.
func (g *Gang) Retries() bool { return cmp.Or(g.Policy.OnTimeout, gang.Retry) == gang.Retry }

// StartClock runs the timeout of a gang that is first in line.
func (g *Gang) StartClock(patience time.Duration) {
	g.ResumeClock()
	if g.Deadline.IsZero() && !g.HasStarted() && !g.Declaration.TimedFromAdmission {
		g.Deadline = g.App.set.Clock.In(patience)
		g.App.Touch()
	}
}

// PauseClock stops the timeout of a gang that waits for quota.
func (g *Gang) PauseClock() {
	if now := g.App.set.Clock.Now(); g.Phase == Forming && g.Deadline.After(now) {
		g.timeLeft, g.Deadline = g.Deadline.Sub(now), time.Time{}
		g.App.Touch()
	}
}

// ResumeClock undoes PauseClock.
func (g *Gang) ResumeClock() {
	if g.timeLeft > 0 {
		g.timeLeft, g.Deadline = 0, g.App.set.Clock.In(g.timeLeft)
		g.App.Touch()
	}
}

// TimeOut releases all that a forming gang holds, as no member has been bound in time.
func (g *Gang) TimeOut() {
	r := g.Request
	if r.IsTentative() && g.Retries() {
		// Or a timeout shorter than a round would keep it from ever backing off.
		r.FailRound("it timed out")
	}
	g.Unpad()
	r.EndAll(gang.TimedOut, always)
	g.Deadline = time.Time{}
	switch g.Policy.OnTimeout {
	case gang.Fail:
		g.Phase = Failed
		g.announceTimeout("its pods are failed")
	case gang.Run:
		g.Phase = Dissolved
		g.announceTimeout("its pods are scheduled one by one")
	default:
		g.announceTimeout("it will try again")
		r.RetryAt = clock.Later(r.RetryAt, g.App.set.Clock.In(firstBackOff))
	}
}

// Expire does what the passing of time calls for in a gang that is no longer forming.
func (g *Gang) Expire() {
	switch {
	case g.Phase == Failed:
		g.failPods()
	case g.Phase != Running && g.App.HasBindingsInFlight():
		// Whether it has started in time depends on how the bindings end.
	case g.HasStarted():
		g.expirePlaceholders()
	}
}

// expirePlaceholders ends what a started gang has held for too long. One that
// is being replaced is left alone, unless its member then stalls.
func (g *Gang) expirePlaceholders() {
	var next time.Time
	neverCame := 0
	for _, ph := range slices.Backward(slices.Clone(g.Request.Placeholders)) {
		switch outcome, expired := ph.Expiry(); {
		case !expired:
			next = clock.Earlier(next, clock.Earlier(g.completeAt, ph.heldUntil()))
		case ph.keepsPlaceInLine():
			ph.setCharge(resources.Vector{})
		case !ph.IsReplacing():
			if outcome == gang.TimedOut && !ph.IsVacancy() {
				neverCame++
			}
			ph.End(outcome)
		}
	}
	if g.App.set.Clock.Overdue(g.Deadline) {
		g.Unpad()
	} else if g.IsPadded() {
		next = clock.Earlier(next, g.Deadline)
	}
	g.Request.ReviewBy(next)
	if neverCame > 0 {
		g.announceTimeout(fmt.Sprintf("the room held for members that did not come (%d) is released", neverCame))
	}
}

func (ph *Placeholder) heldUntil() time.Time {
	if ph.IsVacancy() {
		return ph.VacantUntil
	}
	return ph.Request.App.Gang.Deadline
}

// Expiry reports whether a started gang's placeholder is due to end, and how.
func (ph *Placeholder) Expiry() (outcome gang.Phase, expired bool) {
	a := ph.Request.App
	due := clock.Earlier(ph.heldUntil(), a.Gang.completeAt)
	if due.Equal(ph.heldUntil()) {
		return gang.TimedOut, a.set.Clock.Overdue(due)
	}
	return gang.Released, a.set.Clock.Overdue(due)
}

func (g *Gang) announceTimeout(consequence string) {
	a := g.App
	a.set.Out.Log("gang timed out", "application", a.String(), "consequence", consequence)
	if len(a.Pods) > 0 {
		a.Pods[0].Warn("TimedOut", "gang "+a.Name+" timed out: "+consequence)
	}
}

// failPods leaves the oldest pod for last: its stamp tells a restarted Berth to
// finish the job.
func (g *Gang) failPods() {
	a := g.App
	waiting := slices.DeleteFunc(slices.Clone(a.Pods), func(p *Pod) bool { return !p.IsWaiting() })
	if len(waiting) > 1 {
		waiting = waiting[1:]
	}
	for _, p := range waiting {
		if !p.failing {
			p.failing = true
			a.set.Out.Emit(effect.FailPod{Pod: p.PodRef, Message: "gang " + a.Name + " did not get its room within " + g.Request.Timeout().String()})
		}
	}
}
