package dispatch

import (
	"errors"
	"time"

	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/podcache"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
)

const (
	deleteRetry = 2 * time.Second
	// createRetry also spaces pods that someone else deletes or a kubelet fails.
	createRetry = 10 * time.Second
	// unseenWait is how long a deleted pod that the watch never showed may still turn up.
	unseenWait = 5 * time.Second
)

// write is what Berth has asked of the API server for a placeholder pod.
type write uint8

const (
	idle write = iota
	creating
	deleting
	// deletedUnseen pods were deleted before the watch showed them.
	deletedUnseen
)

// placeholderPod lasts from the moment that its creation is asked for until it
// is known to be gone. While it belongs to a placeholder, only the placeholder
// is in the ledger. Once dismissed, it has an entry of its own.
type placeholderPod struct {
	all         *PlaceholderPods
	name        string
	node        *ledger.Node // nil for a pending pod
	domain      fit.Domain   // where a pending pod asks for a node
	size        resources.Vector
	entry       ledger.Entry
	placeholder *workload.Placeholder
	app         *workload.App

	write write
	// seen is set once the watch has shown it, and unwanted once it is to be deleted.
	seen, unwanted bool
}

func (p *placeholderPod) attach(ph *workload.Placeholder) {
	p.placeholder, p.app, ph.Pod = ph, ph.Request.App, p
	p.app.PlaceholderPods++
}

func (p *placeholderPod) Lifetime() ledger.Lifetime { return ledger.Lifetime{} }

func (p *placeholderPod) Room() resources.Vector {
	if p.node == nil {
		return resources.Vector{}
	}
	return p.size
}

func (p *placeholderPod) Dismiss(charge resources.Vector) {
	if ph := p.placeholder; ph != nil {
		ph.Pod, p.placeholder = nil, nil
	}
	if p.node != nil {
		booking := ledger.Booking{Kind: ledger.Dismissed, Node: p.node, Room: p.size}
		if p.app != nil {
			booking.Account, booking.Charge = p.app.Account, charge
		}
		p.all.Ledger.Book(&p.entry, booking)
		p.all.Ledger.ExpectGone(&p.entry, p.all.Clock.Now())
	}
	p.Delete()
}

// Delete waits until any creation has its outcome.
func (p *placeholderPod) Delete() {
	if p.unwanted = true; p.write == idle && p.all.byName[p.name] == p {
		p.write = deleting
		p.all.Out.Emit(effect.DeletePlaceholderPod{Name: p.name})
	}
}

func (p *placeholderPod) creationDone(err error) {
	p.write = idle
	refused := errors.Is(err, effect.ErrRefused)
	if err != nil {
		p.all.Out.Log("placeholder pod not created", "pod", p.name, "error", err.Error())
		if refused {
			p.tellOfRefusal(err)
		}
		p.delayNext()
	}
	switch {
	case refused && !p.seen:
		p.forget()
	case err != nil || p.unwanted:
		p.Delete()
	case !p.seen:
		p.unlessSeenIn(podcache.LongestLag, p.Delete)
	}
}

// tellOfRefusal tells each of a gang's pods, once, that its placeholder pods
// cannot be made. Only the first refusal of a batch looks at the pods.
func (p *placeholderPod) tellOfRefusal(err error) {
	if p.placeholder == nil || !p.all.Clock.Reached(p.placeholder.Request.PlaceholderPodsAfter) {
		return
	}
	for _, member := range p.app.Pods {
		if !member.ToldOfRefusal {
			member.ToldOfRefusal = true
			p.all.Out.Warn(member.PodRef, "NoPlaceholderPod", "other schedulers and autoscalers cannot see the room of gang "+p.app.Name+
				", because a placeholder pod in namespace "+p.all.Config.Namespace+" was "+err.Error())
		}
	}
}

func (p *placeholderPod) deletionDone(err error) {
	deleteAgain := func() {
		p.write = idle
		p.Delete()
	}
	switch {
	case err != nil:
		p.all.Clock.After(deleteRetry, deleteAgain)
	case p.seen:
		// What was seen may be a late creation that the deletion came before.
		p.all.Clock.After(unseenWait, deleteAgain)
	default:
		p.write = deletedUnseen
		p.unlessSeenIn(unseenWait, p.forget)
	}
}

func (p *placeholderPod) unlessSeenIn(delay time.Duration, run func()) {
	p.all.Clock.After(delay, func() {
		if !p.seen {
			run()
		}
	})
}

// delayNext keeps a pod that was lost from being made again at once.
func (p *placeholderPod) delayNext() {
	if p.placeholder != nil && !p.unwanted {
		p.placeholder.Request.PlaceholderPodsAfter = p.all.Clock.In(createRetry)
	}
}

// forget is called when the pod is known to be gone.
func (p *placeholderPod) forget() {
	if p.all.byName[p.name] != p {
		return
	}
	delete(p.all.byName, p.name)
	if ph := p.placeholder; ph != nil {
		ph.Pod, p.placeholder = nil, nil
		ph.Request.NoteProgress()
		if ph.IsHeld() {
			ph.Hold(ph.Node()) // it may be smaller without its pod
		}
	} else if p.node != nil {
		p.all.Ledger.Release(&p.entry)
	}
	if p.node != nil {
		for ph := range ledger.Owners[*workload.Placeholder](p.node, ledger.Held) {
			ph.Request.TouchSoon() // its member may have been waiting for this
		}
	}
	if p.app != nil {
		p.app.PlaceholderPods--
		p.app.TouchSoon()
	}
}
