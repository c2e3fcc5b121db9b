package workload

import (
	"time"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/resources"
)

// kube-scheduler nominates the node on which it has evicted for a pod, and keeps
// the room there from pods of no higher priority. Berth does the same, or the
// pod would lose the room and be paid for twice.

// promiseSpan is how long a pod goes first after kube-scheduler evicted for it.
const promiseSpan = 2 * time.Minute

// Promise puts a single pod ahead of all queues for a while.
func (r *Request) Promise() { r.PromisedUntil = r.App.set.Clock.In(promiseSpan) }

// IsPromised reports whether kube-scheduler has lately evicted for the request.
func (r *Request) IsPromised() bool { return !r.PromisedUntil.IsZero() }

// PromisedNode returns the node on which it has done so for a pod that still waits, or nil.
func (r *Request) PromisedNode() *ledger.Node {
	if !r.IsPromised() || r.Single.IsBound() || r.Single.Nominated == r.Single.SteeredTo {
		return nil
	}
	return r.Single.nominated.Node()
}

// Unpromised returns a node's free room, less what the request must leave to promised pods.
func (r *Request) Unpromised(n *ledger.Node) resources.Vector {
	return r.freeBeside(n, func(promised *Request) bool { return promised.Single.Placeholder.Node() != n })
}

// UnpromisedSoon is Unpromised once the pods for which Berth has evicted on other nodes
// have bound there, which ends their nominations. Nobody is evicted to make way for those.
func (r *Request) UnpromisedSoon(n *ledger.Node) resources.Vector {
	return r.freeBeside(n, func(promised *Request) bool {
		if held := promised.Single.Placeholder.Node(); held != nil {
			return held != n && !promised.HasPaidFor(held, r.App.set.Clock.Now())
		}
		return !promised.IsEvicting() || n.ReservedFor() == promised
	})
}

func (r *Request) freeBeside(n *ledger.Node, stillNeedsIt func(promised *Request) bool) resources.Vector {
	room := n.Free()
	if !n.IsNominated() {
		return room
	}
	for p := range ledger.Owners[*Pod](n, ledger.Nominated) {
		other := p.Request()
		goesFirst := other != nil && other != r && other.PromisedNode() == n && p.Priority >= r.Priority
		if goesFirst && stillNeedsIt(other) {
			room = room.Sub(p.Size)
		}
	}
	return room
}

// KeepsNomination reports whether kube-scheduler will go on keeping the promised
// node. It does while a pod of lower priority is terminating there, however long.
func KeepsNomination(r *Request) bool {
	n := r.PromisedNode()
	if !n.Exists() {
		return false
	}
	for p := range ledger.Owners[*Pod](n, ledger.Running, ledger.Stuck) {
		if p.Terminating && p.Priority < r.Priority {
			return true
		}
	}
	return false
}

// LostToStuckPods returns what a request cannot have of a node until its stuck
// pods have gone: their room, and what is kept for nominees that do not fit beside them.
func LostToStuckPods(r *Request, n *ledger.Node) resources.Vector {
	lost := n.Total(ledger.Stuck)
	if !n.IsNominated() || lost.IsZero() {
		return lost
	}
	var nominated, kept resources.Vector
	for p := range ledger.Owners[*Pod](n, ledger.Nominated) {
		if p.Nominated == p.SteeredTo || p.Priority < r.Priority {
			continue
		}
		if nominated = nominated.Add(p.Size); p.Request() != r {
			kept = kept.Add(p.Size)
		}
	}
	if nominated.FitsIn(n.Capacity().Sub(lost)) {
		return lost
	}
	return lost.Add(kept)
}
