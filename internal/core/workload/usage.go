package workload

import (
	"time"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/internal/usage"
)

// The usage history counts bound pods of queues. Room that is only held or
// reserved does no work, and may yet go to another.

// HasRunFor returns how long a bound pod has been on its node.
func (p *Pod) HasRunFor() time.Duration { return p.set.Clock.Now().Sub(p.runsSince) }

// noteStart is called while the pod still has its attempt, if Berth saw it wait.
// Otherwise only its kubelet knows when it began.
func (p *Pod) noteStart() {
	if p.runsSince = p.set.Clock.Now(); p.Attempt == nil {
		p.runsSince = clock.Earlier(p.runsSince, p.StartedAt)
	} else if owner, counts := p.usageOwner(); counts {
		p.set.Usage.Waited(p.runsSince, owner, p.runsSince.Sub(p.Created))
	}
}

// noteCharge is called when a bound pod's charge may have changed.
func (p *Pod) noteCharge(before resources.Vector) {
	owner, counts := p.usageOwner()
	switch change, now := p.Entry.Charge().Sub(before), p.set.Clock.Now(); {
	case !counts || change.IsZero():
	case p.set.Recovering:
		p.set.Usage.Resume(now, owner, change, p.runsSince)
	default:
		p.set.Usage.Hold(now, owner, change)
	}
}

// noteEnd is called before a bound pod's charge is refunded.
func (p *Pod) noteEnd(succeeded bool) {
	owner, counts := p.usageOwner()
	if !counts {
		return
	}
	charge, now := p.Entry.Charge(), p.set.Clock.Now()
	p.set.Usage.Hold(now, owner, charge.Times(-1))
	if (p.Evicted || p.Preempted) && !succeeded {
		p.set.Usage.Lost(now, owner, charge, p.HasRunFor())
	}
}

func (p *Pod) usageOwner() (owner usage.Owner, counts bool) {
	if p.App != nil {
		owner = usage.Owner{Queue: p.App.QueuePath(), User: p.App.UserName}
	}
	return owner, owner.Queue != ""
}
